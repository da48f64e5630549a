//! A bundle as one zip.

use std::cell::RefCell;
use std::io::{Cursor, Read, Write};
use std::path::Path;

use immunofuse_domain::{Error, Result, refuse};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::Bundle;
use crate::bundle::MANIFEST_FILE;

/// Above the largest encoder that we load.
const MAX_UNPACKED_BYTES: u128 = 8 << 30;
const MAX_MANIFEST_BYTES: u64 = 256 << 20;

/// Weights do not compress.
pub fn pack(bundle: &Bundle) -> Result<Vec<u8>> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in bundle.files().0 {
        let options = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
        zip.start_file(name, options.large_file(bytes.len() >= u32::MAX as usize)).map_err(Error::internal)?;
        zip.write_all(&bytes).map_err(Error::internal)?;
    }
    zip.finish().map(Cursor::into_inner).map_err(Error::internal)
}

/// The files may be in a folder, as when a model's own is zipped.
pub fn unpack(path: &Path) -> Result<Bundle> {
    let zip = ZipArchive::new(std::fs::File::open(path).map_err(Error::unreadable)?);
    let zip = zip.map_err(|error| Error::invalid(format!("a bundle is a zip of a model's folder: {error}")))?;
    if zip.decompressed_size().is_some_and(|bytes| bytes > MAX_UNPACKED_BYTES) {
        refuse!("the zip would unpack to more than the limit of {} GiB", MAX_UNPACKED_BYTES >> 30);
    }
    let folder_of =
        |name: &str| name.strip_suffix(MANIFEST_FILE).filter(|it| it.is_empty() || it.ends_with('/')).map(String::from);
    let folders = Vec::from_iter(zip.file_names().flatten().filter_map(|name| folder_of(&name)));
    let [folder] = &folders[..] else { refuse!("the zip must hold one {MANIFEST_FILE}, and has {}", folders.len()) };
    let zip = RefCell::new(zip);
    let read = |name: &str| {
        let (mut zip, mut bytes) = (zip.borrow_mut(), Vec::new());
        let file = zip.by_name(&format!("{folder}{name}")).map_err(|error| Error::unreadable(error).at(name))?;
        let claimed = file.size();
        if u128::from(claimed) > if name == MANIFEST_FILE { MAX_MANIFEST_BYTES.into() } else { MAX_UNPACKED_BYTES } {
            refuse!("{name} is larger than any model's");
        }
        // One byte more than it claims, so that the checksum is reached.
        file.take(claimed + 1).read_to_end(&mut bytes).map_err(|error| Error::unreadable(error).at(name))?;
        Ok(bytes)
    };
    Bundle::from_files(read(MANIFEST_FILE)?, &read)
}
