//! A dense layer over rows of single-precision numbers. A row's result has the same bits among any other rows.

use std::ops::Range;

use immunofuse_lanes::{across_lanes_only, chunk, chunk_mut, each, exp_single};
use multiversion::multiversion;

/// Every layer's width is a multiple of this, the widest vector.
pub const UNITS: usize = 16;
/// Rows whose sums stay in registers together.
const TILE: usize = 6;
/// Rows that stay in the cache while each tile of a gradient reads them.
const CACHED_ROWS: usize = 64;

/// Adds to each of `R` rows of sums the rows of `right`, each times its factor.
#[inline(always)]
fn add_tile<const R: usize>(sums: &mut [f32], factors: impl Fn(usize) -> [f32; R], depth: usize, right: &[f32]) {
    let width = sums.len() / R;
    for at in (0..width).step_by(UNITS) {
        let mut tile: [[f32; UNITS]; R] = each(|row| *chunk(sums, row * width + at));
        for step in 0..depth {
            let (values, factors): (&[f32; UNITS], _) = (chunk(right, step * width + at), factors(step));
            for (sums, factor) in tile.iter_mut().zip(factors) {
                *sums = each(|unit| sums[unit] + factor * values[unit]);
                across_lanes_only();
            }
        }
        (0..R).for_each(|row| *chunk_mut(sums, row * width + at) = tile[row]);
    }
}

/// `sums += left x right`, where `right` is `width` wide.
#[multiversion(targets = "simd")]
pub fn add_product(sums: &mut [f32], left: &[f32], right: &[f32], width: usize) {
    let depth = right.len() / width;
    for (sums, left) in sums.chunks_mut(TILE * width).zip(left.chunks(TILE * depth)) {
        if sums.len() == TILE * width {
            let rows: [&[f32]; TILE] = each(|row| &left[row * depth..][..depth]);
            add_tile::<TILE>(sums, |step| each(|row| rows[row][step]), depth, right);
            continue;
        }
        for (sums, row) in sums.chunks_exact_mut(width).zip(left.chunks_exact(depth)) {
            add_tile(sums, |step| [row[step]], depth, right);
        }
    }
}

/// The same with `left` transposed.
#[multiversion(targets = "simd")]
fn add_transposed_product(sums: &mut [f32], left: &[f32], right: &[f32], width: usize) {
    let height = sums.len() / width;
    for (left, right) in left.chunks(CACHED_ROWS * height).zip(right.chunks(CACHED_ROWS * width)) {
        let (depth, tiled) = (right.len() / width, height - height % TILE);
        for first in (0..tiled).step_by(TILE) {
            let sums = &mut sums[first * width..][..TILE * width];
            add_tile::<TILE>(sums, |step| *chunk(left, step * height + first), depth, right);
        }
        for row in tiled..height {
            add_tile(&mut sums[row * width..][..width], |step| [left[step * height + row]], depth, right);
        }
    }
}

/// Its place among a network's parameters: the weights of each input in turn, and then the biases.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Layer {
    pub start: usize,
    pub inputs: usize,
    pub width: usize,
}

impl Layer {
    pub fn weights(self) -> Range<usize> {
        self.start..self.start + self.inputs * self.width
    }

    pub fn biases(self) -> Range<usize> {
        self.weights().end..self.weights().end + self.width
    }

    pub fn forward(self, parameters: &[f32], rows: &[f32]) -> Vec<f32> {
        let mut sums = parameters[self.biases()].repeat(rows.len() / self.inputs);
        add_product(&mut sums, rows, &parameters[self.weights()], self.width);
        sums
    }

    /// `pulls` are the loss's derivatives by the layer's sums.
    pub fn add_gradient(self, rows: &[f32], pulls: &[f32], gradient: &mut [f32]) {
        add_transposed_product(&mut gradient[self.weights()], rows, pulls, self.width);
        add_transposed_product(&mut gradient[self.biases()], &vec![1.0; pulls.len() / self.width], pulls, self.width);
    }

    /// The weights of some inputs, transposed: what takes pulls back to them.
    pub fn reversed(self, parameters: &[f32], inputs: Range<usize>) -> Vec<f32> {
        let (weights, mut reversed) = (&parameters[self.weights()], Vec::with_capacity(self.width * inputs.len()));
        (0..self.width)
            .for_each(|unit| reversed.extend(inputs.clone().map(|input| weights[input * self.width + unit])));
        reversed
    }
}

#[multiversion(targets = "simd")]
pub fn elu(mut sums: Vec<f32>) -> Vec<f32> {
    for sum in &mut sums {
        *sum = sum.max(0.0) + (exp_single(sum.min(0.0)) - 1.0);
    }
    sums
}

/// Turns pulls on an ELU's outputs into pulls on its sums.
#[multiversion(targets = "simd")]
pub fn through_elu(outputs: &[f32], pulls: &mut [f32]) {
    for (pull, output) in pulls.iter_mut().zip(outputs) {
        *pull *= 1.0 + output.min(0.0);
    }
}

/// A pull that has faded through many visits would become subnormal, which some processors are very slow at.
#[inline(always)]
pub fn unless_faded(pull: f32) -> f32 {
    if pull.abs() < 1e-20 { 0.0 } else { pull }
}
