use super::{assert_within, shared};
use crate::support::*;

fn data(path: &str) -> String {
    shared(&format!("radiology/{path}"))
}

fn ct(image: &str, mask: &str, options: &[&str]) -> Vec<Row> {
    rows(&run(&[&["features", "ct", &data(image), &data(mask)], options].concat()))
}

fn features_only(mut lesions: Vec<Row>) -> Vec<Row> {
    lesions.iter_mut().for_each(|row| row.retain(|name, _| name.contains('_')));
    lesions
}

/// The voxels of a NRRD file that the product wrote.
fn written(path: std::path::PathBuf) -> Vec<u8> {
    let (file, mut voxels) = (std::fs::read(path).unwrap(), Vec::new());
    let start = file.windows(2).position(|pair| pair == b"\n\n").unwrap() + 2;
    std::io::copy(&mut flate2::read::GzDecoder::new(&file[start..]), &mut voxels).unwrap();
    voxels
}

/// Dice, and the first mask's volume over the second's.
fn overlap(ours: &[u8], theirs: &[u8]) -> [f64; 2] {
    assert_eq!(ours.len(), theirs.len());
    let count = |test: fn(u8, u8) -> bool| ours.iter().zip(theirs).filter(|(a, b)| test(**a, **b)).count() as f64;
    let (ours, theirs, both) = (count(|a, _| a > 0), count(|_, b| b > 0), count(|a, b| a > 0 && b > 0));
    [2.0 * both / (ours + theirs), ours / theirs]
}

#[test]
#[ignore = "needs ../shared"]
fn every_feature_matches_pyradiomics_on_five_lesions() {
    let recipes = [("original-107", "original_107"), ("all-1688", "all_1688"), ("vanguri-2022", "all_1688_clipped")];
    let mut compared = 0;
    for (case, image, mask, recipes) in [
        ("cases/cancerdata_pat2", "image.nrrd", "mask.nrrd", &recipes[..]),
        ("cases/4dlung_113", "image.mha", "mask.mha", &recipes),
        ("cases/lung1_001", "image.nii.gz", "mask.nii.gz", &recipes),
        ("ibsi1/ct_phantom", "dicom", "rtstruct.dcm", &recipes[..2]),
    ] {
        for (recipe, table) in recipes {
            for lesion in ct(&format!("{case}/{image}"), &format!("{case}/{mask}"), &["--recipe", recipe]) {
                for expected in read_rows(&data(&format!("{case}/{table}.csv"))) {
                    let (name, column) = (&expected["feature"], format!("label_{}", lesion["label"]));
                    assert_within(number(&lesion, name), number(&expected, &column), 1e-6, name);
                    compared += 1;
                }
            }
        }
    }
    assert_eq!(compared, 5 * 107 + 9 * 1_688);
}

#[test]
#[ignore = "needs ../shared"]
fn the_reference_parameter_files_are_the_built_in_recipes() {
    let of =
        |recipe: &str| ct("cases/cancerdata_pat2/image.nrrd", "cases/cancerdata_pat2/mask.nrrd", &["--recipe", recipe]);
    assert_eq!(of(&data("settings/all_1688.yaml")), of("all-1688"));
    assert_eq!(of(&data("settings/original_107.yaml")), of("original-107"));
}

#[test]
#[ignore = "needs ../shared"]
fn dicom_masks_give_the_features_of_their_label_images() {
    for (folder, scans, masks) in [
        ("ibsi1/ct_phantom", ["dicom", "dicom"], ["rtstruct.dcm", "mask.nii.gz"]),
        ("dicom/seg_3slice", ["ct", "ct"], ["liver.dcm", "liver_seg.nrrd"]),
        ("dicom/seg_23x38x3", ["ct_multiframe.dcm", "ct"], ["seg.dcm", "label.nrrd"]),
    ] {
        let [dicom, labels] = [0, 1]
            .map(|n| features_only(ct(&format!("{folder}/{}", scans[n]), &format!("{folder}/{}", masks[n]), &[])));
        assert_eq!((dicom[0].len(), &dicom), (107, &labels), "{folder}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_ibsi_digital_phantom_is_within_tolerance() {
    let folder = tempfile::tempdir().unwrap();
    let recipe = save(folder.path(), "ibsi.yaml", "setting: {binWidth: 1}");
    let ours = ct("ibsi1/digital_phantom/phantom.nii.gz", "ibsi1/digital_phantom/mask.nii.gz", &["--recipe", &recipe])
        .remove(0);
    let reference = read_rows(&data("ibsi1/reference/digital_phantom.csv"));
    let names = rows(include_str!("ibsi_names.csv"));
    for name in &names {
        let (feature, expected) = (&name["feature"], reference.iter().find(|row| row["tag"] == name["ibsi"]).unwrap());
        // The two conventions that differ: the phantom has 74 voxels.
        let value = match number(&ours, &format!("original_{feature}")) {
            value if feature.ends_with("Kurtosis") => value - 3.0,
            value if feature.ends_with("AxisLength") => value * (74.0_f64 / 73.0).sqrt(),
            value => value,
        };
        // IBSI gives three significant figures.
        let target = number(expected, "reference value");
        let tolerance = number(expected, "tolerance").max(0.5 * 10_f64.powf(target.abs().log10().floor() - 2.0));
        assert!((value - target).abs() <= tolerance, "{feature}: {value} for {target}");
    }
    // The rest have no IBSI counterpart: three 2-D diameters, TotalEnergy and MCC.
    assert_eq!(names.len(), 107 - 5);
}

#[test]
#[ignore = "needs ../shared"]
fn the_lungs_of_a_real_chest_overlap_the_planners_contours() {
    let folder = tempfile::tempdir().unwrap();
    run(&["features", "lungs", &data("whole_chest/image.nii.gz"), "--volumes", &text(&folder)]);
    let (ours, mut labels) = (written(folder.path().join("lungs.nrrd")), Vec::new());
    let file = std::fs::File::open(data("whole_chest/labels.nii.gz")).unwrap();
    std::io::copy(&mut flate2::read::GzDecoder::new(file), &mut labels).unwrap();
    // One byte a voxel, after the header. Label 3 is tumour, drawn over the lung.
    let [dice, _] = overlap(&ours, &labels[352..]);
    assert!(dice >= 0.9, "{dice}");
}

#[test]
#[ignore = "needs ../shared"]
fn perturbed_contours_overlap_as_much_as_those_made_with_scikit_image() {
    // From perturb_with_scikit_image.py. Its supervoxels start from other seeds, so only overlap and volume compare.
    for (case, extension, label, expected) in [
        ("4dlung_113", "mha", 1, [0.882, 1.006]),
        ("4dlung_113", "mha", 2, [0.684, 0.970]),
        ("cancerdata_pat2", "nrrd", 1, [0.813, 0.965]),
    ] {
        let (folder, [image, mask]) =
            (tempfile::tempdir().unwrap(), ["image", "mask"].map(|name| format!("cases/{case}/{name}.{extension}")));
        assert_eq!(
            ct(&image, &mask, &["--label", &label.to_string(), "--perturbations", "10", "--volumes", &text(&folder)])
                .len(),
            11
        );
        let contour = |n: u32| written(folder.path().join(format!("lesion-{label}-contour-{n}.nrrd")));
        let [dice, volume] =
            [0, 1].map(|part| (1..=10).map(|n| overlap(&contour(n), &contour(0))[part]).sum::<f64>() / 10.0);
        assert!(
            (dice - expected[0]).abs() < 0.03 && (volume - expected[1]).abs() < 0.1,
            "{case} {label}: {dice} {volume}"
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn a_zipped_study_over_http_scores_as_its_folder_does_on_the_command_line() {
    let folder = tempfile::tempdir().unwrap();
    let (study, mask) = (text(folder.path().join("study.zip")), data("ibsi1/ct_phantom/rtstruct.dcm"));
    let mut zip = zip::ZipWriter::new(std::fs::File::create(&study).unwrap());
    let series =
        ["ibsi1/ct_phantom/dicom", "dicom/seg_3slice/ct"].map(|series| files_under(data(series).as_ref())).concat();
    for (n, file) in series.iter().enumerate() {
        zip.start_file(format!("IM{n}"), zip::write::SimpleFileOptions::default()).unwrap();
        std::io::copy(&mut std::fs::File::open(file).unwrap(), &mut zip).unwrap();
    }
    zip.finish().unwrap();
    let table = format!(
        "case_id,test_case,ct,ct_mask,lesion_sites\nA,1,{},{mask},GTV-1=lung\n",
        data("ibsi1/ct_phantom/dicom")
    );
    let expected =
        run_json(&["predict", &save(folder.path(), "cohort.csv", table), "--model", &text(SYNTHETIC.join("model"))]);

    let system = SixProcesses::start();
    let case = system.api.create_case(&serde_json::json!({"test_case": true}));
    let summary = |query: &str, file: &str| system.api.upload(&case, query, file).expect(201)["summary"].to_string();
    assert!(summary("kind=ct", &study).contains("2 CT series"));
    system.api.upload(&case, "kind=ct_mask&lesion_sites=2%3Dnodal", &mask).refused(422, "has no label 2");
    assert_eq!(summary("kind=ct_mask&lesion_sites=GTV-1%3Dlung", &mask), "\"1 lesion(s): 1 (GTV-1)\"");
    crate::six_processes::assert_same_numbers(&system.api.predict(&case, "synthetic"), &expected[0]);
}
