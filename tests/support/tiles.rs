use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use immunofuse_networks::encoders::{Architecture, Encoder, ResnetShape};
use serde_json::json;

use super::{run, save, shared_folder, text};

/// Within `encoders` of [`H_AND_E`].
pub const ENCODER: &str = "site/tiny";

/// A small ResNet with random weights, saved as timm publishes one. It gives the digest.
pub fn tiny_encoder(folder: &Path) -> String {
    let shape = ResnetShape { blocks: vec![1, 1], bottleneck: false, stem_width: 16 };
    let Encoder { card, weights, .. } = Encoder::untrained(Architecture::Resnet(shape), 96, 1).unwrap();
    let config = json!({"architecture": "resnet6", "pretrained_cfg": {"input_size": [3, 96, 96], "mean": card.mean, "std": card.std}});
    std::fs::create_dir_all(folder).unwrap();
    save(folder, "config.json", config.to_string());
    save(folder, "model.safetensors", weights);
    card.sha256
}

/// A folder with the synthetic H&E cohort, a tissue classifier from its annotations in `tissue`, and in `model` the
/// paper's pipeline on both.
pub static H_AND_E: LazyLock<PathBuf> = LazyLock::new(|| {
    shared_folder("he", |folder| {
        let cohort = run(&["synthesize", &text(folder), "--patients", "60", "--he"]);
        let [encoder, annotated, tissue, model] =
            [&format!("encoders/{ENCODER}"), "annotated.csv", "tissue", "model"].map(|name| text(folder.join(name)));
        tiny_encoder(Path::new(&encoder));
        run(&["tiles", "train", &annotated, "--encoder", &encoder, "--out", &tissue]);
        let method = ["--method=tiles", "--repeats=1", "--curves=pfs", "--encoder", &encoder, "--tissue", &tissue];
        run(&[&["train", cohort.trim(), "--out", &model][..], &method].concat());
    })
});
