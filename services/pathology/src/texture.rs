//! The 24 pixel-wise co-occurrence maps of a DAB image, summarised without ever being stored.

use immunofuse_radiomics::glcm::{self, Features, Pair};
use rustc_hash::FxHashMap;

use crate::moments::{Accumulator, Moments};

/// Bins are absolute, so that a level means the same stain on every tile and slide.
const BIN_WIDTH: u8 = 16;
const LEVELS: usize = 16;
const LEVEL_BITS: usize = 5;
/// The adjacent pairs of a 3 x 3 window, numbered down each column, in each of the four directions.
const DIRECTIONS: [&[(usize, usize)]; 4] = [
    &[(0, 1), (1, 2), (3, 4), (4, 5), (6, 7), (7, 8)],
    &[(0, 3), (1, 4), (2, 5), (3, 6), (4, 7), (5, 8)],
    &[(0, 4), (1, 5), (3, 7), (4, 8)],
    &[(1, 3), (2, 4), (4, 6), (5, 7)],
];
/// About 50 MB for each thread.
const MAX_REMEMBERED: usize = 1 << 18;

/// The summaries of one tile or of many.
#[derive(Clone)]
pub struct Summary {
    /// The 24 maps, then the logarithm of the first, Autocorrelation.
    pub maps: [Moments; 25],
    /// The DAB value, then its logarithm.
    pub intensity: [Moments; 2],
}

impl Summary {
    pub const EMPTY: Self = Self { maps: [Moments::EMPTY; 25], intensity: [Moments::EMPTY; 2] };

    pub fn merge(&mut self, other: &Self) {
        let ours = self.maps.iter_mut().chain(&mut self.intensity);
        ours.zip(other.maps.iter().chain(&other.intensity)).for_each(|(ours, theirs)| ours.merge(theirs));
    }
}

/// A direction's features depend only on which pairs of levels it holds. Counted from the window's lowest level, few
/// such sets occur in a slide.
#[derive(Default)]
pub struct Memory {
    places: FxHashMap<[u16; 6], u32>,
    features: Vec<Features>,
}

impl Memory {
    fn place_of(&mut self, levels: &[u16; 9], direction: &[(usize, usize)]) -> Option<usize> {
        let mut pairs = [0; 6];
        for (pair, &(a, b)) in pairs.iter_mut().zip(direction) {
            let (low, high) = (levels[a].min(levels[b]), levels[a].max(levels[b]));
            *pair = if low > 0 { low << 8 | high } else { 0 };
        }
        // A sorting network: a general sort's branches would cost more than all the rest.
        for (a, b) in [(0, 5), (1, 3), (2, 4), (1, 2), (3, 4), (0, 3), (2, 5), (0, 1), (2, 3), (4, 5), (1, 2), (3, 4)] {
            (pairs[a], pairs[b]) = (pairs[a].min(pairs[b]), pairs[a].max(pairs[b]));
        }
        if let Some(&place) = self.places.get(&pairs) {
            return Some(place as usize);
        }
        let counted = pairs.chunk_by(|a, b| a == b).filter(|equal| equal[0] > 0).map(|equal| Pair {
            low: usize::from(equal[0] >> 8),
            high: usize::from(equal[0] & 0xff),
            count: equal.len() as u32,
        });
        self.features.push(glcm::of_pairs(&counted.collect::<Vec<_>>(), LEVELS, false)?);
        self.places.insert(pairs, self.features.len() as u32 - 1);
        Some(self.features.len() - 1)
    }

    /// `None` for a pixel with no pair in its window.
    fn maps_of(&mut self, window: u64) -> Option<Features> {
        if self.features.len() > MAX_REMEMBERED {
            *self = Self::default();
        }
        let levels: [u16; 9] = std::array::from_fn(|place| (window >> (place * LEVEL_BITS)) as u16 % (1 << LEVEL_BITS));
        // Level 0, outside the mask, wraps around and so is never the lowest.
        let shift = levels.iter().map(|level| level.wrapping_sub(1)).min()?;
        let lowered = levels.map(|level| level.saturating_sub(shift));
        let places = DIRECTIONS.map(|direction| self.place_of(&lowered, direction));
        let directions = places.iter().flatten().map(|&place| &self.features[place]);
        places.iter().any(Option::is_some).then(|| glcm::raised(glcm::averaged(directions), shift.into()))
    }
}

/// Summarises the pixels of `dab` within its one-pixel border, which gives them neighbours. `None` is outside the mask.
pub fn summarise(dab: &[Option<u8>], width: usize, memory: &mut Memory) -> Summary {
    let (mut windows, mut histogram) = (Vec::new(), [0_u32; 256]);
    let level = |pixel: Option<u8>| pixel.map_or(0, |value| u64::from(value / BIN_WIDTH) + 1);
    for rows in dab.windows(3 * width).step_by(width) {
        let mut window = 0;
        for x in 0..width {
            let column: u64 = (0..3).map(|row| level(rows[row * width + x]) << (row * LEVEL_BITS)).sum();
            window = window >> (3 * LEVEL_BITS) | column << (6 * LEVEL_BITS);
            if let (2.., Some(centre)) = (x, rows[width + x - 1]) {
                histogram[centre as usize] += 1;
                windows.push(window);
            }
        }
    }
    // Sorting gathers equal windows, and puts like ones together for the memory's sake.
    windows.sort_unstable();
    let (mut maps, mut intensity) = (Accumulator::new(), Accumulator::new());
    for equal in windows.chunk_by(|a, b| a == b) {
        if let Some(features) = memory.maps_of(equal[0]) {
            let mut values = [features[0].ln(); 25];
            values[..24].copy_from_slice(&features);
            maps.add(&values, equal.len() as f64);
        }
    }
    for (value, count) in (0..=u8::MAX).zip(histogram).filter(|(_, count)| *count > 0) {
        intensity.add(&[f64::from(value), f64::from(value.max(1)).ln()], count.into());
    }
    Summary { maps: maps.finish(), intensity: intensity.finish() }
}
