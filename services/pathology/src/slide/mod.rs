//! A slide as levels of tiles. Labels, macro images and thumbnails are never read, and no colour profile is applied.

mod codec;
mod dicom;
mod level;
mod tiff;

use std::fs::File;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;

use immunofuse_dicom::Collection;
use immunofuse_domain::{Error, FileFacts, Result, Warning, refuse};
pub use level::{Level, TileId};

use crate::picture::{self, Picture, on_glass, size_of};
use crate::rescale::Rescale;
use level::{Area, Source};

const FORMATS: &str = "a slide: expected SVS, NDPI, SCN, TIFF, OME-TIFF, DICOM, PNG or JPEG";
const NOT_BRIGHTFIELD: &str = "so it is not a stained brightfield slide; it may be a fluorescence scan or a mask";
/// How far a stated pixel size may be from the recorded one, and a pixel from square.
const MPP_AGREEMENT: RangeInclusive<f64> = 0.95..=1.05;

/// What a reader finds in a file.
struct Pyramid {
    /// Full resolution first.
    levels: Vec<Level>,
    /// Across and down.
    mpp: Option<[f64; 2]>,
    frame: Option<Frame>,
}

/// The whole glass, where a format places its scanned area on it. In pixels at full resolution.
#[derive(Clone, Copy)]
pub struct Frame {
    pub size: [usize; 2],
    pub scan_at: [usize; 2],
}

pub struct Slide {
    /// Of the scanned area.
    pub size: [usize; 2],
    /// Micrometres per pixel at full resolution.
    pub mpp: f64,
    pub frame: Frame,
    /// From finest to coarsest.
    pub levels: Vec<Level>,
    pub warnings: Vec<Warning>,
}

fn plain(path: &Path) -> Result<Pyramid> {
    let image = picture::read(path, FORMATS)?;
    let size = [image.width() as usize, image.height() as usize];
    if !image.color().has_color() {
        refuse!("has no colour, {NOT_BRIGHTFIELD}");
    }
    let samples = if image.color().has_alpha() { on_glass(&image.into_rgba8()) } else { image.into_rgb8().into_raw() };
    let area = Area::stored(size, [256; 2], Source::Decoded(Picture { width: size[0], samples }), 0)?;
    Ok(Pyramid { levels: vec![Level::of(area)], mpp: None, frame: None })
}

fn read(path: &Path, series: Option<&str>) -> Result<Pyramid> {
    if path.is_dir() {
        return dicom::read(&Collection::of_folder(path)?, series);
    }
    let (file, mut start) = (File::open(path).map_err(Error::unreadable)?, Vec::new());
    (&file).take(256).read_to_end(&mut start).map_err(Error::unreadable)?;
    match (immunofuse_dicom::open_if_recognised(path, &start), &start[..]) {
        (Some(files), _) => dicom::read(&files?, series),
        (None, []) => refuse!("is empty"),
        (None, [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..]) => tiff::read(file),
        _ => plain(path),
    }
}

fn pixel_size(recorded: Option<[f64; 2]>, stated: Option<f64>) -> Result<(f64, Option<Warning>)> {
    let Some([across, down]) = recorded else {
        let missing = "does not record its pixel size; give it in micrometres as mpp (--mpp 0.5 for 20x)";
        return Ok((stated.ok_or_else(|| Error::invalid(missing))?, None));
    };
    match (FileFacts::POSSIBLE_MPP.contains(&across), stated) {
        (false, None) => refuse!(
            "records an implausible pixel size of {across:.4} um; a slide's is {} to {}. It may be an overview. If the \
             record is wrong, give the true size as mpp",
            FileFacts::POSSIBLE_MPP.start(),
            FileFacts::POSSIBLE_MPP.end()
        ),
        (false, Some(stated)) => {
            let message = format!(
                "the slide records an implausible pixel size of {across:.4} um, so the stated {stated} was used"
            );
            Ok((stated, Some(Warning::new("stated_pixel_size", message))))
        }
        _ if !MPP_AGREEMENT.contains(&(down / across)) => {
            refuse!("has pixels of {across:.4} by {down:.4} um, which are not square")
        }
        (true, Some(stated)) if !MPP_AGREEMENT.contains(&(across / stated)) => {
            refuse!("records a pixel size of {across} um, but mpp says {stated}; leave mpp out")
        }
        (true, _) => Ok((across, None)),
    }
}

impl Slide {
    pub fn open(path: &Path, facts: &FileFacts) -> Result<Self> {
        let Pyramid { mut levels, mpp, frame } = read(path, facts.series.as_deref())?;
        let (size, full) = (levels[0].size, levels.remove(0));
        // Each side of a reduction may have been rounded by a pixel.
        let is_reduction = |[width, height]: [usize; 2]| {
            width < size[0] && (width * size[1]).abs_diff(height * size[0]) <= 2 * (size[0] + size[1])
        };
        levels.retain(|level| is_reduction(level.size));
        levels.sort_by_key(|level| std::cmp::Reverse(level.size));
        levels.dedup_by_key(|level| level.size);
        levels.insert(0, full);
        // A broken or fluorescent file is reported as that, and not as lacking a pixel size.
        crate::quality::check_colours(&levels[0])?;
        let (mpp, warning) = pixel_size(mpp, facts.mpp)?;
        Ok(Self {
            size,
            mpp,
            frame: frame.unwrap_or(Frame { size, scan_at: [0; 2] }),
            levels,
            warnings: Vec::from_iter(warning),
        })
    }

    /// Full-resolution pixels to one of a level's. Sizes are rounded, so a ratio that is nearly whole is whole.
    pub fn reduction(&self, level: usize) -> f64 {
        let (full, reduced) = (self.size[0] as f64, self.levels[level].size[0] as f64);
        Some((full / reduced).round()).filter(|whole| (full / whole - reduced).abs() <= 2.0).unwrap_or(full / reduced)
    }

    /// A tile, or `None` for one that was not scanned. Scanners write broken tiles at the edges of reduced levels, so
    /// such a tile is made again from the level before. A broken one at full resolution is an error.
    pub fn tile(&self, level: usize, tile: TileId) -> Result<Option<Picture>> {
        let stored = self.levels[level].read(tile, false);
        if level == 0 || matches!(stored, Ok(Some(_))) {
            return Ok(stored?.map(level::unless_black));
        }
        let (finer, window) = (&self.levels[level - 1], self.levels[level].window_of(tile));
        let rescale = Rescale { from: finer.size, ratio: self.reduction(level) / self.reduction(level - 1) };
        let (mut rebuilt, mut is_scanned) = (Picture::glass(size_of(&window)), false);
        // A band at a time, since the level before may be far larger.
        let rows = (finer.areas[0].tile[1] as f64 * 4.0 / rescale.ratio).ceil() as usize;
        for top in window[1].clone().step_by(rows) {
            let band = [window[0].clone(), top..window[1].end.min(top + rows)];
            let (source, mut picture) = (rescale.source(&band), None);
            for under in finer.tiles_under(&source) {
                if let Some(pixels) = self.tile(level - 1, under)? {
                    picture.get_or_insert_with(|| Picture::glass(size_of(&source))).paste(
                        &source,
                        &pixels,
                        &finer.window_of(under),
                    );
                }
            }
            if let Some(picture) = picture {
                rebuilt.paste(&window, &rescale.apply(&band, picture), &band);
                is_scanned = true;
            }
        }
        Ok(is_scanned.then_some(rebuilt))
    }
}
