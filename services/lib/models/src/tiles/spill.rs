//! Tiles' pixels in a temporary file, since fine-tuning reads more of them than memory holds.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};

use immunofuse_domain::{Error, Result};

/// It has no name, and so is gone however the process ends.
pub struct Spill {
    file: File,
    tile_bytes: usize,
    tiles: AtomicU64,
}

/// One tile of it.
#[derive(Clone, Copy)]
pub struct Spilled<'a>(pub &'a Spill, pub u64);

fn unusable(error: std::io::Error) -> Error {
    Error::invalid(format!("tiles cannot be kept for fine-tuning: {error}; set TMPDIR to a folder with room"))
}

impl Spill {
    pub fn new(side: usize) -> Result<Self> {
        Ok(Self { file: tempfile::tempfile().map_err(unusable)?, tile_bytes: 3 * side * side, tiles: 0.into() })
    }

    /// Gives the tile's number.
    pub fn push(&self, pixels: &[u8]) -> Result<u64> {
        let number = self.tiles.fetch_add(1, Ordering::Relaxed);
        self.file.write_all_at(pixels, number * self.tile_bytes as u64).map(|()| number).map_err(unusable)
    }
}

impl Spilled<'_> {
    pub fn read(self) -> Result<Vec<u8>> {
        let (Self(Spill { file, tile_bytes, .. }, number), mut pixels) = (self, vec![0; self.0.tile_bytes]);
        file.read_exact_at(&mut pixels, number * *tile_bytes as u64).map(|()| pixels).map_err(unusable)
    }
}
