//! Series of scans and labs, from files, through the command line and HTTP.

use std::path::Path;

use serde_json::{Value, json};

use crate::jobs::{create_cohort, finished};
use crate::support::*;

/// The cohort's table and its table of files.
fn synthesize(folder: &Path, patients: &str) -> [String; 2] {
    run(&["synthesize", &text(folder.join("cohort")), "--serial", "--patients", patients]);
    ["cohort/cohort.csv", "cohort/files.csv"].map(|name| text(folder.join(name)))
}

fn with_options<'a>(arguments: &[&'a str], options: &'a str) -> Vec<&'a str> {
    [arguments, &Vec::from_iter(options.split(' '))].concat()
}

#[test]
fn a_server_trains_the_command_lines_model_and_follows_a_case_at_the_cost_of_each_new_scan() {
    let (Server { api, data, .. }, folder) = (&Server::start(), tempfile::tempdir().unwrap());
    let ([cohort, files], model) = (synthesize(folder.path(), "40"), text(folder.path().join("model")));
    let (patients, scans) = (read_rows(&cohort), read_rows(&files));
    let upload = |case: &str, query: &str, path: &str| {
        api.upload(case, query, &text(folder.path().join("cohort").join(path))).expect(201)
    };
    let upload_scan =
        |case: &str, row: &Row| upload(case, &format!("kind={}&date={}", row["kind"], row["date"]), &row["path"]);
    let scans_of = |patient: &Row| Vec::from_iter(scans.iter().filter(|row| row["case_id"] == patient["case_id"]));
    for patient in &patients {
        let case = api.create_case(&json!({"case_id": patient["case_id"]}));
        scans_of(patient).into_iter().for_each(|row| drop(upload_scan(&case, row)));
        for kind in ["labs", "mutations", "assessments"].into_iter().filter(|kind| !patient[*kind].is_empty()) {
            assert!(upload(&case, &format!("kind={kind}"), &patient[kind])["summary"].is_string());
        }
    }
    let stored = create_cohort(api, "stored_cases=true", &std::fs::read_to_string(&cohort).unwrap());
    let design = json!({
        "method": "simta", "outcome": "disease-control", "modalities": ["ct=radiomics", "labs=labs"],
        "horizon": 60, "trials": 2, "repeats": 1,
    });
    let job = finished(api, &stored, &json!({"task": "train", "name": "model", "design": design}));
    let options = "--method simta --outcome disease-control --modality ct=radiomics --modality labs=labs --horizon 60 \
        --trials 2 --repeats 1";
    let trained = run_json(&with_options(&["train", &cohort, "--files", &files, "--out", &model], options));
    assert_eq!(
        (&job["result"]["model"], &job["result"]["over_time"]),
        (&trained["model"], &trained["over_time"]),
        "{job}"
    );

    let has_a_long_course =
        |patient: &Row| scans_of(patient).len() >= 8 && !patient["labs"].is_empty() && patient["pfs_event"] == "1";
    let place = patients.iter().position(has_a_long_course).unwrap();
    let (patient, own) = (&patients[place], scans_of(&patients[place]));
    let case = api.create_case(&json!({"index_date": patient["index_date"], "test_case": true}));
    let predict = |as_of: &str| {
        let request = json!({"model": "model", "as_of": as_of}).to_string();
        api.send("POST", &format!("{case}/predictions"), &[("Prefer", "wait=60")], request).expect(201)
    };
    let blocks = || {
        let blocks =
            files_under(&data.path().join("store/default").join(case.trim_start_matches("/v1/")).join("blocks"));
        Vec::from_iter(blocks.into_iter().map(|path| (path.metadata().unwrap().modified().unwrap(), path)))
    };
    ["labs", "assessments"].iter().for_each(|kind| drop(upload(&case, &format!("kind={kind}"), &patient[*kind])));
    let (earlier, last) = own.split_at(own.len() - 2);
    earlier.iter().for_each(|row| drop(upload_scan(&case, row)));
    let (before, cached) = (predict(&earlier[earlier.len() - 1]["date"]), blocks());
    last.iter().for_each(|row| drop(upload_scan(&case, row)));
    let (again, latest) = (predict(before["as_of"].as_str().unwrap()), predict("latest"));
    assert_eq!(
        (&again["timeline"], &again["visits"], &again["superseded"]),
        (&before["timeline"], &before["visits"], &json!(false))
    );
    assert!(blocks().len() == cached.len() + 1 && cached.iter().all(|block| blocks().contains(block)));

    let arguments = ["predict", &cohort, "--files", &files, "--model", &model, "--as-of", "latest"];
    let expected = run_json(&arguments)[place].take();
    for field in ["as_of", "score", "timeline", "visits"] {
        assert!(latest[field] == expected[field] && !latest[field].is_null(), "{field}: {latest}");
    }
    // The last scan showed progression.
    assert!(again["response_probability"].is_f64() && latest["response_probability"].is_null());
    assert!(latest["warnings"].as_array().unwrap().iter().any(|warning| warning["code"] == "progressed"));
    let timeline = rows(&run(&with_options(&arguments, "--timeline")));
    let timeline = Vec::from_iter(timeline.iter().filter(|row| row["case_id"] == patient["case_id"]));
    let weight: f64 = timeline.iter().filter_map(|row| row["ct_weight"].parse::<f64>().ok()).sum();
    assert!(number(timeline[timeline.len() - 1], "score") == latest["score"] && (weight - 1.0).abs() < 1e-6);

    api.post(&format!("{case}/predictions"), &json!({"as_of": "soon"})).refused(422, "as_of: 'soon' is not a date");
    api.send("POST", &format!("{case}/files?kind=assessments"), &[], "time,bor\n2024-05-01,good\n")
        .refused(422, "line 2");
    api.send("POST", &format!("{case}/files?kind=visits"), &[], "day,weight\n3,70\n").refused(422, "a time column");
    let no_first_dose = api.predict(&api.create_case(&json!({"test_case": true})), "model");
    assert!(no_first_dose["error"]["detail"].as_str().unwrap().contains("no index_date"), "{no_first_dose}");
}

#[test]
fn dyam_fuses_all_four_services_with_series_and_the_cache_spares_a_scan_until_it_changes() {
    let folder = tempfile::tempdir().unwrap();
    let [cohort, files] = synthesize(folder.path(), "50");
    let [model, cache] = ["model", "cache"].map(|name| text(folder.path().join(name)));
    let options = "--series ct=radiomics --series labs=labs --trials 1 --repeats 1";
    let report = run_json(&with_options(&["train", &cohort, "--files", &files, "--out", &model], options));
    assert!(report["method"] == "dyam" && report["auc"].as_f64() > Some(0.7), "{report}");

    let arguments = ["predict", &cohort, "--files", &files, "--model", &model];
    let cached = || run_json(&[&arguments[..], &["--cache", &cache]].concat());
    let (plain, first) = (run_json(&arguments), cached());
    let attention = |name: &str| {
        let modalities = plain[0]["modalities"].as_array().unwrap();
        modalities.iter().find(|modality| modality["name"] == name).map_or(&Value::Null, |it| &it["attention"]).as_f64()
    };
    assert!(["ct", "ihc", "genomics", "labs"].iter().all(|name| attention(name) > Some(0.0)), "{}", plain[0]);
    let written = || {
        Vec::from_iter(files_under(Path::new(&cache)).iter().map(|path| path.metadata().unwrap().modified().unwrap()))
    };
    let before = written();
    assert!(first == plain && cached() == plain && written() == before);

    let scans = read_rows(&files);
    let [baseline, later] = [0, 2].map(|row| folder.path().join("cohort").join(&scans[row]["path"]));
    std::fs::copy(later, baseline).unwrap();
    assert!(cached()[0]["score"] != plain[0]["score"] && written().len() == before.len() + 1);
    assert!(refusal(&with_options(&arguments, "--timeline")).contains("only a simta or recurrent model"));
}
