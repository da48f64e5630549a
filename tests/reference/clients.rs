//! The API through other people's clients and validators. `IMMUNOFUSE_TEST_PYTHON` is a Python that has
//! `tests/reference/requirements.txt`.

use std::process::Command;

use super::shared;
use crate::gateway::access::furnish;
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
    let mock = Mock::start(|_| ("200 OK", String::new()));
    let (api, ids) = (&server.api, furnish(&server.api, &mock));
    // Real ids take it past the 404s. A DELETE is left to find its own.
    let real = |(kind, id): (&&str, &String)| {
        let name = if ["models", "site-maps"].contains(kind) {
            "name"
        } else if *kind == "tenants" {
            "tenant"
        } else {
            "id"
        };
        format!(
            "[[operations]]\ninclude-path-regex = '^/[a-z0-9]+/{kind}/[{{]'\nexclude-method = 'DELETE'\nparameters = {{ 'path.{name}' = '{id}' }}\n"
        )
    };
    // It does not know RFC 6585's status for a missing If-Match, nor that a stale one is refused before the body is judged.
    let usual = "[checks.missing_required_header]\nexpected-statuses = [400, 401, 403, 406, 415, 422, 428]\n\
        [checks.negative_data_rejection]\nexpected-statuses = [400, 401, 403, 404, 405, 406, 409, 412, 415, 422, 428, 429]\n";
    let config =
        save(server.data.path(), "schemathesis.toml", usual.to_owned() + &String::from_iter(ids.iter().map(real)));
    let (document, bearer) = (format!("{}/openapi.json", api.url), format!("Authorization: Bearer {ADMIN_KEY}"));
    // Apart, so that no webhook can be made on a destination that the fuzzer has invented.
    for routes in ["--exclude-tag=operator", "--include-tag=operator"] {
        let mut fuzz = python(&server);
        fuzz.env("SCHEMATHESIS_HOOKS", repository("tests/reference/schemathesis_hooks.py"))
            .env("PYTHONDONTWRITEBYTECODE", "1");
        fuzz.args(["-m", "schemathesis.cli", "--config-file", &config, "run", &document, "-H", &bearer, routes]);
        // A schema cannot say that PD-L1 is at most 100, or what makes a file a CT, so what fits it may be refused.
        assert_passes(fuzz.args([
            "--checks=all",
            "--exclude-checks=positive_data_acceptance",
            "--seed=1",
            "--max-examples=12",
        ]));
    }
}
