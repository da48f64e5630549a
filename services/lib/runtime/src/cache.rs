//! Blocks kept under a digest of all that they depend on.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use immunofuse_domain::{Block, Error, Extraction, Extractor, Result};
use immunofuse_proto::{self as proto, ExtractRequest};
use prost::Message;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

/// The request's files carry the digests of their contents.
pub(crate) fn block_name(extractor: &dyn Extractor, request: &ExtractRequest) -> String {
    hex::encode(
        Sha256::new().chain_update(extractor.revision().to_le_bytes()).chain_update(request.encode_to_vec()).finalize(),
    )
}

/// Of a file, or of everything in a folder.
fn digest(path: &Path) -> io::Result<String> {
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            let mut file = File::open(entry.path())?;
            while let count @ 1.. = file.read(&mut buffer)? {
                hash.update(&buffer[..count]);
            }
        }
    }
    Ok(hex::encode(hash.finalize()))
}

/// The command line's cache, in a folder that only its owner may read.
pub fn in_folder(folder: &Path, extractor: &dyn Extractor, extraction: Extraction) -> Result<Block> {
    let mut by_content = extraction.clone();
    for file in &mut by_content.files {
        (file.digest, file.path) = (Some(file.read(|path| digest(path).map_err(Error::unreadable))?), PathBuf::new());
    }
    let path = folder.join(block_name(extractor, &by_content.into()));
    if let Some(cached) = fs::read(&path).ok().and_then(|bytes| proto::Block::decode(&bytes[..]).ok()) {
        return cached.try_into();
    }
    let block = extractor.extract(&extraction.recipe, &extraction.files)?;
    let keep = || {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(&proto::Block::from(block.clone()).encode_to_vec())?;
        file.as_file().sync_data()?;
        file.persist(&path).map_err(io::Error::from)
    };
    keep().map_err(|error| Error::invalid(format!("the cache {} cannot be written: {error}", folder.display())))?;
    Ok(block)
}
