use std::io::Write;

use super::*;

/// Big-endian floats in RAS, with z stored fastest and y reversed.
fn nrrd(value: impl Fn([usize; 3]) -> f32) -> Vec<u8> {
    let header = "NRRD0004\ntype: float\nspace: RAS\nsizes: 8 20 18\nendian: big\nencoding: raw\n\
        space directions: (0,0,2.5) (-0.75,0,0) (0,0.875,0)\nspace origin: (-10,-34.875,30)\n\n";
    let stored = (0..SIZE.iter().product()).map(|place| mask::position(place, [8, 20, 18]));
    header.bytes().chain(stored.flat_map(|[z, x, y]| value([x, 17 - y, z]).to_be_bytes())).collect()
}

/// Gzipped and stored with an intercept. With a shear it is placed by an sform, and otherwise by a qform alone.
fn nifti(value: fn([usize; 3]) -> i16, shear: Option<f32>) -> Vec<u8> {
    let mut bytes = vec![0; 352];
    let mut put = |offset: usize, field: Vec<u8>| bytes[offset..offset + field.len()].copy_from_slice(&field);
    let shorts = |values: &[i16]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    let floats = |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    put(0, 348_i32.to_le_bytes().into());
    put(40, shorts(&[3, 20, 18, 8, 1, 1, 1, 1]));
    put(70, shorts(&[4, 16]));
    put(76, floats(&[1.0, 0.75, 0.875, 2.5, 0.0, 0.0, 0.0, 0.0, 352.0, 1.0, -1024.0]));
    put(252, shorts(&[1, shear.is_some().into()]));
    put(256, floats(&[0.0, 0.0, 1.0, -10.0, -20.0, 30.0]));
    put(280, floats(&[-0.75, 0.0, 0.0, -10.0, 0.0, -0.875, shear.unwrap_or(0.0), -20.0, 0.0, 0.0, 2.5, 30.0]));
    put(344, b"n+1\0".into());
    bytes.extend(shorts(&voxels(SIZE, |at| value(at) + 1024)));
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&bytes).unwrap();
    gzip.finish().unwrap()
}

#[test]
fn flipped_permuted_and_float_storage_changes_none_of_the_1688() {
    let all = |scan: &[u8], mask: &[u8]| extract_with(&Recipe::named("all-1688"), &[scan, mask], &[]).unwrap();
    let plain = all(&metaimage(hounsfield), &metaimage(label));
    assert_eq!(plain.columns.len(), 1_688);
    assert_eq!(all(&nrrd(|at| hounsfield(at).into()), &nifti(label, None)), plain);
    assert_eq!(all(&nifti(hounsfield, None), &nrrd(|at| label(at).into())), plain);
}

#[test]
fn a_scan_of_fractions_whose_last_new_voxel_lies_beyond_it_is_measured() {
    // 20 voxels of 0.75 mm and 18 of 0.875 mm end within a new voxel of 2 mm.
    let recipe = from_parameters("setting: {resampledPixelSpacing: [2, 2, 2]}").unwrap();
    let block = extract_with(&recipe, &[&nrrd(|_| 40.25), &metaimage(label)], &[]).unwrap();
    assert_eq!(block.value(0, "original_firstorder_Mean"), Some(40.25));
}

#[test]
fn a_mask_is_aligned_in_patient_space() {
    let scan = metaimage(hounsfield);
    let cropped = metaimage_on([13, 12, 4], SPACING, [12.25, 21.75, 35.0], |[x, y, z]| label([x + 3, y + 2, z + 2]));
    let overhanging =
        metaimage_on([30, 18, 8], SPACING, [6.25, 20.0, 30.0], |[x, y, z]| label([x.wrapping_sub(5), y, z]));
    for mask in [metaimage_on(SIZE, SPACING, [10.00001, 20.0, 30.0], label), cropped, overhanging] {
        assert_eq!(warning(&extract(&scan, &mask).unwrap(), "mask_resampled"), None);
        assert_eq!(values(extract(&scan, &mask)), plain());
    }
    let finer = metaimage_on([60, 18, 8], [0.25, 0.875, 2.5], [9.75, 20.0, 30.0], |[x, y, z]| label([x / 3, y, z]));
    assert!(warning(&extract(&scan, &finer).unwrap(), "mask_resampled").is_some());
    assert_eq!(values(extract(&scan, &finer)), plain());
}

#[test]
fn a_mask_outside_the_scan_is_refused_with_both_extents() {
    let outside = |z: f64| extract(&metaimage(hounsfield), &metaimage_on(SIZE, SPACING, [10.0, 20.0, z], label));
    refused(outside(130.0), "from [13.0, 22.6, 135.0] to [20.5, 29.6, 142.5]; the scan has 20 x 18 x 8");
    refused(outside(37.5), "lies outside the scan, wholly or in part");
}

#[test]
fn rounding_in_an_affine_is_tolerated_and_shear_is_not() {
    assert_eq!(values(extract(&nifti(hounsfield, Some(1e-5)), &metaimage(label))), plain());
    refused(extract(&nifti(hounsfield, Some(0.3)), &metaimage(label)), "not at right angles");
}

#[test]
fn labels_are_discovered_and_never_cast() {
    let (scan, two) = (metaimage(hounsfield), metaimage(|at| if at[0] < 9 { label(at) } else { label(at).min(7) }));
    assert_eq!(labels(&extract(&scan, &two).unwrap()), [7, 255]);
    let only = |label| extract_with(&Recipe::named("original-107").with("label", label), &[&scan, &two], &[]);
    assert_eq!(labels(&only(255).unwrap()), [255]);
    refused(only(1), "has no label 1; it has 7, 255");
    refused(extract(&scan, &nrrd(|at| f32::from(label(at).min(1)) / 255.0)), "holds the value 0.00392");
    refused(extract(&scan, &metaimage(|_| 0)), "marks no lesion");
}

#[test]
fn one_voxel_is_refused_alone_and_flagged_among_others() {
    let speck = |at: [usize; 3]| i16::from(at == [1, 1, 1]);
    refused(extract(&metaimage(hounsfield), &metaimage(speck)), "lesion 1 is one voxel");
    let block = extract(&metaimage(hounsfield), &metaimage(|at| speck(at) + label(at))).unwrap();
    assert!(block.rows[0].values.iter().all(Option::is_none) && block.rows[0].warnings[0].forbids_prediction());
    assert_eq!(block.rows[1].values, plain()[0]);
}

#[test]
fn values_that_are_not_hounsfield_units_give_no_prediction() {
    let mask = metaimage(label);
    let without_intercept = metaimage(|at| if at[0] == 0 { -2_000 } else { hounsfield(at) + 1_024 });
    for scan in [mask.clone(), nrrd(|at| f32::from(hounsfield(at)) / 300.0), without_intercept] {
        assert!(warning(&extract(&scan, &mask).unwrap(), "unusable_image").unwrap().contains("Hounsfield units"));
    }
    let wrapped = nrrd(|at| hounsfield(at).cast_unsigned().into());
    refused(extract(&wrapped, &mask), "and the limit is 2048; the scan is not in Hounsfield units");
    refused(extract(&nrrd(|at| if at == [0; 3] { f32::NAN } else { -80.0 }), &mask), "NaN");
}

#[test]
fn an_image_in_one_bin_is_flagged() {
    let block = extract(&metaimage(|at| hounsfield(at) / 100 - 60), &metaimage(label)).unwrap();
    assert!(warning(&block, "single_bin").unwrap().ends_with("in original"));
}

#[test]
fn bad_files_are_refused_by_cause() {
    let (scan, mask, packed) = (metaimage(hounsfield), metaimage(label), nifti(hounsfield, None));
    let claiming = |size: &str| {
        format!(
            "NDims = 3\nDimSize = {size}\nElementSpacing = 1 1 1\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"
        )
    };
    for (scan, mask, cause) in [
        (&scan[..scan.len() - 1], &mask[..], "ct file x: is truncated"),
        (&packed[..packed.len() - 4], &mask, "truncated"),
        (b"time,analyte,value\n", &mask, "is not NIfTI-1"),
        (&scan, &scan, "ct_mask file x: holds the value -300"),
        (b"NDims = 3\nElementDataFile = voxels.raw\n", &mask, "another file"),
        (claiming("100000 100000 100000").as_bytes(), &mask, "from 1 to 8192"),
        (claiming("8000 8000 8000").as_bytes(), &mask, "limit of 4 GiB"),
        (claiming("1000 1000 2000").as_bytes(), &mask, "it has 0 of the 4000000000 bytes"),
    ] {
        refused(extract(scan, mask), cause);
    }
}

#[test]
fn damaged_headers_never_panic() {
    let mask = metaimage(label);
    for scan in [metaimage(hounsfield), nrrd(|at| hounsfield(at).into())] {
        let mut refused = 0;
        for (place, byte) in (0..200).flat_map(|place| [(place, b'9'), (place, b'-'), (place, 0)]) {
            let mut damaged = scan.clone();
            damaged[place] = byte;
            refused += usize::from(extract(&damaged, &mask).is_err());
        }
        assert!(refused > 200);
    }
}

#[test]
fn a_preview_shows_the_patients_left_on_the_right_with_the_contour_outside_the_lesion() {
    let in_box = |[x, y, z]: [usize; 3]| (30..50).contains(&x) && (30..50).contains(&y) && z == 1;
    let scan = metaimage_on([80, 80, 3], [1.0; 3], ORIGIN, |at| if at[0] < 40 { -125 } else { 225 });
    let mask = metaimage_on([80, 80, 3], [1.0; 3], ORIGIN, |at| in_box(at).into());
    let block = extract_with(&Recipe::named("original-107").with("previews", true), &[&scan, &mask], &[]).unwrap();
    let picture = image::load_from_memory(attachment(&block, "lesion-1.png")).unwrap().into_rgb8();
    // 80 mm across 384 pixels puts the lesion's edges at 144 and 240.
    let shown = [141, 143, 144, 239, 240, 242].map(|x| picture[(x, 192)].0);
    assert_eq!(shown, [[0; 3], [255, 176, 0], [0; 3], [255; 3], [255, 176, 0], [255; 3]]);
}
