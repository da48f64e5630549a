use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::catalogue::{DEEP_CT_SCORE, HE_SCORE};
use crate::{Outcome, Warning};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

/// What one modality contributed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ModalityReport {
    pub name: String,
    /// Whether the case has any of its inputs.
    pub present: bool,
    /// Higher is worse. Null when the case lacks the modality, or the method cannot tell the modalities apart.
    pub risk: Option<f64>,
    /// This modality's weight in the score; the weights sum to 1. Null likewise, and for a linear model, which adds.
    pub attention: Option<f64>,
    /// Inputs that the case lacks.
    pub missing: Vec<String>,
}

/// The share of such patients still without the event, and its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SurvivalPoint {
    pub months: f64,
    pub probability: f64,
    pub low: f64,
    pub high: f64,
    /// How many of the curve's patients were still followed.
    pub at_risk: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SurvivalCurve {
    /// `pfs` or `os`.
    pub outcome: String,
    /// Against the average of the patients that the curve was calibrated on.
    pub hazard_ratio: f64,
    /// How many those were.
    pub patients: u32,
    /// Null if the curve stays above a half.
    pub median_months: Option<f64>,
    /// They end where too few patients were followed.
    pub points: Vec<SurvivalPoint>,
}

impl SurvivalCurve {
    pub fn new(outcome: String, hazard_ratio: f64, patients: u32, points: Vec<SurvivalPoint>) -> Self {
        let corners = || [(0.0, 1.0)].into_iter().chain(points.iter().map(|point| (point.months, point.probability)));
        let crossing = corners().zip(corners().skip(1)).find(|(_, (_, share))| *share <= 0.5);
        // The hazard is taken as constant between two points.
        let median_months = crossing.map(|((start, above), (end, below))| {
            start + (end - start) * (above / 0.5_f64).ln() / (above / below).ln()
        });
        Self { outcome, hazard_ratio, patients, median_months, points }
    }

    pub fn at(&self, months: f64) -> Option<f64> {
        self.points.iter().find(|point| point.months == months).map(|point| point.probability)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct VisitWeight {
    pub series: String,
    pub date: NaiveDate,
    /// In the series' summary; a series' weights sum to 1. Null for a recurrent network.
    pub weight: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SlideReport {
    /// Its path in a table, or its id over HTTP.
    pub file: String,
    /// The mean of its tiles' scores, from 0 to 1; higher is worse. It is not a patient's probability.
    pub score: f64,
    pub tiles: u32,
    pub area_mm2: f64,
    /// Where to find its `heat_map`, and the class activation maps of its `lowest_tile` and `highest_tile`.
    pub pictures: BTreeMap<String, String>,
}

/// What Deep-CT made of a scan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ChestReport {
    /// Its path in a table, or its id over HTTP.
    pub file: String,
    /// The ensemble's risk, on a scale of its own; higher is worse.
    pub score: f64,
    /// `high risk` or `low risk`, by the cut-off of the training patients.
    pub group: String,
    /// Each one's risk, in standard deviations from the mean of patients whom it was made on.
    pub subnetworks: BTreeMap<String, f64>,
    /// Where to find the picture.
    pub attention_map: Option<String>,
}

/// The prediction as of one date.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TimelinePoint {
    pub date: NaiveDate,
    pub score: f64,
    pub response_probability: Option<f64>,
    pub probability_interval: Option<Interval>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Prediction {
    pub model: String,
    pub model_version: String,
    /// The outcome that `response_probability` or `risk` is of.
    pub outcome: String,
    /// Nothing dated later was used. Null for a case with no index date.
    pub as_of: Option<NaiveDate>,
    /// The model's raw output. It is not a probability.
    pub score: f64,
    pub score_meaning: String,
    /// Calibrated on held-out patients. Null for a survival model, and for a published formula.
    pub response_probability: Option<f64>,
    /// The 95% interval of the response rate among patients with this score.
    pub probability_interval: Option<Interval>,
    /// The response rate among the patients that the calibration was fitted on.
    pub base_rate: Option<f64>,
    /// From a survival model: the hazard ratio of its outcome's curve.
    pub risk: Option<f64>,
    pub survival: Vec<SurvivalCurve>,
    /// The published group of a formula's score, or a `tiles` or `deep-ct` model's `high risk` or `low risk`.
    pub group: Option<String>,
    pub modalities: Vec<ModalityReport>,
    /// The H&E slides that were scored.
    #[serde(default)]
    pub slides: Vec<SlideReport>,
    /// The scan that Deep-CT scored.
    pub chest: Option<ChestReport>,
    /// Those that a series model read.
    #[serde(default)]
    pub visits: Vec<VisitWeight>,
    /// From simta or recurrent: at each visit and the first dose. The last is this prediction.
    #[serde(default)]
    pub timeline: Vec<TimelinePoint>,
    /// The values that the model read, whether stated or computed from files; of a series, the latest.
    pub inputs: BTreeMap<String, f64>,
    /// How TMB was reached, and the finding behind each driver flag.
    pub evidence: Vec<String>,
    /// Facts and files of the case that played no part in the score.
    pub unused: Vec<String>,
    pub warnings: Vec<Warning>,
}

impl Prediction {
    pub fn curve(&self, outcome: Outcome) -> Option<&SurvivalCurve> {
        let name = outcome.to_string();
        self.survival.iter().find(|curve| curve.outcome == name)
    }

    pub fn warnings_cell(&self) -> String {
        Vec::from_iter(self.warnings.iter().map(|warning| warning.message.as_str())).join(" | ")
    }
}

/// How well patients were ranked by a model that had not seen them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Validation {
    pub outcome: String,
    /// For a response: the mean over repeats of the AUC of the merged held-out scores.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auc: Option<f64>,
    /// For a time to an event: Harrell's C, likewise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub c_index: Option<f64>,
    /// Its 95% interval: the effect of the cohort's size.
    pub interval_low: f64,
    pub interval_high: f64,
    /// Its standard deviation over repeats: the effect of the split.
    pub sd: Option<f64>,
    pub per_repeat: Vec<f64>,
    pub patients: u32,
    /// Those who had the response, or the event.
    pub events: u32,
    /// Null for a locked model's test, and 1 for Deep-CT's test set.
    pub folds: Option<u32>,
    pub seed: Option<u64>,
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
    pub modalities: Vec<String>,
    /// The outcomes that it gives survival curves of.
    pub curves: Vec<String>,
    /// By cross-validation: of its outcome, then of any further survival curves, and then on treatment. A formula has none.
    pub validation: Vec<Validation>,
    /// The version that this one was made from, by recalibration for a site.
    pub recalibrated_from: Option<String>,
}

impl ModelCard {
    pub fn reads_he(&self) -> bool {
        self.inputs.iter().any(|input| input == HE_SCORE)
    }

    /// Whether it has Deep-CT.
    pub fn reads_chest(&self) -> bool {
        self.inputs.iter().any(|input| input == DEEP_CT_SCORE)
    }
}
