//! The console and the patient report in a real browser. Each page's picture is left in the target folder's `tmp/console`.

use std::path::Path;

use crate::support::*;

const MARKUP: &str = "<img id=injected src=x><script>document.title='ran'</script>";

/// On a laptop and on a tablet.
fn assert_fits(browser: &Browser, name: &str) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("console");
    std::fs::create_dir_all(&folder).unwrap();
    for width in [768, 1280] {
        browser.resize(width, 1500);
        save(&folder, &format!("{name}-{width}.png"), browser.screenshot());
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true, "{name} at {width}");
    }
    let unlabelled =
        "[...document.querySelectorAll('input:not([type=hidden]), select')].filter(it => !it.labels.length).length";
    assert_eq!(browser.evaluate(unlabelled), 0, "{name}");
    assert_eq!(browser.evaluate("document.querySelectorAll('#injected').length"), 0, "{name}");
}

fn signed_in(server: &Server) -> Browser {
    let browser = Browser::start();
    browser.open(&server.api.url);
    browser.fill("key", "a wrong key");
    browser.click("Sign in");
    browser.shows("unknown or revoked");
    assert_fits(&browser, "sign-in");
    browser.fill("key", &format!("{ADMIN_KEY}\n"));
    browser.shows("no cases yet");
    assert_eq!(browser.evaluate("document.cookie + localStorage.length + sessionStorage.length"), "00");
    browser
}

#[test]
#[ignore = "needs Chromium"]
fn a_clinician_scores_the_example_and_then_a_case_of_their_own() {
    let server = Server::start();
    let browser = signed_in(&server);
    browser.click("Score the example");
    browser.shows("chance of response");
    assert_fits(&browser, "example");

    browser.click("Cases");
    browser.click("New case");
    browser.fill("case_id", MARKUP);
    browser.fill("pdl1_tps", "160");
    assert_fits(&browser, "new-case");
    browser.evaluate("document.querySelector('main form').requestSubmit()");
    browser.shows("160");
    assert_eq!(browser.evaluate("document.querySelector('[name=case_id]').value"), MARKUP, "what was typed is kept");
    browser.evaluate("document.querySelector('[name=pdl1_tps]').value = '60'");
    browser.evaluate("document.querySelector('main form').requestSubmit()");
    browser.shows("It has no files yet");

    let labs = format!("date,test,value,unit\n2024-01-02,Albumin,4.1,g/dL\n2024-01-02,{MARKUP},1,g/L\n");
    browser.fill("file", &save(server.data.path(), "<img id=injected src=x>.csv", labs));
    browser.click("Lab results");
    browser.click("Add the files");
    let shown = browser.shows("Kept");
    assert!(shown.contains("<img id=injected src=x>.csv") && shown.contains("dropped"), "{shown}");
    assert_fits(&browser, "receipt");
    browser.click("Back to the case");
    browser.shows(MARKUP);
    assert_fits(&browser, "case");
    browser.click("Score");
    let shown = browser.shows("chance of response");
    assert!(shown.contains(MARKUP) && shown.contains("missing"), "{shown}");
    assert_fits(&browser, "sparse");
    let case = server.api.get("/v1/cases?test_case=false").expect(200)["items"][0]["id"].take();
    let made = server.api.predict(&format!("/v1/cases/{}", case.as_str().unwrap()), "nsclc");
    let chance = 100.0 * made["response_probability"].as_f64().unwrap();
    assert!(shown.contains(&format!("{chance:.0}%")), "{chance}: {shown}");

    browser.click("The case, and its history");
    browser.click("Edit, or record the outcome");
    browser.fill("bor", "PR");
    assert_fits(&browser, "edit");
    browser.fill("tmb", "12\n");
    let shown = browser.shows("Using data up to");
    assert!(shown.contains("Best response") && shown.contains("Superseded"), "{shown}");
    assert_eq!(server.api.get("/v1/cases?has_outcome=true").expect(200)["items"][0]["outcome"]["bor"], "PR");
    assert_fits(&browser, "history");

    browser.click("Cases");
    browser.shows("synthetic-example");
    assert_fits(&browser, "cases");
    browser.fill("q", "synthetic\n");
    wait_until("the search was sent", || browser.evaluate("location.search") == "?q=synthetic");
    assert!(!browser.shows("synthetic-example").contains(MARKUP));
    browser.click("Sign out");
    browser.shows("API key");
    browser.open(&format!("{}/console", server.api.url));
    browser.shows("API key");
}

#[test]
#[ignore = "needs Chromium"]
fn an_analyst_scores_a_table_and_reads_the_models_and_a_failure() {
    let server = Server::start();
    let browser = signed_in(&server);
    let open = |path: &str| browser.open(&format!("{}/console{path}", server.api.url));
    open("/batches");
    assert_fits(&browser, "batches");
    browser.fill("table", &save(server.data.path(), "cohort.csv", format!("case_id,pdl1_tps\nA,60\n{MARKUP},160\n")));
    browser.click("Score the table");
    assert!(browser.shows("1 scored, 1 with errors").contains(MARKUP));
    assert_fits(&browser, "batch");
    for (path, words) in [("models", "nsclc"), ("models/nsclc", "AUC"), ("studies", "Studies"), ("api", "/v1/cases")] {
        open(&format!("/{path}"));
        browser.shows(words);
        assert_fits(&browser, &path.replace('/', "-"));
    }
    let patients = read_rows(&text(SYNTHETIC.join("cohort.csv")));
    let facts = |row: &Row| format!("{},{},{}\n", row["case_id"], row["pdl1_tps"], row["bor"]);
    let table = "case_id,pdl1_tps,bor\n".to_owned() + &String::from_iter(patients.iter().map(facts));
    let cohort = server.api.send("POST", "/v1/cohorts", &[], table).expect(201)["id"].take();
    let task = serde_json::json!({"task": "evaluate", "model": "nsclc"});
    let job =
        server.api.post(&format!("/v1/cohorts/{}/jobs", cohort.as_str().unwrap()), &task).expect(202)["id"].take();
    open(&format!("/studies/{}", job.as_str().unwrap()));
    browser.shows("AUC");
    assert_fits(&browser, "study");
    let failed = server.api.predict(&server.api.create_case(&serde_json::json!({})), "nsclc");
    open(&format!("/predictions/{}", failed["id"].as_str().unwrap()));
    assert!(!browser.shows(&failed["error"]["detail"].as_str().unwrap()[1..]).contains("chance of"));
    assert_fits(&browser, "failed");
}

#[test]
#[ignore = "needs Chromium"]
fn a_full_report_prints_on_one_sheet_and_fetches_nothing() {
    let (folder, browser) = (tempfile::tempdir().unwrap(), Browser::start());
    run(&["predict", &repository("examples/patient/cohort.csv"), "--report", &text(&folder)]);
    browser.open(&format!("file://{}", text(folder.path().join("SYN-0001.html"))));
    browser.shows("chance of response");
    assert_fits(&browser, "report");
    assert_eq!(browser.evaluate("performance.getEntriesByType('resource').length"), 0);
    assert_eq!([browser.sheets(21.0, 29.7), browser.sheets(21.59, 27.94)], [1, 1], "A4 and US Letter");
}

#[test]
#[ignore = "needs Chromium"]
fn a_page_shows_what_its_prediction_waits_for_and_then_its_report() {
    let (mut system, browser) = (SixProcesses::start(), Browser::start());
    let case = system.api.create_example();
    system.stop("genomics", nix::sys::signal::Signal::SIGKILL);
    browser.open(&system.api.url);
    browser.fill("key", &format!("{ADMIN_KEY}\n"));
    browser.shows("Score the example");
    browser.open(&(system.api.url.clone() + &case.replace("/v1", "/console")));
    browser.click("Score");
    browser.shows("Waiting: ");
    assert_fits(&browser, "waiting");
    system.launch("genomics");
    browser.shows("chance of response");
}
