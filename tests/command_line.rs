use crate::support::*;

#[test]
fn the_committed_example_is_the_generators_first_patient() {
    let folder = tempfile::tempdir().unwrap();
    run(&["synthesize", &text(folder.path()), "--patients", "1"]);
    let model = text(SYNTHETIC.join("model"));
    let score = |cohort: &str| run_json(&["predict", cohort, "--model", &model]);
    let committed = score(&repository("examples/patient/cohort.csv"));
    assert_eq!(committed, score(&text(folder.path().join("cohort.csv"))));
    assert!(
        committed[0]["modalities"]
            .as_array()
            .unwrap()
            .iter()
            .all(|modality| modality["attention"].as_f64().unwrap() > 0.0)
    );
    assert!(refusal(&["synthesize", &text(folder.path())]).contains("not empty"));
}

#[test]
fn each_kind_of_file_gives_its_documented_columns() {
    let ct = rows(&run(&["features", "ct", &example("ct.nii.gz"), &example("ct_mask.nii.gz")])).remove(0);
    assert_eq!((ct.len(), ct["label"].as_str()), (110, "1"));
    // The generator draws a near sphere of soft tissue.
    assert!(
        number(&ct, "original_shape_Sphericity") > 0.8
            && (0.0..80.0).contains(&number(&ct, "original_firstorder_Median"))
    );

    let ihc =
        run_json(&["features", "ihc", &example("ihc_slide.jpg"), "--mask", &example("ihc_mask.png"), "--mpp", "0.5"]);
    let masked = image::open(example("ihc_mask.png")).unwrap().into_luma8().iter().filter(|pixel| **pixel > 0).count();
    assert_eq!(ihc[0]["PixelIntensity_n"], masked as f64);

    let maf = std::fs::read_to_string(example("mutations.maf")).unwrap();
    let genomics = rows(&run(&["features", "genomics", &example("mutations.maf"), "--panel-mb", "2"])).remove(0);
    assert_eq!(number(&genomics, "tmb"), maf.matches("_Mutation").count() as f64 / 2.0);

    let labs = rows(&run(&["features", "labs", &example("labs.csv")]));
    assert_eq!(
        labs.iter().map(|visit| &visit["time"][..10]).collect::<Vec<_>>(),
        ["2024-02-07", "2024-03-15", "2024-04-08"]
    );
    assert_eq!(
        number(&labs[1], "nlr"),
        number(&labs[1], "neutrophils_10e9_l") / number(&labs[1], "lymphocytes_10e9_l")
    );
}

#[test]
fn the_planted_signal_is_found_in_each_modality_and_best_in_all() {
    let cohort = text(SYNTHETIC.join("cohort.csv"));
    let auc = |modality: &[&str]| {
        let command =
            ["cross-validate", &cohort, "--method", "dyam", "--outcome", "response", "--folds", "5", "--repeats", "1"];
        let report = run_json(&[&command, modality].concat());
        assert_eq!(report["synthetic"], true);
        report["auc"].as_f64().unwrap()
    };
    let together = auc(&[]);
    for modality in ["ct=original_shape_*", "ihc=ihc-a", "genomics=tmb", "labs=albumin_g_dl,nlr"] {
        let alone = auc(&["--modality", modality]);
        assert!(0.7 < alone && alone < together, "{modality}: {alone} alone, {together} together");
    }
}

#[test]
fn a_baseline_score_ignores_labs_from_before_the_window_and_after_the_first_dose() {
    let folder = tempfile::tempdir().unwrap();
    let results = [
        "2024-03-03,albumin,2.1",
        "2024-03-04,WBC,8",
        "2024-03-04,ANC,6",
        "2024-03-19,albumin,4.5",
        "2024-03-19,WBC,7",
    ];
    let lines = results.map(|line| format!("{line},{}\n", if line.contains("albumin") { "g/dL" } else { "10^9/L" }));
    save(folder.path(), "labs.csv", format!("time,analyte,value,unit\n{}", lines.concat()));
    let scored = run_json(&[
        "predict",
        &save(folder.path(), "cohort.csv", "case_id,index_date,labs\nA,2024-03-18,labs.csv\nB,,labs.csv\n"),
    ]);
    assert_eq!(scored[0]["inputs"], serde_json::json!({"dnlr": 3.0, "nlr_or_dnlr": 6.0}));
    assert!(scored[1]["error"].as_str().unwrap().contains("index_date"));
}

#[test]
fn a_bad_row_names_its_cause_and_spoils_no_other() {
    let folder = tempfile::tempdir().unwrap();
    save(folder.path(), "cut.maf", &std::fs::read(example("mutations.maf")).unwrap()[..90]);
    let cohort = "case_id,pdl1_tps,albumin_g_dl,mutations\n=1+1,60,3.8,\nB,140,,\nC,,38,\nD,,,\nE,60,,cut.maf\nF,60,,gone.maf\nG,60,3.8,\n";
    let scored = rows(&run(&["predict", &save(folder.path(), "cohort.csv", cohort)]));
    let causes = [
        "140 is impossible",
        "38 g/dL is impossible",
        "no input that this model can use",
        "truncated",
        "cannot be opened",
    ];
    for (row, cause) in scored[1..6].iter().zip(causes) {
        assert!(
            row["error"].contains(cause) && row["score"].is_empty() && row["response_probability"].is_empty(),
            "{row:?}"
        );
    }
    assert_eq!((scored[0]["case_id"].as_str(), scored[0]["error"].as_str()), ("'=1+1", ""));
    assert_eq!(number(&scored[0], "response_probability"), number(&scored[6], "response_probability"));
    assert!(
        refusal(&["predict", &save(folder.path(), "empty.csv", "case_id,height\nA,180\n")])
            .contains("no case could be scored")
    );
}

#[test]
fn a_synthetic_model_scores_only_test_cases_and_is_never_overwritten() {
    let (folder, model) = (tempfile::tempdir().unwrap(), text(SYNTHETIC.join("model")));
    let scored = rows(&run(&[
        "predict",
        &save(folder.path(), "cohort.csv", "case_id,pdl1_tps,test_case\nA,60,yes\nB,60,\n"),
        "--model",
        &model,
    ]));
    assert!(scored[0]["warnings"].contains("synthetic") && scored[1]["error"].contains("only cases marked test_case"));

    let cohort = text(SYNTHETIC.join("cohort.csv"));
    assert!(
        refusal(&["train", &cohort, "--method", "dyam", "--outcome", "response", "--out", &model])
            .contains("never overwritten")
    );
    assert!(
        run(&["models", "add", &model, "--name", "nsclc", "--data-dir", &text(folder.path())])
            .contains("serves once it is promoted")
    );
    assert!(!std::fs::read_to_string(format!("{model}/manifest.json")).unwrap().contains("SYN-"));
}

#[test]
fn threads_change_no_bit() {
    let (cohort, folder) = (text(SYNTHETIC.join("cohort.csv")), tempfile::tempdir().unwrap());
    let [one, five] = ["1", "5"].map(|threads| {
        let out = text(folder.path().join(threads));
        run(&[
            "train",
            &cohort,
            "--method",
            "dyam",
            "--outcome",
            "response",
            "--folds",
            "2",
            "--repeats",
            "1",
            "--out",
            &out,
            "--threads",
            threads,
        ]);
        std::fs::read(format!("{out}/manifest.json")).unwrap()
    });
    assert_eq!(one, five);
}
