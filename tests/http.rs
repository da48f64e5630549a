use std::io::{BufRead, Write};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_first_start_prints_a_key_and_a_request_that_scores_the_example() {
    let data = tempfile::Builder::new().prefix("it's a folder").tempdir().unwrap();
    let mut server = Server::start_in(data, |command| _ = command.env_remove("IMMUNOFUSE_ADMIN_KEY"));
    let lines = (&mut server.process.output).lines().map(Result::unwrap);
    let script: Vec<String> =
        lines.skip_while(|line| !line.starts_with("KEY=")).take_while(|line| !line.is_empty()).collect();
    let output = Command::new("sh").args(["-c", &script.join("\n")]).env("no_proxy", "*").output().unwrap();
    let prediction: Value =
        serde_json::from_str(String::from_utf8(output.stdout).unwrap().lines().last().unwrap()).unwrap();
    let expected = run_json(&["predict", &repository("examples/patient/cohort.csv")]);
    assert!(prediction["response_probability"].is_f64());
    assert_eq!(prediction["response_probability"], expected[0]["response_probability"]);

    let key = script[0].trim_start_matches("KEY=").as_bytes();
    let holds_key = |file: &std::path::PathBuf| {
        std::fs::read(file).is_ok_and(|bytes| bytes.windows(key.len()).any(|part| part == key))
    };
    server.process.stop(nix::sys::signal::Signal::SIGTERM);
    assert!(!files_under(server.data.path()).iter().any(holds_key));
}

#[test]
fn bad_requests_name_their_cause() {
    let Server { api, .. } = &Server::start();
    for (case, cause) in [
        (json!({"clinical": {"pdl1_tps": 140}}), "pdl1_tps: 140 is impossible"),
        (json!({"clinical": {"albumin_g_dl": 38}}), "38 g/dL is impossible"),
        (json!({"clinical": {"cancer_type": "Melanoma"}}), "belongs beside"),
        (json!({"clinical": {"tmb": [1]}}), "a fact is a number"),
        (json!({"pdl1_tps": 60}), "unknown field `pdl1_tps`"),
        (json!({"index_date": "03/04/2024"}), "day or month"),
        (json!({"case_id": "a\0b"}), "control character"),
    ] {
        api.post("/v1/cases", &case).refused(422, cause);
    }
    api.send("POST", "/v1/cases", &[], "{").refused(400, "EOF");
    api.send("POST", "/v1/cases", &[], " ".repeat((1 << 20) + 1)).refused(413, "limit");
    api.get("/v1/cases/7").refused(400, "UUID");
    api.get("/v1/nothing").refused(404, "openapi.json");
    api.delete("/v1/cases").refused(405, "openapi.json");

    let empty = api.create_case(&json!({"case_id": "'; DROP TABLE cases; --", "clinical": {"height": 180}}));
    api.post("/v1/cases", &json!({"case_id": "'; DROP TABLE cases; --"})).refused(409, &empty);
    api.post(&format!("{empty}/predictions"), &json!({"model": "../cases"})).refused(422, "there is no model");
    let melanoma = api.create_case(&json!({"cancer_type": "melanoma", "clinical": {"tmb": 9}}));
    for (case, cause) in [(empty, "no input that this model can use"), (melanoma, "is for NSCLC")] {
        let prediction = api.predict(&case, "nsclc");
        assert_eq!((&prediction["status"], &prediction["response_probability"]), (&json!("failed"), &Value::Null));
        assert!(prediction["error"]["detail"].as_str().unwrap().contains(cause), "{prediction}");
    }
}

#[test]
fn a_bad_upload_is_refused_and_nothing_stored_is_lost() {
    let Server { api, data, .. } = &Server::start();
    let case = api.create_example();
    let score = api.predict(&case, "nsclc")["score"].clone();
    let uploads =
        || files_under(&data.path().join("store")).iter().filter(|file| text(file).contains("/files/")).count();
    let before = api.get(&case).expect(200);

    let half = |name: &str| {
        let bytes = std::fs::read(example(name)).unwrap();
        save(data.path(), name, &bytes[..bytes.len() / 2])
    };
    for (query, file, cause) in [
        ("kind=ct", half("ct.nii.gz"), "truncated"),
        ("kind=ihc_slide&mpp=0.5", half("ihc_slide.jpg"), "truncated"),
        ("kind=ct", example("labs.csv"), "is not NIfTI"),
        ("kind=ct", example("ct_mask.nii.gz"), "it may be a mask"),
        ("kind=ct_mask", example("ct.nii.gz"), "a mask has 0 outside"),
        ("kind=ihc_slide", example("ihc_slide.jpg"), "pixel size"),
        ("kind=mutations", example("labs.csv"), "expected a MAF"),
        ("kind=labs", example("ct.nii.gz"), "binary data"),
        ("kind=labs", save(data.path(), "labs", "time,analyte,value,unit\n2024-03-04,albumin,38,g/dL\n"), "impossible"),
        ("kind=labs", save(data.path(), "empty", ""), "no body"),
    ] {
        api.upload(&case, query, &file).refused(422, cause);
    }
    for (query, cause) in [("kind=mri", "not a kind of file"), ("kind=ct&colour=red", "colour"), ("", "?kind=ct")] {
        api.send("POST", &format!("{case}/files?{query}"), &[], "x").refused(422, cause);
    }

    let start_upload = |length: u64| {
        let mut stream = std::net::TcpStream::connect(api.url.trim_start_matches("http://")).unwrap();
        let head = format!(
            "POST {case}/files?kind=labs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_KEY}\r\nContent-Length: {length}\r\n\r\ntime"
        );
        stream.write_all(head.as_bytes()).unwrap();
        stream
    };
    drop(start_upload(1_000));
    assert!(std::io::BufReader::new(start_upload(1 << 40)).lines().next().unwrap().unwrap().contains("413"));

    assert_eq!((api.get(&case).expect(200), uploads()), (before, 6));
    assert_eq!(api.predict(&case, "nsclc")["score"], score);
}

#[test]
fn a_client_that_is_still_sending_hears_why_it_was_refused() {
    let Server { api, .. } = &Server::start();
    let case = api.create_case(&json!({}));
    // Far more than the sockets' buffers hold, and sent whole before the answer is read.
    let scan = vec![0; 64 << 20];
    for _ in 0..3 {
        api.send("POST", &format!("{case}/files?kind=mri"), &[], &scan).refused(422, "not a kind of file");
        api.get(&case).expect(200);
    }
}

#[test]
fn every_post_is_idempotent_even_when_retries_race() {
    let Server { api, .. } = &Server::start();
    let raced = |path: &str, body: &str| {
        let send =
            || api.send("POST", path, &[("Idempotency-Key", path)], body).body["id"].as_str().unwrap().to_owned();
        let mut ids: Vec<String> =
            std::thread::scope(|scope| [(); 6].map(|()| scope.spawn(send)).map(|sent| sent.join().unwrap()).into());
        ids.dedup();
        assert_eq!(ids.len(), 1, "{path}");
        ids.remove(0)
    };
    let case = format!("/v1/cases/{}", raced("/v1/cases", r#"{"case_id": "A", "clinical": {"tmb": 9}}"#));
    raced(&format!("{case}/files?kind=labs"), "time,albumin_g_dl\n2024-03-04,4\n");
    raced(&format!("{case}/predictions"), "{}");
    raced("/v1/keys", r#"{"name": "portal"}"#);
    raced("/v1/batches", "case_id,tmb\nA,9\n");
    raced("/v1/batches/of-cases", r#"{"filter": {}, "model": "lipi"}"#);
    raced("/v1/cohorts", "case_id,tmb\nA,9\n");
    let lists = [
        (case.clone(), "files"),
        (format!("{case}/predictions?model=nsclc"), "items"),
        ("/v1/batches".into(), "items"),
    ];
    assert_eq!(lists.map(|(path, list)| api.get(&path).expect(200)[list].as_array().unwrap().len()), [1, 1, 2]);
    let (plain, waiting) =
        (api.create_case(&json!({"clinical": {"tmb": 9}})), [("Idempotency-Key", "k"), ("Prefer", "wait=60")]);
    let at_once = || api.send("POST", &format!("{plain}/predictions"), &waiting, "{}").expect(201);
    assert_eq!(at_once(), at_once());
    api.send("POST", "/v1/cases", &[("Idempotency-Key", "/v1/cases")], r#"{"case_id": "B"}"#)
        .refused(422, "different request");
}

#[test]
fn erasure_reaches_files_features_and_predictions_of_that_case_only() {
    let Server { api, data, .. } = &Server::start();
    let (erased, kept) = (api.create_example(), api.create_example());
    let prediction = format!("/v1/predictions/{}", api.predict(&erased, "nsclc")["id"].as_str().unwrap());
    let stored = |case: &str| files_under(&data.path().join(case.replace("/v1", "store/default"))).len();
    // Six uploads, and the cached genomics and lab blocks.
    assert_eq!((stored(&erased), stored(&kept)), (8, 6));

    let labs = api.get(&erased).expect(200)["files"][5]["id"].as_str().unwrap().to_owned();
    api.delete(&format!("{kept}/files/{labs}")).refused(404, "no such file");
    api.delete(&format!("{erased}/files/{labs}")).expect(204);
    assert_eq!(stored(&erased), 5);
    assert!(
        api.predict(&erased, "nsclc")["inputs"]["nlr"].is_null() && api.result(&prediction)["inputs"]["nlr"].is_f64()
    );

    api.delete(&erased).expect(204);
    api.get(&erased).refused(404, "no such case");
    api.get(&prediction).refused(404, "no such prediction");
    assert_eq!((stored(&erased), stored(&kept)), (0, 6));
    assert_eq!(api.predict(&kept, "nsclc")["status"], "succeeded");
}
