//! Scans and masks, told apart by their first bytes: a stored upload has no extension.

mod header;
mod metaimage;
mod nifti;
pub mod nrrd;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use immunofuse_dicom::Collection;
use immunofuse_domain::{Error, Result, refuse};

use crate::volume::Volume;

const FORMATS: &str = "NIfTI-1 (.nii, .nii.gz), NRRD, MetaImage (.mha), or DICOM as a file, folder or zip";

pub enum Contents {
    Volume(Box<Volume>),
    Dicom(Collection),
}

pub fn open(path: &Path) -> Result<Contents> {
    if path.is_dir() {
        return Collection::of_folder(path).map(Contents::Dicom);
    }
    let mut source = BufReader::with_capacity(1 << 16, File::open(path).map_err(Error::unreadable)?);
    let start = source.fill_buf().map_err(Error::unreadable)?;
    if let Some(files) = immunofuse_dicom::open_if_recognised(path, start) {
        return files.map(Contents::Dicom);
    }
    let volume = match start {
        [] => refuse!("is empty"),
        [0x1f, 0x8b, ..] => nifti::read(MultiGzDecoder::new(source)),
        [0x5c, 1, 0, 0, ..] | [0, 0, 1, 0x5c, ..] => nifti::read(source),
        start if start.starts_with(b"NRRD000") => nrrd::read(source),
        start if start.windows(5).take(512).any(|word| word == b"NDims") => metaimage::read(source),
        _ => refuse!("is not {FORMATS}"),
    };
    volume.map(Box::new).map(Contents::Volume)
}
