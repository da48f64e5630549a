//! The files of a folder or zip, read in place and in parallel.

use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use immunofuse_domain::{Error, Result, all_or_first_error, refuse};
use rayon::prelude::*;
use sync_file::SyncFile;
use walkdir::WalkDir;
use zip::{CompressionMethod, ZipArchive};

use super::dataset::File;

/// A thin-slice study with all its reconstructions has a few thousand.
const MAX_FILES: usize = 50_000;
const MAX_UNPACKED_BYTES: u128 = 8 << 30;

pub enum Collection {
    /// With the folder that their names are relative to.
    Files(PathBuf, Vec<PathBuf>),
    /// With its entries that are not folders, and its path.
    Zip(ZipArchive<SyncFile>, Vec<usize>, PathBuf),
}

impl Collection {
    fn checked(self) -> Result<Self> {
        match self.len() {
            0 => refuse!("holds no files"),
            1..=MAX_FILES => Ok(self),
            _ => refuse!("holds more than the limit of {MAX_FILES} files; give the folder of one study"),
        }
    }

    pub fn of_folder(path: &Path) -> Result<Self> {
        let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        let files = entries.filter(|entry| entry.as_ref().map_or(true, |entry| entry.file_type().is_file()));
        let files = files.take(MAX_FILES + 1).map(|entry| entry.map(walkdir::DirEntry::into_path));
        Self::Files(path.into(), files.collect::<Result<_, _>>().map_err(Error::unreadable)?).checked()
    }

    pub fn of_zip(path: &Path) -> Result<Self> {
        let damaged = |error| Error::invalid(format!("is a truncated or damaged zip: {error}"));
        let mut zip = ZipArchive::new(SyncFile::open(path).map_err(Error::unreadable)?).map_err(damaged)?;
        let (mut unpacked, mut files) = (0, Vec::new());
        for entry in 0..zip.len() {
            let file = zip.by_index_raw(entry).map_err(damaged)?;
            unpacked += u128::from(file.size());
            files.extend((!file.is_dir()).then_some(entry));
            if files.len() > MAX_FILES {
                break;
            }
        }
        // A slide is larger, but its tiles are compressed already.
        if unpacked > MAX_UNPACKED_BYTES.max(2 * u128::from(path.metadata().map_err(Error::unreadable)?.len())) {
            refuse!("would unpack to {} GiB, which is over the limit of {}", unpacked >> 30, MAX_UNPACKED_BYTES >> 30);
        }
        Self::Zip(zip, files, path.into()).checked()
    }

    #[expect(clippy::len_without_is_empty, reason = "an empty one is refused")]
    pub fn len(&self) -> usize {
        match self {
            Self::Files(_, files) => files.len(),
            Self::Zip(_, files, _) => files.len(),
        }
    }

    /// Says in which file an error arose.
    pub fn locate(&self, entry: usize, error: Error) -> Error {
        match self {
            Self::Files(root, files) if *root == files[entry] => error,
            Self::Files(root, files) => error.at(files[entry].strip_prefix(root).unwrap_or(&files[entry]).display()),
            Self::Zip(zip, files, _) => {
                error.at(zip.name_for_index(files[entry]).and_then(|name| name.ok()).unwrap_or_default())
            }
        }
    }

    fn read_if_dicom<T>(&self, entry: usize, reader: impl FnOnce(File) -> Result<T>) -> Result<Option<T>> {
        let read = |source: &mut dyn Read| File::open(source)?.map(reader).transpose();
        match self {
            Self::Files(_, files) => {
                std::fs::File::open(&files[entry]).map_err(Error::unreadable).and_then(|mut file| read(&mut file))
            }
            Self::Zip(zip, files, _) => {
                zip.clone().by_index(files[entry]).map_err(Error::unreadable).and_then(|file| {
                    // One byte more than it claims, so that the checksum is reached.
                    let claimed = file.size();
                    read(&mut file.take(claimed + 1))
                })
            }
        }
        .map_err(|error| self.locate(entry, error))
    }

    pub fn read<T>(&self, entry: usize, reader: impl FnOnce(File) -> Result<T>) -> Result<T> {
        self.read_if_dicom(entry, reader)?.ok_or_else(|| self.locate(entry, Error::invalid("is not DICOM")))
    }

    /// A file to seek in, and the entry's bytes within it. A compressed entry is unpacked to a nameless temporary file.
    pub fn seekable(&self, entry: usize) -> Result<(std::fs::File, Range<u64>)> {
        let open = || -> io::Result<_> {
            let (zip, index, path) = match self {
                Self::Files(_, files) => {
                    return std::fs::File::open(&files[entry])
                        .and_then(|file| Ok((file.metadata()?.len(), file)))
                        .map(|(length, file)| (file, 0..length));
                }
                Self::Zip(zip, files, path) => (&mut zip.clone(), files[entry], path),
            };
            let packed = zip.by_index(index)?;
            if let (CompressionMethod::Stored, Some(start)) = (packed.compression(), packed.data_start()) {
                return Ok((std::fs::File::open(path)?, start..start + packed.size()));
            }
            let (mut unpacked, claimed) = (tempfile::tempfile()?, packed.size());
            let length = io::copy(&mut packed.take(claimed + 1), &mut unpacked)?;
            Ok((unpacked, 0..length))
        };
        open().map_err(|error| self.locate(entry, Error::unreadable(error)))
    }

    /// Reads every file's header. `None` is a file that is not DICOM.
    pub fn survey<T: Send>(&self, reader: impl Fn(File) -> Result<T> + Sync) -> Result<Vec<Option<T>>> {
        all_or_first_error((0..self.len()).into_par_iter().map(|entry| self.read_if_dicom(entry, &reader)))
    }
}
