//! Grey-level co-occurrence features of a symmetric matrix.

use std::f64::consts::LN_2;

use crate::{entropy, spectral_radius};
use immunofuse_lanes::LANES;

/// In the order of [`immunofuse_domain::catalogue::GLCM_FEATURES`].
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
fn maximal_correlation(pairs: &[Pair], marginal: &[f64], total: f64) -> f64 {
    let mut roots = Vec::new();
    let place = |&share: &f64| {
        roots.extend((share > 0.0).then(|| share.sqrt()));
        (roots.len().max(1) - 1, share)
    };
    let places: Vec<(usize, f64)> = marginal.iter().map(place).collect();
    let (present, width) = (roots.len(), roots.len().next_multiple_of(LANES));
    let mut matrix = vec![0.0; present * width];
    for pair in pairs {
        let ((i, row_share), (j, column_share)) = (places[pair.low], places[pair.high]);
        // pyradiomics' guard against dividing by zero is felt where both levels are rare.
        let entry = f64::from(pair.count) / (2.0 * total * (row_share * column_share + f64::EPSILON).sqrt());
        matrix[i * width + j] += entry;
        matrix[j * width + i] += entry;
    }
    roots.resize(width, 0.0);
    spectral_radius::without(&matrix, &roots)
}

/// The features of one direction, or `None` if it has no pairs. Levels run from 1 to `highest`; no pair may repeat.
/// `one_level` says that the whole image has only one.
pub fn of_pairs(pairs: &[Pair], highest: usize, one_level: bool) -> Option<Features> {
    let (mut marginal, mut sums, mut differences) = (vec![0; highest + 1], vec![0; 2 * highest + 1], vec![0; highest]);
    // The symmetric matrix counts each pair twice: in one cell on the diagonal, in two off it.
    let cell = |pair: &Pair| pair.count << u32::from(pair.low == pair.high);
    let (mut total, mut products, mut squares, mut fullest) = (0, 0, 0, 0);
    for pair in pairs {
        let count = u64::from(pair.count);
        marginal[pair.low] += count;
        marginal[pair.high] += count;
        sums[pair.low + pair.high] += count;
        differences[pair.high - pair.low] += count;
        total += count;
        products += count * (pair.low * pair.high) as u64;
        squares += count * u64::from(cell(pair));
        fullest = fullest.max(cell(pair));
    }
    if total == 0 {
        return None;
    }
    let total = total as f64;
    let shares = |counts: Vec<u64>, total: f64| counts.into_iter().map(|n| n as f64 / total).collect::<Vec<_>>();
    let (marginal, sums, differences) =
        (shares(marginal, 2.0 * total), shares(sums, total), shares(differences, total));
    let diagonal = pairs.iter().filter(|pair| pair.low == pair.high);
    let entropy = 2.0 * entropy::of_counts(pairs.iter().map(cell), 2.0 * total)
        - entropy::of_counts(diagonal.map(cell), 2.0 * total);

    let expected = |distribution: &[f64], term: &dyn Fn(f64) -> f64| -> f64 {
        distribution.iter().enumerate().filter(|(_, p)| **p > 0.0).map(|(k, p)| p * term(k as f64)).sum()
    };
    let entropy_of = |distribution: &[f64]| -> f64 { distribution.iter().copied().map(entropy::term).sum() };
    let (mean, levels, flat) = (expected(&marginal, &|i| i), highest as f64, f64::from(fullest) == 2.0 * total);
    let variance = expected(&marginal, &|i| (i - mean).powi(2));
    let cluster = |power: i32| expected(&sums, &|sum| (sum - 2.0 * mean).powi(power));
    let (contrast, difference) = (expected(&differences, &|k| k * k), expected(&differences, &|k| k));
    let marginal_entropy = entropy_of(&marginal);
    // pyradiomics' epsilon enters each of its entropies differently, which shows when the information is slight.
    let present = marginal.iter().filter(|share| **share > 0.0).count() as f64;
    let information = |guards: f64| 2.0 * marginal_entropy - entropy + (2.0 * present - guards) * f64::EPSILON / LN_2;
    let over_chance: f64 =
        pairs.iter().map(|pair| f64::from(pair.count) / (total * marginal[pair.low] * marginal[pair.high])).sum();
    Some([
        products as f64 / total,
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
        if flat { 0.0 } else { -information(over_chance) / marginal_entropy },
        if flat { 0.0 } else { (1.0 - (-2.0 * information(present * present).max(0.0)).exp()).sqrt() },
        expected(&differences, &|k| if k > 0.0 { 1.0 / (k * k) } else { 0.0 }),
        mean,
        squares as f64 / (2.0 * total * total),
        entropy,
        // pyradiomics gives 1 when the whole image has one level, and 0 when only this matrix does.
        if one_level { 1.0 } else { maximal_correlation(pairs, &marginal, total) },
        f64::from(fullest) / (2.0 * total),
        2.0 * mean,
        entropy_of(&sums),
        variance,
    ])
}
