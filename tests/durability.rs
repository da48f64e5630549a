//! The private Postgres. Its data folder here is one that only its owner may enter, as /root is.

use std::os::unix::process::CommandExt;
use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid, User};
use serde_json::json;

use crate::support::*;

fn postmaster(data: &Path) -> Option<Pid> {
    let text = std::fs::read_to_string(data.join("postgres/cluster/data/postmaster.pid")).ok()?;
    text.lines().next()?.parse().ok().map(Pid::from_raw)
}

#[test]
fn nothing_is_lost_to_kill_9_of_the_server_or_of_postgres() {
    let Server { api, mut process, data } = Server::start();
    let case = api.create_example();
    let prediction = api.predict(&case, "nsclc");
    let stored = api.get(&case).expect(200);
    assert!(
        std::fs::read_to_string(data.path().join("postgres/cluster/data/postmaster.opts"))
            .unwrap()
            .contains("fsync=on")
    );

    process.stop(Signal::SIGKILL);
    wait_until("Postgres stopped with the server", || postmaster(data.path()).is_none());
    let Server { api, mut process, data } = Server::start_in(data, |_| {});
    assert_eq!(api.get(&case).expect(200), stored);

    // Both at once, with no chance to write anything: a power cut, as near as a test comes.
    process.signal(Signal::SIGSTOP);
    kill(postmaster(data.path()).unwrap(), Signal::SIGKILL).unwrap();
    process.stop(Signal::SIGKILL);
    let Server { api, mut process, data } = Server::start_in(data, |_| {});
    assert_eq!(api.result(&format!("/v1/predictions/{}", prediction["id"].as_str().unwrap())), prediction);

    let killed = postmaster(data.path()).unwrap();
    kill(killed, Signal::SIGKILL).unwrap();
    wait_until("Postgres came back", || {
        postmaster(data.path()).is_some_and(|id| id != killed) && api.get(&case).status == 200
    });
    assert_eq!(api.predict(&case, "nsclc")["score"], prediction["score"]);

    assert!(process.stop(Signal::SIGINT).success());
    assert_eq!(postmaster(data.path()), None);
}

#[test]
fn an_ordinary_user_can_serve_from_a_deep_folder() {
    let folder = tempfile::tempdir().unwrap();
    let binary = text(folder.path().join("immunofuse"));
    // Copied by another process, because a file that this one has open for writing cannot be run.
    assert!(std::process::Command::new("cp").args([BINARY, &binary]).status().unwrap().success());
    let mut command = Process::command(&binary, &["serve"], &folder.path().join("deep".repeat(40)), "127.0.0.1:0");
    if Uid::effective().is_root() {
        let nobody = User::from_name("nobody").unwrap().unwrap();
        nix::unistd::chown(folder.path(), Some(nobody.uid), None).unwrap();
        command.uid(nobody.uid.as_raw()).gid(nobody.gid.as_raw()).current_dir("/");
    }
    let process = Process::start(&mut command);
    let api = Api::new(&process.url, ADMIN_KEY);
    assert_eq!(api.predict(&api.create_example(), "nsclc")["status"], "succeeded");
}

#[test]
fn a_second_server_needs_database_url_and_then_shares_the_cases() {
    let first = Server::start();
    let failure = |data: &Path, bin: &str| {
        let mut command = Process::command(BINARY, &["serve"], data, "127.0.0.1:0");
        String::from_utf8(command.env("IMMUNOFUSE_POSTGRES_BIN", bin).output().unwrap().stderr).unwrap()
    };
    assert!(failure(first.data.path(), "").contains("another server is using this data folder"));
    assert!(failure(&first.data.path().join("other"), "/nowhere").contains("apt install postgresql"));

    let url = first.database_url();
    let second =
        Process::start(Process::command(BINARY, &["serve"], first.data.path(), "127.0.0.1:0").env("DATABASE_URL", url));
    let case = first.api.create_case(&json!({"clinical": {"pdl1_tps": 60}}));
    assert_eq!(Api::new(&second.url, ADMIN_KEY).predict(&case, "nsclc")["status"], "succeeded");
}
