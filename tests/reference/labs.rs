use super::{assert_within, shared};
use crate::support::*;

fn labs(files: &[&str], more: &[&str]) -> Vec<Row> {
    let paths: Vec<String> = files.iter().map(|file| shared(&format!("clinical/{file}"))).collect();
    rows(&run(&[&["features", "labs"], &paths.iter().map(String::as_str).collect::<Vec<_>>()[..], more].concat()))
}

/// Each column with its number of results and the latest of them.
#[track_caller]
fn assert_results(visits: &[Row], expected: &[(&str, usize, f64)]) {
    for &(column, count, latest) in expected {
        let results: Vec<&Row> = visits.iter().filter(|visit| !visit[column].is_empty()).collect();
        assert_eq!(results.len(), count, "{column}");
        results.last().inspect(|visit| assert_within(number(visit, column), latest, 1e-5, column));
    }
}

#[test]
#[ignore = "needs ../shared"]
fn fhir_files_give_their_published_values() {
    let synthea = labs(&["synthea_nsclc_bundle.json.gz"], &[]);
    assert_eq!(synthea, labs(&["synthea_observations.ndjson"], &[]));
    assert_eq!(labs(&["synthea_nsclc_bundle.json.gz"], &["--items"]).len(), 188);
    #[rustfmt::skip]
    assert_results(&synthea, &[
        ("urea_mmol_l", 9, 10.998 * 0.357), ("creatinine_umol_l", 9, 0.966186 * 88.42), ("wbc_10e9_l", 2, 6.91119),
        ("rbc_10e12_l", 2, 4.55887), ("haemoglobin_g_dl", 2, 12.6998), ("haematocrit_pct", 2, 46.5226),
        ("mchc_g_dl", 2, 33.5097), ("rdw_sd_fl", 2, 42.0709), ("platelets_10e9_l", 2, 282.447), ("mpv_fl", 2, 9.6657),
        ("pdw_fl", 0, 0.0), ("nlr", 0, 0.0),
    ]);
    #[rustfmt::skip]
    assert_results(&labs(&["hl7_cbc_report_bundle.json"], &[]), &[
        ("haemoglobin_g_dl", 1, 17.6), ("rbc_10e12_l", 1, 5.9), ("haematocrit_pct", 1, 55.0),
        ("platelets_10e9_l", 1, 444.0), ("eosinophils_10e9_l", 1, 0.92), ("nlr", 1, 1.0), ("dnlr", 1, 0.243243),
    ]);
    #[rustfmt::skip]
    assert_results(&labs(&["mii_labs_per_nl_bundle.json"], &[]), &[
        ("wbc_10e9_l", 1, 17.0), ("rbc_10e12_l", 1, 5.0), ("haematocrit_pct", 1, 45.0), ("platelets_10e9_l", 1, 355.0),
        ("haemoglobin_g_dl", 0, 0.0), ("rdw_cv_pct", 0, 0.0),
    ]);
    let board = labs(&["mii_tumour_board_bundle.json"], &[]);
    assert_results(&board, &[("tmb", 1, 14.2), ("pdl1_tps", 1, 80.0), ("ecog", 1, 1.0)]);
    let mcode = labs(&["mcode_patient_bundle.json"], &["--patient=mCODEMassiveBioPatientExample1004"]);
    assert_results(&mcode, &[("ecog", 1, 3.0)]);
}

#[test]
#[ignore = "needs ../shared"]
fn hl7_messages_give_their_published_values() {
    let nist = labs(&["oru_nist_cbc.hl7"], &[]);
    assert_eq!((&*nist[0]["time"], labs(&["oru_nist_cbc.hl7"], &["--items"]).len()), ("2011-01-03T14:34:28-08:00", 28));
    assert_results(
        &nist,
        &[("wbc_10e9_l", 1, 105.6), ("dnlr", 1, 1.218487), ("nlr", 1, 1.407767), ("haemoglobin_g_dl", 0, 0.0)],
    );

    let folder = tempfile::tempdir().unwrap();
    let site = ["--site-map", &save(folder.path(), "site.yaml", "codes:\n  11156-7: wbc\n  11125-2: platelets\n")];
    let preliminary = [("rbc_10e12_l", 1, 4.06), ("haematocrit_pct", 1, 40.1), ("platelets_10e9_l", 1, 221.0)];
    assert_results(&labs(&["oru_preliminary.hl7"], &site), &preliminary);
    let both = labs(&["oru_final.hl7", "oru_preliminary.hl7"], &site);
    assert_results(&both, &[("rbc_10e12_l", 1, 4.08), ("haematocrit_pct", 1, 39.7), ("platelets_10e9_l", 1, 220.0)]);
    assert_results(&both, &[("wbc_10e9_l", 1, 8.2), ("haemoglobin_g_dl", 0, 0.0)]);
    assert_results(&labs(&["oru_final.hl7"], &[]), &[("platelets_10e9_l", 0, 0.0)]);
}

#[test]
#[ignore = "needs ../shared"]
fn files_with_nothing_for_one_patient_say_why() {
    for (file, cause) in [
        ("bulk_labs_out_of_scope.ndjson", "another patient's"),
        ("mcode_patient_bundle.json", "another patient's"),
        ("mcode_invalid_ecog_bundle.json", "ecog -1 (expected 0 to 4"),
        ("hl7_riskassessment_example.json", "no result that we can use"),
        ("oru_structured_numeric.hl7", "not a test that we use, or a local code that needs a site_map: 1554-5 GLUCOSE"),
        ("cds_hooks_patient_view_request.json", "not FHIR"),
    ] {
        let message = refusal(&["features", "labs", &shared(&format!("clinical/{file}"))]);
        assert!(message.contains(cause), "{message}");
    }
}
