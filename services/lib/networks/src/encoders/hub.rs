//! Finding an encoder's files: in a folder, or on the Hugging Face hub by way of a local copy.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use immunofuse_domain::{Error, Result, refuse};
use ureq::tls::{RootCerts, TlsConfig};

use super::{Card, Encoder, digest};

/// The paper's.
pub const DEFAULT_ENCODER: &str = "inception-v3";
const WEIGHTS: &str = "model.safetensors";
/// Three times the largest DINOv2.
const MAX_BYTES: u64 = 16 << 30;

/// Each short name's repository, and the digest of its weights.
const KNOWN: [[&str; 3]; 4] = [
    [DEFAULT_ENCODER, "timm/inception_v3.tv_in1k", "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb"],
    ["resnet18", "timm/resnet18.a1_in1k", "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"],
    ["resnet50", "timm/resnet50.a1_in1k", "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb"],
    ["dinov2-small", "facebook/dinov2-small", "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"],
];

/// Who names an encoder.
#[derive(Clone, Copy, PartialEq)]
pub enum Asker {
    Operator,
    /// A server's client may not have it read a path, or download anything but a known encoder.
    Client,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Holds a folder for each repository, as `OWNER/NAME`.
fn local_copies() -> PathBuf {
    variable("IMMUNOFUSE_ENCODER_DIR").map_or_else(|| user_cache().join("encoders"), PathBuf::from)
}

/// Where this user's downloads and checkpoints go, unless told otherwise.
pub fn user_cache() -> PathBuf {
    variable("XDG_CACHE_HOME")
        .map_or_else(|| env::home_dir().unwrap_or_default().join(".cache"), PathBuf::from)
        .join("immunofuse")
}

fn is_repository(name: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').is_some_and(|(owner, name)| is_word(owner) && is_word(name))
}

/// The file appears only once it is whole.
fn download(repository: &str, file: &str, folder: &Path) -> std::result::Result<(), Box<dyn std::error::Error>> {
    if variable("HF_HUB_OFFLINE").is_some_and(|value| value != "0") {
        return Err("HF_HUB_OFFLINE is set".into());
    }
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(provider);
    let config = ureq::Agent::config_builder().tls_config(tls.build()).timeout_connect(Some(Duration::from_secs(20)));
    let config =
        config.timeout_recv_response(Some(Duration::from_mins(5))).timeout_recv_body(Some(Duration::from_hours(4)));
    let hub = variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    let mut request =
        config.build().new_agent().get(format!("{}/{repository}/resolve/main/{file}", hub.trim_end_matches('/')));
    if let Some(token) = variable("HF_TOKEN") {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    let mut response = request.call()?;
    crate::device::say(&format!("downloading {file} of {repository}"));
    fs::create_dir_all(folder)?;
    let mut partial = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut response.body_mut().with_config().limit(MAX_BYTES).reader(), &mut partial)?;
    partial.as_file().sync_data()?;
    Ok(partial.persist(folder.join(file)).map(drop)?)
}

/// `repository` is where to get a file that the folder lacks.
fn read(folder: &Path, name: &str, repository: Option<&str>, pinned: Option<&str>) -> Result<Encoder> {
    let file = |file: &str| {
        let path = folder.join(file);
        if let Some(Err(cause)) =
            repository.filter(|_| !path.exists()).map(|repository| download(repository, file, folder))
        {
            refuse!("{file} cannot be downloaded: {cause}. With no internet, put its files in {}", folder.display());
        }
        match path.metadata().map(|facts| facts.len()) {
            Ok(MAX_BYTES..) => refuse!("{file} is over the limit of {} GiB", MAX_BYTES >> 30),
            _ => fs::read(path).map_err(|error| Error::unreadable(error).at(file)),
        }
    };
    let json = |name: &str| serde_json::from_slice(&file(name)?).map_err(|error| Error::unreadable(error).at(name));
    let weights = json("config.json").and_then(|_| file(WEIGHTS))?;
    let sha256 = digest(&weights);
    if let Some(pinned) = pinned.filter(|pinned| !pinned.eq_ignore_ascii_case(&sha256)) {
        let path = folder.join(WEIGHTS);
        refuse!(
            "{} has the digest {sha256}, and not {pinned:.64}; remove it, or put the right file there",
            path.display()
        );
    }
    Encoder::with_digest(Card::read(name, json, &weights, sha256)?, weights)
}

/// A short name, a repository or a folder, with `@` and the SHA-256 of its weights if they are to be checked.
pub fn open(asked: &str, asker: Asker) -> Result<Encoder> {
    let is_digest = |text: &str| text.chars().all(|c| c.is_ascii_hexdigit());
    let (name, pinned) =
        asked.rsplit_once('@').filter(|(_, end)| is_digest(end)).map_or((asked, None), |(name, end)| (name, Some(end)));
    let known = KNOWN.iter().find(|[short, repository, _]| name.eq_ignore_ascii_case(short) || name == *repository);
    let (folder, copy) = (Path::new(name), |repository: &str| local_copies().join(repository));
    let opened = match known {
        Some(_) if asker == Asker::Operator && folder.join(WEIGHTS).exists() => {
            refuse!("'{name}' is both a known encoder and a folder here; write ./{name} for the folder")
        }
        Some([_, repository, sha256]) => read(&copy(repository), repository, Some(repository), pinned.or(Some(sha256))),
        None if asker == Asker::Operator && folder.is_dir() => {
            read(folder, &folder.file_name().unwrap_or_default().to_string_lossy(), None, pinned)
        }
        None if is_repository(name) && (asker == Asker::Operator || copy(name).is_dir()) => {
            read(&copy(name), name, (asker == Asker::Operator).then_some(name), pinned)
        }
        None => {
            let others = match asker {
                Asker::Operator => "a folder, or OWNER/NAME on the Hugging Face hub",
                Asker::Client => "or an OWNER/NAME that is in the server's IMMUNOFUSE_ENCODER_DIR",
            };
            refuse!("there is no encoder '{name}'; give {}, {others}", KNOWN.map(|[short, ..]| short).join(", "))
        }
    };
    opened.map_err(|error| error.at(format_args!("encoder {name}")))
}
