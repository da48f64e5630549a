//! The scale-normalised Laplacian of Gaussian, with the recursive kernels that ITK uses and its 32-bit stages.
//!
//! Each kernel is a sum of two damped oscillations (Deriche, "Recursively implementing the Gaussian and its
//! derivatives", 1993), with the coefficients of Farnebäck and Westin, 2006. An oscillation is the real part of a
//! geometric series, so it is one complex recursion each way.

use multiversion::multiversion;
use nalgebra::Complex;

use super::single;
use crate::{Image, Region};

/// The kernels fall to 1e-12 within this many standard deviations.
pub const FADES_IN_SIGMAS: f64 = 20.0;
/// Each oscillation's decay and frequency, per standard deviation.
const EXPONENTS: [(f64, f64); 2] = [(-1.3932, 0.6681), (-1.3732, 2.0787)];
/// Each oscillation's amplitudes of cosine and sine.
const GAUSSIAN: [(f64, f64); 2] = [(1.3530, 1.8151), (-0.3531, 0.0902)];
const SECOND_DERIVATIVE: [(f64, f64); 2] = [(-1.3563, 5.2318), (0.3446, -2.2355)];

/// At distance `n` it is the real part of the sum of `amplitude * ratio^n`.
#[derive(Clone, Copy)]
struct Kernel {
    amplitudes: [Complex<f64>; 2],
    ratios: [Complex<f64>; 2],
}

impl Kernel {
    fn new(amplitudes: [(f64, f64); 2], sigma_voxels: f64) -> Self {
        let ratios =
            EXPONENTS.map(|(decay, turn)| Complex::from_polar((decay / sigma_voxels).exp(), turn / sigma_voxels));
        Self { amplitudes: amplitudes.map(|(cosine, sine)| Complex::new(cosine, -sine)), ratios }
    }

    fn series(&self, sum: fn(Complex<f64>) -> Complex<f64>) -> f64 {
        self.amplitudes.iter().zip(self.ratios).map(|(amplitude, ratio)| (amplitude * sum(ratio)).re).sum()
    }

    fn total(&self) -> f64 {
        self.series(|ratio| (1.0 + ratio) / (1.0 - ratio))
    }

    fn scaled(self, factor: f64) -> Self {
        Self { amplitudes: self.amplitudes.map(|amplitude| amplitude * factor), ..self }
    }

    /// Gives 1 on a constant.
    fn gaussian(sigma_voxels: f64) -> Self {
        let kernel = Self::new(GAUSSIAN, sigma_voxels);
        kernel.scaled(kernel.total().recip())
    }

    /// Gives 0 on a constant, and 1 on half the squared index.
    fn second_derivative(sigma_voxels: f64) -> Self {
        let mut kernel = Self::new(SECOND_DERIVATIVE, sigma_voxels);
        let level = Self::gaussian(sigma_voxels).scaled(kernel.total());
        kernel.amplitudes = [0, 1].map(|wave| kernel.amplitudes[wave] - level.amplitudes[wave]);
        kernel.scaled(kernel.series(|ratio| ratio * (1.0 + ratio) / (1.0 - ratio).powi(3)).recip())
    }
}

/// Convolves down each column, with the end values repeated.
#[multiversion(targets = "simd")]
fn convolve(kernel: Kernel, rows: &mut [f64], width: usize) {
    let length = rows.len() / width;
    // Both directions count the centre.
    let centre = kernel.series(|_| Complex::new(1.0, 0.0));
    let mut sums: Vec<f64> = rows.iter().map(|value| -centre * value).collect();
    for backwards in [false, true] {
        let start = |step: usize| width * if backwards { length - 1 - step } else { step };
        for (amplitude, ratio) in kernel.amplitudes.into_iter().zip(kernel.ratios) {
            let (edge, steady) = (&rows[start(0)..][..width], (1.0 - ratio).inv());
            let (mut real, mut imaginary): (Vec<f64>, Vec<f64>) =
                edge.iter().map(|value| (value * steady.re, value * steady.im)).unzip();
            for step in 0..length {
                let (row, sums) = (&rows[start(step)..][..width], &mut sums[start(step)..][..width]);
                for (((real, imaginary), value), sum) in real.iter_mut().zip(&mut imaginary).zip(row).zip(sums) {
                    let state = Complex::new(*real, *imaginary) * ratio + value;
                    (*real, *imaginary) = (state.re, state.im);
                    *sum += (amplitude * state).re;
                }
            }
        }
    }
    rows.iter_mut().zip(sums).for_each(|(value, sum)| *value = single(sum));
}

pub fn of_gaussian(image: &Image, region: &Region, sigma_mm: f64) -> Vec<f64> {
    let sigmas = image.spacing_mm.map(|spacing| sigma_mm / spacing);
    if (0..3).any(|axis| (image.size[axis] as f64) < (sigmas[axis].ceil() + 1.0).max(4.0)) {
        return vec![f64::NAN; region.voxels];
    }
    let mut laplacian = vec![0.0; region.voxels];
    for axis in 0..3 {
        let derivative = (axis, Kernel::second_derivative(sigmas[axis]).scaled(sigma_mm * sigma_mm));
        let smoothing = (0..3).filter(|&other| other != axis).map(|other| (other, Kernel::gaussian(sigmas[other])));
        let mut filtered = image.clone();
        for (along, kernel) in [derivative].into_iter().chain(smoothing) {
            filtered.filter_along(along, |rows, width| convolve(kernel, rows, width));
        }
        let per_mm2 = image.spacing_mm[axis].powi(2).recip();
        for (sum, value) in laplacian.iter_mut().zip(region.gather(image.size, &filtered.values)) {
            *sum = single(*sum + per_mm2 * value);
        }
    }
    laplacian
}
