//! Huge inputs and many faults. Run with `.ci/slow`.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use nix::sys::signal::Signal;
use serde_json::json;

use crate::gateway::{batches, uploads};
use crate::support::*;

fn try_peak_megabytes(process: impl std::fmt::Display) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM"))?;
    Some(line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1_024)
}

fn peak_megabytes(process: impl std::fmt::Display) -> u64 {
    try_peak_megabytes(process).unwrap()
}

#[test]
#[ignore = "slow"]
fn a_three_gibibyte_upload_is_streamed() {
    let server = Server::start();
    let case = server.api.create_case(&json!({}));
    let slide = std::fs::File::open(repository("services/pathology/fixtures/strips.tif")).unwrap();
    let mut zeros = slide.chain(std::io::repeat(0)).take(3 << 30);
    let stored = server
        .api
        .send("POST", &format!("{case}/files?kind=he_slide"), &[], ureq::SendBody::from_reader(&mut zeros))
        .expect(201);
    // From `cat strips.tif /dev/zero | head -c 3G | sha256sum`.
    assert_eq!(stored["sha256"], "18e51bcca6b0e1d10d6e3f807f99fcf9b9e42efa26dcce15651bb8098ae8fde6");
    assert!(peak_megabytes(server.process.id()) < 200);
}

#[test]
#[ignore = "slow"]
fn a_four_gibibyte_upload_resumes_after_a_cut_and_a_dead_gateway() {
    let (mut system, length) = (SixProcesses::start(), 4 << 30);
    let from = |offset: u64| {
        let mut slide = std::fs::File::open(repository("services/pathology/fixtures/strips.tif"))
            .unwrap()
            .chain(std::io::repeat(0))
            .take(length);
        std::io::copy(&mut slide.by_ref().take(offset), &mut std::io::sink()).unwrap();
        slide
    };
    // From `cat strips.tif /dev/zero | head -c 4G | sha256sum`.
    let (case, sha256) =
        (system.api.create_case(&json!({})), "0dd110fb1b1e6c91a855f0347fab5fdd682501156971b19ed10893475cc44f9d");
    let upload = uploads::begin(&system.api, &case, &format!("kind=he_slide&sha256={sha256}"), length);
    drop(uploads::send_part(&system.api, &upload, (0, length), from(0).take(1_500_000_000)));
    wait_until("what had come was kept", || uploads::offset(&system.api, &upload) == 1_500_000_000);
    let _sending = uploads::send_part(
        &system.api,
        &upload,
        (1_500_000_000, length - 1_500_000_000),
        from(1_500_000_000).take(1 << 30),
    );
    let before = peak_megabytes(system.processes["gateway"].id());
    system.stop("gateway", Signal::SIGKILL);
    system.launch("gateway");

    let offset = uploads::offset(&system.api, &upload);
    assert!(offset > 2_400_000_000);
    uploads::append(&system.api, &upload, offset, ureq::SendBody::from_reader(&mut from(offset))).expect(204);
    assert_eq!(system.api.get(&case).expect(200)["files"][0]["sha256"], sha256);
    let peak = before.max(peak_megabytes(system.processes["gateway"].id()));
    println!("the gateway's peak was {peak} MB");
    assert!(peak < 200);
}

#[test]
#[ignore = "slow"]
fn a_batch_scores_each_row_once_though_its_processes_die_and_its_memory_stays_flat() {
    let mut system = SixProcesses::start();
    let peaks = [20_000, 200_000].map(|rows| {
        let batch = batches::submit(&system.api, "", &batches::table(rows));
        system.api.lines(&format!("{batch}/events")).for_each(drop);
        assert_eq!(system.api.lines(&format!("{batch}/results")).count(), rows + 1);
        ["gateway", "fusion"].map(|name| peak_megabytes(system.processes[name].id()))
    });
    assert!((0..2).all(|process| peaks[1][process] < peaks[0][process] + 50), "{peaks:?}");

    let (table, folder) = (batches::table(100_000), tempfile::tempdir().unwrap());
    let batch = batches::submit(&system.api, "", &table);
    for (name, scored) in [("gateway", 10_000), ("fusion", 30_000), ("gateway", 50_000)] {
        wait_until("the batch had moved on", || system.api.get(&batch).body["scored"].as_u64() > Some(scored));
        system.stop(name, Signal::SIGKILL);
        system.launch(name);
    }
    assert_eq!(system.api.result(&batch)["scored"], 100_000);
    assert!(
        system
            .api
            .lines(&format!("{batch}/results"))
            .eq(run(&["predict", &save(folder.path(), "table.csv", table)]).lines())
    );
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

#[test]
#[ignore = "slow"]
fn a_study_that_loses_its_gateway_or_fusion_runs_again_and_gives_the_same_result() {
    let mut system = SixProcesses::start();
    let cohort = crate::jobs::create_cohort(&system.api, "", &crate::jobs::table_of_facts());
    let task = json!({"task": "study", "design": {"repeats": 200}});
    let mut results = ["", "fusion", "gateway"].into_iter().map(|name| {
        let job = crate::jobs::submit(&system.api, &cohort, &task);
        wait_until("the study began", || system.api.get(&job).body["status"] == "running");
        if !name.is_empty() {
            system.stop(name, Signal::SIGKILL);
            system.launch(name);
        }
        system.api.result(&job)["result"].take()
    });
    let expected = results.next().unwrap();
    assert!(expected["auc"].is_f64() && results.all(|result| result == expected));
}

#[test]
#[ignore = "slow"]
fn a_long_scan_with_a_small_lesion_needs_under_a_gigabyte() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, kind: &str, row: &dyn Fn(usize, usize) -> Vec<u8>| {
        let mut file = std::io::BufWriter::new(std::fs::File::create(folder.path().join(name)).unwrap());
        let geometry = "NDims = 3\nDimSize = 512 512 600\nElementSpacing = 0.7 0.7 0.6";
        writeln!(file, "{geometry}\nElementType = {kind}\nElementDataFile = LOCAL").unwrap();
        (0..512 * 600).for_each(|n| file.write_all(&row(n % 512, n / 512)).unwrap());
        text(folder.path().join(name))
    };
    let scan = write("scan.mha", "MET_SHORT", &|y, z| {
        (0..512).flat_map(|x| (((x * y + z * z) % 300) as i16 - 200).to_le_bytes()).collect()
    });
    let mask = write("mask.mha", "MET_UCHAR", &|y, z| {
        (0..512).map(|x| u8::from([x, y, z].iter().all(|at| (200..230).contains(at)))).collect()
    });
    let arguments = ["features", "ct", &scan, &mask, "--recipe=all-1688", "--perturbations=10"];
    let mut command = Command::new(BINARY).args(arguments).stdout(Stdio::piped()).spawn().unwrap();
    // The table is more than a pipe holds, so the process is still there to be measured once its work is done.
    let (mut output, mut table) = (command.stdout.take().unwrap(), String::new());
    output.by_ref().take(1).read_to_string(&mut table).unwrap();
    assert!(peak_megabytes(command.id()) < 1_000);
    output.read_to_string(&mut table).unwrap();
    assert!(command.wait().unwrap().success() && rows(&table).len() == 11);
}

/// The command's peak memory while it reads `lines` lines from a file.
fn peak_while_reading(arguments: &[&str], header: &str, lines: u32, line: impl Fn(u32) -> String) -> u64 {
    let folder = tempfile::tempdir().unwrap();
    let mut file = std::io::BufWriter::new(std::fs::File::create(folder.path().join("input")).unwrap());
    write!(file, "{header}").unwrap();
    (0..lines).for_each(|number| writeln!(file, "{}", line(number)).unwrap());
    drop(file);
    let mut command = Command::new(BINARY);
    command.arg("features").args(arguments).arg(folder.path().join("input"));
    let (mut child, mut peak) = (command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), 0);
    // A process that has ended keeps its status file, without the line on memory, until it is waited for.
    while let Some(megabytes) = try_peak_megabytes(child.id()) {
        peak = megabytes;
    }
    assert!(child.wait().unwrap().success());
    peak
}

#[test]
#[ignore = "slow"]
fn memory_stays_flat_at_ten_times_the_variants_or_patients() {
    let maf = |n: u32| format!("TTN\tMissense_Mutation\tS{}\t{n}", n % 100);
    let vcf = |n| format!("2\t{n}\t.\tA\tG\t.\tPASS\tANN=G|missense_variant||TTN");
    let ndjson = |n| {
        let (subject, quantity) = (json!({"reference": format!("Patient/{n}")}), json!({"value": 38, "code": "g/L"}));
        let resource = json!({"resourceType": "Observation", "subject": subject, "code": {"coding": [{"code": "1751-7"}]},
            "effectiveDateTime": "2024-03-04", "valueQuantity": quantity});
        resource.to_string()
    };
    for (arguments, header, line) in [
        (
            &["genomics"][..],
            "Hugo_Symbol\tVariant_Classification\tSample_ID\tStart_Position\n",
            &maf as &dyn Fn(u32) -> String,
        ),
        (&["genomics"], "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n", &vcf),
        (&["labs", "--patient=7"], "", &ndjson),
    ] {
        let [small, large] = [300_000, 3_000_000].map(|lines| peak_while_reading(arguments, header, lines, line));
        assert!(small > 0 && large <= small + 5, "{header}: {small} MB, and then {large} MB");
    }
}
