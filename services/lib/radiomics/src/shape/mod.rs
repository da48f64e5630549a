//! The 14 features of a lesion's outline.

mod diameters;
mod mesh;

use nalgebra::{Matrix3, Vector3};

use crate::{Levels, Region};

pub const NAMES: [&str; 14] = [
    "Elongation",
    "Flatness",
    "LeastAxisLength",
    "MajorAxisLength",
    "Maximum2DDiameterColumn",
    "Maximum2DDiameterRow",
    "Maximum2DDiameterSlice",
    "Maximum3DDiameter",
    "MeshVolume",
    "MinorAxisLength",
    "Sphericity",
    "SurfaceArea",
    "SurfaceVolumeRatio",
    "VoxelVolume",
];

/// The variances along the principal axes of the voxel centres, least first, divided by N as pyradiomics does.
fn principal_variances(levels: &Levels, spacing: Vector3<f64>) -> [f64; 3] {
    let voxels = levels.region.voxels as f64;
    let spans = || {
        levels.region.spans.iter().map(|span| {
            let (start, length) =
                (levels.region.position(span.cells.start).map(|index| index as f64), span.cells.len() as f64);
            (Vector3::new(start[0] + (length - 1.0) / 2.0, start[1], start[2]), length)
        })
    };
    let mean = spans().map(|(centre, length)| centre * length).sum::<Vector3<f64>>() / voxels;
    let mut covariance = Matrix3::zeros();
    for (centre, length) in spans() {
        covariance += (centre - mean) * (centre - mean).transpose() * length;
        // A span's own spread about its centre.
        covariance[(0, 0)] += length * (length * length - 1.0) / 12.0;
    }
    let in_mm = covariance.component_mul(&(spacing * spacing.transpose())) / voxels;
    let mut variances: [f64; 3] = in_mm.symmetric_eigenvalues().map(|variance| variance.max(0.0)).into();
    variances.sort_by(f64::total_cmp);
    variances
}

pub fn features(region: &Region) -> [f64; 14] {
    let (levels, spacing_mm) = (&Levels::flat(region), region.spacing_mm);
    let (area, volume) = mesh::area_and_volume(levels, spacing_mm.into());
    let diameters = diameters::of(levels, spacing_mm);
    let [least, minor, major] = principal_variances(levels, spacing_mm.into());
    [
        (minor / major).sqrt(),
        (least / major).sqrt(),
        4.0 * least.sqrt(),
        4.0 * major.sqrt(),
        diameters.across[1],
        diameters.across[0],
        diameters.across[2],
        diameters.in_space,
        volume,
        4.0 * minor.sqrt(),
        (36.0 * std::f64::consts::PI * volume * volume).cbrt() / area,
        area,
        area / volume,
        region.voxels as f64 * region.voxel_mm3(),
    ]
}
