//! A trained model as two immutable files. They hold no patient identifiers.

use std::io::Write;
use std::path::Path;

use immunofuse_domain::{Error, Outcome, Result, Validation, refuse};
use immunofuse_models::dyam::Dyam;
use immunofuse_stats::Calibration;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::plan::Needs;
use crate::population::Population;
use crate::scaling::{self, Modality};
use crate::training::Method;

pub const MANIFEST_FILE: &str = "manifest.json";
pub const WEIGHTS_FILE: &str = "weights.safetensors";
pub const FORMAT_VERSION: u32 = 1;

/// Where the training scores lay. Fits differ in their offset and scale, so scores are compared only after this.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Standard {
    pub mean: f64,
    pub sd: f64,
}

impl Standard {
    /// Turned around, so that higher is more likely to respond.
    pub fn apply(self, score: f64) -> f64 {
        (self.mean - score) / self.sd
    }
}

/// A score from one weak modality is as large as one from several, so each combination has its own calibration.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Combination {
    pub modalities: Vec<String>,
    /// The held-out patients who had all of these, scored with the others masked.
    pub patients: usize,
    pub auc: f64,
    pub standard: Standard,
    pub calibration: Calibration,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    pub method: Method,
    pub outcome: Outcome,
    pub population: Population,
    #[serde(flatten)]
    pub needs: Needs,
    pub modalities: Vec<Modality>,
    pub combinations: Vec<Combination>,
    pub validation: Validation,
    /// Of the training values and outcomes.
    pub data_sha256: String,
    pub weights_sha256: String,
}

#[derive(Debug, Clone)]
pub struct Bundle {
    pub(crate) manifest: Manifest,
    pub(crate) network: Dyam,
    /// The manifest and the weights, exactly as they are stored.
    files: [Vec<u8>; 2],
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Bundle {
    pub fn from_files(manifest_json: Vec<u8>, weights: Vec<u8>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format_version: u32,
        }
        let damaged = |error| Error::invalid(format!("{MANIFEST_FILE} is damaged: {error}"));
        let Versioned { format_version } = serde_json::from_slice(&manifest_json).map_err(damaged)?;
        if format_version != FORMAT_VERSION {
            refuse!("the bundle has format {format_version}, and this program reads {FORMAT_VERSION}; upgrade it");
        }
        let manifest: Manifest = serde_json::from_slice(&manifest_json).map_err(damaged)?;
        if sha256(&weights) != manifest.weights_sha256 {
            refuse!("{WEIGHTS_FILE} is damaged, or is another model's");
        }
        let sizes = scaling::sizes(&manifest.modalities);
        if sizes.is_empty() || sizes.contains(&0) {
            refuse!("{MANIFEST_FILE} is damaged: a modality has no features");
        }
        let network = Dyam::from_safetensors(&sizes, manifest.method.gate(), &weights)?;
        Ok(Self { manifest, network, files: [manifest_json, weights] })
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let read = |name| std::fs::read(folder.join(name)).map_err(|error| Error::invalid(format!("{name}: {error}")));
        read(MANIFEST_FILE)
            .and_then(|manifest| Self::from_files(manifest, read(WEIGHTS_FILE)?))
            .map_err(|error| error.at(folder.display()))
    }

    /// The manifest comes last: a bundle exists once it is there.
    pub fn files(&self) -> [(&'static str, &[u8]); 2] {
        [(WEIGHTS_FILE, &self.files[1]), (MANIFEST_FILE, &self.files[0])]
    }

    /// Lets `train` refuse before it does the work.
    pub fn check_vacant(folder: &Path) -> Result<()> {
        if [MANIFEST_FILE, WEIGHTS_FILE].iter().any(|name| folder.join(name).exists()) {
            refuse!(
                "{} already holds a model, and a model is never overwritten; choose another folder",
                folder.display()
            );
        }
        Ok(())
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let write = |(name, bytes)| {
            let mut file = std::fs::File::create_new(folder.join(name))?;
            file.write_all(bytes).and_then(|()| file.sync_all())
        };
        let written = std::fs::create_dir_all(folder).and_then(|()| self.files().into_iter().try_for_each(write));
        written.map_err(|error| Error::invalid(format!("{} cannot be written: {error}", folder.display())))
    }

    /// A digest of the manifest, which holds the digest of the weights.
    pub fn version(&self) -> String {
        sha256(&self.files[0])[..16].to_owned()
    }

    pub fn validation(&self) -> &Validation {
        &self.manifest.validation
    }
}
