//! What Deep-CT reads (Saad 2023): the lungs' box in three windows, each resized to a cube. Nothing in the box is
//! masked out, so tumour and mediastinum stay.

use std::ops::Range;

use immunofuse_domain::{Result, all_or_first_error};
use immunofuse_radiomics::Bounds;
use nalgebra::Vector3;
use rayon::prelude::*;

use crate::grid::Grid;
use crate::preview::Window;
use crate::scan::Scan;

/// The third is the whole 12-bit scale, from -1,024 to 3,072 HU.
pub const WINDOWS: [Window; 3] = [Window::LUNG, Window::MEDIASTINAL, Window { level: 1_024.0, width: 4_096.0 }];

/// For each new voxel, its first old one and the weights from there on: a triangle as wide as the larger voxel, so
/// that shrinking averages and stretching interpolates.
fn weights(old: usize, new: usize) -> Vec<(usize, Vec<f64>)> {
    let (ratio, reach) = (old as f64 / new as f64, (old as f64 / new as f64).max(1.0));
    let of_voxel = |index: usize| {
        let centre = (index as f64 + 0.5) * ratio - 0.5;
        let sources: Range<usize> = (centre - reach).ceil() as usize..old.min((centre + reach) as usize + 1);
        let triangle = sources.clone().map(|source| (1.0 - (source as f64 - centre).abs() / reach).max(0.0));
        let total: f64 = triangle.clone().sum();
        (sources.start, triangle.map(|weight| weight / total).collect())
    };
    (0..new).map(of_voxel).collect()
}

/// Resizes down the columns of rows of `width`.
fn resized(rows: &[f64], width: usize, new: usize) -> Vec<f64> {
    let mut resized = vec![0.0; new * width];
    for ((first, weights), sums) in weights(rows.len() / width, new).into_iter().zip(resized.chunks_mut(width)) {
        for (weight, row) in weights.into_iter().zip(rows[first * width..].chunks(width)) {
            sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
        }
    }
    resized
}

/// The cube's grid, and its values from 0 to 1, one window after another.
pub fn volume(scan: &Scan, bounds: &Bounds, side: usize) -> Result<(Grid, Vec<f32>)> {
    let [xs, ys, zs] = bounds;
    let in_plane = |z: usize| {
        let (values, _) = scan.plane(xs, ys, z)?;
        Ok(WINDOWS.map(|window| {
            let rows =
                resized(&values.iter().map(|&value| window.brightness(value)).collect::<Vec<_>>(), xs.len(), side);
            immunofuse_radiomics::transposed(
                &resized(&immunofuse_radiomics::transposed(&rows, xs.len()), side, side),
                side,
            )
        }))
    };
    let slices = all_or_first_error(zs.clone().into_par_iter().map(in_plane))?;
    let channel = |window: usize| {
        resized(&slices.iter().map(|slice| &slice[window][..]).collect::<Vec<_>>().concat(), side * side, side)
    };
    let values = (0..WINDOWS.len()).flat_map(channel).map(|value| value as f32).collect();

    let old = scan.volume.grid.cropped(bounds);
    let ratios = old.size.map(|size| size as f64 / side as f64);
    let origin = old.origin + old.steps() * Vector3::from(ratios.map(|ratio| (ratio - 1.0) / 2.0));
    Ok((
        Grid { size: [side; 3], spacing_mm: [0, 1, 2].map(|axis| old.spacing_mm[axis] * ratios[axis]), origin, ..old },
        values,
    ))
}
