//! A lesion at 1 mm as pyradiomics makes it: a cubic B-spline for the scan, the nearest voxel for the mask, on a grid
//! that shares the scan's outer corner.

use std::ops::Range;

use immunofuse_domain::{Result, refuse};
use immunofuse_radiomics::Region;
use rayon::prelude::*;

use crate::lesions::Lesion;
use crate::volume::Volume;

/// The cubic B-spline's pole, the square root of 3 less 2 (Unser 1999).
const POLE: f64 = -0.267_949_192_431_122_7;
/// A voxel this far away has a weight of POLE^26, or 1e-15, so the rest of the scan need not be filtered.
const REACH: usize = 26;
/// A box of 400 mm a side, larger than a chest.
const MAX_BOX_VOXELS: usize = 64_000_000;
const MAX_BOX_SIDE: usize = 2_000;
/// Above the spline's rounding error. Without it, a sample that falls on a voxel of 58 could be truncated to 57.
const WHOLE_NUMBER_TOLERANCE: f64 = 1e-9;

/// One axis of the resampled box.
struct Axis {
    spacing_mm: f64,
    /// The scan's voxels that the spline reads.
    source: Range<usize>,
    /// For each new voxel: the nearest old one, counted from the lesion's start.
    nearest: Vec<usize>,
    /// For each new voxel: four coefficients, counted from `source.start`, with their weights.
    taps: Vec<[(usize, f64); 4]>,
}

/// Reflects an index about the first and last of `length` samples.
fn mirrored(index: isize, length: usize) -> usize {
    let period = (2 * length as isize - 2).max(1);
    let folded = index.rem_euclid(period);
    folded.min(period - folded) as usize
}

impl Axis {
    fn new(lesion: Range<usize>, scan_voxels: usize, old_mm: f64, spacing_mm: f64) -> Self {
        let source = lesion.start.saturating_sub(REACH)..(lesion.end + REACH).min(scan_voxels);
        let (mut nearest, mut taps) = (Vec::new(), Vec::new());
        let new_index = |old: usize| (old as f64 * old_mm / spacing_mm) as usize;
        for new in new_index(lesion.start).saturating_sub(1)..=new_index(lesion.end) {
            let from_corner = (new as f64 + 0.5) * spacing_mm / old_mm;
            // A sample halfway between two voxels takes the later one.
            let old = (from_corner + WHOLE_NUMBER_TOLERANCE) as usize;
            if !lesion.contains(&old) {
                continue;
            }
            let position = from_corner - 0.5;
            let (t, u) = (position - position.floor(), 1.0 - (position - position.floor()));
            let inner = |t: f64| 2.0 / 3.0 - t * t + t * t * t / 2.0;
            let weights = [u * u * u / 6.0, inner(t), inner(u), t * t * t / 6.0];
            let coefficient = |tap: usize| mirrored(position.floor() as isize - 1 + tap as isize, scan_voxels);
            nearest.push(old - lesion.start);
            taps.push([0, 1, 2, 3].map(|tap| (coefficient(tap) - source.start, weights[tap])));
        }
        Self { spacing_mm, source, nearest, taps }
    }

    /// Resamples along the slowest axis of `rows`, whose other axes make rows of `width` that vectorise.
    fn resample(&self, rows: &mut [f64], width: usize, resampled: &mut [f64]) {
        prefilter(rows, width);
        for (taps, row) in self.taps.iter().zip(resampled.chunks_exact_mut(width)) {
            blend(taps, |index| &rows[index * width..], row);
        }
    }
}

/// The weighted sum of four rows of coefficients.
fn blend<'a>(taps: &[(usize, f64); 4], row: impl Fn(usize) -> &'a [f64], blended: &mut [f64]) {
    let [a, b, c, d] = taps.map(|(index, _)| &row(index)[..blended.len()]);
    for (x, value) in blended.iter_mut().enumerate() {
        *value = taps[0].1 * a[x] + taps[1].1 * b[x] + taps[2].1 * c[x] + taps[3].1 * d[x];
    }
}

/// Turns samples into spline coefficients down each column, with mirrored ends.
fn prefilter(rows: &mut [f64], width: usize) {
    let length = rows.len() / width;
    if length == 1 {
        return;
    }
    let combine = |rows: &mut [f64], target: usize, own: f64, source: usize, other: f64| {
        let [target, source] = rows
            .get_disjoint_mut([target, source].map(|row| row * width..(row + 1) * width))
            .expect("two different rows");
        target.iter_mut().zip(source).for_each(|(target, source)| *target = own * *target + other * *source);
    };
    let mut first = vec![0.0; width];
    for distance in 0..=REACH {
        let (row, weight) = (mirrored(distance as isize, length), 6.0 * POLE.powi(distance as i32));
        first.iter_mut().zip(&rows[row * width..]).for_each(|(sum, value)| *sum += weight * value);
    }
    rows[..width].copy_from_slice(&first);
    (1..length).for_each(|row| combine(rows, row, 6.0, row - 1, POLE));
    let end = POLE / (POLE * POLE - 1.0);
    combine(rows, length - 1, end, length - 2, end * POLE);
    (0..length - 1).rev().for_each(|row| combine(rows, row, -POLE, row + 1, POLE));
}

fn transposed(values: &[f64], width: usize) -> Vec<f64> {
    let mut columns = Vec::with_capacity(values.len());
    (0..width).for_each(|x| columns.extend(values.chunks_exact(width).map(|row| row[x])));
    columns
}

/// The old slices on the new in-plane grid, as spline coefficients along z, and whether they held only whole numbers.
fn interpolate(scan: &Volume, [x, y, z]: &[Axis; 3]) -> (Vec<f64>, bool) {
    let (old_width, width, height) = (x.source.len(), x.taps.len(), y.taps.len());
    let mut slices = vec![0.0; width * height * z.source.len()];
    let in_plane = |(slice, resampled): (usize, &mut [f64])| {
        let mut old = scan.crop(&[x.source.clone(), y.source.clone(), slice..slice + 1]);
        let whole = old.iter().all(|&value| f64::from(value as i32) == value);
        let mut along_y = vec![0.0; old_width * height];
        y.resample(&mut old, old_width, &mut along_y);
        x.resample(&mut transposed(&along_y, old_width), height, resampled);
        resampled.copy_from_slice(&transposed(resampled, height));
        whole
    };
    let pairs = z.source.clone().into_par_iter().zip(slices.par_chunks_mut(width * height));
    let whole = pairs.map(in_plane).reduce(|| true, |a, b| a && b);
    prefilter(&mut slices, width * height);
    (slices, whole)
}

pub fn to_one_millimetre(scan: &Volume, mask: &Volume, lesion: &Lesion) -> Result<Region> {
    let bounds = &lesion.bounds;
    let (first, last) = (bounds.clone().map(|bound| bound.start), bounds.clone().map(|bound| bound.end - 1));
    let Some(start) = scan.grid.locate(&mask.grid, first, last) else {
        refuse!("does not lie on the scan's voxels. The mask has {}; the scan has {}", mask.grid, scan.grid);
    };
    let old_mm = scan.grid.spacing_mm;
    // As in pyradiomics, an axis on which the lesion is one voxel thick keeps its spacing.
    let spacing_mm = [0, 1, 2].map(|axis| if bounds[axis].len() == 1 { old_mm[axis] } else { 1.0 });
    let already_there = (0..3).all(|axis| (old_mm[axis] - spacing_mm[axis]).abs() <= 1e-5 * spacing_mm[axis]);
    let axes = [0, 1, 2].map(|axis| {
        let spacing_mm = if already_there { old_mm[axis] } else { spacing_mm[axis] };
        Axis::new(start[axis]..start[axis] + bounds[axis].len(), scan.grid.size[axis], old_mm[axis], spacing_mm)
    });
    let size = axes.each_ref().map(|axis| axis.taps.len());
    if size[0] * size[1] * size[2].max(axes[2].source.len()) > MAX_BOX_VOXELS
        || size.iter().any(|side| *side > MAX_BOX_SIDE)
    {
        refuse!("spans {size:?} mm, which is more than a chest; give each lesion its own label");
    }

    let spacing_mm = axes.each_ref().map(|axis| axis.spacing_mm);
    let voxels = size.iter().product();
    let mut region =
        Region { size, spacing_mm, inside: Vec::with_capacity(voxels), values: Vec::with_capacity(voxels) };
    if size.contains(&0) {
        return Ok(region);
    }
    let (slices, whole) = interpolate(scan, &axes);
    // pyradiomics casts to the scan's type, which truncates whole Hounsfield units toward zero.
    let stored = |value: f64| match whole {
        true => f64::from((value + WHOLE_NUMBER_TOLERANCE.copysign(value)) as i32),
        false => f64::from(value as f32),
    };
    let (mut labels, mut row) = (vec![0.0; bounds[0].len()], vec![0.0; size[0]]);
    for (old_z, taps) in axes[2].nearest.iter().zip(&axes[2].taps) {
        for (y, old_y) in axes[1].nearest.iter().enumerate() {
            mask.row([first[0], first[1] + old_y, first[2] + old_z], &mut labels);
            blend(taps, |slice| &slices[(slice * size[1] + y) * size[0]..], &mut row);
            let start = region.inside.len();
            region.inside.extend(axes[0].nearest.iter().map(|&x| labels[x] == f64::from(lesion.label)));
            let inside = row.iter().zip(&region.inside[start..]).filter(|(_, inside)| **inside);
            region.values.extend(inside.map(|(&value, _)| stored(value)));
        }
    }
    if !region.values.iter().all(|value| value.is_finite()) {
        refuse!("lies where the scan holds NaN or infinite values");
    }
    Ok(region)
}
