//! Images of one size in a temporary file, since training reads more of them than memory holds.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};

use immunofuse_domain::{Error, Result};

/// It has no name, and so is gone however the process ends.
pub struct Spill {
    file: File,
    image_bytes: usize,
    images: AtomicU64,
}

/// One image of it.
#[derive(Clone, Copy)]
pub struct Spilled<'a>(pub &'a Spill, pub u64);

fn unusable(error: std::io::Error) -> Error {
    Error::invalid(format!("images cannot be kept for training: {error}; set TMPDIR to a folder with room"))
}

impl Spill {
    pub fn new(image_bytes: usize) -> Result<Self> {
        Ok(Self { file: tempfile::tempfile().map_err(unusable)?, image_bytes, images: 0.into() })
    }

    /// Gives the image's number.
    pub fn push(&self, pixels: &[u8]) -> Result<u64> {
        let number = self.images.fetch_add(1, Ordering::Relaxed);
        self.file.write_all_at(pixels, number * self.image_bytes as u64).map(|()| number).map_err(unusable)
    }
}

impl Spilled<'_> {
    pub fn read(self) -> Result<Vec<u8>> {
        let (Self(Spill { file, image_bytes, .. }, number), mut pixels) = (self, vec![0; self.0.image_bytes]);
        file.read_exact_at(&mut pixels, number * *image_bytes as u64).map(|()| pixels).map_err(unusable)
    }
}
