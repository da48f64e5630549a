//! H&E tiles as Johannet et al. 2021 cut them.

mod nuclei;
mod reinhard;

#[cfg(test)]
pub use nuclei::segment as segment_nuclei;
pub use reinhard::{lightness, normalise};

use std::collections::BTreeMap;

use immunofuse_domain::catalogue::{NUCLEUS_COLUMNS, TILE_COLUMNS};
use immunofuse_domain::tiles::Cut;
use immunofuse_domain::{BlockRow, Result, RowKey, refuse};
use multiversion::multiversion;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::glass::Glass;
use crate::picture::{Picture, Window, luma};
use crate::quality::{STAINED_ONE_IN, is_stained};
use crate::regions::Region;
use crate::slide::Slide;
use crate::view::{MPP_TOLERANCE, Progress, View};

/// A luma that rounds to 220 or more is background.
const BACKGROUND_LUMA: u32 = 219_500;
const MAX_BACKGROUND: f64 = 0.75;
/// One pixel in this many is far fewer than a kept tile has besides background.
const SURELY_BACKGROUND: usize = 10;
/// A tile's label is judged at this many points a side.
const LABEL_POINTS: usize = 23;
/// Sampled tiles are scattered, so few are read at once.
const SAMPLED_AT_ONCE: usize = 32;

pub struct Tiling {
    pub cut: Cut,
    pub nuclei: bool,
    /// How many tiles to keep, and the seed that picks them.
    pub sample: Option<(usize, u64)>,
    pub sample_each_layer: bool,
    pub with_pixels: bool,
    pub may_be_empty: bool,
}

pub struct Tile {
    pub row: BlockRow,
    /// Normalised, if they were asked for.
    pub pixels: Option<Picture>,
    /// Where it lies in a view, and that view's scale.
    pub place: (Window, f64),
}

/// How many pixels are background, and how many stained.
#[multiversion(targets = "simd")]
fn survey(picture: &Picture) -> [u32; 2] {
    let mut counts = [0; 2];
    for &pixel in picture.pixels() {
        counts = [counts[0] + u32::from(luma(pixel) >= BACKGROUND_LUMA), counts[1] + u32::from(is_stained(pixel))];
    }
    counts
}

#[multiversion(targets = "simd")]
fn mean_colour(picture: &Picture) -> [f64; 3] {
    let mut sums = [0_u32; 3];
    for [r, g, b] in picture.pixels() {
        sums = [sums[0] + u32::from(*r), sums[1] + u32::from(*g), sums[2] + u32::from(*b)];
    }
    sums.map(|sum| f64::from(sum) / picture.pixels().len() as f64)
}

/// The first region that covers over half of the tile. Regions come smallest first, so one drawn within another wins.
fn label(regions: &[Region], scale: f64, window: &Window) -> Option<String> {
    let side = window[0].len();
    let points = window.clone().map(|span| span.start / side * LABEL_POINTS..span.end / side * LABEL_POINTS);
    let covers = |region: &&Region| {
        let inside = region.cover(scale * (side as f64 / LABEL_POINTS as f64), &points).unwrap_or_default();
        2 * inside.iter().filter(|inside| **inside).count() > inside.len()
    };
    regions.iter().find(covers).map(|region| region.name.clone())
}

impl Tiling {
    pub fn columns(&self) -> Vec<String> {
        TILE_COLUMNS.iter().chain(NUCLEUS_COLUMNS.iter().filter(|_| self.nuclei)).map(|&name| name.to_owned()).collect()
    }

    /// `None` for background. The paper's rule alone would keep grey glass and shadow, so some stain is also required.
    fn values(&self, picture: &mut Picture, mpp: f64) -> Option<Vec<Option<f64>>> {
        let ([background, stained], pixels) = (survey(picture), picture.pixels().len());
        let background = f64::from(background) / pixels as f64;
        if background > MAX_BACKGROUND || stained as usize * STAINED_ONE_IN < pixels {
            return None;
        }
        let nuclei = self.nuclei.then(|| nuclei::summary(picture, mpp, 1.0 - background));
        if self.cut.reinhard {
            normalise(picture);
        }
        Some(
            [background]
                .into_iter()
                .chain(mean_colour(picture))
                .map(Some)
                .chain(nuclei.into_iter().flatten())
                .collect(),
        )
    }

    /// Gives each kept tile to `sink`. With regions, only tiles that they label are kept.
    pub fn cut(
        &self,
        slide: &Slide,
        regions: Option<&[Region]>,
        progress: Progress,
        sink: &mut dyn FnMut(Tile) -> Result<()>,
    ) -> Result<()> {
        let Cut { side, resolution, .. } = self.cut;
        let mut view = View::at_mpp(slide, resolution);
        let (mpp, scale, whole_tiles) = (view.mpp, view.scale, view.size.map(|length| length - length % side));
        if mpp > resolution * (1.0 + MPP_TOLERANCE) {
            refuse!("has pixels of {mpp} um, which is too coarse for tiles at a resolution of {resolution} um");
        }
        if whole_tiles.contains(&0) {
            refuse!(
                "is {} x {} pixels at {mpp:.3} um, which is smaller than one tile of {side}",
                view.size[0],
                view.size[1]
            );
        }
        let (mut labelled, mut kept, mut glass) = (0, BTreeMap::new(), Glass::of(&view));
        let mut candidates = |view: &View, mut band: Vec<Window>| -> Result<Vec<(Window, Option<String>)>> {
            let label = |window: &Window| regions.and_then(|regions| label(regions, scale, window));
            if regions.is_some() {
                band = band.into_par_iter().filter(|window| label(window).is_some()).collect();
                labelled += band.len();
            }
            Ok(glass
                .drop_from(view, band, side * side / SURELY_BACKGROUND)?
                .into_par_iter()
                .map(|window| (window.clone(), label(&window)))
                .collect())
        };
        let work = |window: &Window, label: &Option<String>, mut picture: Picture| {
            let values = self.values(&mut picture, mpp)?;
            let [x, y] = [0, 1]
                .map(|axis| ((window[axis].start as f64 * scale).round() as usize + slide.frame.scan_at[axis]) as u32);
            let row = BlockRow { key: RowKey::Tile { x, y, label: label.clone() }, values, warnings: Vec::new() };
            Some(Tile { row, pixels: self.with_pixels.then_some(picture), place: (window.clone(), scale) })
        };
        let wanted = self.sample.map_or(usize::MAX, |(count, _)| count);
        let stratum = |label: &Option<String>| label.clone().filter(|_| self.sample_each_layer);
        let mut take = |view: &mut View, jobs: &[(Window, Option<String>)]| -> Result<()> {
            let has_room = |(_, label): &&(Window, _)| kept.get(&stratum(label)).is_none_or(|count| *count < wanted);
            let jobs = Vec::from_iter(jobs.iter().filter(has_room).cloned());
            for (tile, (_, label)) in view.map(&jobs, work)?.into_iter().zip(&jobs) {
                let Some(tile) = tile else { continue };
                let count = kept.entry(stratum(label)).or_insert(0);
                if *count < wanted {
                    *count += 1;
                    sink(tile)?;
                }
            }
            Ok(())
        };

        let (bands, mut to_sample) = (view.bands(side, whole_tiles), Vec::new());
        for (done, band) in (1..).zip(bands.iter().cloned()) {
            let jobs = candidates(&view, band)?;
            if self.sample.is_some() {
                to_sample.extend(jobs)
            } else {
                take(&mut view, &jobs)?
            }
            progress(f64::from(done) / bands.len() as f64);
        }
        // A tile's lot depends on its place alone, so a larger sample holds a smaller one.
        to_sample.sort_by_cached_key(|([xs, ys], _)| {
            let mut random = ChaCha8Rng::seed_from_u64(self.sample.map_or(0, |(_, seed)| seed));
            random.set_stream((ys.start as u64) << 32 | xs.start as u64);
            random.random::<u64>()
        });
        to_sample.chunks(SAMPLED_AT_ONCE).try_for_each(|jobs| take(&mut view, jobs))?;
        match (kept.is_empty() && !self.may_be_empty, regions, labelled) {
            (false, ..) => Ok(()),
            (_, None, _) => refuse!("has no tile with enough tissue: it is blank, or has no colour"),
            (_, _, 0) => refuse!("has too little marked on it: no region covers half of a tile"),
            _ => refuse!(
                "has only glass under its regions, so the annotation misses the tissue; it may be shifted or another slide's"
            ),
        }
    }
}
