//! A slide as levels of tiles. Labels, macro images and thumbnails are never read.

mod aperio;
mod cache;
mod codec;

use std::ops::Range;
use std::path::Path;

pub use cache::TileCache;
use immunofuse_domain::{FileFacts, Result, refuse};

use crate::picture;

pub type Rgb = [u8; 3];
/// Columns, then rows.
pub type Window = [Range<usize>; 2];

/// Unscanned and transparent areas count as empty glass.
const GLASS: Rgb = [255; 3];

enum Pixels {
    Whole(Vec<Rgb>),
    Tiled(aperio::Tiles),
}

pub struct Level {
    pub size: [usize; 2],
    pixels: Pixels,
}

pub struct Slide {
    pub size: [usize; 2],
    /// Micrometres per pixel at full resolution.
    pub mpp: f64,
    /// Full resolution first.
    levels: Vec<Level>,
}

fn plain_level(path: &Path) -> Result<Level> {
    let image = picture::read(path)?;
    let size = [image.width() as usize, image.height() as usize];
    let pixels: Vec<Rgb> = match image.color().has_alpha() {
        true => image
            .into_rgba8()
            .pixels()
            .map(|&image::Rgba([r, g, b, a])| if a < 128 { GLASS } else { [r, g, b] })
            .collect(),
        false => image.into_rgb8().as_chunks().0.to_vec(),
    };
    if pixels.iter().all(|[r, g, b]| r == g && g == b) {
        refuse!("has no colour, so it is not a stained slide; it may be a mask, or blank");
    }
    Ok(Level { size, pixels: Pixels::Whole(pixels) })
}

impl Slide {
    pub fn open(path: &Path, stated_mpp: Option<f64>) -> Result<Self> {
        let (levels, recorded_mpp) = match aperio::read(path)? {
            Some(pyramid) => pyramid,
            None => (vec![plain_level(path)?], None),
        };
        let mpp = match (recorded_mpp, stated_mpp) {
            (Some(recorded), Some(stated)) if (recorded / stated - 1.0).abs() > 0.05 => {
                refuse!("records a pixel size of {recorded} um, but mpp says {stated}; leave mpp out")
            }
            (Some(mpp), _) | (_, Some(mpp)) => mpp,
            (None, None) => {
                refuse!("does not record its pixel size; give it in micrometres as mpp (--mpp 0.5 for 20x)")
            }
        };
        Ok(Self { size: levels[0].size, mpp, levels })
    }

    /// The coarsest level whose pixels are no larger than `mpp`, or else the finest; and its pixel size.
    pub fn coarsest_level_within(&self, mpp: f64) -> (&Level, f64) {
        let sized = self.levels.iter().map(|level| (level, self.mpp * (self.size[0] as f64 / level.size[0] as f64)));
        sized.filter(|(_, size)| *size <= mpp).max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((&self.levels[0], self.mpp))
    }
}

/// A pixel size from a file's metadata, if it is a possible one.
fn plausible_mpp(text: &str) -> Option<f64> {
    let mut facts = FileFacts::default();
    facts.set("mpp", text).ok().and(facts.mpp)
}
