//! A slide at one pixel size, read a band of windows at a time so that memory does not grow with the slide.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use immunofuse_domain::{Result, all_or_first_error};
use rayon::prelude::*;

use crate::picture::{Picture, Window, size_of};
use crate::rescale::Rescale;
use crate::slide::{Slide, TileId};

/// Scanners' own 20x pixels run from 0.45 to 0.55 um, and are used as they are: resampling would blur them.
pub const MPP_TOLERANCE: f64 = 0.1 + 1e-9;
/// The width of a band in the level's pixels.
const BAND_PIXELS: f64 = 16_384.0;

/// Told what share of the work is done.
pub type Progress = fn(f64);

pub struct View<'a> {
    pub slide: &'a Slide,
    pub level: usize,
    rescale: Rescale,
    pub size: [usize; 2],
    /// Full-resolution pixels to one of the view's.
    pub scale: f64,
    pub mpp: f64,
    /// What the last band read. The next lies below it, so each tile is decoded once.
    decoded: BTreeMap<TileId, Option<Picture>>,
}

impl<'a> View<'a> {
    /// From the coarsest level whose pixels are no larger than `limit` full-resolution ones. `ratio` gives the further
    /// reduction, from the level's own.
    fn new(slide: &'a Slide, limit: f64, ratio: impl Fn(f64) -> f64) -> Self {
        let level = (0..slide.levels.len()).rfind(|&level| slide.reduction(level) <= limit).unwrap_or(0);
        let rescale = Rescale { from: slide.levels[level].size, ratio: ratio(slide.reduction(level)).max(1.0) };
        let scale = slide.reduction(level) * rescale.ratio;
        Self { slide, level, rescale, size: rescale.size(), scale, mpp: slide.mpp * scale, decoded: BTreeMap::new() }
    }

    /// Within [`MPP_TOLERANCE`] of a pixel size, unless the slide is coarser. Whole pixels are merged if that is enough.
    pub fn at_mpp(slide: &'a Slide, mpp: f64) -> Self {
        let wanted = mpp / slide.mpp;
        let ratio = |own: f64| {
            Some((wanted / own).round())
                .filter(|whole| (whole * own / wanted - 1.0).abs() <= MPP_TOLERANCE)
                .unwrap_or(wanted / own)
        };
        Self::new(slide, wanted * (1.0 + MPP_TOLERANCE), ratio)
    }

    /// The coarsest level that is reduced from this view's by a factor in a range, as it is stored.
    pub fn coarser(&self, factors: RangeInclusive<f64>) -> Option<Self> {
        let own = self.slide.reduction(self.level);
        Some(Self::new(self.slide, own * factors.end(), |_| 1.0)).filter(|view| view.scale >= own * factors.start())
    }

    pub fn fitting(slide: &'a Slide, side: usize) -> Self {
        let wanted = slide.size[0].max(slide.size[1]) as f64 / side as f64;
        Self::new(slide, wanted, |own| wanted / own)
    }

    /// Squares that cover `size`, cut at its edges, as bands down one stripe of the view after another.
    pub fn bands(&self, side: usize, size: [usize; 2]) -> Vec<Vec<Window>> {
        let stripe = side * ((BAND_PIXELS / self.rescale.ratio) as usize / side).max(1);
        let span = |axis: usize, start: usize| start..size[axis].min(start + side);
        let band = |left: usize, top: usize| {
            (left..size[0].min(left + stripe)).step_by(side).map(|x| [span(0, x), span(1, top)]).collect()
        };
        (0..size[0])
            .step_by(stripe)
            .flat_map(|left| (0..size[1]).step_by(side).map(move |top| band(left, top)))
            .collect()
    }

    pub fn level_pixels_per_pixel(&self) -> f64 {
        self.rescale.ratio
    }

    pub fn tiles_under(&self, window: &Window) -> Vec<TileId> {
        self.slide.levels[self.level].tiles_under(&self.rescale.source(window))
    }

    /// Decodes the tiles under these windows, and forgets the others.
    fn hold<'w>(&mut self, windows: impl Iterator<Item = &'w Window>) -> Result<()> {
        let needed: BTreeSet<TileId> = windows.flat_map(|window| self.tiles_under(window)).collect();
        self.decoded.retain(|tile, _| needed.contains(tile));
        let missing: Vec<TileId> = needed.into_iter().filter(|tile| !self.decoded.contains_key(tile)).collect();
        let decode = |tile| Ok((tile, self.slide.tile(self.level, tile)?));
        self.decoded.extend(all_or_first_error(missing.into_par_iter().map(decode))?);
        Ok(())
    }

    /// Does the jobs in parallel, each on the pixels of its window. Results are in order.
    pub fn map<J: Sync, T: Send>(
        &mut self,
        jobs: &[(Window, J)],
        work: impl Fn(&Window, &J, Picture) -> T + Sync,
    ) -> Result<Vec<T>> {
        self.hold(jobs.iter().map(|(window, _)| window))?;
        let level = &self.slide.levels[self.level];
        let one = |(window, job): &(Window, J)| {
            let source = self.rescale.source(window);
            let mut picture = Picture::glass(size_of(&source));
            for tile in self.tiles_under(window) {
                self.decoded[&tile].iter().for_each(|pixels| picture.paste(&source, pixels, &level.window_of(tile)));
            }
            work(window, job, self.rescale.apply(window, picture))
        };
        Ok(jobs.par_iter().with_max_len(1).map(one).collect())
    }
}
