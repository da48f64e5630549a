//! Grey-level co-occurrence features of a symmetric matrix.

use immunofuse_domain::catalogue::GLCM_FEATURES;
use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::{Levels, Named, entropy_term, mean_over_directions};

/// In the order of [`GLCM_FEATURES`].
pub type Features = [f64; 24];

/// How often two levels are neighbours, in either order.
#[derive(Debug, Clone, Copy)]
pub struct Pair {
    pub low: usize,
    pub high: usize,
    pub count: u32,
}

/// The square root of the second-largest eigenvalue of Haralick's Q. Q is similar to the square of the symmetric
/// matrix built here, so that root is this matrix's second-largest eigenvalue in magnitude.
fn maximal_correlation(cells: &[(usize, usize, f64)], marginal: &[f64]) -> f64 {
    let mut present = 0;
    let place = |share: &f64| {
        present += usize::from(*share > 0.0);
        present.max(1) - 1
    };
    let places: Vec<usize> = marginal.iter().map(place).collect();
    let mut matrix = DMatrix::zeros(present, present);
    for &(i, j, p) in cells {
        matrix[(places[i], places[j])] = p / (marginal[i] * marginal[j]).sqrt();
    }
    let mut magnitudes: Vec<f64> = matrix.symmetric_eigenvalues().iter().map(|value| value.abs()).collect();
    magnitudes.sort_unstable_by(|a, b| b.total_cmp(a));
    magnitudes.get(1).copied().unwrap_or(0.0)
}

/// The features of one direction, or `None` if it has no pairs. Levels run from 1 to `highest`; no pair may repeat.
pub fn of_pairs(pairs: &[Pair], highest: usize) -> Option<Features> {
    let total: f64 = pairs.iter().map(|pair| f64::from(pair.count)).sum();
    if total == 0.0 {
        return None;
    }
    let mut cells = Vec::with_capacity(2 * pairs.len());
    for &Pair { low, high, count } in pairs {
        let p = f64::from(count) / total;
        if low == high {
            cells.push((low, high, p))
        } else {
            cells.extend([(low, high, p / 2.0), (high, low, p / 2.0)])
        }
    }
    let (mut marginal, mut sums, mut differences) =
        (vec![0.0; highest + 1], vec![0.0; 2 * highest + 1], vec![0.0; highest]);
    let (mut autocorrelation, mut energy, mut entropy, mut maximum) = (0.0, 0.0, 0.0, 0.0_f64);
    for &(i, j, p) in &cells {
        marginal[i] += p;
        sums[i + j] += p;
        differences[i.abs_diff(j)] += p;
        autocorrelation += p * (i * j) as f64;
        energy += p * p;
        entropy += entropy_term(p);
        maximum = maximum.max(p);
    }

    let expected = |distribution: &[f64], term: &dyn Fn(f64) -> f64| -> f64 {
        distribution.iter().enumerate().filter(|(_, p)| **p > 0.0).map(|(k, p)| p * term(k as f64)).sum()
    };
    let entropy_of = |distribution: &[f64]| -> f64 { distribution.iter().copied().map(entropy_term).sum() };
    let (mean, levels, flat) = (expected(&marginal, &|i| i), highest as f64, cells.len() == 1);
    let variance = expected(&marginal, &|i| (i - mean).powi(2));
    let cluster = |power: i32| expected(&sums, &|sum| (sum - 2.0 * mean).powi(power));
    let (contrast, difference) = (expected(&differences, &|k| k * k), expected(&differences, &|k| k));
    let marginal_entropy = entropy_of(&marginal);
    let information = (2.0 * marginal_entropy - entropy).max(0.0);
    Some([
        autocorrelation,
        cluster(4),
        cluster(3),
        cluster(2),
        contrast,
        if flat { 1.0 } else { 1.0 - contrast / (2.0 * variance) },
        difference,
        entropy_of(&differences),
        expected(&differences, &|k| (k - difference).powi(2)),
        expected(&differences, &|k| 1.0 / (1.0 + k)),
        expected(&differences, &|k| 1.0 / (1.0 + k * k)),
        expected(&differences, &|k| 1.0 / (1.0 + (k / levels).powi(2))),
        expected(&differences, &|k| 1.0 / (1.0 + k / levels)),
        if flat { 0.0 } else { -information / marginal_entropy },
        (1.0 - (-2.0 * information).exp()).sqrt(),
        expected(&differences, &|k| if k > 0.0 { 1.0 / (k * k) } else { 0.0 }),
        mean,
        energy,
        entropy,
        // pyradiomics gives 1 when the whole image has one level, and 0 when only this matrix does.
        if highest == 1 { 1.0 } else { maximal_correlation(&cells, &marginal) },
        maximum,
        2.0 * mean,
        entropy_of(&sums),
        variance,
    ])
}

/// Features are taken per direction and then averaged. All are NaN when no direction has a pair.
#[inline]
pub fn averaged<'a>(directions: impl IntoIterator<Item = &'a Features>) -> Features {
    mean_over_directions(directions)
}

/// The features if every level were higher by `shift`. Only three of them change.
#[inline]
pub fn raised(mut features: Features, shift: f64) -> Features {
    let [autocorrelation, joint_average, sum_average] = [0, 16, 21];
    features[autocorrelation] += shift * (2.0 * features[joint_average] + shift);
    features[joint_average] += shift;
    features[sum_average] += 2.0 * shift;
    features
}

pub(crate) fn of_region(levels: &Levels) -> Vec<Named> {
    let side = levels.highest() + 1;
    let in_direction = |&step: &usize| {
        // Column 0 collects the neighbours outside the lesion, which spares a branch.
        let mut counts = vec![0_u32; side * side];
        for span in &levels.spans {
            for (&level, &neighbour) in levels.grid[span.clone()].iter().zip(levels.after(span, step)) {
                counts[level as usize * side + neighbour as usize] += 1;
            }
        }
        let pair = |low: usize, high: usize| {
            let mirrored = if low == high { 0 } else { counts[high * side + low] };
            Pair { low, high, count: counts[low * side + high] + mirrored }
        };
        let pairs = (1..side).flat_map(|low| (low..side).map(move |high| pair(low, high)));
        of_pairs(&pairs.filter(|pair| pair.count > 0).collect::<Vec<_>>(), levels.highest())
    };
    let directions: Vec<Features> = levels.directions().par_iter().filter_map(in_direction).collect();
    GLCM_FEATURES.into_iter().zip(averaged(&directions)).collect()
}
