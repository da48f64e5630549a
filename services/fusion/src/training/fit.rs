//! A fitted model within its fold, and the risks that it gives the held-out cases.

use std::cell::OnceCell;
use std::rc::Rc;

use immunofuse_models::dyam::weighted_mean;
use immunofuse_models::simta::Settings;
use immunofuse_stats::{Matrix, Standard};

use super::checkpoints::LaterRisks;
use super::dataset::Dataset;
use super::fold::Candidate;
use super::patients::Sample;
use crate::predictor::Predictor;
use crate::scaling::{Modality, Scaled, joined};

/// Standardised by the training cases' scores. A case that lacks what was asked for has none.
pub type Risks = Vec<Option<f64>>;

/// One part of the dataset with a fold's selection and scaling.
pub struct Prepared {
    pub part: usize,
    pub columns: Vec<usize>,
    pub modality: Modality,
    /// The training cases, and the held-out.
    pub sides: [Scaled; 2],
    pub masked: OnceCell<[Scaled; 2]>,
}

pub struct Fit<'a> {
    pub data: &'a Dataset,
    pub training: &'a Sample,
    pub held_out: &'a [usize],
    /// What was asked for, or what `auto` chose.
    pub chosen: Candidate,
    /// What a serial method's search chose.
    pub settings: Option<Settings>,
    /// A case is scored if it has any of these parts, even if selection left nothing of them.
    pub asked: Vec<usize>,
    pub prepared: Vec<Rc<Prepared>>,
    pub predictor: Predictor,
}

impl Fit<'_> {
    pub fn modalities(&self) -> impl Iterator<Item = &Modality> {
        self.prepared.iter().map(|prepared| &prepared.modality)
    }

    fn counts(&self) -> [usize; 2] {
        [self.training.cases.len(), self.held_out.len()]
    }

    /// Both sides' modalities, with the unwanted groups masked.
    fn scaled(&self, is_wanted: impl Fn(&str) -> bool) -> [Vec<&Scaled>; 2] {
        let both = self.prepared.iter().map(|one| match is_wanted(&one.modality.group) {
            true => &one.sides,
            false => one.masked.get_or_init(|| self.counts().map(|cases| one.modality.masked(cases))),
        });
        [0, 1].map(|side| both.clone().map(|sides| &sides[side]).collect())
    }

    pub fn training_features(&self) -> Matrix {
        joined(&self.scaled(|_| true)[0], self.counts()[0])
    }

    /// A case that counts, but has nothing that the model reads, gets the training cases' mean.
    fn standardised(
        &self,
        scaled: &[Vec<&Scaled>; 2],
        scores: [Vec<f64>; 2],
        counts: impl Fn(usize) -> bool,
    ) -> (Standard, Risks) {
        let is_read = |side: usize, place: usize| scaled[side].iter().any(|modality| modality.present[place]);
        let training =
            self.training.cases.iter().enumerate().filter(|&(place, &case)| counts(case) && is_read(0, place));
        let standard = Standard::of(&Vec::from_iter(training.map(|(place, _)| scores[0][place])));
        let risk = |place: usize| if is_read(1, place) { standard.apply(scores[1][place]) } else { 0.0 };
        (standard, self.held_out.iter().enumerate().map(|(place, &case)| counts(case).then(|| risk(place))).collect())
    }

    fn scored(&self, is_wanted: impl Fn(&str) -> bool, counts: impl Fn(usize) -> bool) -> (Standard, Risks) {
        let scaled = self.scaled(is_wanted);
        self.standardised(&scaled, [0, 1].map(|side| self.predictor.scores(&scaled[side], self.counts()[side])), counts)
    }

    fn scored_from_all(&self) -> (Standard, Risks) {
        self.scored(|_| true, |case| self.asked.iter().any(|&part| self.data.parts[part].has(case)))
    }

    /// From whatever each case has.
    pub fn risks(&self) -> Risks {
        self.scored_from_all().1
    }

    /// Of those risks.
    pub fn standard(&self) -> Standard {
        self.scored_from_all().0
    }

    /// Tells whether a case has all of these modalities by a day.
    pub fn has_all(&self, groups: &[String]) -> impl Fn(usize, i32) -> bool {
        let parts = || self.asked.iter().map(|&part| &self.data.parts[part]);
        let by_group: Vec<Vec<_>> =
            groups.iter().map(|group| parts().filter(|part| part.group == *group).collect()).collect();
        move |case, day| by_group.iter().all(|parts| parts.iter().any(|part| part.has_by(case, day)))
    }

    /// For the cases that have all of these modalities, with the others masked.
    pub fn risks_from(&self, groups: &[String]) -> (Standard, Risks) {
        let has_all = self.has_all(groups);
        self.scored(|group| groups.iter().any(|wanted| wanted == group), |case| has_all(case, 0))
    }

    /// A serial method's logits at the held-out cases' checkpoints: from whatever each has by then, or from all of
    /// some modalities. Its classes weigh the same in every fold, so they need no standard.
    pub fn later_risks(&self, groups: Option<&[String]>) -> LaterRisks {
        let (Predictor::Serial(network, history), Some(_)) = (&self.predictor, self.data.patients.horizon_days) else {
            return Vec::new();
        };
        let scaled = self.scaled(|group| groups.is_none_or(|groups| groups.iter().any(|wanted| wanted == group)));
        let has_all = self.has_all(groups.unwrap_or_default());
        let counts =
            |case, day| has_all(case, day) && self.asked.iter().any(|&part| self.data.parts[part].has_by(case, day));
        let own = |(course, &case): (&_, &usize)| {
            let days = self.data.checkpoints.days(case);
            let logits = network.logits([(course, &days[..])]);
            Some(days.iter().zip(logits).map(|(&day, logit)| counts(case, day).then_some(logit)).collect())
        };
        history.courses(&scaled[1], self.held_out.len()).iter().zip(self.held_out).map(own).collect()
    }

    /// For the cases that have a part, with its attention multiplied by each factor in turn.
    pub fn reweighted(&self, part: usize, factors: &[f64]) -> Vec<Risks> {
        let (scaled, place) = (self.scaled(|_| true), self.prepared.iter().position(|prepared| prepared.part == part));
        let votes = [0, 1].map(|side| self.predictor.votes(&scaled[side], self.counts()[side]).unwrap_or_default());
        let scores = |side: usize, factor: f64| {
            let mut votes = votes[side].clone();
            let weights = place.and_then(|place| votes.get_mut(place)).into_iter().flat_map(|votes| &mut votes.weights);
            weights.for_each(|weight| *weight *= factor);
            weighted_mean(&votes, self.counts()[side])
        };
        let has = |case: usize| self.data.parts[part].has(case);
        factors
            .iter()
            .map(|&factor| self.standardised(&scaled, [0, 1].map(|side| scores(side, factor)), has).1)
            .collect()
    }

    /// Each held-out case's cumulative hazard at some times, if the model has curves of its own shape.
    pub fn hazards(&self, times: &[f64]) -> Option<Vec<Vec<f64>>> {
        let Predictor::Forest(forest) = &self.predictor else { return None };
        Some(forest.hazards(&joined(&self.scaled(|_| true)[1], self.held_out.len()), times))
    }
}
