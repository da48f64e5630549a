//! What a method reaches by chance, and how much its result depends on who is held out.

use immunofuse_domain::Result;
use immunofuse_stats::{mean, standard_deviation};
use serde::Serialize;

use super::Experiment;
use crate::training::patients::Sample;
use crate::training::{Candidate, Fold, Repeat, Risks, Scored};

/// Of the AUC or C-index over some runs.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Spread {
    pub runs: usize,
    pub mean: f64,
    pub sd: Option<f64>,
}

impl Spread {
    fn of(values: &[f64]) -> Option<Self> {
        (!values.is_empty()).then(|| Self { runs: values.len(), mean: mean(values), sd: standard_deviation(values) })
    }
}

#[derive(Debug, Clone, Copy, Serialize)]
pub struct Permutations {
    #[serde(flatten)]
    pub spread: Spread,
    /// How many of their standard deviations the real result lies above them.
    pub z: Option<f64>,
    /// The share that did as well, counting the real one; so at least 1 in `runs + 1`.
    pub p: f64,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Stability {
    pub permutations: Option<Permutations>,
    pub subsamples: Option<Spread>,
}

/// For each candidate, given what it reached with the real outcomes.
pub fn of(Experiment { data, protocol, .. }: &Experiment, candidates: &[(&Candidate, f64)]) -> Result<Vec<Stability>> {
    let job = |fold: &Fold| candidates.iter().map(|(candidate, _)| Ok(fold.fit(candidate)?.risks())).collect();
    let judge = |sample: &Sample, repeat: Repeat<Vec<Risks>>| {
        let ranking = |place: usize| Scored::new(sample, vec![repeat.merged(|fold| &fold[place])]).ranking();
        Vec::from_iter((0..candidates.len()).map(|place| ranking(place).map(|ranking| ranking.value)))
    };
    let runs = [protocol.permute(data, &job, judge)?, protocol.subsample(data, &job, judge)?];
    let stability = |(place, &(_, real)): (usize, &(&Candidate, f64))| {
        let [shuffled, subsampled] =
            runs.each_ref().map(|runs| Vec::from_iter(runs.iter().filter_map(|run| run[place])));
        let permutations = Spread::of(&shuffled).map(|spread| Permutations {
            spread,
            z: spread.sd.filter(|sd| *sd > 0.0).map(|sd| (real - spread.mean) / sd),
            p: (1 + shuffled.iter().filter(|value| **value >= real).count()) as f64 / (1 + spread.runs) as f64,
        });
        Stability { permutations, subsamples: Spread::of(&subsampled) }
    };
    Ok(candidates.iter().enumerate().map(stability).collect())
}
