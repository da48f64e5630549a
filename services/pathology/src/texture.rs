//! The 24 pixel-wise co-occurrence maps of a DAB image, summarised without ever being stored.

use immunofuse_radiomics::window::BATCH;
pub use immunofuse_radiomics::window::Memory;
use multiversion::multiversion;

use crate::moments::{Accumulator, Moments};

/// Bins are absolute, so that a level means the same stain on every tile and slide.
const BIN_WIDTH: u8 = 16;
const LEVEL_BITS: usize = 5;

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

/// Summarises the pixels of `dab` within its one-pixel border, which gives them neighbours. `None` is outside the mask.
#[multiversion(targets = "simd")]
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
    // Sorting gathers equal windows, which are most of a pale slide.
    windows.sort_unstable();
    let (mut maps, mut intensity) = (Accumulator::new(), Accumulator::new());
    let (mut distinct, mut counts) = (Vec::new(), Vec::new());
    for equal in windows.chunk_by(|a, b| a == b) {
        distinct.push(std::array::from_fn(|place| (equal[0] >> (place * LEVEL_BITS)) as u8 % (1 << LEVEL_BITS)));
        counts.push(equal.len() as f64);
    }
    for (windows, counts) in distinct.chunks(BATCH).zip(counts.chunks(BATCH)) {
        let (mut found, mut count) = ([([0.0; 25], 0.0); BATCH], 0);
        memory.features(windows, |place, features| {
            found[count].0[..24].copy_from_slice(features);
            (found[count].0[24], found[count].1, count) = (features[0].ln(), counts[place], count + 1);
        });
        for (values, weight) in &found[..count] {
            maps.add(values, *weight);
        }
    }
    for (value, count) in (0..=u8::MAX).zip(histogram).filter(|(_, count)| *count > 0) {
        intensity.add(&[f64::from(value), f64::from(value.max(1)).ln()], count.into());
    }
    Summary { maps: maps.finish(), intensity: intensity.finish() }
}
