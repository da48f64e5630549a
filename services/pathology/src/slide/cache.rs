use std::collections::{BTreeMap, BTreeSet};

use immunofuse_domain::Result;
use rayon::prelude::*;

use super::{Level, Pixels, Rgb, Window};

/// The decoded tiles under one band of a level. Walking down a slide decodes each tile once.
pub struct TileCache<'a> {
    level: &'a Level,
    /// By column and row.
    decoded: BTreeMap<[usize; 2], Vec<Rgb>>,
}

fn tiles_under([xs, ys]: &Window, size: [usize; 2]) -> impl Iterator<Item = [usize; 2]> + use<> {
    let columns = xs.start / size[0]..xs.end.div_ceil(size[0]);
    (ys.start / size[1]..ys.end.div_ceil(size[1])).flat_map(move |row| columns.clone().map(move |column| [column, row]))
}

impl<'a> TileCache<'a> {
    pub fn new(level: &'a Level) -> Self {
        Self { level, decoded: BTreeMap::new() }
    }

    /// Makes these windows readable, and forgets every other tile.
    pub fn hold(&mut self, windows: impl Iterator<Item = Window>) -> Result<()> {
        let Pixels::Tiled(tiles) = &self.level.pixels else { return Ok(()) };
        let needed: BTreeSet<_> = windows.flat_map(|window| tiles_under(&window, tiles.size)).collect();
        self.decoded.retain(|tile, _| needed.contains(tile));
        let missing: Vec<_> = needed.into_iter().filter(|tile| !self.decoded.contains_key(tile)).collect();
        let across = self.level.size[0].div_ceil(tiles.size[0]);
        let decoded: Vec<_> =
            missing.par_iter().with_max_len(1).map(|[column, row]| tiles.decode(row * across + column)).collect();
        for (tile, pixels) in missing.into_iter().zip(decoded) {
            self.decoded.insert(tile, pixels?);
        }
        Ok(())
    }

    /// A window that was passed to [`hold`](Self::hold).
    pub fn read(&self, window: &Window) -> Vec<Rgb> {
        let [xs, ys] = window;
        let mut pixels = vec![Rgb::default(); xs.len() * ys.len()];
        let mut copy = |source: &[Rgb], [left, top]: [usize; 2], [width, height]: [usize; 2]| {
            let (from, to) = (xs.start.max(left), xs.end.min(left + width));
            for y in ys.start.max(top)..ys.end.min(top + height) {
                let row = &source[(y - top) * width..][from - left..to - left];
                pixels[(y - ys.start) * xs.len() + from - xs.start..][..row.len()].copy_from_slice(row);
            }
        };
        match &self.level.pixels {
            Pixels::Whole(whole) => copy(whole, [0, 0], self.level.size),
            Pixels::Tiled(tiles) => tiles_under(window, tiles.size)
                .for_each(|at| copy(&self.decoded[&at], [at[0] * tiles.size[0], at[1] * tiles.size[1]], tiles.size)),
        }
        pixels
    }
}
