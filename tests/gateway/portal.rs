use serde_json::{Value, json};

use crate::support::*;

fn found(api: &Api, query: &str) -> String {
    let page = api.get(&format!("/v1/cases?{query}")).expect(200);
    Vec::from_iter(page["items"].as_array().unwrap().iter().map(|case| case["case_id"].as_str().unwrap())).join(" ")
}

#[test]
fn cases_are_searched_and_paged_while_others_come_and_go() {
    let Server { api, .. } = &Server::start();
    let first = api.create_case(&patient_case("Lung_1", "77"));
    api.create_case(
        &json!({"case_id": "LUNG-2", "cancer_type": "nsclc", "index_date": "2024-06-01", "outcome": {"bor": "PR"}}),
    );
    api.create_case(&json!({"case_id": "100%", "cancer_type": "Melanoma", "test_case": true}));
    for (query, expected) in [
        ("", "100% LUNG-2 Lung_1"),
        ("q=lung", "LUNG-2 Lung_1"),
        ("q=lung_", "Lung_1"),
        ("q=%25", ""),
        ("q=77", "Lung_1"),
        ("identifier=urn:oid:1.2.3%7C77", "Lung_1"),
        ("identifier=other%7C77", ""),
        ("case_id=LUNG-2", "LUNG-2"),
        ("cancer_type=melanoma", "100%"),
        ("test_case=false&has_outcome=false", "Lung_1"),
        ("index_date_from=2024-03-19&index_date_to=2024-06-01", "LUNG-2"),
        ("created_before=2020-01-01T00:00:00Z", ""),
    ] {
        assert_eq!(found(api, query), expected, "{query}");
    }
    api.get("/v1/cases?caseid=7").refused(400, "unknown field `caseid`");
    api.get("/v1/cases?limit=0").refused(422, "1 to 500");
    api.get("/v1/cases?cursor=x").refused(422, "next_cursor");

    let cursor = api.get("/v1/cases?limit=1").expect(200)["next_cursor"].as_str().unwrap().to_owned();
    api.create_case(&json!({"case_id": "later"}));
    api.delete(&first).expect(204);
    assert_eq!(found(api, &format!("cursor={cursor}")), "LUNG-2");
    assert!(api.get(&format!("/v1/cases?limit=1&cursor={cursor}")).expect(200)["next_cursor"].is_null());
}

#[test]
fn an_edit_needs_the_latest_etag_and_is_checked_like_a_new_case() {
    let Server { api, .. } = &Server::start();
    let (case, other) = (
        api.create_case(&json!({"case_id": "A", "clinical": {"pdl1_tps": 60, "tmb": 9, "age": 70}})),
        api.create_case(&json!({"case_id": "B"})),
    );
    assert_eq!(api.get(&case).headers["etag"], "\"1\"");
    api.send("PATCH", &case, &[], "{}").refused(428, "If-Match");
    let edit = |age: u32| api.patch(&case, 1, &json!({"clinical": {"PD-L1 TPS": 5, "tmb": null, "age": age}}));
    let replies = std::thread::scope(|scope| {
        [71, 72, 73, 74].map(|age| scope.spawn(move || edit(age))).map(|sent| sent.join().unwrap())
    });
    let (won, lost): (Vec<_>, Vec<_>) = replies.into_iter().partition(|reply| reply.status == 200);
    assert_eq!((won.len(), won[0].headers["etag"].to_str().unwrap()), (1, "\"2\""));
    lost.into_iter().for_each(|reply| reply.refused(412, "edited"));
    assert_eq!(api.get(&case).expect(200)["clinical"], json!({"age": won[0].body["clinical"]["age"], "pdl1_tps": 5.0}));

    api.patch(&case, 2, &json!({"case_id": "B"})).refused(409, &other);
    for (patch, cause) in [
        (json!({"clinical": {"pdl1_tps": 140}}), "impossible"),
        (json!({"clinical": {"bor": "PR"}}), "belongs in `outcome`"),
        (json!({"casei_d": null}), "unknown field"),
        (json!({"outcome": {"bor": "good"}}), "not CR, PR"),
        (json!({"outcome": {"pfs_months": 3}}), "together"),
        (json!({"outcome": {"pfs_months": 9, "pfs_event": true, "os_months": 4, "os_event": true}}), "after the death"),
    ] {
        api.patch(&case, 2, &patch).refused(422, cause);
    }
}

#[test]
fn a_prediction_keeps_its_inputs_is_superseded_when_they_change_and_can_be_reproduced() {
    let Server { api, .. } = &Server::start();
    let case = api.create_case(&patient_case("A", "1"));
    let at_once = api.predict(&case, "nsclc");
    let path = |prediction: &Value| format!("/v1/predictions/{}", prediction["id"].as_str().unwrap());
    assert_eq!(api.result(&path(&at_once)), at_once);
    crate::six_processes::assert_same_numbers(&api.result(&api.submit(&case, "nsclc")), &at_once);

    let file = api.upload(&case, "kind=labs", &example("labs.csv")).expect(201);
    let with_labs = api.predict(&case, "nsclc");
    api.patch(&case, 1, &json!({"outcome": {"bor": "PR"}, "case_id": "A2"})).expect(200);
    let history = || {
        Value::from_iter(
            api.get(&format!("{case}/predictions")).expect(200)["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["superseded"].clone()),
        )
    };
    assert_eq!(history(), json!([false, true, true]));
    api.patch(&case, 2, &json!({"clinical": {"pdl1_tps": 1}})).expect(200);
    assert_eq!(history(), json!([true, true, true]));
    assert_ne!(api.predict(&case, "nsclc")["score"], with_labs["score"]);

    let inputs = api.get(&format!("{}/inputs", path(&with_labs))).expect(200);
    assert_eq!((&inputs["clinical"]["pdl1_tps"], &inputs["files"][0]["sha256"]), (&json!(60.0), &file["sha256"]));
    let reproduce = || api.send("POST", &format!("{}/reproductions", path(&with_labs)), &[("Prefer", "wait=60")], ());
    let again = reproduce().expect(201);
    assert_eq!(
        [&again["matches_original"], &again["reproduces"], &again["score"]],
        [&json!(true), &with_labs["id"], &with_labs["score"]]
    );
    api.delete(&format!("{case}/files/{}", file["id"].as_str().unwrap())).expect(204);
    reproduce().refused(409, "has been erased");
}

#[test]
fn events_follow_a_prediction_through_an_outage() {
    let mut system = SixProcesses::start();
    let (api, case) = (Api::new(&system.api.url, ADMIN_KEY), system.api.create_example());
    system.stop("genomics", nix::sys::signal::Signal::SIGTERM);
    let mut events = api.lines(&format!("{}/events", api.submit(&case, "nsclc")));
    assert!(events.any(|line| line.starts_with("data: ") && line.contains("the genomics service is unavailable")));
    system.launch("genomics");
    let rest = Vec::from_iter(events.filter(|line| !line.is_empty()));
    assert_eq!(rest[rest.len() - 2..], ["event: finished", r#"data: {"status":"succeeded","waiting_for":null}"#]);
}

#[test]
fn a_hundred_requests_at_once_with_one_idempotency_key_make_one_case() {
    let server = Server::start();
    for (key, body) in [("named", r#"{"case_id": "A"}"#), ("nameless", r#"{"clinical": {"tmb": 9}}"#)] {
        let start = std::sync::Barrier::new(100);
        let send =
            || (start.wait(), server.api.send("POST", "/v1/cases", &[("Idempotency-Key", key)], body).expect(201)).1;
        let made = std::thread::scope(|scope| [(); 100].map(|()| scope.spawn(send)).map(|sent| sent.join().unwrap()));
        assert!(made.iter().all(|case| *case == made[0]));
    }
    assert_eq!(server.sql("SELECT id::text FROM cases").len(), 2);
}
