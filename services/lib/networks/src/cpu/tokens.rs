//! A transformer's exponentials, which Candle takes one value at a time.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use immunofuse_lanes::{each, exp_single};
use rayon::prelude::*;

use super::{VALUES_AT_ONCE, vectorised};

const LANES: usize = 16;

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

#[inline(always)]
fn reduce(row: &[f32], start: f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    let ((chunks, rest), mut lanes) = (row.as_chunks::<LANES>(), [start; LANES]);
    for chunk in chunks {
        lanes = each(|lane| combine(lanes[lane], chunk[lane]));
    }
    lanes.into_iter().chain(rest.iter().copied()).fold(start, combine)
}

pub fn softmax(scores: &[f32], width: usize) -> Vec<f32> {
    let mut shares = scores.to_vec();
    shares.par_chunks_mut(VALUES_AT_ONCE.next_multiple_of(width)).for_each(|rows| {
        vectorised!(for row in rows.chunks_exact_mut(width) {
            let most = reduce(row, f32::MIN, |most, score| if most > score { most } else { score });
            for score in &mut *row {
                *score = exp_single(*score - most);
            }
            let scale = 1.0 / reduce(row, 0.0, |sum, raised| sum + raised);
            for raised in row {
                *raised *= scale;
            }
        });
    });
    shares
}
