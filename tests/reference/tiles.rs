//! Pretrained encoders from the Hugging Face hub, on real tiles and a real slide.

use std::path::Path;

use immunofuse_networks::encoders::{self, Asker};
use serde_json::json;

use super::shared;
use crate::support::*;

/// As in encoders_with_pytorch.py.
fn pattern(side: usize) -> Vec<u8> {
    let sample = |at: usize| {
        let (y, x, colour) = (at / 3 / side, at / 3 % side, at % 3);
        ((x * x / (40 + 9 * colour) + y * y / 70 + x * y / 55) % 200 + (x / 7 + y / 5) % 2 * 55) as u8
    };
    (0..3 * side * side).map(sample).collect()
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn each_encoder_gives_pytorchs_embedding() {
    for name in ["inception-v3", "resnet18", "resnet50", "dinov2-small"] {
        let (encoder, expected) = (
            encoders::open(name, Asker::Client).unwrap(),
            std::fs::read(repository(&format!("tests/reference/embeddings/{name}.f32"))).unwrap(),
        );
        let ours = encoder.embed(&[pattern(encoder.card.side)]).unwrap();
        let gaps =
            ours.iter().zip(expected.as_chunks().0).map(|(ours, bytes)| (ours - f32::from_le_bytes(*bytes)).abs());
        let worst = gaps.fold(0.0, f32::max);
        assert!(4 * ours.len() == expected.len() && worst < 1e-4, "{name}: {worst}");
    }
}

/// With only these classes.
fn unpacked(archive: &str, folder: &Path, classes: &[&str]) -> String {
    let mut tar = std::process::Command::new("tar");
    tar.args(["xzf", &shared(&format!("pathology/tiles/{archive}.tar.gz")), "-C", &text(folder), "labels.csv"]);
    assert!(tar.args(classes).status().unwrap().success());
    text(folder)
}

fn held_out_aucs(tiles: &str, options: &[&str]) -> Vec<f64> {
    let model = tempfile::tempdir().unwrap();
    rows(&run(&[&["tiles", "train", tiles, "--out", &text(&model)], options].concat()))
        .iter()
        .map(|row| number(row, "auc"))
        .collect()
}

#[test]
#[ignore = "needs ../shared and the Hugging Face hub"]
fn the_default_classifier_tells_real_tissues_apart_in_tiles_that_it_has_not_seen() {
    let [camelyon, kather] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let aucs = held_out_aucs(&unpacked("pcam_train", camelyon.path(), &["tumor", "no_tumor"]), &[]);
    assert!(aucs.iter().all(|auc| *auc >= 0.85), "{aucs:?}");
    let tiles = unpacked("kather2016", kather.path(), &["tumor", "stroma", "lymphocytes"]);
    let aucs = held_out_aucs(&tiles, &["--groups", &format!("{tiles}/labels.csv")]);
    assert!(aucs.len() == 3 && aucs.iter().all(|auc| *auc >= 0.93), "{aucs:?}");
}

#[test]
#[ignore = "needs ../shared and the Hugging Face hub"]
fn a_real_slide_goes_from_upload_to_a_score_and_a_heat_map() {
    let (folder, data) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (cohort, model) =
        (run(&["synthesize", &text(&folder), "--he", "--patients=24"]), text(folder.path().join("he")));
    run(&["train", cohort.trim(), "--method=tiles", "--tiles=2", "--repeats=1", "--out", &model]);
    run(&["models", "add", &model, "--data-dir", &text(&data)]);
    // The model holds its encoder.
    let Server { api, .. } = &Server::start_in(data, |command| {
        _ = command.env("IMMUNOFUSE_ENCODER_DIR", folder.path()).env("HF_HUB_OFFLINE", "1")
    });
    let (case, slide) =
        (api.create_case(&json!({"test_case": true})), shared("pathology/slides/CMU-1-Small-Region.svs"));
    api.upload(&case, "kind=he_slide", &slide).expect(201);
    let prediction = api.predict(&case, "he");
    assert_eq!(prediction["slides"][0]["tiles"], rows(&run(&["features", "he", &slide])).len(), "{prediction}");
    assert!((0.0..1.0).contains(&prediction["response_probability"].as_f64().unwrap()));
    // It was trained on drawings, and says that this is not one.
    assert!(prediction["warnings"].to_string().contains("unlike those that the response classifier was trained on"));
    let map =
        image::load_from_memory(&api.get(prediction["slides"][0]["pictures"]["heat_map"].as_str().unwrap()).bytes)
            .unwrap();
    assert_eq!(map.height(), 1_024 + 16);
}
