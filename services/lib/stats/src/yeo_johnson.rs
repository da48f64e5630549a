//! The power transform of Yeo and Johnson (2000), with the power that makes the values most like a normal sample.

use immunofuse_lanes::{dot, exp, ln_1p, sum};
use multiversion::multiversion;

use crate::standardise;

/// No transformed value may exceed about e to this power.
const MAX_EXPONENT: f64 = 100.0;

/// The values for a power, and their first two derivatives by it.
#[multiversion(targets = "simd")]
fn transform(logs: &[f64], signs: &[f64], power: f64, nearest_zero: f64, [values, slopes, bends]: &mut [Vec<f64>; 3]) {
    // The formula divides by the power, which for negative values is 2 less the positive ones'.
    let [up, down] = [power, 2.0 - power].map(|power| power.abs().max(nearest_zero).copysign(power));
    let outputs = values.iter_mut().zip(slopes.iter_mut()).zip(bends.iter_mut());
    for (((value, slope), bend), (&log, &sign)) in outputs.zip(logs.iter().zip(signs)) {
        let (power, inverse) = if sign > 0.0 { (up, 1.0 / up) } else { (down, 1.0 / down) };
        let grown = exp(power * log);
        let size = (grown - 1.0) * inverse;
        *slope = (log * grown - size) * inverse;
        (*value, *bend) = (sign * size, sign * (log * log * grown - 2.0 * *slope) * inverse);
    }
    for part in [values, slopes] {
        let centre = sum(part, |value| value) / logs.len() as f64;
        part.iter_mut().for_each(|value| *value -= centre);
    }
}

#[multiversion(targets = "simd")]
fn logs_of_sizes(values: &mut [f64]) {
    for value in values {
        *value = ln_1p(value.abs());
    }
}

/// Transforms and then standardises, as scikit-learn's `PowerTransformer` does. NaN is missing, and becomes 0.
pub fn yeo_johnson(column: &mut [f64]) {
    let mut logs: Vec<f64> = column.iter().copied().filter(|value| !value.is_nan()).collect();
    let signs: Vec<f64> = logs.iter().map(|&value| if value < 0.0 { -1.0 } else { 1.0 }).collect();
    let count = logs.len() as f64;
    logs_of_sizes(&mut logs);
    if signs.iter().all(|sign| *sign == signs[0]) {
        // That only rescales the result, and keeps a large power of values that barely differ from overflowing.
        let centre = sum(&logs, |log| log) / count;
        logs.iter_mut().for_each(|log| *log -= centre);
    }
    let (reach, jacobian) = (logs.iter().fold(0.0, |most: f64, log| most.max(log.abs())), dot(&logs, &signs) / count);
    if logs.iter().zip(&signs).all(|pair| pair == (&logs[0], &signs[0])) {
        return column.fill(0.0);
    }

    // The likelihood is concave in the power (Marchand et al. 2022), so Newton's method is kept within a bracket.
    let (mut power, mut bracket) = (1.0, [1.0 - MAX_EXPONENT / reach, 1.0 + MAX_EXPONENT / reach]);
    let mut parts = [(); 3].map(|()| vec![0.0; logs.len()]);
    for _ in 0..60 {
        transform(&logs, &signs, power, 1e-3 / reach, &mut parts);
        let [values, slopes, bends] = &parts;
        let squares = dot(values, values);
        let of_variance = dot(values, slopes) / squares;
        let curvature = (dot(slopes, slopes) + dot(values, bends)) / squares - 2.0 * of_variance * of_variance;
        bracket[usize::from(of_variance > jacobian)] = power;
        let newton = power - (of_variance - jacobian) / curvature;
        if (newton - power).abs().min(bracket[1] - bracket[0]) * reach < 1e-6 {
            break;
        }
        power = if bracket[0] < newton && newton < bracket[1] { newton } else { (bracket[0] + bracket[1]) / 2.0 };
    }
    column.iter_mut().filter(|value| !value.is_nan()).zip(&parts[0]).for_each(|(value, new)| *value = *new);
    standardise(column);
}
