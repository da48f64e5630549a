use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Warning;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

/// What one modality contributed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ModalityReport {
    pub name: String,
    /// From -1 to 1; higher is less likely to respond. Null when the case lacks the modality.
    pub risk: Option<f64>,
    /// This modality's weight in the score; the weights sum to 1. Null when the case lacks the modality.
    pub attention: Option<f64>,
    /// Inputs that the case lacks.
    pub missing: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Prediction {
    pub model: String,
    pub model_version: String,
    /// The outcome that `response_probability` is the probability of.
    pub outcome: String,
    /// The model's raw output. It is not a probability.
    pub score: f64,
    pub score_meaning: String,
    /// Calibrated on held-out patients. Null for a published formula, which has no calibration.
    pub response_probability: Option<f64>,
    /// The 95% interval of the response rate among patients with this score.
    pub probability_interval: Option<Interval>,
    /// The response rate among the patients that the calibration was fitted on.
    pub base_rate: Option<f64>,
    /// The published group of a formula's score.
    pub group: Option<String>,
    pub modalities: Vec<ModalityReport>,
    /// The values that the model read, whether stated or computed from files.
    pub inputs: BTreeMap<String, f64>,
    /// How TMB was reached, and the finding behind each driver flag.
    pub evidence: Vec<String>,
    /// Facts and files of the case that played no part in the score.
    pub unused: Vec<String>,
    pub warnings: Vec<Warning>,
}

/// Repeated cross-validation on the training cohort.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Validation {
    /// The mean over repeats of the AUC of the merged held-out scores.
    pub auc: f64,
    /// Its standard deviation over repeats: the effect of the split, not of the cohort's size.
    pub auc_sd: Option<f64>,
    pub aucs: Vec<f64>,
    pub patients: u32,
    pub responders: u32,
    pub folds: u32,
    pub seed: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ModelCard {
    pub name: String,
    pub version: String,
    pub method: String,
    /// Whom it was made for, and credit for its data or formula.
    pub description: String,
    pub outcome: String,
    pub cancer_types: Vec<String>,
    /// Trained on synthetic data, so it scores only test cases.
    pub synthetic: bool,
    pub inputs: Vec<String>,
    pub validation: Option<Validation>,
}
