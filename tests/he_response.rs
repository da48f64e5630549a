//! The pipeline of Johannet 2021, on the synthetic H&E cohort.

use std::path::Path;

use serde_json::{Value, json};

use crate::jobs::{create_cohort, finished};
use crate::support::*;

fn within(name: &str) -> String {
    text(H_AND_E.join(name))
}

fn analyse(command: &str, cohort: &str, options: &[&str]) -> Value {
    let networks = ["--encoder", &within(&format!("encoders/{ENCODER}")), "--tissue", &within("tissue"), "--repeats=1"];
    run_json(&[&[command, cohort][..], &networks, options].concat())
}

fn edited(folder: &Path, edit: impl FnMut(usize, &mut Row)) -> String {
    edited_cohort(&H_AND_E, "he_slide", folder, edit)
}

fn codes(prediction: &Value) -> Vec<&str> {
    prediction["warnings"].as_array().unwrap().iter().map(|warning| warning["code"].as_str().unwrap()).collect()
}

#[test]
fn tiles_find_the_planted_nuclei_and_a_cache_changes_nothing() {
    let cache = tempfile::tempdir().unwrap();
    let report = || analyse("cross-validate", &within("cohort.csv"), &["--method=tiles", "--cache", &text(&cache)]);
    let first = report();
    assert!(first["auc"].as_f64().unwrap() > 0.85, "{}", first["auc"]);
    assert_eq!(first["modalities"]["he"], json!(["he_score"]));
    assert_eq!(first["modalities"]["clinical"].as_array().unwrap().len(), 3);
    let area = &first["nuclei"][2];
    assert_eq!(area["measure"], "nucleus_area_um2");
    assert!(area["means"][1].as_f64() > area["means"][0].as_f64() && area["p"].as_f64().unwrap() < 1e-6, "{area}");
    assert!(["sensitivity", "specificity"].iter().all(|it| first["roc_threshold"][it].as_f64().unwrap() > 0.65));
    assert!(first["survival"][0]["risk_groups"][0]["hazard_ratio"]["value"].as_f64().unwrap() > 1.5);
    // The tissue classifier's pass and the sample, for each slide.
    let kept = || {
        Vec::from_iter(files_under(cache.path()).into_iter().map(|path| path.metadata().unwrap().modified().unwrap()))
    };
    let before = kept();
    assert_eq!((before.len(), report(), kept()), (120, first, before));
}

#[test]
fn no_patients_tiles_are_learnt_from_and_then_scored() {
    // Each slide is two cases' and each outcome is arbitrary, so only memory could predict it.
    let folder = tempfile::tempdir().unwrap();
    let cohort = edited(folder.path(), |place, row| {
        let patient = place / 2;
        row.extend(
            [("patient_id", format!("P{patient}")), ("he_slide", within(&format!("SYN-{:04}.jpg", patient + 1)))]
                .map(|(name, cell)| (name.into(), cell)),
        );
        row.insert("bor".into(), ["PR", "PD"][patient % 2].into());
    });
    let tuned = ["--modality=he=he_score", "--method=tiles", "--fine-tune", "--epochs=1", "--folds=3", "--tiles=2"];
    for options in [&tuned[..2], &tuned] {
        let report = analyse("cross-validate", &cohort, options);
        assert!(report["interval_low"].as_f64().unwrap() < 0.5, "{}", report["auc"]);
    }
}

#[test]
fn the_slide_score_is_a_modality_of_dyam_and_stable_disease_can_be_left_out() {
    let folder = tempfile::tempdir().unwrap();
    let (cohort, model) = (
        edited(folder.path(), |place, row| row.extend((place % 6 == 0).then(|| ("he_slide".into(), String::new())))),
        text(folder.path().join("model")),
    );
    let options = [
        "--method=dyam",
        "--modality=slides=he_score",
        "--modality=clinical=ecog",
        "--without-stable",
        "--out",
        &model,
    ];
    let (report, table) = (analyse("train", &cohort, &options), read_rows(&cohort));
    let extremes = table.iter().filter(|row| row["bor"] != "SD").count();
    assert!(report["patients"] == extremes && extremes < 60);
    // Those without a slide have only ECOG's raw vote, so the held-out AUC is taken where there is one.
    let manifest: Value = serde_json::from_slice(&std::fs::read(format!("{model}/manifest.json")).unwrap()).unwrap();
    let by_slides = &manifest["heads"][0]["combinations"][0];
    assert!(
        by_slides["modalities"] == json!(["slides"]) && by_slides["ranking"].as_f64().unwrap() > 0.8,
        "{by_slides}"
    );
    assert_eq!(run_json(&["evaluate", &cohort, "--model", &model])["patients"], extremes);
    let scored = rows(&run(&["predict", &cohort, "--model", &model]));
    assert!(scored[0]["he_score"].is_empty() && scored[0]["warnings"].contains("scored without slides"));
    assert!(number(&scored[1], "slides_attention") > 0.0 && scored[1]["outcome"].contains("not merely stable"));

    let refusals = [
        (&["--outcome=pfs", "--method=cox", "--modality=he=he_score"][..], "train with --curves"),
        (&["--outcome=disease-control", "--without-stable"], "only for the outcome response"),
        (&["--modality=all=he_score,ecog", "--encoder", &within(&format!("encoders/{ENCODER}"))], "by itself"),
        (&["--tissue", &within("tissue")], "which no modality reads"),
    ];
    for (options, cause) in refusals {
        let said = refusal(&[&["cross-validate", &cohort][..], options].concat());
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
fn a_patients_score_is_the_mean_of_their_latest_ten_baseline_slides() {
    let folder = tempfile::tempdir().unwrap();
    let slide = |case: &str, number: u32, date: &str| {
        format!("{case},he_slide,{},{date},0.5\n", within(&format!("SYN-{number:04}.jpg")))
    };
    let mut files = String::from("case_id,kind,path,date,mpp\n");
    files.extend((1..=12).map(|number| slide("many", number, &format!("2024-01-{number:02}"))));
    files.extend([slide("many", 13, "2024-06-01"), slide("one", 12, "2024-01-01"), slide("drawn", 12, "2024-01-01")]);
    let stroma_only = image::open(within("SYN-0001.jpg")).unwrap().crop_imm(897, 0, 299, 598);
    stroma_only.save(folder.path().join("stroma.png")).unwrap();
    files += &format!("drawn,he_mask,{},,\none,he_slide,stroma.png,2024-01-02,0.5\n", within("regions.geojson"));
    let cohort = String::from_iter(["many", "one", "drawn"].map(|case| format!("{case},1,2024-03-01,1,anti-PD-1\n")));
    let cohort = save(folder.path(), "cohort.csv", format!("case_id,test_case,index_date,ecog,regimen\n{cohort}"));
    let (files, maps) = (save(folder.path(), "files.csv", files), folder.path().join("maps"));
    let scored =
        run_json(&["predict", &cohort, "--files", &files, "--model", &within("model"), "--maps", &text(&maps)]);

    let (slides, [many, one, drawn]) = (scored[0]["slides"].as_array().unwrap(), [0, 1, 2].map(|case| &scored[case]));
    assert!(
        slides
            .iter()
            .map(|it| it["file"].as_str().unwrap())
            .eq((3..=12).rev().map(|number| within(&format!("SYN-{number:04}.jpg"))))
    );
    let mean = slides.iter().map(|it| it["score"].as_f64().unwrap()).sum::<f64>() / 10.0;
    assert!((many["inputs"]["he_score"].as_f64().unwrap() - mean).abs() < 1e-12);
    assert!(["slide_cap", "not_baseline", "little_tumour"].iter().all(|code| codes(many).contains(code)));
    assert_eq!(many["unused"].as_array().unwrap().len(), 3);
    // The classifier finds just the four tiles that the annotation marks.
    assert_eq!((&slides[0]["tiles"], &one["slides"], &one["score"]), (&json!(4), &drawn["slides"], &drawn["score"]));
    assert!(codes(one).contains(&"no_tumour_found") && one["group"].as_str().unwrap().ends_with(" risk"));
    assert_eq!(files_under(&maps).len(), 30);
}

#[test]
fn over_http_a_slide_gets_the_command_lines_score_and_a_heat_map_that_erasure_removes() {
    let data = tempfile::tempdir().unwrap();
    ["model", "tissue"].iter().for_each(|name| _ = run(&["models", "add", &within(name), "--data-dir", &text(&data)]));
    let Server { api, data, .. } =
        &Server::start_in(data, |command| _ = command.env("IMMUNOFUSE_ENCODER_DIR", within("encoders")));
    let (table, mut cases) = (read_rows(&within("cohort.csv")), Vec::new());
    for row in &table[..30] {
        let clinical = json!({"ecog": row["ecog"], "regimen": row["regimen"]});
        cases.push(api.create_case(
            &json!({"case_id": row["case_id"], "cancer_type": "Melanoma", "test_case": true, "clinical": clinical}),
        ));
        api.upload(&cases[cases.len() - 1], "kind=he_slide&mpp=0.5", &within(&row["he_slide"])).expect(201);
    }
    let prediction = api.predict(&cases[0], "model");
    crate::six_processes::assert_same_numbers(
        &prediction,
        &run_json(&["predict", &within("cohort.csv"), "--model", &within("model")])[0],
    );
    let link = |kind: &str| prediction["slides"][0]["pictures"][kind].as_str().unwrap();
    for (kind, width) in [("heat_map", 1_024), ("lowest_tile", 192), ("highest_tile", 192)] {
        let picture = api.get(link(kind));
        assert_eq!(picture.headers["content-type"], "image/png");
        assert_eq!(image::load_from_memory(&picture.bytes).unwrap().width(), width);
    }
    api.get(&link("heat_map").replace(&cases[0], &cases[1])).refused(404, "picture");
    let computed = data.path().join("store/default").join(cases[0].trim_start_matches("/v1/")).join("blocks");
    let embeddings = files_under(&computed).into_iter().find(|path| path.extension().is_none()).unwrap();
    api.get(&format!("{}/pictures/{}", cases[0], text(embeddings.file_name().unwrap()))).refused(404, "picture");

    let outcomes = String::from_iter(table[..30].iter().map(|row| format!("{},{}\n", row["case_id"], row["bor"])));
    let cohort = create_cohort(api, "stored_cases=true", &format!("case_id,bor\n{outcomes}"));
    let train = |encoder: &str, tissue: &str| {
        let design = json!({"method": "tiles", "slides": {"encoder": encoder}, "tissue": [tissue], "repeats": 1});
        finished(api, &cohort, &json!({"task": "train", "name": "here", "design": design}))
    };
    assert!(
        train(&within(&format!("encoders/{ENCODER}")), "tissue")["error"].to_string().contains("there is no encoder")
    );
    assert!(train(ENCODER, &within("tissue"))["error"].to_string().contains("there is no tile model"));
    assert!(train(ENCODER, "tissue")["result"]["auc"].as_f64().unwrap() > 0.75);
    assert_eq!(api.predict(&cases[0], "here")["slides"][0]["tiles"], 4);

    api.delete(&cases[0]).expect(204);
    api.get(link("heat_map")).expect(404);
    wait_until("the pictures and embeddings were erased", || !computed.exists());
}
