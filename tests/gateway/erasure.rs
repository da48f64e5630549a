use nix::sys::signal::Signal;
use serde_json::json;

use super::{batches, uploads};
use crate::jobs::{create_cohort, submit, table_of_facts};
use crate::support::*;

const NAME: &str = "Quillfeather";

#[test]
fn after_erasure_only_the_audit_trail_has_the_cases_id_and_nothing_has_its_patient() {
    let (data, receiver) = (tempfile::tempdir().unwrap(), Mock::start(|_| ("503 Service Unavailable", String::new())));
    let log = std::fs::File::create(data.path().join("server.log")).unwrap();
    let server = Server::start_in(data, |command| _ = command.env("RUST_LOG", "debug").stderr(log));
    let (api, key) = (&server.api, [("Idempotency-Key", NAME)]);
    api.post("/v1/tenants/default/destinations", &json!({"url": receiver.url})).expect(201);
    api.post("/v1/webhooks", &json!({"url": receiver.url})).expect(201);
    let mut facts = patient_case(NAME, NAME);
    facts["clinical"]["remark"] = NAME.into();
    let id = api.send("POST", "/v1/cases", &key, facts.to_string()).expect(201)["id"].as_str().unwrap().to_owned();
    let (case, kept) = (format!("/v1/cases/{id}"), api.create_case(&patient_case("kept", "2")));
    api.post("/v1/cases", &facts).refused(409, "taken");
    api.patch(&kept, 1, &json!({"case_id": NAME})).refused(409, "taken");
    api.get(&format!("/v1/cases?q={NAME}")).expect(200);
    api.post("/fhir", &bundle(NAME, &[albumin("Patient/p", 38)])).expect(200);
    api.send("POST", "/hl7", &[], oru(&format!("{NAME}^^^&1.2.3&ISO"), 3.8)).expect(200);
    stow(api, "/dicomweb/studies", &[], &[slice([NAME, MRN], "1.2", 0, "CT")]).expect(200);
    let upload = uploads::begin(api, &case, &format!("kind=labs&sha256={}", "0".repeat(64)), 99);
    uploads::append(api, &upload, 0, NAME).expect(204);
    assert_eq!(api.predict(&case, "nsclc")["status"], "succeeded");
    api.send("POST", "/v1/batches/of-cases", &[("Prefer", "wait=60")], r#"{"filter": {}}"#).expect(201);

    // Work that has the patient is running when they are erased.
    let cohort = create_cohort(api, "", &table_of_facts().replace("SYN-0007", NAME));
    api.send("POST", &format!("{cohort}/features"), &[], format!("case_id;size\n{NAME};4,5\nSYN-0008;2,5\n"))
        .expect(201);
    let endless = submit(api, &cohort, &json!({"task": "study", "design": {"method": "auto", "repeats": 9_000}}));
    wait_until("the job began", || api.get(&endless).body["status"] == "running");
    let batch = batches::submit(api, "", &(batches::table(5_000) + NAME + ",NSCLC,5,,\n"));
    let (_predicting, mut sending) =
        (api.submit(&case, "nsclc"), uploads::send_part(api, &upload, (12, 87), NAME.as_bytes()));
    let traces = || {
        let holds = |text: &str| text.contains(NAME) || text.contains(&hex::encode(NAME));
        let rows =
            server.dump().into_iter().filter(|row| holds(row) || row.contains(&id) && !row.starts_with("public.audit"));
        let store = walkdir::WalkDir::new(server.data.path().join("store"))
            .into_iter()
            .flatten()
            .map(walkdir::DirEntry::into_path);
        let files = store.chain(["server.log", "postgres/postgres.log"].map(|log| server.data.path().join(log)));
        let is_trace = |path: &std::path::PathBuf| {
            text(path).contains(&id) || holds(&String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()))
        };
        Vec::from_iter(rows.chain(files.filter(is_trace).map(text)))
    };
    assert!(traces().len() > 20, "{:?}", traces());
    api.delete(&case).expect(204);
    std::io::Write::write_all(&mut sending, &[b' '; 75]).unwrap();

    assert_eq!(api.result(&batch)["status"], "succeeded");
    api.delete(&endless).expect(204);
    let later = api.result(&submit(api, &cohort, &json!({"task": "cross-validate"})));
    assert_eq!([&later["result"]["patients"], &api.get(&cohort).expect(200)["cases"]], [119, 119], "{later}");
    wait_until("the second clearing had run", || {
        server.sql("SELECT 'a job' FROM graphile_worker.jobs WHERE task_identifier = 'erase'").is_empty()
    });
    assert_eq!(traces(), [] as [String; 0]);
    assert!(server.sql(&format!("SELECT action FROM audit WHERE \"case\" = '{id}'")).contains(&"erase_case".into()));
    assert_eq!(api.predict(&kept, "nsclc")["status"], "succeeded");
}

#[test]
fn a_job_that_loses_a_patient_begins_again_without_them_even_if_fusion_was_down() {
    let mut system = SixProcesses::start();
    let (case, cohort) =
        (system.api.create_case(&json!({"case_id": "SYN-0007"})), create_cohort(&system.api, "", &table_of_facts()));
    system.processes["fusion"].signal(Signal::SIGSTOP);
    let job = submit(&system.api, &cohort, &json!({"task": "cross-validate"}));
    wait_until("the job began", || system.api.get(&job).body["status"] == "running");
    system.stop("fusion", Signal::SIGKILL);
    system.api.delete(&case).expect(204);
    system.launch("fusion");
    assert_eq!(system.api.result(&job)["result"]["patients"], 119);
}
