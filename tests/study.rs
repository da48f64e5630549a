//! The analyses on the command line, from the synthetic cohort's raw files.

use serde_json::Value;

use crate::support::*;

/// The synthetic cohort, in which every third patient's lesion is a node.
fn cohort_with_sites() -> tempfile::NamedTempFile {
    let table = std::fs::read_to_string(SYNTHETIC.join("cohort.csv")).unwrap();
    let sites = ["lesion_sites"].into_iter().chain(["nodal", "lung", "lung"].into_iter().cycle());
    let file = tempfile::NamedTempFile::with_suffix_in(".csv", &*SYNTHETIC).unwrap();
    std::fs::write(&file, String::from_iter(table.lines().zip(sites).map(|(line, site)| format!("{line},{site}\n"))))
        .unwrap();
    file
}

#[test]
fn one_command_turns_raw_files_into_a_report_that_stands_alone() {
    let (cohort, out) = (cohort_with_sites(), tempfile::tempdir().unwrap());
    let options = "--modality ct=radiomics --modality pdl1=pdl1_tps --modality genomics=tmb --folds 5 --repeats 2 \
                   --permutations 2 --subsamples 5 --perturbations 3";
    let printed =
        run(&[&["study", &text(&cohort), "--out", &text(&out)][..], &Vec::from_iter(options.split_whitespace())]
            .concat());
    assert!(printed.contains("120 (synthetic)") && printed.contains("ct + pdl1 + genomics (dyam)"), "{printed}");

    let [json, html] =
        ["report.json", "report.html"].map(|name| std::fs::read_to_string(out.path().join(name)).unwrap());
    let report: Value = serde_json::from_str(&json).unwrap();
    let names = |list: &str, name: &str| {
        Vec::from_iter(report[list].as_array().unwrap().iter().map(|one| one[name].as_str().unwrap()))
    };
    assert_eq!(names("comparators", "name"), ["PD-L1 TPS", "TMB", "LORIS"]);
    assert_eq!(names("alpine", "modality"), ["ct_parenchymal", "ct_nodal", "pdl1", "genomics"]);
    let lung = &report["selection"][0];
    assert!(
        report["auc"].as_f64().unwrap() > 0.8 && lung["robust"].as_u64() < lung["without_outliers"].as_u64(),
        "{lung}"
    );
    for figure in [
        "ROC curves",
        "Kaplan-Meier by quartile",
        "Hazard ratios in one",
        "Calibration",
        "Decision curve",
        "Alpine plot",
        "Component 1",
    ] {
        assert!(html.contains(figure), "{figure}");
    }
    assert!(
        ["<script", "src=", "href=", "url(", "SYN-"].iter().all(|text| !html.contains(text)) && !json.contains("SYN-")
    );
}

#[test]
fn a_survival_model_gives_a_risk_and_a_curve_and_a_formula_can_be_evaluated() {
    let (cohort, folder) = (text(SYNTHETIC.join("cohort.csv")), tempfile::tempdir().unwrap());
    let (model, inputs) = (text(folder.path().join("forest")), ["--modality", "a=pdl1_tps,tmb,albumin_g_dl"]);
    let command =
        ["train", &cohort, "--method", "survival-forest", "--outcome", "os", "--repeats", "1", "--out", &model];
    let trained = run_json(&[&command[..], &inputs].concat());
    assert!(
        trained["c_index"].as_f64().unwrap() > 0.6 && trained["antolini_c"].is_f64() && trained.get("auc").is_none()
    );

    let mut scored = rows(&run(&["predict", &cohort, "--model", &model]));
    scored.sort_by(|a, b| number(a, "risk").total_cmp(&number(b, "risk")));
    assert!(
        scored.iter().rev().map(|row| number(row, "os_at_12_months")).is_sorted()
            && scored[0]["response_probability"].is_empty()
    );

    // LORIS rises with the chance of response, and so falls with risk.
    let loris = run_json(&["evaluate", &cohort, "--model", "loris-nsclc", "--outcome", "os"]);
    assert!(
        loris["c_index"].as_f64().unwrap() > 0.6
            && loris["notes"].to_string().contains("whom the model does not score")
    );
    assert!(
        refusal(&["recalibrate", &cohort, "--model", "lipi", "--out", &text(folder.path())])
            .contains("published formula")
    );
}
