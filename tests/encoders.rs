//! Where an encoder's weights come from, and the device that it runs on.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use crate::support::*;

/// A stand-in for the hub that serves a folder's files for any repository, and cuts short those of `cut/short`.
fn hub(folder: &Path) -> String {
    let (listener, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), folder.to_owned());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let request =
                Vec::from_iter(BufReader::new(&stream).lines().map_while(|line| line.ok().filter(|it| !it.is_empty())));
            let (repository, file) = request[0].split(' ').nth(1).unwrap().split_once("/resolve/main/").unwrap();
            let bytes = std::fs::read(folder.join(file)).unwrap();
            write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", bytes.len()).unwrap();
            stream.write_all(&bytes[..bytes.len() - usize::from(repository == "/cut/short")]).unwrap();
        }
    });
    url
}

/// Whether training a tile model succeeded, and its standard error.
fn train(arguments: &[&str], variables: &[(&str, &str)]) -> (bool, String) {
    let (out, mut command) = (tempfile::tempdir().unwrap(), Command::new(BINARY));
    command.args(["tiles", "train", &text(H_AND_E.join("annotated.csv")), "--out", &text(&out)]).args(arguments);
    let output = command
        .env_remove("HF_HUB_OFFLINE")
        .env("NO_PROXY", "127.0.0.1")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    assert_ne!(output.status.code(), Some(101));
    (output.status.success(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn an_encoder_is_downloaded_once_and_only_the_pinned_weights_are_used() {
    let (published, copies) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (digest, url, folder) = (tiny_encoder(published.path()), hub(published.path()), text(&copies));
    let with = |encoder: &str, offline: &str| {
        train(
            &["--encoder", encoder],
            &[("HF_ENDPOINT", &url), ("IMMUNOFUSE_ENCODER_DIR", &folder), ("HF_HUB_OFFLINE", offline)],
        )
    };
    let refused = |encoder: &str, offline: &str, cause: &str| {
        let (succeeded, said) = with(encoder, offline);
        assert!(!succeeded && said.contains(cause), "{said}");
    };
    refused("lab/encoder", "1", &format!("With no internet, put its files in {folder}/lab/encoder"));
    assert!(with("lab/encoder", "0").0 && with(&format!("lab/encoder@{digest}"), "1").0);
    refused(&format!("lab/encoder@{}", "0".repeat(64)), "1", &format!("has the digest {digest}"));
    refused("resnet18", "0", "and not 80c49dee");
    refused("cut/short", "0", "cannot be downloaded");
    assert_eq!(files_under(&copies.path().join("cut")).len(), 0);
    refused("../up", "1", "there is no encoder");
}

#[test]
fn an_encoder_that_is_damaged_or_of_another_kind_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    tiny_encoder(folder.path());
    let config = std::fs::read_to_string(folder.path().join("config.json")).unwrap();
    let edits = [
        ("resnet6", "resnet26d", "is a 'resnet26d'"),
        ("resnet6", "inception_v3", "do not fit"),
        ("96", "0", "impossible"),
        ("mean", "m", "no usable"),
    ];
    for (old, new, cause) in edits {
        save(folder.path(), "config.json", config.replace(old, new));
        let said = train(&["--encoder", &text(&folder)], &[]).1;
        assert!(said.contains(cause), "{said}");
    }
    save(folder.path(), "config.json", config);
    save(folder.path(), "model.safetensors", "cut");
    assert!(train(&["--encoder", &text(&folder)], &[]).1.contains("cannot be read"));
}

#[test]
fn with_no_gpu_auto_says_that_it_uses_the_cpu_and_cuda_refuses() {
    let encoder = text(H_AND_E.join("encoders").join(ENCODER));
    let on = |device: &str| train(&["--encoder", &encoder, "--device", device], &[("CUDA_VISIBLE_DEVICES", "")]);
    let (auto, cpu, cuda) = (on("auto"), on("cpu"), on("cuda"));
    assert!(auto.0 && auto.1.matches("note: computing on the CPU").count() == 1, "{}", auto.1);
    assert!(cpu.0 && !cpu.1.contains("computing on the CPU"));
    assert!(!cuda.0 && cuda.1.starts_with("error: --device cuda: "), "{}", cuda.1);
}
