use nix::sys::signal::Signal;
use serde_json::Value;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use crate::support::*;

pub fn assert_same_numbers(over_http: &Value, on_command_line: &Value) {
    assert_eq!(over_http["status"], "succeeded", "{over_http}");
    for field in
        ["score", "response_probability", "probability_interval", "survival", "inputs", "modalities", "model_version"]
    {
        assert!(!over_http[field].is_null());
        assert_eq!(over_http[field], on_command_line[field], "{field}");
    }
}

fn example_on_command_line() -> Value {
    run_json(&["predict", &repository("examples/patient/cohort.csv"), "--model", &text(SYNTHETIC.join("model"))])[0]
        .take()
}

#[test]
fn each_service_reports_health_and_stops_gracefully() {
    let mut system = SixProcesses::start();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for name in ["radiology", "pathology", "genomics", "lab-series", "fusion"] {
        let service = format!("immunofuse.v1.{}", if name == "fusion" { "Fusion" } else { "Features" });
        let health = runtime.block_on(async {
            let channel = tonic::transport::Endpoint::new(system.processes[name].url.clone()).unwrap().connect_lazy();
            HealthClient::new(channel).check(HealthCheckRequest { service }).await.unwrap().into_inner()
        });
        assert_eq!(health.status(), ServingStatus::Serving);
        assert!(system.stop(name, Signal::SIGTERM).success());
    }
    system.api.get("/readyz").refused(503, "fusion");
    assert!(system.stop("gateway", Signal::SIGTERM).success());
}

#[test]
fn with_any_needed_service_stopped_the_prediction_waits_and_is_never_masked() {
    let (mut system, expected) = (SixProcesses::start(), example_on_command_line());
    for name in ["radiology", "pathology", "genomics", "lab-series", "fusion"] {
        system.stop(name, Signal::SIGKILL);
        let prediction = system.api.submit(&system.api.create_example(), "synthetic");
        wait_until("the prediction named the service", || {
            let waiting = system.api.get(&prediction).expect(200);
            assert!(waiting["finished_at"].is_null(), "{waiting}");
            waiting["waiting_for"].as_str().is_some_and(|reason| reason.contains(name))
        });
        system.launch(name);
        assert_same_numbers(&system.api.result(&prediction), &expected);
    }
}

#[test]
fn a_bad_file_that_came_in_during_an_outage_fails_the_prediction() {
    let mut system = SixProcesses::start();
    let case = system.api.create_case(&serde_json::json!({"clinical": {"pdl1_tps": 60}}));
    system.stop("genomics", Signal::SIGTERM);
    let file = system.api.upload(&case, "kind=mutations", &example("labs.csv")).expect(201);
    assert!(file["summary"].is_null());
    system.launch("genomics");
    let detail = system.api.predict(&case, "nsclc")["error"]["detail"].to_string();
    assert!(detail.contains(file["id"].as_str().unwrap()) && detail.contains("expected a MAF"), "{detail}");
}

#[test]
fn a_dead_gateways_job_is_finished_within_a_minute_on_the_case_as_it_was() {
    let mut system = SixProcesses::start();
    let case = system.api.create_example();
    system.processes["radiology"].signal(Signal::SIGSTOP);
    let prediction = system.api.submit(&case, "synthetic");
    wait_until("the job was running", || system.api.get(&prediction).body["status"] == "running");
    system.stop("gateway", Signal::SIGKILL);
    system.processes["radiology"].signal(Signal::SIGCONT);

    system.launch("gateway");
    system.api.send("POST", &format!("{case}/files?kind=labs"), &[], "time,albumin_g_dl\n2024-03-18,2\n").expect(201);
    assert_same_numbers(&system.api.result(&prediction), &example_on_command_line());
}
