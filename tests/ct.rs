//! CT recipes through training and prediction.

use crate::support::*;

fn cohort() -> String {
    text(SYNTHETIC.join("cohort.csv"))
}

#[test]
fn a_model_keeps_the_parameter_file_that_it_was_trained_with() {
    let folder = tempfile::tempdir().unwrap();
    let yaml = "# Not for the bundle\nimageType: {LoG: {sigma: [2.0]}}\nfeatureClass: {firstorder: [Variance], shape: [MeshVolume]}";
    let (recipe, model) = (save(folder.path(), "recipe.yaml", yaml), text(folder.path().join("model")));
    let method = ["--method", "dyam", "--outcome", "response", "--repeats", "1", "--modality", "ct=radiomics"];
    let report = run_json(&[&["train", &cohort(), "--ct-recipe", &recipe, "--out", &model], &method[..]].concat());
    assert_eq!(
        report["modalities"]["ct"],
        serde_json::json!(["log_sigma_2_0_mm_3d_firstorder_variance", "original_shape_meshvolume"])
    );

    std::fs::remove_file(recipe).unwrap();
    assert!(!std::fs::read_to_string(format!("{model}/manifest.json")).unwrap().contains("Not for the bundle"));
    let scored = rows(&run(&["predict", &repository("examples/patient/cohort.csv"), "--model", &model]));
    assert!((0.0..1.0).contains(&number(&scored[0], "response_probability")));
}

#[test]
fn a_modality_names_its_recipe_and_a_model_has_only_one() {
    let arguments =
        ["cross-validate", &cohort(), "--method", "dyam", "--outcome", "response", "--repeats", "1", "--folds", "3"];
    let report = run_json(&[&arguments[..], &["--modality", "ct=all-1688"]].concat());
    // Those of single-bin images are the same for everyone, and are left out.
    assert!((1_300..1_688).contains(&report["modalities"]["ct"].as_array().unwrap().len()));
    let both = refusal(&[&arguments[..], &["--modality", "a=all-1688", "--modality", "b=original-107"]].concat());
    assert!(both.contains("one CT recipe"), "{both}");
}

#[test]
fn sites_perturbations_and_previews_reach_the_command_line() {
    let folder = tempfile::tempdir().unwrap();
    let options =
        ["--lesion-sites", "1=Pleura", "--perturbations", "2", "--clip", "-1350,250", "--previews", &text(&folder)];
    let lesions =
        rows(&run(&[&["features", "ct", &example("ct.nii.gz"), &example("ct_mask.nii.gz")], &options[..]].concat()));
    let keys: Vec<_> =
        lesions.iter().map(|row| ["label", "site", "perturbation"].map(|key| row[key].as_str())).collect();
    assert_eq!(keys, [["1", "pleural", "0"], ["1", "pleural", "1"], ["1", "pleural", "2"]]);
    assert_eq!(image::open(folder.path().join("lesion-1.png")).unwrap().width(), 384);
}

#[test]
fn threads_change_none_of_the_1688() {
    let files =
        ["features", "ct", &example("ct.nii.gz"), &example("ct_mask.nii.gz"), "--recipe=all-1688", "--perturbations=1"];
    let with = |threads| run(&[&files[..], &["--threads", threads]].concat());
    assert!(with("1") == with("2") && with("1") == with("7"));
}
