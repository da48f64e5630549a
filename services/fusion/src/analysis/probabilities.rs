//! Whether probabilities come true, and what acting on them would do.

use immunofuse_domain::{Outcome, Prediction};
use immunofuse_stats::classification::{self, CalibrationBin, Classification, net_benefit, quantile_groups};
use immunofuse_stats::regression::Regression;
use immunofuse_stats::{Estimate, Followed, KaplanMeier, Matrix, Outcomes, mean, pick, youden_threshold};
use serde::Serialize;

use crate::calibrator::{Calibrator, HIGH_RISK, MONTHS};
use crate::training::patients::Sample;

/// However many folds there are, the calibration is fitted no more often than this.
const CALIBRATIONS: usize = 10;

/// Each case's probability of benefit, or of being without the event at a time.
pub struct Forecast {
    pub probabilities: Vec<f64>,
    pub months: f64,
    /// At or above it, a patient is expected to benefit.
    pub threshold: f64,
    /// Who is at high risk by a threshold from the ROC curve, if the method has one.
    pub above_roc_threshold: Option<Vec<bool>>,
}

/// The time of the curves that is nearest the median, or failing that the middle of follow-up.
pub fn horizon(followed: &[Followed]) -> f64 {
    let curve = KaplanMeier::fit(followed);
    let middle = curve.median()[0].or(curve.steps.get(curve.steps.len() / 2).map(|step| step.time)).unwrap_or(0.0);
    MONTHS.into_iter().min_by(|a, b| (a - middle).abs().total_cmp(&(b - middle).abs())).unwrap_or(middle)
}

/// Each fold's risks through a calibration fitted to the other folds' risks and outcomes, and `by_roc` against their
/// threshold.
pub fn cross_fitted(sample: &Sample, risks: &[f64], fold_of: &[usize], by_roc: bool) -> Option<Forecast> {
    let months = if let Outcomes::Timed(followed) = &sample.outcomes { horizon(followed) } else { 0.0 };
    let (mut probabilities, mut above) = (vec![0.0; risks.len()], vec![false; risks.len()]);
    for fold in 0..CALIBRATIONS {
        let (held_out, rest): (Vec<usize>, Vec<usize>) =
            (0..risks.len()).partition(|&at| fold_of[at] % CALIBRATIONS == fold);
        let outcomes = Some(sample.outcomes.pick(&rest)).filter(|outcomes| outcomes.evidence() > 0)?;
        let calibrator = Calibrator::fit(&pick(risks, &rest), &outcomes, 1);
        let cut = by_roc.then(|| youden_threshold(&pick(risks, &rest), &outcomes.events())).flatten();
        for place in held_out {
            above[place] = cut.is_some_and(|cut| risks[place] > cut);
            probabilities[place] = calibrator.probability(risks[place], months)?;
        }
    }
    let threshold = sample.count() as f64 / risks.len() as f64;
    Some(Forecast { probabilities, months, threshold, above_roc_threshold: by_roc.then_some(above) })
}

#[derive(Debug, Serialize)]
pub struct Calibration {
    /// For a time to an event: when the probabilities are for.
    pub months: Option<f64>,
    pub mean_predicted: f64,
    pub observed: f64,
    /// Under 1, the probabilities are too extreme.
    pub slope: Option<Estimate>,
    pub curve: Vec<CalibrationBin>,
}

#[derive(Debug, Serialize)]
pub struct NetBenefit {
    pub threshold: f64,
    pub model: f64,
    pub treat_all: f64,
}

#[derive(Debug, Serialize)]
pub struct Decisions {
    pub brier_score: f64,
    /// Of giving everyone the cohort's rate.
    pub brier_score_of_rate: f64,
    #[serde(flatten)]
    pub classification: Classification,
    pub decision_curve: Vec<NetBenefit>,
}

/// Of the high-risk group as a test for no benefit.
#[derive(Debug, Serialize)]
pub struct AtThreshold {
    pub sensitivity: f64,
    pub specificity: f64,
}

impl Forecast {
    /// `None` unless every prediction has a probability of the outcome.
    pub fn of<'a>(
        predictions: impl Iterator<Item = &'a Prediction> + Clone,
        outcome: Outcome,
        outcomes: &Outcomes,
    ) -> Option<Self> {
        let (months, threshold) = match outcomes {
            Outcomes::Timed(followed) => (horizon(followed), 0.5),
            Outcomes::Binary(_) => {
                (0.0, mean(&predictions.clone().map(|one| one.base_rate).collect::<Option<Vec<_>>>()?))
            }
        };
        let probability = |one: &Prediction| {
            if outcome.is_timed() { one.curve(outcome)?.at(months) } else { one.response_probability }
        };
        let groups = predictions
            .clone()
            .map(|one| one.group.as_ref().filter(|_| !outcome.is_timed()).map(|group| group == HIGH_RISK));
        let probabilities = predictions.map(probability).collect::<Option<_>>()?;
        Some(Self { probabilities, months, threshold, above_roc_threshold: groups.collect() })
    }

    pub fn is_high_risk(&self, place: usize) -> bool {
        self.above_roc_threshold.as_ref().map_or(self.probabilities[place] < self.threshold, |above| above[place])
    }

    pub fn at_roc_threshold(&self, outcomes: &Outcomes) -> Option<AtThreshold> {
        let (above, failed) = (self.above_roc_threshold.as_ref()?, outcomes.events());
        let share_right = |class: bool| {
            let of_class = above.iter().zip(&failed).filter(|(_, failed)| **failed == class);
            mean(&Vec::from_iter(of_class.map(|(above, _)| f64::from(*above == class))))
        };
        Some(AtThreshold { sensitivity: share_right(true), specificity: share_right(false) })
    }

    pub fn calibration(&self, outcomes: &Outcomes) -> Calibration {
        let chances = &self.probabilities;
        // About 50 patients to a point.
        let bins = (chances.len() / 50).clamp(3, 10);
        let (log_risk, curve, observed): (fn(f64) -> f64, _, _) = match outcomes {
            Outcomes::Binary(failed) => {
                let benefited: Vec<bool> = failed.iter().map(|failed| !failed).collect();
                let [everyone, curve] =
                    [1, bins].map(|bins| classification::calibration_curve(chances, &benefited, bins));
                (|chance| ((1.0 - chance) / chance).ln(), curve, everyone[0].observed.value)
            }
            Outcomes::Timed(followed) => {
                let surviving = |followed: &[Followed]| {
                    let everyone = Estimate { value: 1.0, low: 1.0, high: 1.0 };
                    KaplanMeier::fit(followed).at(self.months).map_or(everyone, |step| step.survival)
                };
                let bin = |places: Vec<usize>| CalibrationBin {
                    count: places.len(),
                    predicted: mean(&pick(chances, &places)),
                    observed: surviving(&pick(followed, &places)),
                };
                let curve = quantile_groups(chances, bins).into_iter().map(bin).collect();
                (|chance| (-chance.ln()).ln(), curve, surviving(followed).value)
            }
        };
        let log_risks: Vec<f64> = chances.iter().map(|chance| log_risk(chance.clamp(1e-12, 1.0 - 1e-12))).collect();
        let slope =
            Regression::fit(&Matrix::single(&log_risks), &*outcomes.likelihood()).effect(0).map(|effect| effect.0);
        let months = matches!(outcomes, Outcomes::Timed(_)).then_some(self.months);
        Calibration { months, mean_predicted: mean(chances), observed, slope, curve }
    }

    pub fn decisions(&self, outcomes: &Outcomes) -> Option<Decisions> {
        let Outcomes::Binary(failed) = outcomes else { return None };
        let (chances, benefited) = (&self.probabilities, Vec::from_iter(failed.iter().map(|failed| !failed)));
        let (rate, certain) =
            (mean(&Vec::from_iter(benefited.iter().map(|&had| f64::from(had)))), vec![1.0; chances.len()]);
        let at = |threshold: f64| {
            let [model, treat_all] = [chances, &certain].map(|chances| net_benefit(chances, &benefited, threshold));
            NetBenefit { threshold, model, treat_all }
        };
        Some(Decisions {
            brier_score: classification::brier_score(chances, &benefited),
            brier_score_of_rate: rate * (1.0 - rate),
            classification: classification::classify(chances, &benefited, self.threshold),
            decision_curve: (1..=40).map(|step| at(f64::from(step) / 50.0)).collect(),
        })
    }
}
