//! Population moments, percentiles by linear interpolation, and kurtosis not less 3.

use std::borrow::Cow;

use multiversion::multiversion;

use crate::{counts, entropy};
use immunofuse_lanes::{reduce, sum, whole_part};

pub const NAMES: [&str; 18] = [
    "10Percentile",
    "90Percentile",
    "Energy",
    "Entropy",
    "InterquartileRange",
    "Kurtosis",
    "Maximum",
    "MeanAbsoluteDeviation",
    "Mean",
    "Median",
    "Minimum",
    "Range",
    "RobustMeanAbsoluteDeviation",
    "RootMeanSquared",
    "Skewness",
    "TotalEnergy",
    "Uniformity",
    "Variance",
];
const BUCKETS: usize = 2_048;

pub struct Summary<'a> {
    /// Those that are defined.
    pub values: Cow<'a, [f64]>,
    pub range: [f64; 2],
    mean: f64,
}

#[multiversion(targets = "simd")]
fn mean_and_range(values: &[f64]) -> (f64, [f64; 2]) {
    let low = reduce(values, f64::MAX, |value| value, |a, b| if a < b { a } else { b });
    let high = reduce(values, f64::MIN, |value| value, |a, b| if a > b { a } else { b });
    (if low == high { low } else { sum(values, |value| value) / values.len() as f64 }, [low, high])
}

/// Puts the value of each of the ascending ranks in its sorted place. `values` starts at rank `first`.
fn select(values: &mut [f64], ranks: &[usize], first: usize) {
    let Some(&rank) = ranks.get(ranks.len() / 2) else { return };
    let (below, _, above) = values.select_nth_unstable_by(rank - first, f64::total_cmp);
    select(below, &ranks[..ranks.partition_point(|&other| other < rank)], first);
    select(above, &ranks[ranks.partition_point(|&other| other <= rank)..], rank + 1);
}

/// The values at some ranks. A coarse histogram finds the few values among which they lie.
#[multiversion(targets = "simd")]
fn at_ranks(values: &[f64], range: [f64; 2], ranks: [usize; 10]) -> [f64; 10] {
    let (low, per_unit) = (range[0], (BUCKETS - 1) as f64 / (range[1] - range[0]));
    if !per_unit.is_finite() {
        return [low; 10];
    }
    let mut buckets = vec![0; values.len()];
    for (bucket, value) in buckets.iter_mut().zip(values) {
        *bucket = whole_part((value - low) * per_unit) as u16;
    }
    let counts = counts::histogram(&buckets, BUCKETS).into_iter().map(|count| count as usize);

    let (mut wanted, mut among_kept, mut seen, mut kept) = ([false; BUCKETS], ranks, 0, 0);
    for (wanted, count) in wanted.iter_mut().zip(counts).filter(|(_, count)| *count > 0) {
        for (rank, among_kept) in ranks.iter().zip(&mut among_kept) {
            if (seen..seen + count).contains(rank) {
                (*wanted, *among_kept) = (true, kept + rank - seen);
            }
        }
        (seen, kept) = (seen + count, kept + if *wanted { count } else { 0 });
    }
    let (mut candidates, mut next) = (vec![0.0; kept + 1], 0);
    for (&value, &bucket) in values.iter().zip(&buckets) {
        candidates[next] = value;
        next += usize::from(wanted[bucket as usize % BUCKETS]);
    }
    let mut ascending = among_kept;
    ascending.sort_unstable();
    select(&mut candidates[..kept], &ascending, 0);
    among_kept.map(|rank| candidates[rank])
}

/// Means of the shifted square; of the absolute, squared, cubed and fourth-power deviation; and of the absolute
/// deviation within the middle range.
#[multiversion(targets = "simd")]
fn moments(values: &[f64], mean: f64, shift: f64, middle: [f64; 2]) -> [f64; 6] {
    let in_middle = |value: f64, term: f64| if (value >= middle[0]) & (value <= middle[1]) { term } else { 0.0 };
    let middle_count = sum(values, |value| in_middle(value, 1.0));
    let middle_offset = sum(values, |value| in_middle(value, value - middle[0])) / middle_count;
    let (count, square) = (values.len() as f64, |value: f64| value * value);
    [
        sum(values, |value| square(value + shift)) / count,
        sum(values, |value| (value - mean).abs()) / count,
        sum(values, |value| square(value - mean)) / count,
        sum(values, |value| square(value - mean) * (value - mean)) / count,
        sum(values, |value| square(square(value - mean))) / count,
        sum(values, |value| in_middle(value, (value - middle[0] - middle_offset).abs())) / middle_count,
    ]
}

impl<'a> Summary<'a> {
    pub fn of(values: &'a [f64]) -> Self {
        let (mean, range) = mean_and_range(values);
        if !values.iter().fold(false, |any, value| any | value.is_nan()) {
            return Self { values: values.into(), range, mean };
        }
        let defined: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
        let (mean, range) = mean_and_range(&defined);
        Self { values: defined.into(), range, mean }
    }

    fn percentiles(&self) -> [f64; 5] {
        let ranks = [0.1, 0.25, 0.5, 0.75, 0.9].map(|share| (self.values.len() - 1) as f64 * share);
        let either_side = std::array::from_fn(|n| [ranks[n / 2].floor(), ranks[n / 2].ceil()][n % 2] as usize);
        let found = at_ranks(&self.values, self.range, either_side);
        std::array::from_fn(|n| match (found[2 * n], found[2 * n + 1], ranks[n].fract()) {
            // NumPy's form, whose rounding decides which values the robust deviation includes.
            (below, above, share) if share < 0.5 => below + (above - below) * share,
            (below, above, share) => above - (above - below) * (1.0 - share),
        })
    }

    pub fn features(&self, histogram: &[u32], shift: f64, voxel_mm3: f64) -> [f64; 18] {
        let ([minimum, maximum], [p10, p25, median, p75, p90]) = (self.range, self.percentiles());
        let [mean_square, deviation, variance, third, fourth, robust_deviation] =
            moments(&self.values, self.mean, shift, [p10, p90]);
        let standardised = |moment: f64, power| if variance > 0.0 { moment / variance.sqrt().powi(power) } else { 0.0 };
        let binned: f64 = histogram.iter().copied().map(f64::from).sum();
        let energy = mean_square * self.values.len() as f64;
        [
            p10,
            p90,
            energy,
            entropy::of_counts(histogram.iter().copied(), binned),
            p75 - p25,
            standardised(fourth, 4),
            maximum,
            deviation,
            self.mean,
            median,
            minimum,
            maximum - minimum,
            robust_deviation,
            mean_square.sqrt(),
            standardised(third, 3),
            energy * voxel_mm3,
            histogram.iter().map(|&count| (f64::from(count) / binned).powi(2)).sum(),
            variance,
        ]
    }
}
