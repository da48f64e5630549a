use multiversion::multiversion;

use crate::{Region, counts};
use immunofuse_lanes::whole_part;

/// Grey levels are squared in several matrices, so they are bounded. The widest filtered image of a CT with metal in
/// it spans about 1,000 bins of 20.
pub const MAX_GREY_LEVELS: usize = 2_048;

#[derive(Debug, PartialEq, Eq)]
pub struct TooManyGreyLevels {
    pub levels: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Binning {
    /// Edges are multiples of the width. IBSI counts them from the lowest value.
    Width(f64),
    /// Equal bins from the lowest value to the highest.
    Count(u16),
}

/// Edge `n` is `first + n * step`, rounded as NumPy's `arange` and `linspace` round it. That decides the level of a
/// value on an edge, such as the zero that a wavelet gives in a flat patch.
#[derive(Clone, Copy)]
struct Edges {
    first: f64,
    step: f64,
    /// How many there are. It is also the level at which NumPy's `digitize` puts an undefined value.
    count: f64,
}

impl Edges {
    fn new(binning: Binning, [low, high]: [f64; 2]) -> Self {
        match binning {
            Binning::Width(width) => {
                let first = low - low.rem_euclid(width);
                Self { first, step: (first + width) - first, count: ((high + 2.0 * width - first) / width).ceil() }
            }
            Binning::Count(bins) => {
                let (low, high) = if low == high { (low - 0.5, high + 0.5) } else { (low, high) };
                Self { first: low, step: (high - low) / f64::from(bins), count: f64::from(bins) + 1.0 }
            }
        }
    }

    #[inline(always)]
    fn level(self, value: f64) -> f64 {
        let nearest = ((value - self.first) * (1.0 / self.step) + 0.5).floor();
        let level = if value >= self.first + nearest * self.step { nearest + 1.0 } else { nearest };
        let level = if level < self.count { level } else { self.count - 1.0 };
        if value.is_nan() { self.count } else { if level > 1.0 { level } else { 1.0 } }
    }
}

#[multiversion(targets = "simd")]
fn discretise(values: &[f64], edges: Edges) -> (Vec<u16>, Vec<u32>) {
    let mut levels = vec![0; values.len()];
    for (level, &value) in levels.iter_mut().zip(values) {
        *level = whole_part(edges.level(value)) as u16;
    }
    let histogram = counts::histogram(&levels, edges.count as usize + 1);
    (levels, histogram)
}

/// One image's grey levels on the region's grid.
pub struct Levels<'a> {
    pub region: &'a Region,
    /// From 1 inside the lesion, 0 outside.
    pub grid: Vec<u16>,
    /// Voxels per level, up to the highest present; index 0 is unused.
    pub histogram: Vec<u32>,
}

impl<'a> Levels<'a> {
    pub fn new(
        region: &'a Region,
        values: &[f64],
        range: [f64; 2],
        binning: Binning,
    ) -> Result<Self, TooManyGreyLevels> {
        let edges = Edges::new(binning, range);
        if !(..=MAX_GREY_LEVELS as f64 + 2.0).contains(&edges.count) {
            return Err(TooManyGreyLevels { levels: edges.count as u64 - 2 });
        }
        let (levels, mut histogram) = discretise(values, edges);
        while histogram.pop_if(|count| *count == 0).is_some() {}

        let (mut grid, mut rest) = (vec![0; region.cells()], &levels[..]);
        for span in &region.spans {
            let here;
            (here, rest) = rest.split_at(span.cells.len());
            grid[span.cells.clone()].copy_from_slice(here);
        }
        Ok(Self { region, grid, histogram })
    }

    /// Level 1 throughout.
    pub fn flat(region: &'a Region) -> Self {
        let mut grid = vec![0; region.cells()];
        region.spans.iter().for_each(|span| grid[span.cells.clone()].fill(1));
        Self { region, grid, histogram: vec![0, region.voxels as u32] }
    }

    pub fn highest(&self) -> usize {
        self.histogram.len() - 1
    }

    pub fn is_flat(&self) -> bool {
        self.histogram[self.highest()] as usize == self.region.voxels
    }
}
