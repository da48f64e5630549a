//! The console's sessions, and the patient report by each way that it is reached.

use serde_json::json;

use crate::support::*;

const FORM: (&str, &str) = ("Content-Type", "application/x-www-form-urlencoded");

/// The cookie as it is set.
fn sign_in(api: &Api) -> String {
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).max_redirects(0).build().into();
    let request = agent.post(format!("{}/console/sign-in", api.url)).header("Origin", &api.url);
    request.send_form([("key", &api.key)]).unwrap().headers()["set-cookie"].to_str().unwrap().to_owned()
}

fn page(reply: Reply, status: u16) -> String {
    reply.expect(status).as_str().unwrap().to_owned()
}

#[test]
fn a_session_has_its_keys_scopes_tenant_and_life_and_no_other_site_can_use_it() {
    let server = Server::start();
    let (api, visitor) = (&server.api, Api::new(&server.api.url, ""));
    let case = api.create_case(&json!({"case_id": "a-private-name"})).replace("/v1", "/console");
    assert!(page(visitor.get(&case), 200).contains("API key"));

    let set = sign_in(api);
    assert!(set.contains("HttpOnly") && set.contains("SameSite=Strict") && !set.contains(&api.key), "{set}");
    let cookie = ("Cookie", set.split(';').next().unwrap());
    let reply = visitor.send("GET", &case, &[cookie], ());
    assert!(reply.headers["content-security-policy"].to_str().unwrap().contains("default-src 'none'"));
    assert!(page(reply, 200).contains("a-private-name"));
    assert_eq!(visitor.send("GET", "/v1/cases", &[cookie], ()).status, 401);
    assert!(server.dump().iter().all(|row| !row.contains(cookie.1.split_once('=').unwrap().1)));
    assert!(api.get("/v1/audit").expect(200).to_string().contains("get_case"));

    for origin in [("Origin", "http://127.0.0.1:1"), ("Origin", "null"), ("Sec-Fetch-Site", "same-site"), FORM] {
        assert_eq!(visitor.send("POST", "/console/cases/new", &[cookie, FORM, origin], "case_id=forged").status, 403);
    }
    let (reader, stranger) = (sign_in(&api.with_scopes(&["read"])), sign_in(&api.tenant("other")));
    let [reader, stranger] = [&reader, &stranger].map(|set| ("Cookie", set.split(';').next().unwrap()));
    let ours = ("Origin", api.url.as_str());
    assert_eq!(visitor.send("POST", "/console/cases/new", &[reader, FORM, ours], "case_id=read").status, 403);
    assert_eq!(visitor.send("GET", &case, &[stranger], ()).status, 404);
    assert_eq!(api.get("/v1/cases").expect(200)["items"].as_array().unwrap().len(), 1);

    assert!(page(visitor.send("GET", &case, &[reader], ()), 200).contains("a-private-name"));
    for key in api.get("/v1/keys").expect(200).as_array().unwrap() {
        if key["scopes"] == json!(["read"]) {
            api.delete(&format!("/v1/keys/{}", key["id"].as_str().unwrap()));
        }
    }
    visitor.send("POST", "/console/sign-out", &[cookie, ours], "");
    for ended in [reader, cookie] {
        assert!(page(visitor.send("GET", &case, &[ended], ()), 200).contains("API key"));
    }
}

#[test]
fn a_report_shows_its_predictions_figure_and_says_when_the_case_has_changed() {
    let server = Server::start();
    let (api, case) = (&server.api, server.api.create_example());
    let made = api.predict(&case, "nsclc");
    let path = format!("/v1/predictions/{}/report", made["id"].as_str().unwrap());
    let (report, chance) = (page(api.get(&path), 200), made["response_probability"].as_f64().unwrap());
    assert!(report.contains(&format!("<strong>{:.0}%</strong>", 100.0 * chance)) && report.contains("data:image/png"));
    assert!(!report.contains("Superseded") && !report.contains("<script"));
    api.patch(&case, 1, &json!({"clinical": {"pdl1_tps": 1}})).expect(200);
    assert!(page(api.get(&path), 200).contains("Superseded"));
}

#[test]
fn predict_writes_a_report_for_each_row_inside_its_folder_and_is_quiet_in_a_pipe() {
    let folder = tempfile::tempdir().unwrap();
    let table = "case_id,pdl1_tps\nA,60\na,0\n../<b>x,5\nbad,160\n";
    let (cohort, reports) = (save(folder.path(), "cohort.csv", table), folder.path().join("reports"));
    let output =
        std::process::Command::new(BINARY).args(["predict", &cohort, "--report", &text(&reports)]).output().unwrap();
    assert!(!output.stderr.contains(&0x1b) && !output.stderr.contains(&b'\r'));
    let read = |name: &str| std::fs::read_to_string(reports.join(name)).unwrap();
    assert!(read("A.html").contains("60%") && !read("a.line-3.html").contains("<strong>60%"));
    assert!(read("____b_x.line-4.html").contains("../&lt;b&gt;x"));
    assert!(read("bad.html").contains("Not scored") && !read("bad.html").contains("chance of"));
    assert_eq!(files_under(folder.path()).len(), 5);
}
