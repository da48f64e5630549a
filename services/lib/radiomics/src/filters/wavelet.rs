//! One level of the undecimated wavelet transform, periodic and unnormalised, with PyWavelets' order of additions.

use std::fmt;

use multiversion::multiversion;

use super::{extend_row, single};
use crate::{Image, Precision, Region};
use immunofuse_lanes::{LANES, chunk, each};

/// The low-pass decomposition filter. The high-pass one is its quadrature mirror.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Wavelet(&'static [f64]);

const HAAR: &[f64] = &[std::f64::consts::FRAC_1_SQRT_2; 2];
const DB2: &[f64] = &[-0.12940952255126037, 0.2241438680420134, 0.8365163037378079, 0.48296291314453416];
const COIF1: &[f64] = &[
    -0.015655728135791993,
    -0.07273261951252645,
    0.3848648468648578,
    0.8525720202116004,
    0.3378976624574818,
    -0.07273261951252645,
];

impl Wavelet {
    pub const NAMED: [(&str, Self); 4] =
        [("coif1", Self(COIF1)), ("haar", Self(HAAR)), ("db1", Self(HAAR)), ("db2", Self(DB2))];

    /// In pyradiomics' order, which ends with LLL.
    pub fn bands(self) -> impl Iterator<Item = Band> {
        (1..=8).map(move |band| Band { wavelet: self, high: [4, 2, 1].map(|bit| band & bit > 0) })
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Band {
    wavelet: Wavelet,
    /// Along x, y and z.
    high: [bool; 3],
}

impl fmt::Display for Band {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.high.iter().try_for_each(|&high| formatter.write_str(if high { "H" } else { "L" }))
    }
}

impl Band {
    pub(super) fn reach(&self) -> usize {
        self.wavelet.0.len() / 2
    }

    fn taps<const N: usize>(&self, axis: usize, in_single: bool) -> [f64; N] {
        // PyWavelets keeps a coiflet divided by the root of 2, and multiplies in the image's precision.
        let root = if self.wavelet.0 == COIF1 { std::f64::consts::SQRT_2 } else { 1.0 };
        let rounded = |tap: f64| if in_single { single(single(tap / root) * single(root)) } else { tap };
        let low: [f64; N] = std::array::from_fn(|tap| rounded(self.wavelet.0[tap]));
        std::array::from_fn(|tap| if self.high[axis] { low[N - 1 - tap] * [-1.0, 1.0][tap % 2] } else { low[tap] })
    }

    pub(super) fn apply(&self, image: &Image, region: &Region) -> Vec<f64> {
        match (self.wavelet.0.len(), image.precision == Precision::Single) {
            (2, false) => transform::<2, false>(self, image, region),
            (2, true) => transform::<2, true>(self, image, region),
            (4, false) => transform::<4, false>(self, image, region),
            (4, true) => transform::<4, true>(self, image, region),
            (_, false) => transform::<6, false>(self, image, region),
            (_, true) => transform::<6, true>(self, image, region),
        }
    }
}

/// An odd axis is first made even by repeating its first sample at the end.
fn wrapped(index: isize, length: usize) -> usize {
    index.rem_euclid(length.next_multiple_of(2) as isize) as usize % length
}

/// Fills `out`, whose length is a multiple of [`LANES`]. Tap `j` reads from `starts[j]` on.
#[inline(always)]
fn convolve<const N: usize, const SINGLE: bool>(taps: &[f64; N], input: &[f64], starts: [usize; N], out: &mut [f64]) {
    let stored = |value: f64| if SINGLE { single(value) } else { value };
    for (place, out) in out.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        let mut sums = [0.0; LANES];
        for tap in 0..N {
            let values: &[f64; LANES] = chunk(input, starts[tap] + place * LANES);
            sums = each(|lane| stored(sums[lane] + stored(taps[tap] * values[lane])));
        }
        *out = sums;
    }
}

/// `out[n]` sums `taps[j] * in[n - j + N / 2]`. Slices filtered along x and y wait in a ring of `N` for the pass along z.
#[multiversion(targets = "simd")]
fn transform<const N: usize, const SINGLE: bool>(band: &Band, image: &Image, region: &Region) -> Vec<f64> {
    let ([xs, ys, zs], before) = (&region.bounds, N as isize / 2 - 1);
    let (taps, width) = ([0, 1, 2].map(|axis| band.taps::<N>(axis, SINGLE)), xs.len().next_multiple_of(LANES));
    let (plane, mut row) = (width * ys.len(), Vec::new());
    let (mut along_x, mut ring) = (vec![0.0; plane + (N - 1) * width], vec![0.0; N * plane + LANES]);
    let (mut values, mut done, mut spans) = (vec![0.0; region.voxels + LANES], 0, region.spans.iter().peekable());
    for slice in 0..zs.len() + N - 1 {
        let z = wrapped((zs.start + slice) as isize - before, image.size[2]);
        for (y, out) in (ys.start as isize - before..).zip(along_x.chunks_exact_mut(width)) {
            let source = image.row(wrapped(y, image.size[1]), z);
            row.clear();
            extend_row(&mut row, source, xs.start as isize - before, width + N - 1, |x| {
                source[wrapped(x, source.len())]
            });
            convolve::<N, SINGLE>(&taps[0], &row, each(|tap| N - 1 - tap), out);
        }
        let out = &mut ring[slice % N * plane..][..plane];
        convolve::<N, SINGLE>(&taps[1], &along_x, each(|tap| (N - 1 - tap) * width), out);

        while let Some(span) = spans.next_if(|span| span.start[2] - zs.start + N - 1 == slice) {
            let in_plane = (span.start[1] - ys.start) * width + span.start[0] - xs.start;
            let out = &mut values[done..][..span.cells.len().next_multiple_of(LANES)];
            convolve::<N, SINGLE>(&taps[2], &ring, each(|tap| (slice - tap) % N * plane + in_plane), out);
            done += span.cells.len();
        }
    }
    values.truncate(done);
    values
}
