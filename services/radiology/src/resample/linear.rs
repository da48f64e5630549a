//! Linear and nearest-voxel interpolation, along x, y and z in turn as ITK does it.

use immunofuse_domain::{Result, all_or_first_error};
use immunofuse_radiomics::Precision;
use rayon::prelude::*;

use super::lattice::Axis;
use super::stored;
use crate::scan::Scan;

/// The two old voxels that a new one lies between, and how far toward the second. `None` is beyond the scan.
type Between = Option<(usize, usize, f64)>;

fn neighbours(axis: &Axis, nearest: bool) -> Vec<Between> {
    let covered = axis.covered(0);
    let between = |position: f64| {
        let position = if nearest { Axis::nearest(position) as f64 } else { position.max(0.0) };
        let [before, after] = [0, 1].map(|step| (position as usize + step).min(covered.end - 1) - covered.start);
        (before, after, position.fract())
    };
    axis.positions.iter().map(|&position| axis.is_in_scan(position).then(|| between(position))).collect()
}

fn mix(between: &Between, value: impl Fn(usize) -> f64) -> f64 {
    match *between {
        None => 0.0,
        Some((before, _, 0.0)) => value(before),
        Some((before, after, share)) => value(before) + (value(after) - value(before)) * share,
    }
}

pub fn interpolate(scan: &Scan, axes: &[Axis; 3], nearest: bool) -> Result<(Vec<f64>, Precision)> {
    let ([xs, ys, zs], [x, y, z]) =
        (axes.each_ref().map(|axis| axis.covered(0)), axes.each_ref().map(|axis| neighbours(axis, nearest)));
    let in_plane = |slice: usize| {
        let (old, precision) = scan.plane(&xs, &ys, slice)?;
        let pixel = |y: &Between, x: &Between| mix(y, |y| mix(x, |x| old[y * xs.len() + x]));
        Ok((y.iter().flat_map(|y| x.iter().map(move |x| pixel(y, x))).collect::<Vec<f64>>(), precision))
    };
    let slices = all_or_first_error(zs.into_par_iter().map(in_plane))?;
    let precision = slices.iter().fold(Precision::Whole, |finest, (_, precision)| finest.max(*precision));
    let mut values = vec![0.0; x.len() * y.len() * z.len()];
    values.par_chunks_mut(x.len() * y.len()).zip(&z).for_each(|(values, z)| {
        for (pixel, value) in values.iter_mut().enumerate() {
            *value = stored(mix(z, |slice| slices[slice].0[pixel]), precision);
        }
    });
    Ok((values, precision))
}
