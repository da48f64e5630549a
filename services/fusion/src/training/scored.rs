//! Risks from a model that had not seen the patients.

use immunofuse_domain::{Outcome, Result, Validation, refuse};
use immunofuse_stats::{Ranking, order, pick, standard_deviation, youden_threshold};

use super::fit::Risks;
use super::patients::Sample;
use super::resampling::Protocol;
use crate::calibrator::Calibrator;

#[derive(Clone)]
pub struct Scored {
    pub sample: Sample,
    /// Each case's risk in each repeat.
    pub repeats: Vec<Vec<f64>>,
}

impl Scored {
    /// Keeps the cases that have a risk, who are the same in every repeat.
    pub fn new(sample: &Sample, repeats: Vec<Risks>) -> Self {
        let places: Vec<usize> = (0..sample.cases.len()).filter(|&place| repeats[0][place].is_some()).collect();
        let repeats = repeats.into_iter().map(|risks| risks.into_iter().flatten().collect()).collect();
        Self { sample: sample.pick(&places), repeats }
    }

    pub fn among(&self, is_wanted: impl Fn(usize) -> bool) -> Self {
        let places = self.sample.places(is_wanted);
        Self {
            sample: self.sample.pick(&places),
            repeats: self.repeats.iter().map(|risks| pick(risks, &places)).collect(),
        }
    }

    /// The same risks against another outcome, for the cases that have it.
    pub fn against(&self, other: &Sample) -> Self {
        let sample = other.pick(&other.places(|case| self.sample.contains(case)));
        Self { repeats: self.among(|case| sample.contains(case)).repeats, sample }
    }

    fn rankings(&self) -> Vec<Ranking> {
        self.repeats
            .iter()
            .filter_map(|risks| Some(self.sample.outcomes.ranking(risks)?.clustered(&self.sample.cases)))
            .collect()
    }

    /// The mean over repeats.
    pub fn ranking(&self) -> Option<Ranking> {
        Ranking::mean(&self.rankings())
    }

    /// The repeat with the median ranking. Curves and tests need one risk per patient, and the mean of the repeats'
    /// would be an ensemble's.
    pub fn typical_repeat(&self) -> usize {
        let order = order(&Vec::from_iter(self.rankings().iter().map(|ranking| ranking.value)));
        order.get(order.len().saturating_sub(1) / 2).copied().unwrap_or(0)
    }

    pub fn calibrator(&self) -> Calibrator {
        let everyone = Vec::from_iter(0..self.sample.cases.len()).repeat(self.repeats.len());
        let appearances = everyone.len().div_ceil(self.sample.distinct().max(1));
        Calibrator::fit(&self.repeats.concat(), &self.sample.outcomes.pick(&everyone), appearances)
    }

    /// From the ROC curve of every repeat's risks.
    pub fn threshold(&self) -> Option<f64> {
        youden_threshold(&self.repeats.concat(), &self.sample.outcomes.events().repeat(self.repeats.len()))
    }

    /// `protocol` is `None` for a locked model.
    pub fn validation(&self, outcome: Outcome, protocol: Option<&Protocol>) -> Result<Validation> {
        let rankings = self.rankings();
        let Some(estimate) = Ranking::mean(&rankings).map(|ranking| ranking.estimate()) else {
            refuse!(
                "no two patients' {outcome} can be compared: there is one class only, or no event before another's time"
            );
        };
        let per_repeat: Vec<f64> = rankings.iter().map(|ranking| ranking.value).collect();
        Ok(Validation {
            outcome: outcome.to_string(),
            auc: (!outcome.is_timed()).then_some(estimate.value),
            c_index: outcome.is_timed().then_some(estimate.value),
            interval_low: estimate.low,
            interval_high: estimate.high,
            sd: standard_deviation(&per_repeat),
            per_repeat,
            patients: self.sample.distinct() as u32,
            events: self.sample.count() as u32,
            folds: protocol.map(|protocol| protocol.folds as u32),
            seed: protocol.map(|protocol| protocol.seed),
        })
    }
}
