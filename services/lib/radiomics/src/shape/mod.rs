mod diameters;
mod mesh;

use nalgebra::{Matrix3, Vector3};

use crate::{Levels, Named};

/// The variances along the principal axes of the voxel centres, least first, divided by N as pyradiomics does.
fn principal_variances(levels: &Levels, spacing: Vector3<f64>) -> [f64; 3] {
    let voxels = levels.voxels as f64;
    let spans = || {
        levels.spans.iter().map(|span| {
            let (start, length) = (levels.position(span.start).map(|index| index as f64), span.len() as f64);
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

pub fn features(levels: &Levels, spacing_mm: [f64; 3]) -> Vec<Named> {
    let (area, volume) = mesh::area_and_volume(levels, spacing_mm.into());
    let diameters = diameters::of(levels, spacing_mm);
    let [least, minor, major] = principal_variances(levels, spacing_mm.into());
    vec![
        ("Elongation", (minor / major).sqrt()),
        ("Flatness", (least / major).sqrt()),
        ("LeastAxisLength", 4.0 * least.sqrt()),
        ("MajorAxisLength", 4.0 * major.sqrt()),
        ("Maximum2DDiameterColumn", diameters.across[1]),
        ("Maximum2DDiameterRow", diameters.across[0]),
        ("Maximum2DDiameterSlice", diameters.across[2]),
        ("Maximum3DDiameter", diameters.in_space),
        ("MeshVolume", volume),
        ("MinorAxisLength", 4.0 * minor.sqrt()),
        ("Sphericity", (36.0 * std::f64::consts::PI * volume * volume).cbrt() / area),
        ("SurfaceArea", area),
        ("SurfaceVolumeRatio", area / volume),
        ("VoxelVolume", levels.voxels as f64 * spacing_mm.iter().product::<f64>()),
    ]
}
