//! A trained model as two immutable files. They hold no patient identifiers.

use std::io::Write;
use std::path::Path;

use immunofuse_domain::analysis::Method;
use immunofuse_domain::{Error, Outcome, Result, Validation, refuse};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::calibrator::{Calibrator, Combination};
use crate::plan::Needs;
use crate::population::Population;
use crate::predictor::Predictor;
use crate::scaling::Modality;

pub const MANIFEST_FILE: &str = "manifest.json";
pub const WEIGHTS_FILE: &str = "weights.safetensors";
pub const FORMAT_VERSION: u32 = 1;

/// The part of a model that predicts one outcome.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub outcome: Outcome,
    /// Never `auto`, but what that chose.
    pub method: Method,
    pub modalities: Vec<Modality>,
    pub combinations: Vec<Combination>,
    /// A site's correction of what the combinations give.
    pub recalibration: Option<Calibrator>,
    pub validation: Validation,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    pub population: Population,
    #[serde(flatten)]
    pub needs: Needs,
    /// The model's own outcome, and then any further survival curves.
    pub heads: Vec<Head>,
    pub recalibrated_from: Option<String>,
    /// Of the training values and outcomes.
    pub data_sha256: String,
    /// Of the outcomes alone, for each cohort that was fitted to: enough to notice a test on the same patients.
    pub outcomes_sha256: Vec<String>,
    pub weights_sha256: String,
}

#[derive(Debug, Clone)]
pub struct Bundle {
    pub(crate) manifest: Manifest,
    /// One for each head. The weights hold a tensor for each, named for its outcome.
    pub(crate) predictors: Vec<Predictor>,
    /// The manifest and the weights, exactly as they are stored.
    files: [Vec<u8>; 2],
}

fn read_predictor(head: &Head, weights: &SafeTensors) -> Option<Predictor> {
    let tensor = weights.tensor(&head.outcome.to_string()).ok().filter(|tensor| tensor.dtype() == Dtype::F64)?;
    let numbers = tensor.data().as_chunks().0.iter().map(|bytes| f64::from_le_bytes(*bytes)).collect();
    let sizes: Vec<usize> = head.modalities.iter().map(|modality| modality.features.len()).collect();
    Predictor::from_numbers(head.method, &sizes, numbers).filter(|_| !sizes.is_empty() && !sizes.contains(&0))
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
        let tensors = SafeTensors::deserialize(&weights).ok().filter(|_| !manifest.heads.is_empty());
        let read = |tensors| manifest.heads.iter().map(|head| read_predictor(head, &tensors)).collect();
        let Some(predictors) = tensors.and_then(read) else {
            refuse!("the model is damaged: {WEIGHTS_FILE} does not fit the inputs in {MANIFEST_FILE}");
        };
        Ok(Self { manifest, predictors, files: [manifest_json, weights] })
    }

    /// It fills in the manifest's digest of the weights.
    pub(crate) fn new(mut manifest: Manifest, predictors: &[Predictor]) -> Result<Self> {
        let bytes = |predictor: &Predictor| predictor.to_numbers().into_iter().flat_map(f64::to_le_bytes).collect();
        let (bytes, mut tensors) = (Vec::<Vec<u8>>::from_iter(predictors.iter().map(bytes)), Vec::new());
        for (head, bytes) in manifest.heads.iter().zip(&bytes) {
            let tensor = TensorView::new(Dtype::F64, vec![bytes.len() / 8], bytes).map_err(Error::internal)?;
            tensors.push((head.outcome.to_string(), tensor));
        }
        let weights = safetensors::serialize(tensors, None).map_err(Error::internal)?;
        manifest.weights_sha256 = sha256(&weights);
        // Read back, so that nothing is saved that could not be opened.
        Self::from_files(serde_json::to_vec_pretty(&manifest).map_err(Error::internal)?, weights)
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
}
