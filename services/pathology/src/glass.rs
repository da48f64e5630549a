//! Finds empty glass, which is most of a slide, without decoding it. A tile is passed over only if it is stored in few
//! bytes and also looks empty, in a coarser level or else in a reduced decoding of itself.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use immunofuse_domain::{Result, all_or_first_error};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::picture::{Window, size_of};
use crate::quality::share_not_glass;
use crate::slide::TileId;
use crate::view::View;

/// Coarse enough to be cheap, and fine enough to show a few cells.
const GLANCE_FACTORS: RangeInclusive<f64> = 3.9..=16.5;

pub struct Glass<'a> {
    coarser: Option<View<'a>>,
    /// For the last band's tiles, the share that may be other than glass.
    shares: BTreeMap<TileId, f64>,
    /// The same by a tile's bytes, since converters fill a slide with copies of one tile.
    by_content: FxHashMap<u64, f64>,
}

impl<'a> Glass<'a> {
    pub fn of(view: &View<'a>) -> Self {
        Self { coarser: view.coarser(GLANCE_FACTORS), shares: BTreeMap::new(), by_content: FxHashMap::default() }
    }

    fn glance(&mut self, view: &View, tiles: &[TileId]) -> Result<Vec<f64>> {
        let level = &view.slide.levels[view.level];
        if let Some(coarser) = &mut self.coarser {
            let (factor, size) = (coarser.scale / view.slide.reduction(view.level), coarser.size);
            let reduced = |tile: &TileId| {
                let window = level.window_of(*tile);
                let start = |axis: usize| ((window[axis].start as f64 / factor) as usize).min(size[axis] - 1);
                ([0, 1].map(|axis| start(axis)..size[axis].min((window[axis].end as f64 / factor).ceil() as usize)), ())
            };
            return coarser
                .map(&tiles.iter().map(reduced).collect::<Vec<_>>(), |_, (), picture| share_not_glass(&picture));
        }
        let contents = all_or_first_error(tiles.par_iter().map(|&tile| level.fingerprint(tile)))?;
        let unseen: BTreeMap<u64, TileId> = contents
            .iter()
            .copied()
            .zip(tiles.iter().copied())
            .filter(|(content, _)| !self.by_content.contains_key(content))
            .collect();
        let share = |tile: TileId| match level.read(tile, true) {
            Ok(Some(glance)) => share_not_glass(&glance),
            Ok(None) if view.level == 0 => 0.0,
            // Decoding it in full will rebuild it or name it.
            _ => f64::INFINITY,
        };
        self.by_content.par_extend(unseen.into_par_iter().map(|(content, tile)| (content, share(tile))));
        Ok(contents.iter().map(|content| self.by_content[content]).collect())
    }

    /// Drops the windows of a band that have no more than `allowed` pixels besides glass.
    pub fn drop_from(&mut self, view: &View, mut band: Vec<Window>, allowed: usize) -> Result<Vec<Window>> {
        let (level, needed) = (
            &view.slide.levels[view.level],
            BTreeSet::from_iter(band.iter().flat_map(|window| view.tiles_under(window))),
        );
        self.shares.retain(|tile, _| needed.contains(tile));
        let small: Vec<TileId> =
            needed.into_iter().filter(|tile| !self.shares.contains_key(tile) && level.may_be_glass(*tile)).collect();
        if !small.is_empty() {
            let shares = self.glance(view, &small)?;
            self.shares.extend(small.into_iter().zip(shares));
        }
        let pixels = |tile: &TileId| {
            size_of(&level.window_of(*tile)).iter().product::<usize>() as f64 / view.level_pixels_per_pixel().powi(2)
        };
        let not_glass = |tile: &TileId| self.shares.get(tile).map_or(f64::INFINITY, |share| share * pixels(tile));
        band.retain(|window| view.tiles_under(window).iter().map(not_glass).sum::<f64>() > allowed as f64);
        Ok(band)
    }
}
