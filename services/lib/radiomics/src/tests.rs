use super::*;

fn measured(size: [usize; 3], voxels: &[f64]) -> impl Fn(&str) -> Option<f64> + use<> {
    let inside = voxels.iter().map(|value| !value.is_nan()).collect();
    let values = voxels.iter().copied().filter(|value| !value.is_nan()).collect();
    let features = features(&Region { size, spacing_mm: [1.0; 3], inside, values }, 25.0).unwrap();
    assert_eq!(features.len(), 107);
    move |name| features.iter().find(|(feature, _)| feature == name).unwrap().1
}

#[test]
fn one_voxel_is_an_octahedron_with_no_texture() {
    let feature = measured([1, 1, 1], &[40.0]);
    assert!((feature("shape_MeshVolume").unwrap() - 1.0 / 6.0).abs() < 1e-12);
    assert!((feature("shape_SurfaceArea").unwrap() - 3.0_f64.sqrt()).abs() < 1e-12);
    assert_eq!(feature("glcm_Contrast"), None);
    assert_eq!(feature("glrlm_RunEntropy"), None);
}

#[test]
fn a_flat_lesion_gets_pyradiomics_constants() {
    let feature = measured([2, 2, 2], &[40.0; 8]);
    for (name, expected) in
        [("glcm_Correlation", 1.0), ("glcm_MCC", 1.0), ("glcm_Imc2", 0.0), ("ngtdm_Coarseness", 1e6)]
    {
        assert_eq!(feature(name), Some(expected), "{name}");
    }
}

#[test]
fn runs_in_a_broken_line_are_counted_by_hand() {
    // Levels 1 1 _ 1 2 along x: runs of 2, 1 and 1, and no other direction holds two voxels.
    let feature = measured([5, 1, 1], &[0.0, 10.0, f64::NAN, 20.0, 30.0]);
    assert_eq!(feature("glrlm_LongRunEmphasis"), Some(2.0));
    assert_eq!(feature("glszm_ZonePercentage"), Some(0.75));
    assert_eq!(feature("shape_Maximum3DDiameter"), Some(5.0));
}

#[test]
fn grey_levels_are_bounded() {
    let region = Region { size: [2, 1, 1], spacing_mm: [1.0; 3], inside: vec![true; 2], values: vec![0.0, 65_575.0] };
    assert_eq!(features(&region, 25.0), Err(Unmeasurable::TooManyGreyLevels));
}
