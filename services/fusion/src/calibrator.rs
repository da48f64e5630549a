//! From a fit's score to a probability or a survival curve.

use immunofuse_domain::Interval;
use immunofuse_stats::regression::Slope;
use immunofuse_stats::{Calibration, Estimate, HazardCalibration, Outcomes, Standard};
use serde::{Deserialize, Serialize};

/// Where curves are given.
pub const MONTHS: [f64; 15] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 9.0, 12.0, 15.0, 18.0, 24.0, 30.0, 36.0, 48.0, 60.0];

pub const HIGH_RISK: &str = "high risk";

pub fn risk_group(is_high: bool) -> &'static str {
    if is_high { HIGH_RISK } else { "low risk" }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Calibrator {
    /// Of minus the risk.
    Response(Calibration),
    Survival(HazardCalibration),
}

/// Risks and failures turned around, so that benefit is the positive class.
pub fn towards_benefit(risks: &[f64], failed: &[bool]) -> (Vec<f64>, Vec<bool>) {
    risks.iter().zip(failed).map(|(risk, failed)| (-risk, !failed)).unzip()
}

impl Calibrator {
    /// Each patient appears `repeats` times and counts once.
    pub fn fit(risks: &[f64], outcomes: &Outcomes, repeats: usize) -> Self {
        match outcomes {
            Outcomes::Binary(failed) => {
                let (hopes, benefited) = towards_benefit(risks, failed);
                Self::Response(Calibration::fit(&hopes, &benefited, repeats))
            }
            Outcomes::Timed(followed) => Self::Survival(HazardCalibration::fit(risks, followed, repeats, &MONTHS)),
        }
    }

    pub fn slope(&self) -> Slope {
        match self {
            Self::Response(calibration) => calibration.slope,
            Self::Survival(calibration) => calibration.slope,
        }
    }

    /// The log odds of no response, or the log hazard ratio.
    pub fn log_risk(&self, risk: f64) -> f64 {
        match self {
            Self::Response(calibration) => -calibration.logit(-risk),
            Self::Survival(calibration) => calibration.log_hazard_ratio(risk),
        }
    }

    /// Of a response, or of being without the event at one of the [`MONTHS`].
    pub fn probability(&self, risk: f64, months: f64) -> Option<f64> {
        match self {
            Self::Response(calibration) => Some(calibration.probability(-risk).value),
            Self::Survival(calibration) => calibration.curve(risk).find(|point| point.0 == months).map(|at| at.1.value),
        }
    }
}

/// A score from one weak modality is as large as one from several, so each combination has its own calibration.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Combination {
    /// By [`Modality::group`](crate::scaling::Modality::group).
    pub modalities: Vec<String>,
    /// The held-out patients who had all of these, scored with the others masked.
    pub patients: usize,
    /// Their AUC or C-index.
    pub ranking: f64,
    pub standard: Standard,
    pub calibrator: Calibrator,
    /// The standardised risk above which a patient is at high risk, from the held-out patients' ROC curve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Calibrations {
    pub combinations: Vec<Combination>,
    /// A site's correction of what the combinations give.
    pub recalibration: Option<Calibrator>,
}

/// A score on its way through its last calibration.
#[derive(Clone, Copy)]
pub struct Calibrated<'a> {
    pub calibrator: &'a Calibrator,
    pub risk: f64,
    /// Whether it reliably predicted the outcome in held-out patients.
    pub is_informative: bool,
    pub group: Option<&'static str>,
}

impl Calibrated<'_> {
    pub fn log_risk(self) -> f64 {
        self.calibrator.log_risk(self.risk)
    }

    pub fn response(self) -> Option<(f64, Interval)> {
        let Calibrator::Response(calibration) = self.calibrator else { return None };
        let Estimate { value, low, high } = calibration.probability(-self.risk);
        Some((value, Interval { low, high }))
    }
}

impl Calibrations {
    pub fn apply(&self, present: &[String], score: f64) -> Option<Calibrated<'_>> {
        let Combination { calibrator, standard, threshold, .. } =
            self.combinations.iter().find(|one| one.modalities == present)?;
        let is_informative =
            [calibrator].into_iter().chain(&self.recalibration).all(|stage| stage.slope().is_informative());
        let risk = standard.apply(score);
        // A label with no interval would say more than a score that told nobody apart can.
        let group = threshold.filter(|_| is_informative).map(|threshold| risk_group(risk > threshold));
        let own = Calibrated { calibrator, risk, is_informative, group };
        Some(self.recalibration.as_ref().map_or(own, |calibrator| Calibrated {
            calibrator,
            risk: own.log_risk(),
            ..own
        }))
    }
}
