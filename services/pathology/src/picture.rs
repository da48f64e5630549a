//! Plain images: PNG, JPEG and untiled TIFF.

use std::io::Cursor;
use std::path::Path;

use image::{DynamicImage, ImageFormat, ImageReader, Limits};
use immunofuse_domain::{Error, Result, refuse};

/// Decoded. A plain image is held whole; larger ones need a tiled format.
const MAX_PICTURE_BYTES: u64 = 2 << 30;

pub fn read(path: &Path) -> Result<DynamicImage> {
    let unreadable = |error| Error::invalid(format!("cannot be read: {error}"));
    if path.metadata().map_err(unreadable)?.len() > MAX_PICTURE_BYTES {
        refuse!("is larger than the limit of {} GiB for a plain image", MAX_PICTURE_BYTES >> 30);
    }
    let bytes = std::fs::read(path).map_err(unreadable)?;
    let mut reader = ImageReader::new(Cursor::new(&bytes)).with_guessed_format().map_err(unreadable)?;
    match reader.format() {
        None => refuse!("is not an Aperio SVS, PNG, JPEG or TIFF image"),
        Some(ImageFormat::Jpeg) if !is_whole_jpeg(&bytes) => refuse!("is a truncated JPEG"),
        Some(_) => {}
    }
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_PICTURE_BYTES);
    reader.limits(limits);
    reader.decode().map_err(|error| Error::invalid(format!("is truncated, damaged or too large to decode: {error}")))
}

/// Decoders paint the missing part of a JPEG grey, so the end marker must follow the last start of scan.
pub fn is_whole_jpeg(bytes: &[u8]) -> bool {
    bytes.windows(2).rev().find(|marker| matches!(marker, [0xff, 0xd9 | 0xda])) == Some(&[0xff, 0xd9])
}
