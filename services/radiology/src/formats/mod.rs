//! Volume files, told apart by their first bytes: a stored upload has no extension.

mod header;
mod metaimage;
mod nifti;
mod nrrd;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use immunofuse_domain::{Error, Result, refuse};

use crate::volume::Volume;

const FORMATS: &str = "NIfTI-1 (.nii, .nii.gz), NRRD or MetaImage (.mha)";

pub fn read(path: &Path) -> Result<Volume> {
    if path.is_dir() {
        refuse!("is a folder; convert a DICOM series to {FORMATS}");
    }
    let unreadable = |error| Error::invalid(format!("cannot be read: {error}"));
    let mut source = BufReader::with_capacity(1 << 16, File::open(path).map_err(unreadable)?);
    match source.fill_buf().map_err(unreadable)? {
        [] => refuse!("is empty"),
        [0x1f, 0x8b, ..] => nifti::read(MultiGzDecoder::new(source)),
        [0x5c, 1, 0, 0, ..] | [0, 0, 1, 0x5c, ..] => nifti::read(source),
        start if start.starts_with(b"NRRD000") => nrrd::read(source),
        start if start.windows(5).take(512).any(|word| word == b"NDims") => metaimage::read(source),
        start if start.get(128..132) == Some(b"DICM") => refuse!("is DICOM; convert the series to {FORMATS}"),
        _ => refuse!("is not {FORMATS}"),
    }
}
