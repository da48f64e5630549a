//! Huge inputs and many faults. Run with `.ci/slow`.

use std::io::Read;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::*;

fn peak_megabytes(process: &Process) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1_024
}

#[test]
#[ignore = "slow"]
fn a_three_gibibyte_upload_is_streamed() {
    let server = Server::start();
    let case = server.api.create_case(&json!({}));
    let mut zeros = std::io::repeat(0).take(3 << 30);
    let stored = server
        .api
        .send("POST", &format!("{case}/files?kind=he_slide"), &[], ureq::SendBody::from_reader(&mut zeros))
        .expect(201);
    // From `head -c 3G /dev/zero | sha256sum`.
    assert_eq!(stored["sha256"], "305b66a59d15b252092fbda9d09711230c429f351897cbd430e7b55a35fd3b97");
    assert!(peak_megabytes(&server.process) < 200);
}

#[test]
#[ignore = "slow"]
fn a_cohort_of_a_hundred_thousand_shares_one_maf() {
    let folder = tempfile::tempdir().unwrap();
    let each = |line: fn(u32) -> String| (0..100_000).map(line).collect::<String>();
    let mutations = each(|n| format!("TP53\tMissense_Mutation\tS{n}\n").repeat(1 + n as usize % 9));
    save(folder.path(), "all.maf", format!("Hugo_Symbol\tVariant_Classification\tTumor_Sample_Barcode\n{mutations}"));
    let cohort = format!("sample_id,panel_mb,mutations\n{}", each(|n| format!("S{n},1,all.maf\n")));
    let scored = rows(&run(&["predict", &save(folder.path(), "cohort.csv", cohort)]));
    assert!((9..100_000).all(|n| number(&scored[n], "score") == number(&scored[n % 9], "score")));
    assert!(number(&scored[8], "response_probability") > number(&scored[0], "response_probability"));
}

#[test]
#[ignore = "slow"]
fn jobs_accepted_while_each_process_is_killed_in_turn_all_give_the_same_score() {
    let mut system = SixProcesses::start();
    let expected = system.api.predict(&system.api.create_example(), "synthetic");
    let mut accepted = Vec::new();
    for name in ["radiology", "pathology", "genomics", "lab-series", "fusion", "gateway"].repeat(2) {
        let cases: Vec<_> = (0..10).map(|_| system.api.create_example()).collect();
        accepted.extend(cases.iter().map(|case| system.api.submit(case, "synthetic")));
        system.stop(name, Signal::SIGKILL);
        system.launch(name);
    }
    for prediction in accepted {
        crate::six_processes::assert_same_numbers(&system.api.result(&prediction), &expected);
    }
}
