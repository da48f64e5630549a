//! FHIR, HL7 v2, DICOMweb and CDS Hooks. Other people's clients and validators try them in `reference::clients`.

use serde_json::{Value, json};

use crate::support::*;

fn kinds(api: &Api, case: &str) -> String {
    let stored = api.get(case).expect(200);
    Vec::from_iter(stored["files"].as_array().unwrap().iter().map(|file| file["kind"].as_str().unwrap())).join(" ")
}

fn egfr_variant() -> Value {
    let part =
        |code: &str, text: &str| json!({"code": {"coding": [{"code": code}]}, "valueCodeableConcept": {"text": text}});
    json!({"resourceType": "Observation", "subject": {"reference": "Patient/p"}, "code": {"coding": [{"code": "69548-6"}]},
        "effectiveDateTime": "2024-02-01", "component": [part("48018-6", "EGFR"), part("48005-3", "p.L858R")]})
}

#[test]
fn a_bundle_reaches_every_case_of_its_patient_and_nobody_elses() {
    let Server { api, data, .. } = &Server::start();
    let [first, second, stranger] =
        [("A", "1"), ("A2", "1"), ("B", "2")].map(|(id, number)| api.create_case(&patient_case(id, number)));
    let mut both = bundle("1", &[albumin("Patient/p", 38), egfr_variant()]);
    both["type"] = "transaction".into();
    for _ in 0..2 {
        let answer = api.post("/fhir", &both).expect(200);
        assert_eq!((&answer["type"], answer["entry"].as_array().unwrap().len()), (&json!("transaction-response"), 3));
    }
    let scored = api.predict(&second, "nsclc");
    assert!(scored["inputs"]["albumin_g_dl"] == 3.8 && scored["warnings"][0]["code"] == "driver", "{scored}");

    let mut two_numbers = bundle("1", &[albumin("Patient/p", 20)]);
    two_numbers["entry"][0]["resource"]["identifier"] =
        json!([{"system": MRN, "value": "1"}, {"system": MRN, "value": "2"}]);
    let mut contradicted = albumin("Patient/p", 20);
    contradicted["subject"]["identifier"] = json!({"system": MRN, "value": "2"});
    for (bundle, status, cause) in [
        (bundle("1", &[albumin("Patient/q", 20)]), 409, "more than one patient"),
        (
            bundle("1", &[albumin("Patient/p", 20), albumin(&format!("Patient?identifier={MRN}|2"), 20)]),
            409,
            "more than one patient",
        ),
        (bundle("1", &[contradicted]), 409, "more than one patient"),
        (two_numbers, 409, "different cases"),
        (bundle("3", &[albumin("Patient/p", 20)]), 404, "no case has"),
        (bundle("1", &[albumin("Patient/p", 3_800)]), 422, "impossible"),
        (albumin("Patient/p", 20), 400, "not a FHIR Bundle"),
    ] {
        let outcome = api.post("/fhir", &bundle).expect(status);
        assert!(outcome["issue"][0]["diagnostics"].as_str().unwrap().contains(cause), "{outcome}");
    }
    assert!(api.post("/fhir", &bundle("1", &[])).expect(200).to_string().contains("nothing was kept"));
    api.post(&format!("{stranger}/files?kind=labs"), &bundle("1", &[albumin("Patient/p", 38)]))
        .refused(409, "patient mismatch");
    assert_eq!([&first, &second, &stranger].map(|case| kinds(api, case)), ["labs mutations", "labs mutations", ""]);
    wait_until("nothing was left in staging", || files_under(&data.path().join("store/default/incoming")).is_empty());
}

#[test]
fn an_hl7_message_is_acknowledged_and_a_correction_supersedes() {
    let Server { api, .. } = &Server::start();
    let mut facts = patient_case("A", "1");
    facts["identifiers"] = json!([{"system": "HOSP", "value": "1"}, {"system": "NHS", "value": "9"}]);
    let case = api.create_case(&facts);
    let send = |message: &str, headers: &[(&str, &str)]| {
        api.send("POST", "/hl7", headers, message).expect(200).as_str().unwrap().to_owned()
    };
    let ack = send(&format!("\x0b{}\x1c\r", oru("1^^^HOSP^MR", 3.8)), &[]);
    assert!(
        ack.starts_with("MSH|^~\\&|IMMUNOFUSE|ONC|LAB|HOSP|")
            && ack.contains("||ACK^R01^ACK|")
            && ack.contains("|P|2.5.1|"),
        "{ack}"
    );
    assert_eq!(ack.split('\r').nth(1), Some("MSA|AA|M-17"));
    let before = api.predict(&case, "nsclc");

    let usual = oru("1^^^HOSP^MR", 2.0);
    for (message, verdict) in [
        (oru("1^^^OTHER^MR", 2.0), "MSA|AE|M-17\rERR|||204"),
        (oru("5^^^HOSP^MR~1^^^HOSP^AN", 2.0), "MSA|AE|M-17\rERR|||204"),
        (oru("1^^^HOSP^MR~8^^^NHS", 2.0), "patient mismatch"),
        (usual.clone() + "PID|2||2^^^HOSP^MR\rOBX|1|NM|1751-7||2|g/dL|||||F\r", "more than one patient"),
        (oru("1", 2.0), "Identifier-System"),
        (usual.replace("|P|", "|T|"), "MSA|AR|M-17\rERR|||202"),
        (usual.replace("ORU^R01", "ADT^A08"), "MSA|AR|M-17\rERR|||200"),
        (usual.repeat(2), "MSA|AR|M-17\rERR|||100"),
        (usual.replace("g/dL", "a\\F\\b"), "a\\F\\b"),
        ("hello".into(), "MSA|AR|\r"),
    ] {
        let ack = send(&message, &[]);
        assert!(ack.contains(verdict) && !ack.contains("MSA|AA"), "{ack}");
    }
    assert_eq!(kinds(api, &case), "labs");

    let corrected = oru("1", 2.9).replace("|F\r", "|C\r").replace("202403151000", "202403151200");
    assert!(send(&corrected, &[("Identifier-System", "HOSP")]).contains("MSA|AA"));
    assert_eq!(api.result(&format!("/v1/predictions/{}", before["id"].as_str().unwrap()))["superseded"], true);
    assert_eq!(
        [&before, &api.predict(&case, "nsclc")].map(|it| it["inputs"]["albumin_g_dl"].as_f64()),
        [Some(3.8), Some(2.9)]
    );
}

#[test]
fn a_series_that_comes_in_pieces_scores_as_its_folder_does() {
    let (system, folder) = (SixProcesses::start(), tempfile::tempdir().unwrap());
    let (api, mut facts) = (&system.api, patient_case("A", "1"));
    facts["test_case"] = true.into();
    let (case, stranger) = (api.create_case(&facts), api.create_case(&patient_case("B", "2")));
    let slices = Vec::from_iter((0..SIDE).map(|z| slice(["1", MRN], "1.5", z, "CT")));
    let stored = stow(api, "/dicomweb/studies/1.5", &[], &slices[4..]).expect(200);
    assert_eq!(stored["00081199"]["Value"][0]["00081155"], json!({"vr": "UI", "Value": ["1.5.1.4"]}));
    slices[..6].chunks(1).for_each(|one| _ = stow(api, "/dicomweb/studies", &[], one).expect(200));

    let changed = [&slices[0][..slices[0].len() - 1], &[7]].concat();
    let others = [
        slices[1].clone(),
        changed,
        slice(["1", MRN], "1.6", 0, "MR"),
        b"text".into(),
        slice(["3", MRN], "1.7", 0, "CT"),
    ];
    let answer = stow(api, "/dicomweb/studies", &[], &others).expect(202);
    let reasons = answer["00081198"]["Value"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item["00081197"]["Value"][0].as_u64().unwrap());
    assert_eq!(Vec::from_iter(reasons), [0x111, 0x122, 0xc000, 0x110]);
    for (path, patient, cause) in
        [("", ["2", MRN], "another patient"), ("/1.9", ["1", MRN], "another study"), ("", ["1", ""], "no issuer")]
    {
        let answer =
            stow(api, &format!("/dicomweb/studies{path}"), &[], &[slice(patient, "1.5", 30, "CT")]).expect(409);
        assert!(answer.to_string().contains(cause), "{answer}");
    }
    stow(api, "/dicomweb/studies", &[("Identifier-System", MRN)], &[slice(["2", ""], "1.8", 0, "CT")]).expect(200);
    api.send("POST", &format!("{stranger}/files?kind=ct"), &[], &slices[0]).refused(409, "patient mismatch");
    api.send("POST", "/dicomweb/studies", &[("Content-Type", "application/dicom")], &slices[0])
        .refused(415, "multipart/related");
    api.send("POST", "/dicomweb/studies", &[("Content-Type", "multipart/related; boundary=b")], "--b\r\n\r\ncut")
        .refused(400, "malformed");

    let file = api.get(&case).expect(200)["files"][0].take();
    assert_eq!((&file["parts"], &file["date"], kinds(api, &case)), (&json!(SIDE), &json!("2024-03-10"), "ct".into()));
    let header = format!(
        "NDims = 3\nDimSize = {SIDE} {SIDE} {SIDE}\nElementSpacing = 1 1 1\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    );
    let inside = (0..SIDE.pow(3))
        .map(|at| u8::from([at % SIDE, at / SIDE % SIDE, at / SIDE / SIDE].iter().all(|x| (2..16).contains(x))));
    api.upload(&case, "kind=ct_mask", &save(folder.path(), "mask.mha", Vec::from_iter(header.bytes().chain(inside))))
        .expect(201);
    std::fs::create_dir(folder.path().join("ct")).unwrap();
    slices.iter().enumerate().for_each(|(z, file)| _ = save(folder.path(), &format!("ct/{z}"), file));
    let cohort = save(
        folder.path(),
        "cohort.csv",
        "case_id,test_case,index_date,pdl1_tps,ct,ct_mask\nA,1,2024-03-18,60,ct,mask.mha",
    );
    let (scored, expected) =
        (api.predict(&case, "synthetic"), run_json(&["predict", &cohort, "--model", &text(SYNTHETIC.join("model"))]));
    assert!(scored["inputs"].to_string().contains("original_"), "{scored}");
    crate::six_processes::assert_same_numbers(&scored, &expected[0]);

    // A later slice supersedes the prediction, which still has its own.
    stow(api, "/dicomweb/studies", &[], &[slice(["1", MRN], "1.5", SIDE + 5, "CT")]).expect(200);
    let again = api
        .send(
            "POST",
            &format!("/v1/predictions/{}/reproductions", scored["id"].as_str().unwrap()),
            &[("Prefer", "wait=60")],
            (),
        )
        .expect(201);
    assert_eq!([&again["superseded"], &again["matches_original"]], [true, true]);
    let facts = format!("{case}/files/{}/facts", file["id"].as_str().unwrap());
    api.send("PUT", &facts, &[], "").refused(400, "EOF");
    api.send("PUT", &facts, &[], r#"{"series": "9"}"#).refused(422, "has no CT series '9'");
}

#[test]
fn an_ehr_is_shown_a_score_only_while_it_holds() {
    let Server { api, .. } = &Server::start();
    let mut facts = patient_case("A", "1");
    facts["clinical"]["stage"] = "[see](http://x.example) <b>".into();
    let case = api.create_case(&facts);
    assert_eq!(
        api.get("/cds-services").expect(200)["services"][0]["prefetch"]["patient"],
        "Patient/{{context.patientId}}"
    );
    let call = |id: &str| {
        let patient = &bundle("1", &[])["entry"][0]["resource"];
        api.post("/cds-services/nsclc", &json!({"hook": "patient-view", "hookInstance": "1", "context": {"patientId": id}, "prefetch": {"patient": patient}}))
    };
    let search = || api.get(&format!("/fhir/RiskAssessment?patient:identifier={MRN}%7C1")).expect(200);
    assert_eq!(call("p").expect(200), json!({"cards": []}));
    call("q").refused(412, "prefetch");

    let scored = api.predict(&case, "nsclc");
    let (card, chance) = (call("p").expect(200)["cards"][0].take(), scored["response_probability"].as_f64().unwrap());
    assert!(
        card["summary"]
            .as_str()
            .unwrap()
            .starts_with(&format!("Immunotherapy: {:.0}% chance of response (95% interval", 100.0 * chance)),
        "{card}"
    );
    assert!(
        card["indicator"] == "warning"
            && card["detail"].as_str().unwrap().contains(r"\[see\](http\://x.example) \<b\>"),
        "{card}"
    );
    let assessment = search()["entry"][0]["resource"].take();
    assert_eq!(
        [&assessment["prediction"][0]["probabilityDecimal"], &assessment["subject"]["identifier"]],
        [&json!(chance), &facts["identifiers"][0]]
    );

    api.post("/fhir", &bundle("1", &[albumin("Patient/p", 38)])).expect(200);
    let stale = call("p").expect(200)["cards"][0].take();
    assert!(stale["summary"].as_str().unwrap().contains("out of date") && !stale.to_string().contains('%'), "{stale}");
    assert_eq!(search()["total"], 0);
    assert_eq!(
        api.get(&format!("/fhir/RiskAssessment/{}", scored["id"].as_str().unwrap())).expect(200)["meta"]["tag"][0]["code"],
        "superseded"
    );

    // An earlier course's score is not shown for a later one.
    api.predict(&case, "nsclc");
    facts["case_id"] = "A2".into();
    facts["index_date"] = "2025-01-01".into();
    api.create_case(&facts);
    assert_eq!((call("p").expect(200), &search()["total"]), (json!({"cards": []}), &json!(1)));
}
