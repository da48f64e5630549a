use super::*;

fn fixture(name: &str) -> String {
    format!("{}/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// The fixtures are synthetic, and tests/reference/make_radiology_fixtures.py says how they were made.
#[test]
fn every_value_matches_pyradiomics_where_rounding_decides_and_with_other_settings() {
    for name in ["on_voxel_centres", "between_slices", "fractional", "not_resampled"] {
        let [scan, mask, expected] =
            [".nrrd", "_mask.nrrd", ".csv"].map(|end| std::fs::read(fixture(&format!("{name}{end}"))).unwrap());
        let block = extract_with(&recipe(&fixture(&format!("{name}.json"))).unwrap(), &[&scan, &mask], &[]).unwrap();
        let expected = String::from_utf8(expected).unwrap();
        assert_eq!(block.columns.len(), expected.lines().count());
        for (feature, value) in expected.lines().map(|line| line.split_once(',').unwrap()) {
            let (ours, theirs) = (block.value(0, feature).unwrap(), value.parse::<f64>().unwrap());
            assert!((ours - theirs).abs() <= 1e-6 * theirs.abs() + 1e-12, "{name} {feature}: {ours} for {theirs}");
        }
    }
}

#[test]
fn the_studys_recipe_is_all_1688_on_a_scan_clipped_before_resampling() {
    let (bright, mask) = (|at| hounsfield(at) * 5, metaimage(label));
    let of = |recipe: Recipe, scan: Vec<u8>| values(extract_with(&recipe, &[&scan, &mask], &[]));
    let clipped = of(Recipe::named("all-1688"), metaimage(|at| bright(at).clamp(-1_350, 250)));
    assert_eq!(of(recipe("Vanguri 2022").unwrap(), metaimage(bright)), clipped);
    assert_eq!(of(Recipe::named("all-1688").with("clip", "-1350, 250"), metaimage(bright)), clipped);
    assert_ne!(of(Recipe::named("all-1688"), metaimage(bright)), clipped);
}

#[test]
fn a_file_as_people_write_it_gives_the_built_in_values() {
    let yaml = "\u{feff}# CT\r\nimageType:\r\n  Original:\r\nsetting:\r\n  binWidth: 25.0 # HU\r\n  label: 255\r\n  \
        interpolator: 'sitkBSpline'\r\n  resampledPixelSpacing:\r\n  - 1\r\n  - 1.0\r\n  - 1\r\n  weightingNorm:\r\n  \
        normalize: False\r\n  correctMask: True\r\n  geometryTolerance: 1e-4\r\n  lbp2DRadius: 1.0\r\n  distances: [1]\r\n";
    assert_eq!(
        values(extract_with(&from_parameters(yaml).unwrap(), &[&metaimage(hounsfield), &metaimage(label)], &[])),
        plain()
    );
}

#[test]
fn a_setting_that_is_not_honoured_is_refused_by_name() {
    for (yaml, cause) in [
        ("setting: {normalize: true}", "normalize: true is not honoured"),
        ("setting: {force2D: true}", "force2D: true is not honoured"),
        ("setting: {distances: [1, 2]}", "distances: [1,2] is not honoured"),
        ("setting: {weightingNorm: euclidean}", "weightingNorm"),
        ("setting: {interpolator: sitkLanczosWindowedSinc}", "interpolator: sitkLanczosWindowedSinc is not honoured"),
        ("setting: {geometryTolerance: 1000}", "geometryTolerance"),
        ("setting: {binwidth: 10}", "binwidth is not honoured"),
        ("setting: {binWidth: 0}", "binWidth: 0.0 is not honoured"),
        ("setting: {binWidth: 5, binWidth: 10}", "duplicate"),
        ("setting: {resampledPixelSpacing: [1, 1]}", "resampledPixelSpacing"),
        ("imageType: {Wavelet: {wavelet: sym4}}", "Wavelet: wavelet: sym4 is not honoured"),
        ("imageType: {Wavelet: {level: 2}}", "level: 2"),
        ("imageType: {Original: {padDistance: 9}}", "Original: padDistance is not honoured"),
        ("imageType: {LoG: {}}", "LoG: sigma"),
        ("imageType: {Gabor: {}}", "Gabor: is not an image type"),
        ("featureClass: {shape: [Compactness1]}", "Compactness1 is not honoured"),
        ("featureClass: {shape2D: }", "shape2D is not honoured"),
        ("voxelSetting: {kernelRadius: 2}", "voxelSetting is not honoured"),
        ("setting: [", "is not YAML"),
        ("", "is empty"),
    ] {
        refused(from_parameters(yaml), cause);
    }
    refused(recipe("all-1689"), "use original-107, all-1688, vanguri-2022");
}

#[test]
fn a_filter_that_cannot_run_keeps_its_columns_and_says_so() {
    let recipe = from_parameters("imageType: {LoG: {sigma: [1.0, 20]}}\nfeatureClass: {firstorder: [Mean]}").unwrap();
    let block = extract_with(&recipe, &[&metaimage(hounsfield), &metaimage(label)], &[]).unwrap();
    assert_eq!(block.columns, ["log-sigma-1-0-mm-3D_firstorder_Mean", "log-sigma-20-mm-3D_firstorder_Mean"]);
    assert!(matches!(block.rows[0].values[..], [Some(_), None]));
    assert!(warning(&block, "undefined_image").unwrap().contains("log-sigma-20-mm-3D"));
}
