use super::*;

const CHEST: [usize; 3] = [170, 130, 60];
const CHEST_MM: [f64; 3] = [2.0, 2.0, 4.0];

fn in_ellipsoid(at: [usize; 3], centre: [f64; 3], radii_mm: [f64; 3]) -> bool {
    (0..3).map(|axis| ((at[axis] as f64 * CHEST_MM[axis] - centre[axis]) / radii_mm[axis]).powi(2)).sum::<f64>() < 1.0
}

fn in_lung(at: [usize; 3]) -> bool {
    [100.0, 240.0].into_iter().any(|x| in_ellipsoid(at, [x, 110.0, 130.0], [45.0, 60.0, 80.0]))
}

/// A synthetic chest with what misleads a threshold: a nodule, an airway open to the room, a stomach and a hollow table.
fn chest(at: [usize; 3]) -> i16 {
    let in_airway = in_ellipsoid(at, [170.0, 110.0, 240.0], [9.0, 9.0, 110.0])
        || in_ellipsoid(at, [170.0, 110.0, 140.0], [40.0, 5.0, 5.0]);
    let in_table = (10..160).contains(&at[0]) && (112..125).contains(&at[1]);
    match at {
        _ if in_ellipsoid(at, [100.0, 110.0, 130.0], [12.0; 3]) => 30,
        _ if in_lung(at) => -850,
        _ if in_airway || in_ellipsoid(at, [220.0, 100.0, 20.0], [45.0, 45.0, 18.0]) => -970,
        _ if in_ellipsoid(at, [170.0, 110.0, 120.0], [150.0, 100.0, 1e6]) => 40,
        [x, y, _] if in_table && ([10, 159].contains(&x) || [112, 124].contains(&y)) => 200,
        _ if in_table => -940,
        _ => -1_000,
    }
}

fn lungs(scan: impl Fn([usize; 3]) -> i16) -> Result<Block> {
    let coarse = from_parameters("setting: {resampledPixelSpacing: [4, 4, 4]}").unwrap();
    let recipe = coarse.with("region", "lungs").with("volumes", true).with("side", 32);
    extract_with(&recipe, &[&metaimage_on(CHEST, CHEST_MM, ORIGIN, scan)], &[])
}

#[test]
fn lungs_are_found_and_windowed() {
    let block = lungs(chest).unwrap();
    let truth: Vec<u8> = voxels(CHEST, |at| in_lung(at).into()).into_iter().map(|inside| inside as u8).collect();
    assert!(dice(&samples_of(attachment(&block, "lungs.nrrd")), &truth) > 0.995);
    let two_ellipsoids_ml = 2.0 * 4.0 / 3.0 * std::f64::consts::PI * 45.0 * 60.0 * 80.0 / 1_000.0;
    assert!((block.value(0, "lungs_volume_ml").unwrap() / two_ellipsoids_ml - 1.0).abs() < 0.01);
    assert!(
        (block.value(0, "lungs_original_firstorder_Median").unwrap() + 850.0).abs() <= 1.0 && block.warnings.is_empty()
    );

    let windows: Vec<f32> = samples_of(attachment(&block, "lung-windows.nrrd"))
        .as_chunks()
        .0
        .iter()
        .map(|bytes| f32::from_le_bytes(*bytes))
        .collect();
    let at =
        |[x, y, z]: [usize; 3]| [0, 1, 2].map(|window| (windows[((window * 32 + z) * 32 + y) * 32 + x] * 1e3).round());
    // -850 and 40 HU in the ranges -1,350 to 150, -125 to 225, and -1,024 to 3,072.
    assert_eq!(
        (at([25, 16, 12]), at([16, 5, 5]), windows.len()),
        ([333.0, 0.0, 42.0], [927.0, 471.0, 260.0], 3 * 32 * 32 * 32)
    );
}

#[test]
fn a_missing_lung_is_flagged_and_a_scan_without_lungs_refused() {
    let filled_left_of = |x: usize| lungs(move |at| if in_lung(at) && at[0] > x { 20 } else { chest(at) });
    assert!(warning(&filled_left_of(85).unwrap(), "one_lung").is_some());
    refused(filled_left_of(0), "shows no lungs");
    refused(lungs(|at| chest(at) + 1_024), "shows no lungs");
}
