//! The figures of docs/validation.md and docs/nsclc-model.md.

use serde_json::Value;

use super::cohorts::msk_mind;
use super::shared;
use crate::support::*;

fn analyse(command: &str, cohort: &str, options: &str) -> Value {
    run_json(&[&[command, cohort][..], &Vec::from_iter(options.split_whitespace())].concat())
}

fn figure(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
#[ignore = "needs ../shared"]
fn msk_mind_gives_the_papers_figures() {
    let auc = |options: &str| figure(&analyse("cross-validate", &msk_mind(), options)["auc"]);
    for (columns, paper) in [("pdl1_tps", 0.73), ("tmb", 0.61), ("tmb,*_driver,*_amp", 0.65)] {
        let ours = auc(&format!("--method logistic --modality a={columns}"));
        assert!((ours - paper).abs() < 0.02, "{columns}: {ours}");
    }
    let both = |method: &str| {
        auc(&format!("--method {method} --modality pdl1=pdl1_tps_clinical --modality genomics=tmb,*_driver"))
    };
    // PyTorch gives 0.749 and scikit-learn 0.767 by the same protocol; far above those would mean a leak.
    let [dyam, logistic, nested] = ["dyam", "logistic", "auto"].map(both);
    assert!(
        (0.72..0.76).contains(&dyam) && (0.755..0.78).contains(&logistic) && nested >= 0.735,
        "{dyam} {logistic} {nested}"
    );
}

#[test]
#[ignore = "needs ../shared"]
fn the_hosny_features_with_shuffled_labels_give_chance() {
    for method in ["logistic", "dyam"] {
        let options =
            format!("--map case_id=id --map responder=surv2yr --method {method} --repeats 1 --permutations 20");
        let report = analyse("cross-validate", &shared("cohorts/radiomics/hosny2018_harvardrt.csv"), &options);
        let selection = &report["selection"][0];
        assert!(selection["features"] == 1_004 && (5.0..100.0).contains(&figure(&selection["kept"])), "{selection}");
        // One shuffle's AUC has a standard deviation near 0.06, so the mean of 20 has one near 0.013.
        assert!((figure(&report["permutations"]["mean"]) - 0.5).abs() < 0.04, "{}", report["permutations"]);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn forests_and_boosting_are_within_two_points_of_scikit_survival() {
    // scikit-survival 0.28.0 through benches/training_peers.py, with 10 repeats.
    let sets = [
        ("gbsg", "rfstime", "age,meno,size,grade,nodes,pgr,er,hormon", [0.693, 0.685]),
        ("veteran", "time", "trt,celltype,karno,diagtime,age,prior", [0.699, 0.680]),
    ];
    for (name, time, columns, expected) in sets {
        let (folder, table) = (
            tempfile::tempdir().unwrap(),
            std::fs::read_to_string(shared(&format!("cohorts/classic/{name}.csv"))).unwrap(),
        );
        let cohort = save(
            folder.path(),
            "cohort.csv",
            String::from_iter(table.lines().enumerate().map(|(n, line)| format!("{n},{line}\n"))),
        );
        for (method, expected) in ["survival-forest", "boosted-cox"].into_iter().zip(expected) {
            let options = format!(
                "--map case_id=0 --map os_months={time} --map os_event=status --outcome os --method {method} --modality a={columns}"
            );
            let ours = figure(&analyse("cross-validate", &cohort, &options)["c_index"]);
            assert!((ours - expected).abs() < 0.02, "{name}, {method}: {ours}");
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn loris_as_a_comparator_has_its_independent_auc_and_a_study_folder_has_outcomes() {
    let report = analyse("evaluate", &msk_mind(), "--model nsclc");
    let loris = &report["comparisons"][2];
    assert!(loris["patients"] == 201 && (figure(&loris["theirs"]["value"]) - 0.768).abs() < 5e-4, "{loris}");

    let from_folder = analyse("evaluate", &shared("cohorts/msk_mind/cbioportal"), "--model nsclc --outcome pfs");
    assert_eq!((&from_folder["patients"], &from_folder["events"]), (&246.into(), &209.into()));
}

#[test]
#[ignore = "needs ../shared"]
fn nsclc_ranks_the_one_cohort_from_another_centre() {
    let options =
        "--map albumin_g_dl=Albumin --map prior_systemic_therapy=Systemic_therapy_history --map responder=Response";
    let report = analyse("evaluate", &shared("cohorts/loris/pradat_pancancer.csv"), options);
    // NSCLC LORIS, with any one PD-L1 score for everyone, gives 0.624.
    assert!(report["patients"] == 37 && figure(&report["auc"]) > 0.7, "{}", report["auc"]);
}
