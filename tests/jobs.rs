//! The analyses over HTTP.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::*;

/// Without its columns of files.
pub fn table_of_facts() -> String {
    let table = std::fs::read_to_string(SYNTHETIC.join("cohort.csv")).unwrap();
    table.lines().map(|line| format!("{}\n", line.rsplitn(7, ',').last().unwrap())).collect()
}

pub fn create_cohort(api: &Api, query: &str, table: &str) -> String {
    format!(
        "/v1/cohorts/{}",
        api.send("POST", &format!("/v1/cohorts?{query}"), &[], table).expect(201)["id"].as_str().unwrap()
    )
}

pub fn finished(api: &Api, cohort: &str, task: &Value) -> Value {
    api.send("POST", &format!("{cohort}/jobs"), &[("Prefer", "wait=120")], task.to_string()).expect(201)
}

pub fn submit(api: &Api, cohort: &str, task: &Value) -> String {
    format!("/v1/jobs/{}", api.post(&format!("{cohort}/jobs"), task).expect(202)["id"].as_str().unwrap())
}

#[test]
fn uploaded_tables_give_the_command_lines_study_and_a_model_that_can_be_used_at_once() {
    let (Server { api, data, .. }, folder) = (&Server::start(), tempfile::tempdir().unwrap());
    let facts = table_of_facts().replacen("bor", "Best response", 1);
    let lesions = (1..=120)
        .flat_map(|n| (0..1 + n % 2).map(move |lesion| format!("SYN-{n:04},{lesion},{}\n", (n * 37 + lesion) % 101)));
    let lesions = format!("case_id,lesion,size\n{}", String::from_iter(lesions));
    let cohort = create_cohort(api, "map=bor=best_response", &facts);
    assert_eq!(api.send("POST", &format!("{cohort}/features"), &[], &lesions).expect(201)["cases"], 120);

    let design = json!({"modalities": ["pdl1=pdl1_tps", "ct=size"], "repeats": 2, "permutations": 2, "subsamples": 2});
    let job = finished(api, &cohort, &json!({"task": "study", "design": design}));
    let options = "--map bor=best_response --modality pdl1=pdl1_tps --modality ct=size --repeats 2 --permutations 2 --subsamples 2";
    let (facts, lesions) = (save(folder.path(), "facts.csv", facts), save(folder.path(), "lesions.csv", lesions));
    let command = ["study", &facts, "--features", &lesions, "--out", &text(folder.path())];
    assert_eq!(job["result"], run_json(&[&command[..], &Vec::from_iter(options.split(' '))].concat()));
    let report = format!("/v1/jobs/{}/report", job["id"].as_str().unwrap());
    assert_eq!(api.get(&report).expect(200), std::fs::read_to_string(folder.path().join("report.html")).unwrap());

    let train = json!({"task": "train", "name": "site", "design": {"method": "logistic", "modalities": ["pdl1=pdl1_tps"]}, "purpose": {"curves": ["os"]}});
    let once = || {
        api.send(
            "POST",
            &format!("{cohort}/jobs"),
            &[("Prefer", "wait=60"), ("Idempotency-Key", "k")],
            train.to_string(),
        )
    };
    let trained = once().expect(201);
    assert_eq!(once().expect(201)["id"], trained["id"]);
    let prediction = api.predict(&api.create_case(&json!({"test_case": true, "clinical": {"pdl1_tps": 80}})), "site");
    assert_eq!(
        (&prediction["model_version"], &prediction["survival"][0]["outcome"]),
        (&trained["result"]["model"]["version"], &json!("os"))
    );
    let tested = finished(api, &cohort, &json!({"task": "evaluate", "model": "nsclc"}));
    assert!(tested["result"]["auc"].as_f64().unwrap() > 0.7);
    finished(api, &cohort, &json!({"task": "recalibrate", "model": "nsclc", "name": "nsclc-here"}));
    let cards = api.get("/v1/models").expect(200);
    assert_eq!((&cards[4]["recalibrated_from"], &cards[4]["synthetic"]), (&cards[0]["version"], &json!(true)));

    assert_eq!(api.get(&cohort).expect(200)["jobs"].as_array().unwrap().len(), 4);
    api.delete(&cohort).expect(204);
    api.get(&report).refused(404, "job");
    assert!(files_under(&data.path().join("store/default/cases")).is_empty());
}

#[test]
fn bad_cohorts_and_tasks_name_their_cause_and_no_path_in_a_table_is_opened() {
    let Server { api, data, .. } = &Server::start();
    let own_file = format!("case_id,bor,labs\nA,PR,{}\n", example("labs.csv"));
    for (query, table, cause) in [
        ("", own_file.as_str(), "upload those files to cases"),
        ("", "case_id,pdl1_tps\nA,140\n", "line 2: pdl1_tps: 140 is impossible"),
        ("", "", "is empty"),
        ("map=bor", "case_id\nA\n", "OURS=THEIRS"),
        ("kind=ct", "case_id\nA\n", "no parameter 'kind'"),
    ] {
        api.send("POST", &format!("/v1/cohorts?{query}"), &[], table).refused(422, cause);
    }
    assert!(files_under(&data.path().join("store")).is_empty());

    let cohort = create_cohort(api, "", &table_of_facts());
    api.send("POST", &format!("{cohort}/features"), &[], "case_id,x\nB,1\n").refused(422, "no value of case_id");
    for (task, cause) in [
        (json!({"task": "study", "folds": 5}), "unknown field `folds`"),
        (json!({"task": "study", "design": {"method": "cox"}}), "cox predicts pfs or os"),
        (json!({"task": "evaluate", "model": "../nsclc"}), "there is no model"),
        (json!({"task": "train", "name": "lipi"}), "published formula"),
    ] {
        api.post(&format!("{cohort}/jobs"), &task).refused(422, cause);
    }
    let portal = api.with_scopes(&["analyse"]);
    portal.post(&format!("{cohort}/jobs"), &json!({"task": "train", "name": "mine"})).refused(403, "'models'");
    let failed = finished(&portal, &cohort, &json!({"task": "cross-validate", "design": {"modalities": ["a=height"]}}));
    assert!(failed["status"] == "failed" && failed["error"]["detail"].to_string().contains("'height'"));
    api.get(&format!("/v1/jobs/{}/report", failed["id"].as_str().unwrap())).refused(409, "succeeded");

    let unstored = finished(api, &create_cohort(api, "stored_cases=true", &own_file), &json!({"task": "study"}));
    assert!(unstored["error"]["detail"].to_string().contains("line 2: no stored case"));
}

#[test]
fn stored_cases_files_train_the_command_lines_model_even_if_a_service_is_down_for_a_while() {
    let (mut system, folder) = (SixProcesses::start(), tempfile::tempdir().unwrap());
    let path = text(SYNTHETIC.join("cohort.csv"));
    for row in read_rows(&path) {
        let case = system.api.create_case(&json!({"case_id": row["case_id"]}));
        for kind in ["ct", "ct_mask", "mutations", "labs"].into_iter().filter(|kind| !row[*kind].is_empty()) {
            system.api.upload(&case, &format!("kind={kind}"), &text(SYNTHETIC.join(&row[kind]))).expect(201);
        }
    }
    let cohort = create_cohort(&system.api, "stored_cases=true", &std::fs::read_to_string(&path).unwrap());
    system.stop("radiology", Signal::SIGTERM);
    let design = json!({"modalities": ["ct=radiomics", "labs=nlr"], "perturbations": 2, "repeats": 1});
    let job = submit(&system.api, &cohort, &json!({"task": "train", "name": "site", "design": design}));
    wait_until("the job waited for radiology", || {
        system.api.get(&job).body["waiting_for"].to_string().contains("radiology")
    });
    system.launch("radiology");

    let options = "--modality ct=radiomics --modality labs=nlr --perturbations 2 --repeats 1";
    let expected =
        run_json(&[&["train", &path, "--out", &text(folder.path())][..], &Vec::from_iter(options.split(' '))].concat());
    let result = system.api.result(&job)["result"].take();
    assert_eq!(
        (&result["model"]["version"], &result["selection"]),
        (&expected["model"]["version"], &expected["selection"])
    );
}

#[test]
fn a_long_job_holds_up_no_prediction_and_stops_when_it_is_erased() {
    let Server { api, .. } = &Server::start();
    let cohort = create_cohort(api, "", &table_of_facts());
    // Hours of work, and more such jobs than there are workers.
    let endless = json!({"task": "study", "design": {"method": "auto", "repeats": 9_000}});
    let jobs: Vec<String> = (0..20).map(|_| submit(api, &cohort, &endless)).collect();
    wait_until("the first began", || api.get(&jobs[0]).body["status"] == "running");
    assert_eq!(api.predict(&api.create_example(), "nsclc")["status"], "succeeded");
    assert_eq!(api.get(&jobs[1]).body["status"], "queued");

    let quick = submit(api, &cohort, &json!({"task": "cross-validate"}));
    jobs.iter().for_each(|job| drop(api.delete(job).expect(204)));
    assert_eq!(api.result(&quick)["status"], "succeeded");
}
