use std::io::Write;

use serde_json::{Value, json};

use crate::jobs::finished;
use crate::support::*;

/// Responders have more PD-L1, with overlap.
fn patient(n: usize) -> (usize, &'static str) {
    (n * 37 % 101, if n * 37 % 101 + n * 53 % 60 > 95 { "PR" } else { "PD" })
}

fn store_patients(api: &Api, count: usize, pdl1: impl Fn(usize) -> usize) -> Vec<String> {
    let case = |n| {
        let clinical = json!({"pdl1_tps": pdl1(patient(n).0), "tmb": n * 7 % 20});
        api.create_case(&json!({"case_id": format!("P{n:03}"), "cancer_type": "NSCLC", "clinical": clinical}))
    };
    (0..count).map(case).collect()
}

#[test]
fn a_version_trained_on_stored_cases_is_promoted_rolled_back_and_moved_to_another_tenant() {
    let Server { api, data, .. } = &Server::start();
    let cases = store_patients(api, 120, |tps| tps);
    cases
        .iter()
        .enumerate()
        .for_each(|(n, case)| _ = api.patch(case, 1, &json!({"outcome": {"bor": patient(n).1}})).expect(200));
    let watched = api.create_case(&patient_case("no outcome", "1"));
    let cohort = api.post("/v1/cohorts/of-cases", &json!({"cancer_type": "NSCLC"})).expect(201);
    assert_eq!(cohort["cases"], 120);
    let train = |outcome: &str| {
        let task = json!({"task": "train", "name": "nsclc", "design": {"method": "logistic", "outcome": outcome, "modalities": ["pdl1=pdl1_tps"]}});
        finished(api, &format!("/v1/cohorts/{}", cohort["id"].as_str().unwrap()), &task)["result"].take()
    };
    let (trained, built_in) = (train("response"), api.predict(&watched, "nsclc")["model_version"].take());
    let table = String::from_iter((0..120).map(|n| format!("P{n:03},NSCLC,{},{}\n", patient(n).0, patient(n).1)));
    let (table, folder) = (
        save(data.path(), "table.csv", format!("case_id,cancer_type,pdl1_tps,bor\n{table}")),
        data.path().join("model"),
    );
    let expected =
        run_json(&["train", &table, "--method=logistic", "--modality=pdl1=pdl1_tps", "--out", &text(&folder)]);
    assert!(trained["auc"].is_f64() && trained["auc"] == expected["auc"], "{trained}");

    let version = trained["model"]["version"].as_str().unwrap();
    let serving = || {
        [api.predict(&watched, "nsclc")["model_version"].take(), api.get("/v1/models").expect(200)[0]["version"].take()]
    };
    let shown = || {
        api.get(&format!("/fhir/RiskAssessment?patient:identifier={MRN}%7C1")).expect(200)["entry"][0]["resource"]["method"]["text"].clone()
    };
    let candidate = api.predict(&watched, &format!("nsclc@{version}"));
    assert_eq!(
        (&candidate["model_version"], shown()),
        (&json!(version), json!(format!("nsclc@{}", built_in.as_str().unwrap())))
    );
    api.post("/v1/models/nsclc/rollbacks", &json!({})).refused(409, "nothing to roll back");
    api.post("/v1/models/nsclc/promotions", &json!({"version": "0"})).refused(422, "no version 0");
    api.post("/v1/models/nsclc/promotions", &json!({"version": train("disease-control")["model"]["version"]}))
        .refused(422, "another outcome");
    api.post("/v1/models/nsclc/promotions", &json!({"version": version})).expect(200);
    assert_eq!((shown(), serving()), (Value::Null, [json!(version), json!(version)]));
    for _ in 0..2 {
        let model = api.send("POST", "/v1/models/nsclc/rollbacks", &[("Idempotency-Key", "once")], ()).expect(200);
        assert_eq!((&model["serving"], model["versions"].as_array().unwrap().len()), (&built_in, 3));
    }
    assert_eq!(serving(), [built_in.clone(), built_in]);

    let (other, bundle) = (api.tenant("other"), api.get(&format!("/v1/models/nsclc/versions/{version}")).bytes);
    let case = other.create_case(&patient_case("A", "1"));
    other
        .post(&format!("{case}/predictions"), &json!({"model": format!("nsclc@{version}")}))
        .refused(422, "no version");
    assert_eq!(other.send("POST", "/v1/models/theirs/versions", &[], &bundle).expect(201)["version"], version);
    assert_eq!(other.predict(&case, "theirs")["score"], candidate["score"]);
    let zipped = |damage: &[u8]| {
        let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        for (name, more) in [("manifest.json", &[][..]), ("weights.safetensors", damage)] {
            zip.start_file(format!("model/{name}"), zip::write::SimpleFileOptions::default()).unwrap();
            zip.write_all(&[&std::fs::read(folder.join(name)).unwrap(), more].concat()).unwrap();
        }
        zip.finish().unwrap().into_inner()
    };
    assert_eq!(
        other.send("POST", "/v1/models/zipped/versions", &[], zipped(b"")).expect(201)["version"],
        expected["model"]["version"]
    );
    for (name, body, cause) in
        [("bad", zipped(b"x"), "damaged"), ("bad", b"text".into(), "a zip"), ("lipi", bundle, "formula")]
    {
        other.send("POST", &format!("/v1/models/{name}/versions"), &[], body).refused(422, cause);
    }
}

#[test]
fn monitoring_shows_drift_at_once_and_performance_when_outcomes_come() {
    let Server { api, .. } = &Server::start();
    let cases = store_patients(api, 80, |tps| 60 + tps * 2 / 5);
    let scores =
        Vec::from_iter(cases.iter().map(|case| api.predict(case, "nsclc")["response_probability"].as_f64().unwrap()));
    api.predict(&cases[0], "nsclc");
    api.predict(&api.create_case(&json!({"test_case": true, "clinical": {"pdl1_tps": 0}})), "nsclc");
    let view = api.get("/v1/models/nsclc/monitoring").expect(200);
    let drifted = |name: &str| {
        view["inputs"].as_array().unwrap().iter().find(|it| it["input"] == name).unwrap()["has_drifted"].clone()
    };
    assert_eq!(
        json!([view["cases"], view["performance"], drifted("pdl1_tps"), drifted("tmb"), drifted("albumin_g_dl")]),
        json!([80, null, true, false, null])
    );

    cases
        .iter()
        .enumerate()
        .for_each(|(n, case)| _ = api.patch(case, 1, &json!({"outcome": {"bor": patient(n).1}})).expect(200));
    let of = |bor| Vec::from_iter((0..80).filter(|&n| patient(n).1 == bor).map(|n| scores[n]));
    let (responders, others) = (of("PR"), of("PD"));
    let wins: f64 =
        responders.iter().flat_map(|a| others.iter().map(move |b| f64::from(a > b) + 0.5 * f64::from(a == b))).sum();
    let found = api.get("/v1/models/nsclc/monitoring").expect(200)["performance"].take();
    for (ours, counted) in [
        (&found["auc"]["value"], wins / (responders.len() * others.len()) as f64),
        (&found["calibration"]["observed"], responders.len() as f64 / 80.0),
        (&found["calibration"]["mean_predicted"], scores.iter().sum::<f64>() / 80.0),
    ] {
        assert!((ours.as_f64().unwrap() - counted).abs() < 1e-12, "{ours} for {counted}");
    }
    assert!(api.get("/v1/models/nsclc/monitoring/report").expect(200).as_str().unwrap().contains("DRIFTED"));
    assert_eq!(api.get("/v1/models/nsclc/monitoring?created_before=2020-01-01T00:00:00Z").expect(200)["cases"], 0);
}
