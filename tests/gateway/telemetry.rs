use std::collections::BTreeSet;

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use serde_json::json;

use crate::support::*;

const NAME: &str = "Quillfeather";
const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

#[test]
fn one_trace_crosses_the_queue_and_the_services_and_neither_it_nor_a_metric_names_a_patient() {
    let collector = Mock::start(|_| ("200 OK", String::new()));
    let system = SixProcesses::start_with(&[
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url),
        ("OTEL_BSP_SCHEDULE_DELAY", "100"),
    ]);
    let (api, case) = (&system.api, system.api.create_case(&patient_case(NAME, NAME)));
    api.post("/fhir", &bundle(NAME, &[albumin("Patient/p", 38)])).expect(200);
    api.get(&format!("/v1/cases?q={NAME}")).expect(200);
    api.get(&format!("/{NAME}")).expect(404);
    let headers = [
        ("traceparent", &*format!("00-{TRACE}-00f067aa0ba902b7-01")),
        ("tracestate", &format!("p={NAME}")),
        ("Prefer", "wait=60"),
    ];
    api.send("POST", &format!("{case}/predictions"), &headers, json!({}).to_string()).expect(201);

    let spans = || {
        let requests =
            collector.calls().into_iter().map(|call| ExportTraceServiceRequest::decode(&call.body[..]).unwrap());
        let spans = requests
            .flat_map(|request| request.resource_spans)
            .flat_map(|process| process.scope_spans)
            .flat_map(|scope| scope.spans);
        BTreeSet::from_iter(spans.filter(|span| hex::encode(&span.trace_id) == TRACE).map(|span| span.name))
    };
    let expected = ["create_prediction", "predict", "immunofuse.v1.Fusion/Predict", "immunofuse.v1.Features/Extract"];
    wait_until("each process had sent its span", || expected.iter().all(|name| spans().contains(*name)));

    let metrics = api.with_scopes(&["metrics"]).get("/metrics").expect(200).as_str().unwrap().to_owned();
    for line in [
        r#"immunofuse_http_seconds_count{operation="create_prediction",status="201"} 1"#,
        r#"immunofuse_unfinished{work="predictions"} 0"#,
    ] {
        assert!(metrics.contains(line), "{metrics}");
    }
    let sent = String::from_iter(collector.calls().iter().map(|call| String::from_utf8_lossy(&call.body))) + &metrics;
    assert!(!sent.contains(NAME) && !sent.contains(&case.replace("/v1/cases/", "")));
}
