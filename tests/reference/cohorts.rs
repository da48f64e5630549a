use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{draw_mask, shared};
use crate::six_processes::assert_same_numbers;
use crate::support::*;

pub fn msk_mind() -> String {
    shared("cohorts/msk_mind/patients.csv")
}

#[test]
#[ignore = "needs ../shared"]
fn pan_cancer_loris_matches_its_authors_841_scores() {
    let table = shared("cohorts/loris/msk_nonicb.csv");
    let renames = ["--map", "albumin_g_dl=Albumin", "--map", "prior_systemic_therapy=Systemic_therapy_history"];
    let ours = rows(&run(&[&["predict", &table, "--model", "loris-pancancer"][..], &renames].concat()));
    assert_eq!(ours.len(), 841);
    assert!(
        ours.iter()
            .zip(read_rows(&table))
            .all(|(ours, theirs)| (number(ours, "score") - number(&theirs, "LORIS")).abs() < 0.001)
    );
}

#[test]
#[ignore = "needs ../shared"]
fn the_built_in_model_is_what_its_command_trains() {
    let folder = tempfile::tempdir().unwrap();
    let mut rebuild = std::process::Command::new(repository("services/fusion/builtin/rebuild-nsclc"));
    assert!(rebuild.args([BINARY, &shared("cohorts"), &text(folder.path())]).output().unwrap().status.success());
    let [built_in, rebuilt] =
        ["nsclc", &text(folder.path())].map(|model| rows(&run(&["predict", &msk_mind(), "--model", model])));
    // Another processor or maths library may round differently.
    for (built_in, rebuilt) in built_in.iter().zip(&rebuilt) {
        for column in ["response_probability", "pfs_at_6_months", "os_at_12_months"] {
            assert!((number(built_in, column) - number(rebuilt, column)).abs() < 1e-6);
        }
    }
    let mean = built_in.iter().map(|row| number(row, "response_probability")).sum::<f64>() / 246.0;
    assert!((mean - 61.0 / 246.0).abs() < 0.02, "{mean}");
}

#[test]
#[ignore = "needs ../shared"]
fn the_246_patients_get_equal_numbers_on_the_command_line_and_over_http() {
    let (server, expected) = (Server::start(), run_json(&["predict", &msk_mind()]));
    let patients = read_rows(&msk_mind());
    assert_eq!((patients.len(), expected.as_array().unwrap().len()), (246, 246));
    for (place, patient) in patients.iter().enumerate() {
        let typed = |cell: &String| cell.parse::<f64>().map_or(json!(cell), Value::from);
        let outcomes = ["bor", "responder", "pfs_months", "pfs_event", "os_months", "os_event"];
        let facts = patient.iter().filter(|(name, _)| !outcomes.contains(&name.as_str()));
        let clinical: Value = facts.map(|(name, cell)| (name.as_str(), typed(cell))).collect();
        let case = server
            .api
            .create_case(&json!({"case_id": patient["patient_id"], "cancer_type": "NSCLC", "clinical": clinical}));
        assert_same_numbers(&server.api.predict(&case, "nsclc"), &expected[place]);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn six_processes_score_a_case_of_real_files() {
    let folder = tempfile::tempdir().unwrap();
    let mask = text(folder.path().join("mask.png"));
    draw_mask(&mask, 8, |x, y| x.abs_diff(5_400).pow(2) + y.abs_diff(6_550).pow(2) < 300 * 300);
    let labs = "Collected;Test;Result;Units\n11.03.2024;Leukocytes;9,1;/nl\n11.03.2024;Neutrophils;71;%\n\
        11.03.2024;Lymphocytes;17;%\n11.03.2024;Albumin;37;g/L\n11.03.2024;LDH;4,1;µkat/L\n11.03.2024;Hb;7,9;mmol/L\n";
    let files = [
        ("ct", shared("radiology/cases/lung1_001/image.nii.gz")),
        ("ct_mask", shared("radiology/cases/lung1_001/mask.nii.gz")),
        ("ihc_slide", shared("pathology/slides/ihc_dab_j2k_33003.svs")),
        ("ihc_mask", mask),
        ("mutations", shared("cohorts/msk_mind/cbioportal/data_mutations.txt")),
        ("panel_matrix", shared("cohorts/msk_mind/cbioportal/data_gene_panel_matrix.txt")),
        ("labs", save(folder.path(), "labs.csv", labs)),
    ];
    let sample = "P-0001987-T01-IM3";
    let listed: String = files.iter().map(|(kind, path)| format!("A,{kind},{path},{sample}\n")).collect();
    let expected = run_json(&[
        "predict",
        &save(folder.path(), "cohort.csv", "case_id,index_date,test_case,pdl1_tps,age\nA,2024-03-18,1,80,57\n"),
        "--files",
        &save(folder.path(), "files.csv", format!("case_id,kind,path,tumour_sample\n{listed}")),
        "--model",
        &text(SYNTHETIC.join("model")),
    ]);

    let mut system = SixProcesses::start();
    let case = system
        .api
        .create_case(&json!({"index_date": "2024-03-18", "test_case": true, "clinical": {"pdl1_tps": 80, "age": 57}}));
    for (kind, path) in &files {
        system.api.upload(&case, &format!("kind={kind}&tumour_sample={sample}"), path).expect(201);
    }
    system.stop("pathology", Signal::SIGTERM);
    let path = system.api.submit(&case, "synthetic");
    wait_until("the prediction waited for pathology", || {
        system.api.get(&path).body["waiting_for"].to_string().contains("pathology")
    });
    system.launch("pathology");

    let prediction = system.api.result(&path);
    assert_same_numbers(&prediction, &expected[0]);
    assert!(
        prediction["modalities"].as_array().unwrap().iter().map(|modality| modality["risk"].is_f64()).eq([true; 6])
    );
    assert_eq!(
        (&prediction["inputs"]["original_shape_voxelvolume"], &prediction["unused"]),
        (&json!(157_053.0), &json!([]))
    );
    assert!((prediction["inputs"]["tmb"].as_f64().unwrap() - 26.619_727).abs() < 1e-6);
}
