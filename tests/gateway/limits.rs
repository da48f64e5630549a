use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::*;

fn server_with(name: &str, value: &str) -> Server {
    Server::start_in(tempfile::tempdir().unwrap(), |command| _ = command.env(name, value))
}

#[test]
fn a_caller_who_is_too_quick_is_refused_alone() {
    let Server { api, .. } = &server_with("IMMUNOFUSE_RATE_LIMIT", "3");
    let other = api.with_scopes(&["read"]);
    let refused = (0..200).map(|_| api.get("/v1/cases")).find(|reply| reply.status != 200).unwrap();
    assert_eq!(refused.headers["retry-after"], "1");
    refused.refused(429, "3 requests a second");
    other.get("/v1/cases").expect(200);
    wait_until("the caller was let in again", || api.get("/v1/cases").status == 200);
}

#[test]
fn a_full_queue_refuses_its_own_tenant_only() {
    let data = tempfile::tempdir().unwrap();
    let mut fusion = Process::start(&mut Process::command(BINARY, &["service", "fusion"], data.path(), "127.0.0.1:0"));
    fusion.stop(Signal::SIGTERM);
    let mut command = Process::command(BINARY, &["service", "gateway"], data.path(), "127.0.0.1:0");
    let gateway = Process::start(command.env("IMMUNOFUSE_FUSION_URL", &fusion.url).env("IMMUNOFUSE_QUEUE_LIMIT", "2"));
    let api = Api::new(&gateway.url, ADMIN_KEY);
    let (case, other) = (api.create_case(&json!({})), api.tenant("other"));
    let _waiting = [(); 2].map(|()| api.submit(&case, "nsclc"));
    api.post(&format!("{case}/predictions"), &json!({})).refused(429, "limit of 2 unfinished predictions");
    other.submit(&other.create_case(&json!({})), "nsclc");
}

#[test]
fn a_nearly_full_disk_takes_nothing_more_but_lets_data_be_read_and_erased() {
    let Server { api, mut process, data } = Server::start();
    let case = api.create_case(&json!({}));
    api.send("POST", "/v1/cases", &[], format!(r#"{{"clinical": {}"#, r#"{"a":"#.repeat(200)))
        .refused(400, "recursion limit");
    process.stop(Signal::SIGTERM);
    let Server { api, .. } =
        &Server::start_in(data, |command| _ = command.env("IMMUNOFUSE_MIN_FREE_MIB", u32::MAX.to_string()));
    api.upload(&case, "kind=labs", &example("labs.csv")).refused(507, "disk");
    api.post("/v1/cases", &json!({})).refused(507, "disk");
    api.get(&case).expect(200);
    api.delete(&case).expect(204);
}
