//! The API through other people's clients and validators. `IMMUNOFUSE_TEST_PYTHON` is a Python that has
//! `tests/reference/requirements.txt`.

use std::process::Command;

use serde_json::json;

use super::shared;
use crate::support::*;

fn python(server: &Server) -> Command {
    let mut command =
        Command::new(std::env::var("IMMUNOFUSE_TEST_PYTHON").expect("IMMUNOFUSE_TEST_PYTHON is set, as by .ci/run"));
    command.current_dir(server.data.path()).env("no_proxy", "*");
    command
}

#[track_caller]
fn assert_passes(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

#[test]
#[ignore = "needs Python and ../shared"]
fn dicomweb_and_tus_clients_store_files_and_our_fhir_hl7_and_webhooks_pass_validators() {
    let server = Server::start();
    let script = repository("tests/reference/hospital_clients.py");
    assert_passes(python(&server).args([&script, &server.api.url, ADMIN_KEY, &shared("")]));
}

#[test]
#[ignore = "needs Python"]
fn schemathesis_finds_no_server_error_and_no_departure_from_the_document() {
    let server = Server::start();
    let (api, case) = (&server.api, server.api.create_example());
    api.predict(&case, "nsclc");
    api.post("/v1/batches/of-cases", &json!({"filter": {}})).expect(202);
    // Apart, so that no webhook can be made on a destination that the fuzzer has invented.
    let (key, document) = (api.with_scopes(&TENANT_SCOPES).key, format!("{}/openapi.json", api.url));
    for (key, routes) in [(key.as_str(), "--exclude-tag=operator"), (ADMIN_KEY, "--include-tag=operator")] {
        let mut fuzz = python(&server);
        fuzz.args(["-m", "schemathesis.cli", "run", &document, "-H", &format!("Authorization: Bearer {key}"), routes]);
        // A schema cannot say that PD-L1 is at most 100, or what makes a file a CT, so what fits it may be refused.
        assert_passes(fuzz.args([
            "--checks=all",
            "--exclude-checks=positive_data_acceptance",
            "--seed=1",
            "--max-examples=12",
        ]));
    }
}
