//! Training and cross-validation. Everything that is fitted is fitted by [`Fit::new`], on training rows alone.

mod dataset;
mod selection;

use std::fmt;
use std::str::FromStr;

pub use dataset::Dataset;
use immunofuse_domain::{Error, Result, Validation, refuse};
use immunofuse_models::dyam::{Batch, Dyam, Gate};
use immunofuse_stats::{Calibration, auc, mean, standard_deviation, stratified_group_folds};
use rayon::prelude::*;
pub use selection::ModalitySpec;
use serde::{Deserialize, Serialize};

use crate::bundle::{Bundle, Combination, FORMAT_VERSION, Manifest, Standard, sha256};
use crate::population::Population;
use crate::scaling::{self, Modality};

/// The fewest patients with each outcome from which anything is trained or calibrated.
const MIN_PER_OUTCOME: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    Dyam,
    /// DyAM with equal weights.
    Uniform,
}

impl Method {
    pub(crate) fn gate(self) -> Gate {
        if self == Self::Dyam { Gate::Attention } else { Gate::Off }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if *self == Self::Dyam { "dyam" } else { "uniform" })
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let method =
            [Self::Dyam, Self::Uniform].into_iter().find(|method| method.to_string().eq_ignore_ascii_case(text));
        method.ok_or_else(|| Error::invalid(format!("there is no method '{text}'; use dyam or uniform")))
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Settings {
    pub method: Method,
    pub folds: usize,
    pub repeats: usize,
    pub seed: u64,
}

/// A bit per modality. Empty means whichever modalities each patient has.
type Subset = usize;
const AS_GIVEN: Subset = 0;

/// Standardised held-out scores with their outcomes, for each subset in turn.
type HeldOut = Vec<Vec<(f64, bool)>>;

struct Fit {
    modalities: Vec<Modality>,
    network: Dyam,
    /// Every row of the dataset, scaled as the training rows were.
    batch: Batch,
    is_training: Vec<bool>,
}

impl Fit {
    fn new(data: &Dataset, is_training: Vec<bool>, method: Method, seed: u64) -> Result<Self> {
        let training: Vec<usize> = (0..data.rows.len()).filter(|&row| is_training[row]).collect();
        let modalities = data.fit_scaling(&training);
        let responded: Vec<bool> = training.iter().map(|&row| data.responded[row]).collect();
        let batch = scaling::batch(&modalities, training.iter().map(|&row| &data.rows[row][..]));
        let network = Dyam::fit(&scaling::sizes(&modalities), method.gate(), &batch, &responded, seed)?;
        let batch = scaling::batch(&modalities, data.rows.iter().map(Vec::as_slice));
        Ok(Self { modalities, network, batch, is_training })
    }

    /// Scores the rows that have all of a subset, with the rest masked. Gives the training rows' standard, and the
    /// other rows with their standardised scores.
    fn score(&self, subset: Subset) -> Result<(Standard, Vec<(usize, f64)>)> {
        let count = self.modalities.len();
        let wanted = |modality: usize| subset >> modality & 1 == 1;
        let kept = |(cell, &present): (usize, &bool)| present && (subset == AS_GIVEN || wanted(cell % count));
        let masked = Batch {
            features: self.batch.features.clone(),
            present: self.batch.present.iter().enumerate().map(kept).collect(),
        };
        let has_all =
            |row: usize| (0..count).all(|modality| !wanted(modality) || masked.present[row * count + modality]);
        let scores = self.network.predict(&masked)?.into_iter().map(|output| output.score).enumerate();
        let (training, others): (Vec<_>, Vec<_>) =
            scores.filter(|(row, _)| has_all(*row)).partition(|(row, _)| self.is_training[*row]);
        let training: Vec<f64> = training.into_iter().map(|(_, score)| score).collect();
        let standard = match standard_deviation(&training) {
            Some(sd) => Standard { mean: mean(&training), sd: if sd > 1e-9 { sd } else { 1.0 } },
            None => Standard { mean: 0.0, sd: 1.0 },
        };
        Ok((standard, others.into_iter().map(|(row, score)| (row, standard.apply(score))).collect()))
    }
}

/// The held-out scores of the first `subsets` subsets, for each repeat.
fn held_out(data: &Dataset, settings: Settings, subsets: usize) -> Result<Vec<HeldOut>> {
    let Settings { method, folds, repeats, seed } = settings;
    let patients_with = |outcome: bool| {
        let mut patients: Vec<_> =
            data.patients.iter().zip(&data.responded).filter(|(_, had)| **had == outcome).collect();
        patients.dedup();
        patients.len()
    };
    let (with, without) = (patients_with(true), patients_with(false));
    if with.min(without) < MIN_PER_OUTCOME {
        refuse!(
            "the cohort has {with} patients with the outcome and {without} without; training needs {MIN_PER_OUTCOME} of each"
        );
    }
    if !(2..=data.patient_count()).contains(&folds) || repeats == 0 {
        refuse!("folds must be from 2 to the number of patients, {}, and repeats at least 1", data.patient_count());
    }
    let one_repeat = |repeat: usize| {
        // Apart in the high bits, so that neighbouring seeds share no repeat.
        let seed = seed ^ (repeat as u64 + 1) << 44;
        let fold_of = stratified_group_folds(&data.patients, &data.responded, folds, seed);
        let one_fold = |fold: usize| -> Result<HeldOut> {
            let is_training = fold_of.iter().map(|&other| other != fold).collect();
            let fit = Fit::new(data, is_training, method, seed ^ (fold as u64 + 1) << 24)?;
            let labelled = |(row, score): (usize, f64)| (score, data.responded[row]);
            (0..subsets).map(|subset| Ok(fit.score(subset)?.1.into_iter().map(labelled).collect())).collect()
        };
        let by_fold: Vec<HeldOut> = (0..folds).into_par_iter().map(one_fold).collect::<Result<_>>()?;
        Ok((0..subsets).map(|subset| by_fold.iter().flat_map(|fold| fold[subset].iter().copied()).collect()).collect())
    };
    (0..repeats).into_par_iter().map(one_repeat).collect()
}

fn aucs(repeats: &[HeldOut], subset: Subset) -> Vec<f64> {
    repeats.iter().filter_map(|repeat| auc(repeat[subset].iter().copied())).collect()
}

fn validation(data: &Dataset, settings: Settings, repeats: &[HeldOut]) -> Validation {
    let aucs = aucs(repeats, AS_GIVEN);
    Validation {
        auc: mean(&aucs),
        auc_sd: standard_deviation(&aucs),
        aucs,
        patients: data.rows.len() as u32,
        responders: data.responded.iter().filter(|responded| **responded).count() as u32,
        folds: settings.folds as u32,
        seed: settings.seed,
    }
}

pub fn cross_validate(data: &Dataset, settings: Settings) -> Result<Validation> {
    Ok(validation(data, settings, &held_out(data, settings, 1)?))
}

/// Fits on every patient, and calibrates each combination of modalities on the cross-validation's held-out scores.
pub fn train(data: &Dataset, settings: Settings, population: Population) -> Result<Bundle> {
    let subsets = 1 << data.modalities.len();
    let repeats = held_out(data, settings, subsets)?;
    let fit = Fit::new(data, vec![true; data.rows.len()], settings.method, settings.seed)?;

    let mut combinations = Vec::new();
    for subset in 1..subsets {
        let (patients, responders) =
            (repeats[0][subset].len(), repeats[0][subset].iter().filter(|(_, had)| *had).count());
        if responders.min(patients - responders) < MIN_PER_OUTCOME {
            continue;
        }
        let scored: Vec<_> = repeats.iter().flat_map(|repeat| repeat[subset].iter().copied()).collect();
        let members = fit.modalities.iter().enumerate().filter(|(place, _)| subset >> place & 1 == 1);
        combinations.push(Combination {
            modalities: members.map(|(_, modality)| modality.name.clone()).collect(),
            patients,
            auc: mean(&aucs(&repeats, subset)),
            standard: fit.score(subset)?.0,
            calibration: Calibration::fit(&scored, repeats.len()),
        });
    }
    let weights = fit.network.to_safetensors()?;
    let manifest = Manifest {
        format_version: FORMAT_VERSION,
        method: settings.method,
        outcome: data.outcome,
        population,
        needs: data.needs.clone(),
        modalities: fit.modalities,
        combinations,
        validation: validation(data, settings, &repeats),
        data_sha256: data.digest(),
        weights_sha256: sha256(&weights),
    };
    Bundle::from_files(serde_json::to_vec_pretty(&manifest).map_err(Error::internal)?, weights)
}

#[cfg(test)]
mod tests;
