//! Cubic B-spline interpolation that gives ITK's stored values.
//!
//! The spline is evaluated one axis at a time, which is fast. Where rounding could decide what is stored, as near a
//! whole number that is to be truncated, it is evaluated again with ITK's sum of 64 products.

use std::ops::Range;

use immunofuse_domain::{Result, all_or_first_error};
use immunofuse_radiomics::spline::{blend, mirrored, prefilter, weights};
use immunofuse_radiomics::{Precision, transposed};
use multiversion::multiversion;
use rayon::prelude::*;

use super::lattice::Axis;
use super::stored;
use crate::mask::position;
use crate::scan::Scan;

/// A voxel this far away has a weight of 1e-15, so the rest of the scan need not be filtered.
const REACH: usize = 26;
/// By here the recursion has almost surely settled on the same bits as one that began at the scan's edge.
const EXACT_REACH: usize = 46;
/// Well above the difference between the two evaluations.
const ROUNDING: f64 = 1e-9;

/// Four coefficients, counted from the first that the axis needs, and their weights.
#[derive(Clone, Copy)]
struct Taps([usize; 4], [f64; 4]);

struct Along {
    needed: Range<usize>,
    /// A position beyond the scan has none.
    taps: Vec<Taps>,
}

impl Along {
    fn new(axis: &Axis) -> Self {
        let needed = axis.covered(3);
        let taps = |&position: &f64| {
            // ITK finds the interval in 32 bits.
            let second = f64::from(position as f32).floor();
            let index = |tap: isize| mirrored(second as isize + tap, axis.scan_voxels) - needed.start;
            Taps([-1, 0, 1, 2].map(index), weights(position - second))
        };
        Self { taps: axis.positions.iter().filter(|&&position| axis.is_in_scan(position)).map(taps).collect(), needed }
    }

    /// Turns rows of samples that start at `first` into the rows of coefficients that are needed.
    fn coefficients<'a>(&self, rows: &'a mut [f64], width: usize, first: usize) -> &'a [f64] {
        prefilter(rows, width);
        &rows[(self.needed.start - first) * width..(self.needed.end - first) * width]
    }
}

struct Spline<'a> {
    scan: &'a Scan,
    axes: &'a [Axis; 3],
    along: [Along; 3],
}

#[multiversion(targets = "simd")]
fn blend_rows(taps: &[Taps], rows: &[f64], width: usize, blended: &mut [f64]) {
    for (Taps(sources, weights), blended) in taps.iter().zip(blended.chunks_exact_mut(width)) {
        blend(weights, sources.map(|source| &rows[source * width..]), blended);
    }
}

/// Stores each value, and lists those that the other evaluation might store differently.
#[multiversion(targets = "simd")]
fn store(values: &mut [f64], precision: Precision) -> Vec<usize> {
    let differ = |value: f64| stored(value - ROUNDING, precision) != stored(value + ROUNDING, precision);
    let in_doubt = |value: f64| (precision != Precision::Double) & differ(value);
    let doubtful = match values.iter().fold(false, |any, &value| any | in_doubt(value)) {
        true => (0..values.len()).filter(|&place| in_doubt(values[place])).collect(),
        false => Vec::new(),
    };
    values.iter_mut().for_each(|value| *value = stored(*value, precision));
    doubtful
}

impl Spline<'_> {
    /// The coefficients along z of every slice within reach, each filtered along x and y and then passed through
    /// `finish`, which fills `plane` values.
    fn stack(
        &self,
        reach: usize,
        plane: usize,
        finish: impl Fn(&[f64], &mut [f64]) + Sync,
    ) -> Result<(Vec<f64>, Precision)> {
        let ([xs, ys, zs], [x, y, z]) = (self.axes.each_ref().map(|axis| axis.covered(reach)), &self.along);
        let in_plane = |(slice, out): (usize, &mut [f64])| {
            let (samples, precision) = self.scan.plane(&xs, &ys, slice)?;
            let mut rows =
                transposed(x.coefficients(&mut transposed(&samples, xs.len()), ys.len(), xs.start), ys.len());
            finish(y.coefficients(&mut rows, x.needed.len(), ys.start), out);
            Ok(precision)
        };
        let mut slices = vec![0.0; plane * zs.len()];
        let precisions =
            all_or_first_error(zs.clone().into_par_iter().zip(slices.par_chunks_mut(plane)).map(in_plane))?;
        prefilter(&mut slices, plane);
        slices.truncate((z.needed.end - zs.start) * plane);
        slices.drain(..(z.needed.start - zs.start) * plane);
        Ok((slices, precisions.into_iter().fold(Precision::Whole, Precision::max)))
    }

    fn settle(&self, values: &mut [f64], doubtful: &[Vec<usize>], precision: Precision) -> Result<()> {
        let ([width, height, _], size) =
            (self.along.each_ref().map(|along| along.needed.len()), self.axes.each_ref().map(Axis::len));
        let (coefficients, _) = self.stack(EXACT_REACH, width * height, |plane, out| out.copy_from_slice(plane))?;
        values.par_chunks_mut(size[0] * size[1]).zip(doubtful).zip(&self.along[2].taps).for_each(
            |((slice, doubtful), z)| {
                for &place in doubtful {
                    let [x, y] = [0, 1].map(|axis| &self.along[axis].taps[position(place, size)[axis]]);
                    let term = |tap: usize| {
                        let (i, j, k) = (tap % 4, tap / 4 % 4, tap / 16);
                        x.1[i] * y.1[j] * z.1[k] * coefficients[(z.0[k] * height + y.0[j]) * width + x.0[i]]
                    };
                    slice[place] = stored((0..64).map(term).sum(), precision);
                }
            },
        );
        Ok(())
    }
}

pub fn interpolate(scan: &Scan, axes: &[Axis; 3]) -> Result<(Vec<f64>, Precision)> {
    let spline = Spline { scan, axes, along: axes.each_ref().map(Along::new) };
    let ([x, y, z], [width, height, depth]) = (&spline.along, axes.each_ref().map(Axis::len));
    let in_plane = |coefficients: &[f64], out: &mut [f64]| {
        let mut rows = vec![0.0; y.taps.len() * x.needed.len()];
        blend_rows(&y.taps, coefficients, x.needed.len(), &mut rows);
        for (row, out) in rows.chunks_exact(x.needed.len()).zip(out.chunks_exact_mut(width)) {
            for (Taps([a, b, c, d], weights), value) in x.taps.iter().zip(out) {
                *value = weights[0] * row[*a] + weights[1] * row[*b] + weights[2] * row[*c] + weights[3] * row[*d];
            }
        }
    };
    let (slices, precision) = spline.stack(REACH, width * height, in_plane)?;
    let mut values = vec![0.0; width * height * depth];
    let across = |(slice, taps): (&mut [f64], &Taps)| {
        blend_rows(&[*taps], &slices, width * height, slice);
        let mut doubtful = store(slice, precision);
        // Beyond the scan the value is exactly 0.
        doubtful.retain(|place| place % width < x.taps.len() && place / width < y.taps.len());
        doubtful
    };
    let doubtful: Vec<Vec<usize>> = values.par_chunks_mut(width * height).zip(&z.taps).map(across).collect();
    drop(slices);
    if doubtful.iter().any(|slice| !slice.is_empty()) {
        spline.settle(&mut values, &doubtful, precision)?;
    }
    Ok((values, precision))
}
