//! The co-occurrence features of one pixel's 3 x 3 window, averaged over four directions.
//!
//! Stained tissue has too many distinct windows to remember, but each feature depends on little of a window: on the
//! differences within its pairs, on which of its pixels are equal, or on the sums of its pairs. The first two have few
//! cases, which [`glcm::of_pairs`] works out once. The third is a handful of power sums.

use std::f64::consts::LOG2_10;

use rustc_hash::FxHashMap;

use crate::glcm::{self, Features, Pair};
use crate::texture::mean_over_directions;
use immunofuse_lanes::each;

pub const LEVELS: usize = 16;
/// A window's levels, from 1 to [`LEVELS`] or 0 outside the mask, down each column in turn.
pub type Window = [u8; 9];

/// Windows are measured this many at a time.
pub const BATCH: usize = 16;
/// The pairs of pixels in each of the four directions.
const PAIRS: [&[[usize; 2]]; 4] = [
    &[[0, 1], [1, 2], [3, 4], [4, 5], [6, 7], [7, 8]],
    &[[0, 3], [1, 4], [2, 5], [3, 6], [4, 7], [5, 8]],
    &[[0, 4], [1, 5], [3, 7], [4, 8]],
    &[[1, 3], [2, 4], [4, 6], [5, 7]],
];
/// Places among [`Features`].
const OF_DIFFERENCES: [usize; 8] = [6, 7, 8, 9, 10, 11, 12, 15];
const OF_EQUALITIES: [usize; 6] = [13, 14, 17, 18, 19, 20];
const OF_SUMS: [usize; 10] = [0, 1, 2, 3, 4, 5, 16, 21, 22, 23];

/// The cases that have been met. There are some 100,000 in all.
#[derive(Default)]
pub struct Memory {
    /// By a count of three bits for each difference.
    differences: FxHashMap<u64, [f64; 8]>,
    /// By the window, and by one direction's pairs, with levels renumbered in order of appearance.
    equalities: FxHashMap<u64, [f64; 6]>,
    graphs: FxHashMap<[[u8; 2]; 6], Option<[f64; 6]>>,
}

fn renumbered<const N: usize>(levels: [u8; N]) -> [u8; N] {
    let (mut numbers, mut next) = ([0; 32], 0);
    each(|place| {
        let number = &mut numbers[usize::from(levels[place] % 32)];
        let is_new = u8::from((levels[place] > 0) & (*number == 0));
        next += is_new;
        *number += is_new * next;
        *number
    })
}

/// The features of some pairs of levels. A pair with a 0 is left out.
fn of_levels(pairs: impl Iterator<Item = [u8; 2]>) -> Option<Features> {
    let mut pairs: Vec<_> =
        pairs.map(|[a, b]| [a.min(b), a.max(b)].map(usize::from)).filter(|[low, _]| *low > 0).collect();
    pairs.sort_unstable();
    let counted = pairs.chunk_by(|a, b| a == b).map(|equal| Pair {
        low: equal[0][0],
        high: equal[0][1],
        count: equal.len() as u32,
    });
    glcm::of_pairs(&counted.collect::<Vec<_>>(), LEVELS, false)
}

fn pairs_in(window: &Window, direction: usize) -> [[u8; 2]; 6] {
    each(|pair| PAIRS[direction].get(pair).map_or([0; 2], |pixels| pixels.map(|pixel| window[pixel])))
}

/// Of a count from 0 to 6, without a table, which would not vectorise. That of 0 is taken as 0.
#[inline(always)]
fn logarithm(count: i32) -> f64 {
    const OF_THREE: f64 = 1.584_962_500_721_156;
    let is = |value: i32| i32::from(count == value);
    f64::from(is(2) + 2 * is(4) + is(6)) + f64::from(is(3) + is(6)) * OF_THREE + f64::from(is(5)) * (LOG2_10 - 1.0)
}

/// Adds one direction's features [`OF_SUMS`] to `totals`, and gives its counts of differences. With no pair, all are 0.
#[inline(always)]
fn add_direction(levels: &[[i32; BATCH]; 9], pairs: &[[usize; 2]], totals: &mut [[f64; BATCH]; 10]) -> [u64; BATCH] {
    let (mut sums, mut powers, mut differences, mut repeats) =
        ([[0; BATCH]; 6], [[0; BATCH]; 6], [0; BATCH], [0.0; BATCH]);
    for (sums, &[first, second]) in sums.iter_mut().zip(pairs) {
        for w in 0..BATCH {
            let (a, b) = (levels[first][w], levels[second][w]);
            let present = a.min(b).min(1);
            let (sum, apart) = (present * (a + b), present * (a - b).abs());
            let terms = [present, sum, sum * sum, sum * sum * sum, sum * sum * sum * sum, apart * apart];
            for power in 0..6 {
                powers[power][w] += terms[power];
            }
            (sums[w], differences[w]) = (sum, differences[w] + ((present as u64) << (3 * apart)));
        }
    }
    for sum in &sums[..pairs.len()] {
        for w in 0..BATCH {
            let is = |other: usize| i32::from(sums[other][w] == sum[w]);
            repeats[w] += logarithm(sum[w].min(1) * (is(0) + is(1) + is(2) + is(3) + is(4) + is(5)));
        }
    }
    for w in 0..BATCH {
        let [n, s1, s2, s3, s4, squares]: [f64; 6] = each(|power| powers[power][w].into());
        let (any, per_pair) = (f64::from(powers[0][w].min(1)), f64::from(powers[0][w].max(1)).recip());
        // The central moments' numerators are whole numbers, so they are exact.
        let tendency = (n * s2 - s1 * s1) * per_pair.powi(2);
        let shade = (n * n * s3 - 3.0 * n * s1 * s2 + 2.0 * s1.powi(3)) * per_pair.powi(3);
        let prominence =
            (n.powi(3) * s4 - 4.0 * n * n * s1 * s3 + 6.0 * n * s1 * s1 * s2 - 3.0 * s1.powi(4)) * per_pair.powi(4);
        let (contrast, mean) = (squares * per_pair, s1 * per_pair);
        let correlation = any - 2.0 * contrast / (tendency + contrast + f64::MIN_POSITIVE);
        let entropy = (n * logarithm(powers[0][w]) - repeats[w]) * per_pair;
        let found = [
            (s2 - squares) * per_pair / 4.0,
            prominence,
            shade,
            tendency,
            contrast,
            correlation,
            mean / 2.0,
            mean,
            entropy,
            (tendency + contrast) / 4.0,
        ];
        for feature in 0..10 {
            totals[feature][w] += found[feature];
        }
    }
    differences
}

impl Memory {
    #[inline(always)]
    fn of_differences(&mut self, counts: u64) -> &[f64; 8] {
        self.differences.entry(counts).or_insert_with(|| {
            let pairs = (0..LEVELS as u8)
                .flat_map(|difference| (0..counts >> (3 * difference) & 7).map(move |_| [1, 1 + difference]));
            of_levels(pairs).map_or([0.0; 8], |features| OF_DIFFERENCES.map(|place| features[place]))
        })
    }

    #[inline(always)]
    fn of_equalities(&mut self, window: &Window) -> &[f64; 6] {
        let key = renumbered(*window).iter().fold(0, |key, &number| key << 4 | u64::from(number));
        self.equalities.entry(key).or_insert_with(|| {
            let directions = [0, 1, 2, 3].map(|direction| {
                let numbers: [u8; 12] = renumbered(each(|place| pairs_in(window, direction).as_flattened()[place]));
                let mut graph = each(|pair| {
                    [numbers[2 * pair].min(numbers[2 * pair + 1]), numbers[2 * pair].max(numbers[2 * pair + 1])]
                });
                graph.sort_unstable();
                *self
                    .graphs
                    .entry(graph)
                    .or_insert_with(|| of_levels(graph.into_iter()).map(|all| OF_EQUALITIES.map(|place| all[place])))
            });
            mean_over_directions(directions.iter().flatten())
        })
    }

    /// Gives `found` the place and features of each of up to [`BATCH`] windows that has any pair.
    #[inline(always)]
    pub fn features(&mut self, windows: &[Window], mut found: impl FnMut(usize, &Features)) {
        let (mut levels, mut of_sums) = ([[0; BATCH]; 9], [[0.0; BATCH]; 10]);
        for (w, window) in windows.iter().enumerate() {
            (0..9).for_each(|pixel| levels[pixel][w] = window[pixel].into());
        }
        let mut differences = [[0; BATCH]; 4];
        for (counts, pairs) in differences.iter_mut().zip(PAIRS) {
            *counts = add_direction(&levels, pairs, &mut of_sums);
        }
        for (w, window) in windows.iter().enumerate() {
            let (mut features, mut of_differences, mut directions) = ([0.0; 24], [0.0; 8], 0.0);
            for counts in differences.iter().map(|counts| counts[w]).filter(|counts| *counts > 0) {
                let more = self.of_differences(counts);
                (of_differences, directions) =
                    (each(|feature| of_differences[feature] + more[feature]), directions + 1.0);
            }
            if directions > 0.0 {
                let share = 1.0 / directions;
                OF_SUMS.iter().zip(&of_sums).for_each(|(&place, sums)| features[place] = sums[w] * share);
                OF_DIFFERENCES.iter().zip(of_differences).for_each(|(&place, sum)| features[place] = sum * share);
                OF_EQUALITIES.iter().zip(self.of_equalities(window)).for_each(|(&place, mean)| features[place] = *mean);
                found(w, &features);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_parts_agree_with_each_directions_whole_matrix() {
        let (mut random, mut memory) = (rand_chacha::ChaCha8Rng::seed_from_u64(0), Memory::default());
        for _ in 0..5_000 {
            let (lowest, outside) = (random.random_range(1..=16), random.random_range(0.0..0.6));
            let window: Window =
                each(|_| if random.random_bool(outside) { 0 } else { random.random_range(lowest..=16) });
            let directions = [0, 1, 2, 3].map(|direction| of_levels(pairs_in(&window, direction).into_iter()));
            let expected = mean_over_directions(directions.iter().flatten());
            let mut ours = [f64::NAN; 24];
            memory.features(&[window], |_, features| ours = *features);
            // Imc2 is the root of what may be rounding alone.
            let agree = |(a, b): (&f64, f64)| (a.is_nan() && b.is_nan()) || (a - b).abs() <= 1e-7 * b.abs().max(1.0);
            assert!(ours.iter().zip(expected).all(agree), "{window:?}: {ours:?} for {expected:?}");
        }
    }
}
