//! Activations and their gradients, which Candle takes one value at a time.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use immunofuse_lanes::{each, exp_single};
use rayon::prelude::*;

use super::{LANES, VALUES_AT_ONCE, vectorised};

/// The normal distribution's function and density. Abramowitz and Stegun 7.1.26 is within 1e-7 of the first.
#[inline(always)]
fn normal(x: f32) -> [f32; 2] {
    const TERMS: [f32; 5] = [0.254_829_6, -0.284_496_72, 1.421_413_8, -1.453_152_1, 1.061_405_4];
    let (bell, t) = (exp_single(-0.5 * x * x), 1.0 / (1.0 + 0.327_591_1 * FRAC_1_SQRT_2 * x.abs()));
    let tail = 0.5 * bell * TERMS.iter().rfold(0.0, |sum, term| (sum + term) * t);
    [if x < 0.0 { tail } else { 1.0 - tail }, 0.5 * FRAC_1_SQRT_2 * FRAC_2_SQRT_PI * bell]
}

/// A copy of `start`, with each value changed by its input.
fn changed(start: &[f32], inputs: &[f32], change: impl Fn(f32, f32) -> f32 + Sync) -> Vec<f32> {
    let mut all = start.to_vec();
    all.par_chunks_mut(VALUES_AT_ONCE).zip(inputs.par_chunks(VALUES_AT_ONCE)).for_each(|(values, inputs)| {
        vectorised!(for (value, &input) in values.iter_mut().zip(inputs) {
            *value = change(*value, input);
        });
    });
    all
}

pub fn gelu(inputs: &[f32]) -> Vec<f32> {
    changed(
        inputs,
        inputs,
        #[inline(always)]
        |x, _| x * normal(x)[0],
    )
}

pub fn through_gelu(pulls: &[f32], inputs: &[f32]) -> Vec<f32> {
    changed(
        pulls,
        inputs,
        #[inline(always)]
        |pull, x| {
            let [below, density] = normal(x);
            pull * (below + x * density)
        },
    )
}

/// Each value, times the slope where its input is not positive.
pub fn leaked(values: &[f32], inputs: &[f32], slope: f32) -> Vec<f32> {
    changed(
        values,
        inputs,
        #[inline(always)]
        move |value, input| value * if input > 0.0 { 1.0 } else { slope },
    )
}

/// A size with each input's sign.
pub fn signed(inputs: &[f32], size: f32) -> Vec<f32> {
    changed(
        inputs,
        inputs,
        #[inline(always)]
        move |x, _| size * (f32::from(x > 0.0) - f32::from(x < 0.0)),
    )
}

pub fn summed_sizes(inputs: &[f32]) -> f64 {
    sum(inputs, inputs, |x, _| x.abs())
}

pub fn on_slope(pulls: &[f32], inputs: &[f32]) -> f64 {
    sum(pulls, inputs, |pull, input| pull * if input < 0.0 { input } else { 0.0 })
}

fn sum(pulls: &[f32], inputs: &[f32], term: impl Fn(f32, f32) -> f32 + Sync) -> f64 {
    let of_share = |(pulls, inputs): (&[f32], &[f32])| {
        let ((pulls, rest), (inputs, others)) = (pulls.as_chunks::<LANES>(), inputs.as_chunks::<LANES>());
        let mut sums = [0.0; LANES];
        vectorised!(for (pulls, inputs) in pulls.iter().zip(inputs) {
            sums = each(|lane| sums[lane] + term(pulls[lane], inputs[lane]));
        });
        rest.iter().zip(others).map(|(&pull, &input)| term(pull, input)).chain(sums).map(f64::from).sum()
    };
    let shares: Vec<f64> =
        pulls.par_chunks(VALUES_AT_ONCE).zip(inputs.par_chunks(VALUES_AT_ONCE)).map(of_share).collect();
    shares.iter().sum()
}
