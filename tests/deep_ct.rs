//! Deep-CT, on synthetic chests. Its accuracy takes minutes to train for, and is in the slow tier.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::jobs::{create_cohort, finished};
use crate::support::*;

fn within(name: &str) -> String {
    text(CHESTS.join(name))
}

fn report() -> Value {
    serde_json::from_slice(&std::fs::read(within("report.json")).unwrap()).unwrap()
}

fn edited(folder: &std::path::Path, edit: impl FnMut(usize, &mut Row)) -> String {
    edited_cohort(&CHESTS, "ct", folder, edit)
}

#[test]
fn the_report_has_each_of_the_papers_analyses_on_the_test_set() {
    let (report, html) = (report(), std::fs::read_to_string(within("report.html")).unwrap());
    let own = &report["deep_ct"];
    assert_eq!(
        (&own["split"], &report["patients"], &report["outcome"]),
        (&json!([48, 8, 24]), &json!(24), &json!("os"))
    );
    let named = |key: &str| Vec::from_iter(own[key].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()));
    let subnetworks = "densenet,unet,autoencoder,clustering";
    let ablations = "without densenet,without unet,without autoencoder,without clustering";
    assert_eq!(
        named("rankings").join(","),
        format!("{subnetworks},voting,attention,clustering,trees,{ablations},deep-ct,benchmark,composite")
    );
    let [trees, deep_ct, benchmark, composite] = [7, 12, 13, 14].map(|place| &own["rankings"][place]);
    assert_eq!((&trees["os"], &composite["os"]["value"]), (&deep_ct["os"], &report["c_index"]));
    assert!(benchmark["net_reclassification"]["value"].is_number() && deep_ct["pfs"]["value"].is_number());
    assert_eq!(
        own["joint_groups"].as_array().unwrap().iter().map(|it| it["patients"].as_u64().unwrap()).sum::<u64>(),
        24
    );
    assert!(
        ["LIPI", "kras_driver", "lungs_original_firstorder_Variance"].iter().all(|it| named("correlates").contains(it))
    );
    assert!(
        report["subgroups"].as_array().unwrap().len() >= 3
            && html.contains("OS by joint group")
            && !html.contains("SYN-")
    );
}

#[test]
fn a_prediction_has_curves_subnetworks_and_a_map_and_needs_no_clinical_facts() {
    let folder = tempfile::tempdir().unwrap();
    let table = format!(
        "case_id,test_case,ecog,ct\nboth,1,2,{0}\nscan,1,,{0}\nfacts,1,2,\nlesion,1,2,{1}",
        within("SYN-0001.nii.gz"),
        example("ct.nii.gz")
    );
    let scored = run_json(&[
        "predict",
        &save(folder.path(), "cases.csv", table),
        "--model",
        &within("model"),
        "--maps",
        &text(&folder),
    ]);
    let [both, scan, facts, lesion] = [0, 1, 2, 3].map(|place| &scored[place]);
    assert_eq!((&both["chest"], &both["chest"]["score"]), (&scan["chest"], &both["inputs"]["deep_ct_score"]));
    assert!(both["survival"].as_array().unwrap().len() == 2 && scan["risk"].is_number() && both["unused"] == json!([]));
    assert_eq!(both["chest"]["subnetworks"].as_object().unwrap().len(), 4);
    assert_eq!(image::open(folder.path().join(both["chest"]["attention_map"].as_str().unwrap())).unwrap().width(), 768);
    assert!(facts["chest"].is_null() && facts["warnings"].to_string().contains("scored without chest"));
    assert!(lesion["error"].as_str().unwrap().contains("shows no lungs"), "{lesion}");
}

#[test]
fn a_scan_of_part_of_the_lungs_is_flagged_and_an_old_one_is_not_used() {
    let (folder, mut scan) = (tempfile::tempdir().unwrap(), Vec::new());
    let file = std::fs::File::open(within("SYN-0001.nii.gz")).unwrap();
    std::io::copy(&mut flate2::read::GzDecoder::new(file), &mut scan).unwrap();
    // The header's count of slices.
    scan[46] = 26;
    scan.truncate(352 + 2 * 80 * 56 * 26);
    save(folder.path(), "part.nii", scan);
    let cases = save(
        folder.path(),
        "cases.csv",
        "case_id,test_case,ecog,index_date\nrecent,1,1,2024-03-30\nold,1,1,2024-04-02",
    );
    let files = save(
        folder.path(),
        "files.csv",
        "case_id,kind,path,date\nrecent,ct,part.nii,2024-01-01\nold,ct,part.nii,2024-01-01",
    );
    let scored = rows(&run(&["predict", &cases, "--files", &files, "--model", &within("model")]));
    assert!(scored[0]["warnings"].contains("the lungs run beyond") && !scored[0]["deep_ct_score"].is_empty());
    assert!(scored[1]["warnings"].contains("over 90 days") && scored[1]["deep_ct_score"].is_empty());
}

#[test]
fn a_killed_training_resumes_to_the_same_model_and_leaves_no_checkpoint() {
    let (folder, cohort) = (tempfile::tempdir().unwrap(), within("cohort.csv"));
    let (cache, model, checkpoints) =
        (text(&folder), text(folder.path().join("model")), folder.path().join("checkpoints"));
    let mut train = Command::new(BINARY);
    train.args(["train", &cohort, "--cache", &cache, "--out", &model]).args(QUICK_DEEP_CT).stdout(Stdio::null());
    let mut first = train.stderr(Stdio::null()).spawn().unwrap();
    wait_until("the first DenseNet is kept", || {
        files_under(&checkpoints).iter().any(|path| path.ends_with("densenet_1_of_3"))
    });
    first.kill().unwrap();
    assert!(!first.wait().unwrap().success());
    let said = String::from_utf8(train.stderr(Stdio::piped()).output().unwrap().stderr).unwrap();
    assert!(
        said.contains("resuming densenet_1_of_3") && said.contains(report()["model"]["version"].as_str().unwrap()),
        "{said}"
    );
    assert!(files_under(&checkpoints).is_empty());
}

#[test]
fn the_score_is_a_modality_of_dyam_and_what_cannot_be_trained_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let cohort = edited(folder.path(), |place, row| row.extend((place % 8 == 0).then(|| ("ct".into(), String::new()))));
    let model = text(folder.path().join("model"));
    let options =
        ["--modality=scan=deep_ct_score", "--modality=clinical=ecog", "--ct-epochs=1", "--ensemble=attention"];
    let report = run_json(&[&["train", &cohort, "--cache", &text(&folder), "--out", &model][..], &options].concat());
    assert_eq!(
        [&report["method"], &report["deep_ct"]["outcome"], &report["deep_ct"]["ensemble"]],
        ["dyam", "pfs", "attention"]
    );
    let scored = rows(&run(&["predict", &cohort, "--model", &model, "--cache", &text(&folder)]));
    assert!(scored[0]["scan_attention"].is_empty() && number(&scored[1], "scan_attention") > 0.0);

    let refusals = [
        ("--folds=5", "one 6:1:3 split"),
        ("--outcome=response", "deep-ct predicts pfs or os"),
        ("--preset=paper", "needs a GPU"),
        ("--ct-batch=1", "batches of 2"),
        ("--modality=all=deep_ct_score,ecog", "by itself"),
    ];
    let refused = |cohort: &str, option| {
        refusal(&["cross-validate", cohort, "--method=deep-ct", "--cache", &text(&folder), option])
    };
    for (option, cause) in refusals {
        assert!(refused(&cohort, option).contains(cause), "{option}");
    }
    let few = edited(folder.path(), |place, row| row.extend((place > 25).then(|| ("os_event".into(), "0".into()))));
    assert!(refused(&few, "--seed=0").contains("Deep-CT needs 30 in all"));
}

#[test]
fn stored_cases_train_the_command_lines_model_which_then_gives_a_map_over_http() {
    let (Server { api, data, .. }, folder) = (&Server::start(), tempfile::tempdir().unwrap());
    let (mut table, mut cases) = (read_rows(&within("cohort.csv")), Vec::new());
    for row in &mut table {
        let case = api.create_case(&json!({"case_id": row["case_id"], "test_case": true}));
        api.upload(&case, "kind=ct", &within(&row.remove("ct").unwrap())).expect(201);
        cases.push(case);
    }
    let cohort = create_cohort(
        api,
        "stored_cases=true",
        &std::fs::read_to_string(save_rows(folder.path(), "t.csv", &table)).unwrap(),
    );
    let design = json!({"method": "deep-ct", "chest": {"ct_epochs": 2}});
    let job = finished(
        api,
        &cohort,
        &json!({"task": "train", "name": "chest", "design": design, "purpose": {"curves": ["pfs"]}}),
    );
    assert_eq!(job["result"]["deep_ct"], report()["deep_ct"], "{job}");
    assert!(files_under(data.path()).iter().all(|path| !text(path).contains("/checkpoints/")));
    let map = api.predict(&cases[0], "chest")["chest"]["attention_map"].clone();
    assert_eq!(image::load_from_memory(&api.get(map.as_str().unwrap()).bytes).unwrap().width(), 768);
}

mod slow {
    use super::*;

    fn c_index(report: &Value) -> f64 {
        report["c_index"].as_f64().unwrap()
    }

    #[test]
    #[ignore = "slow"]
    fn the_small_preset_finds_the_planted_texture_and_nothing_in_shuffled_outcomes() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| text(folder.path().join(name));
        // The paper has 916.
        let [cohort, other] =
            ["0", "1"].map(|seed| run(&["synthesize", &path(seed), "--chest", "--patients=900", "--seed", seed]));
        let (cohort, other, cache) = (cohort.trim(), other.trim(), format!("--cache={}", path("cache")));
        let report = run_json(&["train", cohort, "--method=deep-ct", &cache, "--out", &path("model")]);
        let [deep_ct, benchmark, composite] =
            [12, 13, 14].map(|at| report["deep_ct"]["rankings"][at]["os"]["value"].as_f64().unwrap());
        println!("test set: Deep-CT {deep_ct:.3}, benchmark {benchmark:.3}, composite {composite:.3}");
        assert!(composite > benchmark + 0.05 && composite > deep_ct);

        // The report does not say who was in the test set, so the planted risk is met on new patients.
        let unseen = read_rows(other);
        let scored = rows(&run(&["predict", other, "--model", &path("model")]));
        let followed =
            |row: &Row| immunofuse_stats::Followed { time: number(row, "os_months"), event: row["os_event"] == "1" };
        let [ours, planted] = [(&scored, "deep_ct_score"), (&unseen, "planted_mottling")].map(|(table, column)| {
            let risks = Vec::from_iter(table.iter().map(|row| number(row, column)));
            immunofuse_stats::harrell_c(&risks, &Vec::from_iter(unseen.iter().map(followed))).unwrap().value
        });
        println!("new patients: Deep-CT {ours:.3}, planted {planted:.3}");
        assert!(ours > planted - 0.05);

        let mut table = read_rows(cohort);
        let scans = Vec::from_iter(table.iter().map(|row| row["ct"].clone()));
        table
            .iter_mut()
            .zip(immunofuse_stats::shuffled(900, 1))
            .for_each(|(row, from)| _ = row.insert("ct".into(), scans[from].clone()));
        let shuffled = save_rows(&folder.path().join("0"), "shuffled.csv", &table);
        let null =
            run_json(&["cross-validate", &shuffled, "--method=deep-ct", "--modality=chest=deep_ct_score", &cache]);
        println!("shuffled: {:.3} ({} to {})", c_index(&null), null["interval_low"], null["interval_high"]);
        assert!((c_index(&null) - 0.5).abs() < 0.05);
    }
}
