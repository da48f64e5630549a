//! A trained model as immutable files. They hold no patient identifiers.

use std::path::Path;

use immunofuse_domain::analysis::Method;
use immunofuse_domain::{Error, Outcome, Result, Target, Validation, refuse};
use immunofuse_models::simta::{Pooling, Simta};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::calibrator::{Calibrated, Calibrations};
use crate::chest::ChestModel;
use crate::column::Source;
use crate::model_files::{self, ModelFiles, Read};
use crate::plan::Needs;
use crate::population::Population;
use crate::predictor::Predictor;
use crate::scaling::Modality;
use crate::slides::{Imaging, Pinned};

pub const MANIFEST_FILE: &str = "manifest.json";
pub const WEIGHTS_FILE: &str = "weights.safetensors";

/// What lets a series model predict after the first dose.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OnTreatment {
    /// Too few training patients were followed for longer.
    pub last_day: i32,
    #[serde(flatten)]
    pub calibrations: Calibrations,
    pub validation: Validation,
}

/// The part of a model that predicts one outcome.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Head {
    #[serde(flatten)]
    pub target: Target,
    /// Never `auto`, but what that chose.
    pub method: Method,
    pub modalities: Vec<Modality>,
    /// As of the first dose.
    #[serde(flatten)]
    pub calibrations: Calibrations,
    pub validation: Validation,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_treatment: Option<OnTreatment>,
}

impl Head {
    /// The names that a case is calibrated under, given which modalities it has.
    pub fn groups(&self, present: impl IntoIterator<Item = bool>) -> Vec<String> {
        let there = self.modalities.iter().zip(present).filter(|(_, is_there)| *is_there);
        let mut groups: Vec<String> = there.map(|(modality, _)| modality.group.clone()).collect();
        groups.dedup();
        groups
    }

    pub fn calibrated(&self, day: i32, groups: &[String], score: f64) -> Option<Calibrated<'_>> {
        let later =
            || self.on_treatment.as_ref().filter(|later| day <= later.last_day).map(|later| &later.calibrations);
        if day > 0 { later()? } else { &self.calibrations }.apply(groups, score)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    pub population: Population,
    #[serde(flatten)]
    pub needs: Needs,
    #[serde(default, skip_serializing_if = "Imaging::is_empty")]
    pub(crate) imaging: Imaging,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) deep_ct: Option<ChestModel>,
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
    /// One for each head. The weights hold a tensor for each, named for its outcome, and one for each summariser.
    pub(crate) predictors: Vec<Predictor>,
    /// The manifest and the weights, exactly as they are stored.
    files: [Vec<u8>; 2],
}

fn summariser_name(outcome: Outcome, modality: &Modality) -> String {
    format!("{outcome}.{}", modality.name)
}

/// It gives the head's series their summarisers too.
fn read_predictor(head: &mut Head, weights: &SafeTensors) -> Option<Predictor> {
    let numbers = |name: String| {
        let tensor = weights.tensor(&name).ok().filter(|tensor| tensor.dtype() == Dtype::F64)?;
        Some(Vec::from_iter(tensor.data().as_chunks().0.iter().map(|bytes| f64::from_le_bytes(*bytes))))
    };
    let Head { target: Target { outcome, .. }, method, ref mut modalities, .. } = *head;
    for series in modalities.iter_mut().filter(|modality| modality.source == Source::Visits && !method.is_serial()) {
        let numbers = numbers(summariser_name(outcome, series))?;
        series.summariser = Some(Simta::from_numbers(Pooling::Attention, &[series.features.len()], 0, &numbers)?);
    }
    let has_inputs = !modalities.is_empty() && modalities.iter().all(|modality| !modality.features.is_empty());
    Predictor::from_numbers(method, modalities, numbers(outcome.to_string())?).filter(|_| has_inputs)
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A digest of the manifest, which holds the digest of the weights.
pub fn version_of(manifest_json: &[u8]) -> String {
    sha256(manifest_json)[..16].to_owned()
}

impl Bundle {
    /// `read` gives any other of its files.
    pub fn from_files(manifest_json: Vec<u8>, read: Read) -> Result<Self> {
        Self::with_networks(manifest_json, None, read)
    }

    /// `loaded` is the same manifest, if its networks are at hand.
    fn with_networks(manifest_json: Vec<u8>, loaded: Option<&Manifest>, read: Read) -> Result<Self> {
        let (mut manifest, weights): (Manifest, _) =
            (model_files::parse(MANIFEST_FILE, &manifest_json)?, read(WEIGHTS_FILE)?);
        manifest.imaging.load(loaded.iter().flat_map(|it| it.imaging.encoders()).cloned().collect(), read)?;
        match loaded {
            Some(loaded) => manifest.deep_ct = loaded.deep_ct.clone(),
            None => manifest.deep_ct.iter_mut().try_for_each(|networks| networks.load(read))?,
        }
        if sha256(&weights) != manifest.weights_sha256 {
            refuse!("{WEIGHTS_FILE} is damaged, or is another model's");
        }
        let tensors = SafeTensors::deserialize(&weights).ok().filter(|_| !manifest.heads.is_empty());
        let read = |tensors| manifest.heads.iter_mut().map(|head| read_predictor(head, &tensors)).collect();
        let Some(predictors) = tensors.and_then(read) else {
            refuse!("the model is damaged: {WEIGHTS_FILE} does not fit the inputs in {MANIFEST_FILE}");
        };
        Ok(Self { manifest, predictors, files: [manifest_json, weights] })
    }

    /// It fills in the manifest's digest of the weights.
    pub(crate) fn new(mut manifest: Manifest, predictors: &[Predictor]) -> Result<Self> {
        let (mut named, mut tensors) = (Vec::<(String, Vec<u8>)>::new(), Vec::new());
        let mut add = |name: String, numbers: Vec<f64>| {
            named.push((name, numbers.into_iter().flat_map(f64::to_le_bytes).collect()))
        };
        for (Head { target: Target { outcome, .. }, modalities, .. }, predictor) in
            manifest.heads.iter().zip(predictors)
        {
            add(outcome.to_string(), predictor.to_numbers());
            for modality in modalities {
                modality
                    .summariser
                    .iter()
                    .for_each(|network| add(summariser_name(*outcome, modality), network.to_numbers()));
            }
        }
        for (name, bytes) in &named {
            tensors.push((name, TensorView::new(Dtype::F64, vec![bytes.len() / 8], bytes).map_err(Error::internal)?));
        }
        let weights = safetensors::serialize(tensors, None).map_err(Error::internal)?;
        manifest.weights_sha256 = sha256(&weights);
        // Read back, so that nothing is saved that could not be opened.
        let json = serde_json::to_vec_pretty(&manifest).map_err(Error::internal)?;
        Self::with_networks(json, Some(&manifest), &|_| Ok(weights.clone()))
    }

    pub fn read(folder: &Path) -> Result<Self> {
        if folder.join(crate::slides::TileModel::MANIFEST_FILE).exists() {
            refuse!("{} classifies tiles, and not patients; use it with `tiles predict` or --tissue", folder.display());
        }
        model_files::read(folder, MANIFEST_FILE, Self::from_files)
    }

    pub fn files(&self) -> ModelFiles<'_> {
        let Manifest { imaging, deep_ct, .. } = &self.manifest;
        let networks = imaging.encoders().filter_map(Pinned::file).chain(deep_ct.iter().filter_map(ChestModel::file));
        ModelFiles::new(
            networks.chain([(WEIGHTS_FILE.into(), &self.files[1][..])]),
            MANIFEST_FILE,
            self.files[0].clone(),
        )
    }

    pub fn version(&self) -> String {
        version_of(&self.files[0])
    }
}
