use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

const WIDTH_25: Intensities = Intensities { binning: Binning::Width(25.0), shift: 0.0 };

/// NaN is outside the lesion.
fn measured(size: [usize; 3], voxels: &[f64]) -> impl Fn(&str) -> Option<f64> + use<> {
    let region = Region::new(size, [1.0; 3], &voxels.iter().map(|value| !value.is_nan()).collect::<Vec<_>>()).unwrap();
    let names = shape::NAMES.into_iter().map(|name| ("shape", name)).chain(feature_names());
    let others = measure(&region, &region.gather(size, voxels), WIDTH_25).unwrap().values;
    let features: Vec<_> = names
        .map(|(family, name)| format!("{family}_{name}"))
        .zip(shape::features(&region).into_iter().chain(others))
        .collect();
    assert_eq!(features.len(), 107);
    move |name| Some(features.iter().find(|(feature, _)| feature == name).unwrap().1).filter(|value| !value.is_nan())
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
    let region = Region::new([2, 1, 1], [1.0; 3], &[true; 2]).unwrap();
    assert_eq!(measure(&region, &[0.0, 65_575.0], WIDTH_25).err(), Some(TooManyGreyLevels { levels: 2_623 }));
    assert!(measure(&region, &[0.0, 25.0 * MAX_GREY_LEVELS as f64], WIDTH_25).is_ok());
}

#[test]
fn runs_and_percentiles_of_random_lines_match_a_plain_count() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for _ in 0..200 {
        let runs: Vec<usize> = (0..random.random_range(2..9)).map(|_| random.random_range(1..50)).collect();
        let levels = runs.iter().enumerate().flat_map(|(run, &length)| vec![(run % 3) as f64 * 25.0; length]);
        let mut line: Vec<f64> = levels.map(|level| level + random.random_range(0.0..25.0)).collect();
        let expected = runs.iter().map(|length| length * length).sum::<usize>() as f64 / runs.len() as f64;
        for size in [[line.len(), 1, 1], [1, line.len(), 1], [1, 1, line.len()]] {
            assert!((measured(size, &line)("glrlm_LongRunEmphasis").unwrap() - expected).abs() < 1e-9, "{runs:?}");
        }
        let median = measured([line.len(), 1, 1], &line)("firstorder_Median").unwrap();
        line.sort_by(f64::total_cmp);
        assert!((median - (line[(line.len() - 1) / 2] + line[line.len() / 2]) / 2.0).abs() < 1e-12);
    }
}

#[test]
fn maximal_correlation_matches_a_full_decomposition() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for _ in 0..300 {
        // Narrow bands and sparse cells give clustered, negative and repeated eigenvalues.
        let (side, band, filled) =
            (random.random_range(2..60), random.random_range(1..20), random.random_range(0.05..1.0));
        let (mut counts, mut pairs) = (nalgebra::DMatrix::<f64>::zeros(side, side), Vec::new());
        for (low, high) in (0..side).flat_map(|low| (low..side.min(low + band + 1)).map(move |high| (low, high))) {
            if random.random_bool(filled) || high == low + 1 {
                let count = random.random_range(1..1_000);
                counts[(low, high)] += f64::from(count);
                counts[(high, low)] += f64::from(count);
                pairs.push(glcm::Pair { low: low + 1, high: high + 1, count });
            }
        }
        let scale = nalgebra::DMatrix::from_diagonal(&counts.column_sum().map(|sum| sum.sqrt().recip()));
        let mut magnitudes: Vec<f64> =
            (&scale * counts * &scale).symmetric_eigenvalues().abs().iter().copied().collect();
        magnitudes.sort_by(|a, b| b.total_cmp(a));
        let ours = glcm::of_pairs(&pairs, side, false).unwrap()[19];
        assert!((ours - magnitudes[1]).abs() < 1e-8, "{ours} for {}", magnitudes[1]);
    }
}
