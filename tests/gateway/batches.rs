use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::*;

pub fn table(rows: usize) -> String {
    let row = |n: usize| format!("P{n},NSCLC,{},{}.5,3.{}\n", n % 101, n % 30, n % 10);
    format!("case_id,cancer_type,pdl1_tps,tmb,albumin_g_dl\n{}", String::from_iter((0..rows).map(row)))
}

pub fn submit(api: &Api, query: &str, table: &str) -> String {
    format!(
        "/v1/batches/{}",
        api.send("POST", &format!("/v1/batches?{query}"), &[], table).expect(202)["id"].as_str().unwrap()
    )
}

fn exported(api: &Api, batch: &str, query: &str) -> String {
    String::from_utf8(api.get(&format!("{batch}/results?{query}")).bytes).unwrap()
}

fn counts(batch: &Value) -> Value {
    json!([batch["status"], batch["rows"], batch["scored"], batch["failed"]])
}

#[test]
fn a_table_scores_as_on_the_command_line_and_a_bad_row_spoils_no_other() {
    let Server { api, data, .. } = &Server::start();
    let odd = table(2_500).replace("pdl1_tps", "TPS")
        + "=cmd(),NSCLC,5,,\nbad,NSCLC,140,,\nP7,NSCLC,5,,\nskin,Melanoma,5,,\n";
    let (batch, path) = (submit(api, "map=pdl1_tps=tps", &odd), save(data.path(), "odd.csv", &odd));
    let events = Vec::from_iter(api.lines(&format!("{batch}/events")).filter(|line| line.starts_with("data: ")));
    assert!(events.last().unwrap().ends_with(r#""rows":2504,"scored":2501,"failed":3}"#), "{events:?}");
    assert!(exported(api, &batch, "") == run(&["predict", &path, "--map", "pdl1_tps=tps"]));
    assert!(exported(api, &batch, "").contains("\n'=cmd(),"));

    let lines = |query| {
        Vec::from_iter(exported(api, &batch, query).lines().map(|line| serde_json::from_str::<Value>(line).unwrap()))
    };
    assert_eq!(
        lines("format=ndjson")[9]["survival"],
        run_json(&["predict", &path, "--map", "pdl1_tps=tps"])[9]["survival"]
    );
    let errors = lines("format=ndjson&only_errors=true");
    assert_eq!(Vec::from_iter(errors.iter().map(|row| &row["line"])), [2_503, 2_504, 2_505]);
    assert!(
        errors[0]["error"].to_string().contains("140 is impossible")
            && errors[2]["error"].to_string().contains("is for NSCLC")
    );

    let with_path = api.result(&submit(api, "model=lipi", &format!("case_id,labs\nA,{}\n", example("labs.csv"))));
    assert_eq!(counts(&with_path), json!(["succeeded", 1, 0, 1]));
    for (query, table, cause) in
        [("", "name\nA\n", "case_id"), ("model=none", "case_id\nA\n", "no model"), ("", "", "is empty")]
    {
        api.send("POST", &format!("/v1/batches?{query}"), &[], table).refused(422, cause);
    }
    api.delete(&batch).expect(204);
    assert_eq!(api.get("/v1/batches").expect(200)["items"], json!([with_path]));
}

#[test]
fn stored_cases_wait_for_a_service_and_a_batch_outlives_its_gateway() {
    let mut system = SixProcesses::start();
    let cases = [
        system.api.create_case(&patient_case("A", "1")),
        system.api.create_example(),
        system.api.create_case(&json!({})),
    ];
    let ids = Vec::from_iter(cases.iter().map(|case| case.replace("/v1/cases/", "")).chain(["7".repeat(32)]));
    system.stop("genomics", Signal::SIGKILL);
    let batch = format!(
        "/v1/batches/{}",
        system.api.post("/v1/batches/of-cases", &json!({"cases": ids})).expect(202)["id"].as_str().unwrap()
    );
    wait_until("the batch waited", || system.api.get(&batch).body["waiting_for"].to_string().contains("genomics"));
    system.api.get(&format!("{batch}/results")).refused(409, "still running");
    system.stop("gateway", Signal::SIGKILL);
    ["genomics", "gateway"].into_iter().for_each(|name| system.launch(name));

    let api = &system.api;
    assert_eq!(counts(&api.result(&batch)), json!(["succeeded", 4, 2, 2]));
    let histories = cases.each_ref().map(|case| api.get(&format!("{case}/predictions")).expect(200)["items"].take());
    assert_eq!(histories.each_ref().map(|all| all.as_array().unwrap().len()), [1; 3]);
    crate::six_processes::assert_same_numbers(&histories[1][0], &api.predict(&cases[1], "nsclc"));
    let rows = rows(&exported(api, &batch, ""));
    assert_eq!(
        (number(&rows[1], "score"), rows[3]["error"].as_str()),
        (histories[1][0]["score"].as_f64().unwrap(), "there is no such case")
    );
    let filtered =
        api.send("POST", "/v1/batches/of-cases", &[("Prefer", "wait=60")], r#"{"filter": {"test_case": true}}"#);
    assert_eq!(counts(&filtered.expect(201)), json!(["succeeded", 1, 1, 0]));
}

#[test]
fn a_long_batch_holds_up_neither_a_prediction_nor_a_short_batch_and_can_be_cancelled() {
    let Server { api, .. } = &Server::start();
    let long = submit(api, "", &table(150_000));
    wait_until("it had begun", || api.get(&long).body["scored"] != 0);
    assert_eq!(api.result(&api.submit(&api.create_case(&patient_case("A", "1")), "nsclc"))["status"], "succeeded");
    assert_eq!(counts(&api.result(&submit(api, "", &table(3)))), json!(["succeeded", 3, 3, 0]));
    let cancelled = api.post(&format!("{long}/cancellation"), &json!({})).expect(200);
    assert_eq!(cancelled["status"], "cancelled");
    let unscored = api
        .lines(&format!("{long}/results"))
        .filter(|line| line.ends_with("the batch stopped before this row"))
        .count();
    assert_eq!(
        (api.get(&long).expect(200), 150_000 - unscored),
        (cancelled.clone(), cancelled["scored"].as_u64().unwrap() as usize)
    );
}
