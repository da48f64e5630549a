//! Images in memory, and plain image files.

use std::io::Cursor;
use std::ops::Range;
use std::path::Path;

use image::{DynamicImage, ImageFormat, ImageReader, Limits};
use immunofuse_domain::{Error, Result, refuse};

pub type Rgb = [u8; 3];
/// Columns, then rows.
pub type Window = [Range<usize>; 2];

/// Unscanned and transparent areas count as empty glass.
pub const GLASS: Rgb = [255; 3];
/// Decoded. A plain image is held whole; larger ones need a tiled format.
const MAX_PICTURE_BYTES: u64 = 2 << 30;

#[derive(Clone)]
pub struct Picture {
    pub width: usize,
    /// Red, green and blue of each pixel.
    pub samples: Vec<u8>,
}

impl Picture {
    pub fn glass([width, height]: [usize; 2]) -> Self {
        Self { width, samples: vec![GLASS[0]; 3 * width * height] }
    }

    pub fn size(&self) -> [usize; 2] {
        [self.width, self.pixels().len() / self.width.max(1)]
    }

    pub fn pixels(&self) -> &[Rgb] {
        self.samples.as_chunks().0
    }

    pub fn pixels_mut(&mut self) -> &mut [Rgb] {
        self.samples.as_chunks_mut().0
    }

    pub fn part(&self, window: &Window) -> Self {
        let mut part = Self::glass(size_of(window));
        part.paste(window, self, &self.size().map(|side| 0..side));
        part
    }

    /// Copies the part that overlaps. Both pictures are placed by the windows that they fill.
    pub fn paste(&mut self, ours: &Window, other: &Self, theirs: &Window) {
        let ([xs, ys], width) = (overlap(ours, theirs), self.width);
        for y in ys.filter(|_| !xs.is_empty()) {
            let row = &other.pixels()[(y - theirs[1].start) * other.width + xs.start - theirs[0].start..][..xs.len()];
            self.pixels_mut()[(y - ours[1].start) * width + xs.start - ours[0].start..][..xs.len()]
                .copy_from_slice(row);
        }
    }
}

/// RGB from RGBA.
pub fn on_glass(samples: &[u8]) -> Vec<u8> {
    samples.as_chunks().0.iter().flat_map(|&[r, g, b, alpha]| if alpha < 128 { GLASS } else { [r, g, b] }).collect()
}

pub fn size_of(window: &Window) -> [usize; 2] {
    [window[0].len(), window[1].len()]
}

pub fn overlap(a: &Window, b: &Window) -> Window {
    [0, 1].map(|axis| a[axis].start.max(b[axis].start)..a[axis].end.min(b[axis].end))
}

/// In thousandths of a grey level (ITU-R BT.601).
#[inline(always)]
pub fn luma([r, g, b]: Rgb) -> u32 {
    299 * u32::from(r) + 587 * u32::from(g) + 114 * u32::from(b)
}

#[inline(always)]
pub fn saturation([r, g, b]: Rgb) -> u8 {
    r.max(g).max(b) - r.min(g).min(b)
}

/// `expected` says what the file should have been.
pub fn read(path: &Path, expected: &str) -> Result<DynamicImage> {
    if path.metadata().map_err(Error::unreadable)?.len() > MAX_PICTURE_BYTES {
        refuse!("is not {expected}, or is over the limit of {} GiB for a plain image", MAX_PICTURE_BYTES >> 30);
    }
    let bytes = std::fs::read(path).map_err(Error::unreadable)?;
    let mut reader = ImageReader::new(Cursor::new(&bytes)).with_guessed_format().map_err(Error::unreadable)?;
    match reader.format() {
        None => refuse!("is not {expected}"),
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
