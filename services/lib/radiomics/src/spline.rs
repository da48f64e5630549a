//! Cubic B-splines with mirrored ends (Unser, "Splines: a perfect fit for signal and image processing", 1999).
//!
//! The order of operations is ITK's. Where a sample falls on a voxel, its last bit decides whether 58 HU is truncated
//! to 57, so any other order gives other features.

use multiversion::multiversion;

/// The samples that start the recursion: the pole to this power is under ITK's tolerance of 1e-10.
const HORIZON: usize = 18;

/// Reflects an index about the first and last of `length` samples.
pub fn mirrored(index: isize, length: usize) -> usize {
    let period = (2 * length as isize - 2).max(1);
    let folded = index.rem_euclid(period);
    folded.min(period - folded) as usize
}

/// The weights of four coefficients, at `past` samples beyond the second.
pub fn weights(past: f64) -> [f64; 4] {
    let fourth = (1.0 / 6.0) * past * past * past;
    let first = (1.0 / 6.0) + 0.5 * past * (past - 1.0) - fourth;
    let third = past + first - 2.0 * fourth;
    [first, 1.0 - first - third - fourth, third, fourth]
}

/// The weighted sum of four rows.
#[inline(always)]
pub fn blend(weights: &[f64; 4], row: [&[f64]; 4], blended: &mut [f64]) {
    let length = blended.len();
    let (a, b, c, d) = (&row[0][..length], &row[1][..length], &row[2][..length], &row[3][..length]);
    for x in 0..length {
        blended[x] = weights[0] * a[x] + weights[1] * b[x] + weights[2] * c[x] + weights[3] * d[x];
    }
}

/// The rows that make up the first causal coefficient, each with its weight, and the divisor of their sum.
fn opening(length: usize, pole: f64) -> (Vec<(usize, f64)>, f64) {
    let powers = std::iter::successors(Some(pole), |power| Some(power * pole));
    if length > HORIZON {
        return ((1..HORIZON).zip(powers).collect(), 1.0);
    }
    let last = pole.powf(length as f64 - 1.0);
    let reflected = std::iter::successors(Some(last * (last * (1.0 / pole))), |power| Some(power * (1.0 / pole)));
    let inner = (1..length - 1).zip(powers.clone().zip(reflected).map(|(direct, reflected)| direct + reflected));
    let across = powers.take(length - 1).last().unwrap_or(pole);
    ([(length - 1, last)].into_iter().chain(inner).collect(), 1.0 - across * across)
}

#[inline(always)]
fn update(rows: &mut [f64], width: usize, target: usize, source: usize, rule: impl Fn(f64, f64) -> f64) {
    let ranges = [target * width..(target + 1) * width, source * width..(source + 1) * width];
    let [target, source] = rows.get_disjoint_mut(ranges).expect("two different rows");
    for (target, source) in target.iter_mut().zip(source) {
        *target = rule(*target, *source);
    }
}

/// Turns samples into coefficients down each column.
#[multiversion(targets = "simd")]
pub fn prefilter(rows: &mut [f64], width: usize) {
    let (length, pole) = (rows.len() / width, 3.0_f64.sqrt() - 2.0);
    if length == 1 {
        return;
    }
    let (gain, (terms, divisor)) = ((1.0 - pole) * (1.0 - 1.0 / pole), opening(length, pole));
    rows[..width].iter_mut().for_each(|first| *first *= gain);
    for (row, weight) in terms {
        update(rows, width, 0, row, |sum, sample| sum + weight * (sample * gain));
    }
    rows[..width].iter_mut().for_each(|first| *first /= divisor);
    for row in 1..length {
        update(rows, width, row, row - 1, |sample, before| sample * gain + pole * before);
    }
    update(rows, width, length - 1, length - 2, |last, before| pole / (pole * pole - 1.0) * (pole * before + last));
    for row in (0..length - 1).rev() {
        update(rows, width, row, row + 1, |causal, after| pole * (after - causal));
    }
}
