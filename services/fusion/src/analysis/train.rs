//! A model fitted on every patient, and calibrated on the held-out risks of a cross-validation.

use immunofuse_domain::analysis::{Breakdown, Design, Purpose};
use immunofuse_domain::{Outcome, Result, Service, Validation, refuse};
use immunofuse_stats::Estimate;
use serde::Serialize;

use super::cross_validation::CrossValidated;
use super::{Experiment, Report};
use crate::bundle::{Bundle, FORMAT_VERSION, Head, Manifest};
use crate::calibrator::Combination;
use crate::predictor::Predictor;
use crate::training::patients::MIN_EVIDENCE;
use crate::training::{Candidate, Fit, Fold, Learner, Risks, Scored, checks, modalities};

#[derive(Debug, Serialize)]
pub struct Coefficient {
    pub feature: String,
    /// The log odds of no benefit, or the log hazard ratio, per unit of the feature and before calibration.
    pub value: f64,
    /// Only without a penalty: the ratio with its interval, and Wald's test.
    pub ratio: Option<Estimate>,
    pub p: Option<f64>,
}

fn coefficients(fit: &Fit) -> Result<Vec<Coefficient>> {
    let Predictor::Linear(linear) = &fit.predictor else { return Ok(Vec::new()) };
    let regression = fit.chosen.learner.is_unpenalised().then(|| checks::unpenalised(fit)).transpose()?;
    let features =
        fit.modalities().flat_map(|modality| modality.features.iter().map(move |feature| (modality, feature)));
    let coefficients = features.enumerate().map(|(place, (modality, feature))| {
        let effect = regression.as_ref().and_then(|regression| regression.effect(place));
        let (ratio, p) = effect.map(|(log, p)| (log.map(|log| (log / feature.spread).exp()), p)).unzip();
        let name = format!("{}: {}", modality.name, feature.column);
        let ratio = ratio.filter(|ratio| ratio.high.is_finite());
        Coefficient { feature: name, value: linear.coefficients[place] / feature.spread, ratio, p }
    });
    Ok(coefficients.collect())
}

/// The final fit for one outcome, and the combinations of its modalities that enough patients have.
struct Final<'a> {
    fit: Fit<'a>,
    subsets: Vec<Vec<String>>,
}

impl<'a> Final<'a> {
    fn new(whole: &'a Fold, candidate: &Candidate) -> Result<Self> {
        let fit = whole.fit(candidate)?;
        let mut groups: Vec<String> = fit.modalities().map(|modality| modality.group.clone()).collect();
        groups.dedup();
        if groups.is_empty() {
            refuse!("selection kept no feature, so there is no model to save; --select none keeps them all");
        }
        let mut subsets = modalities::combinations(&groups);
        subsets.retain(|subset| whole.training.has_enough(fit.has_all(subset)));
        Ok(Self { subsets, fit })
    }

    /// A fold's risks from each subset.
    fn subset_risks(subsets: &[Vec<String>], fit: &Fit) -> Vec<Risks> {
        subsets.iter().map(|subset| fit.risks_from(subset).1).collect()
    }

    /// `scored` gives a subset's held-out risks.
    fn head(self, outcome: Outcome, validation: Validation, scored: impl Fn(usize) -> Scored) -> (Head, Predictor) {
        let combination = |(place, subset): (usize, &Vec<String>)| {
            let scored = scored(place);
            Some(Combination {
                modalities: subset.clone(),
                patients: scored.sample.cases.len(),
                ranking: scored.ranking()?.value,
                standard: self.fit.risks_from(subset).0,
                calibrator: scored.calibrator(),
            })
        };
        let combinations = self.subsets.iter().enumerate().filter_map(combination).collect();
        let (method, modalities) = (self.fit.chosen.learner.method, self.fit.modalities().cloned().collect());
        (Head { outcome, method, modalities, combinations, recalibration: None, validation }, self.fit.predictor)
    }

    /// Cross-validates what was fitted, for itself and for each subset.
    fn validated(self, Experiment { data, protocol, .. }: &Experiment, outcome: Outcome) -> Result<(Head, Predictor)> {
        let (sample, chosen, subsets) = (self.fit.training, &self.fit.chosen, &self.subsets);
        let repeats = protocol.cross_validate(data, sample, &|fold: &Fold| {
            fold.fit(chosen).map(|fit| [Self::subset_risks(subsets, &fit), vec![fit.risks()]].concat())
        })?;
        let scored = |place: usize| {
            Scored::new(sample, repeats.iter().map(|repeat| repeat.merged(|fold| &fold[place])).collect())
        };
        let validation = scored(subsets.len()).validation(outcome, Some(protocol))?;
        Ok(self.head(outcome, validation, scored))
    }
}

pub fn train(cohort: &crate::Cohort, design: &Design, purpose: &Purpose) -> Result<(Report, Bundle)> {
    let experiment = Experiment::new(cohort, design, &Breakdown::default(), false)?;
    let Experiment { data, protocol, candidate } = &experiment;
    let (patients, whole) = (&data.patients, protocol.whole(data, data.patients.sample()));
    let last = Final::new(&whole, candidate)?;
    let (coefficients, chosen, subsets) = (coefficients(&last.fit)?, last.fit.chosen.learner, last.subsets.clone());

    // What `auto` chose is calibrated on its own folds, but the figure that is kept is the nested one, which pays for the choice.
    let is_chosen = chosen != candidate.learner;
    let validated = CrossValidated::run(&experiment, "train", |_, fit| {
        Ok(Final::subset_risks(if is_chosen { &[] } else { &subsets }, fit))
    })?;
    let validation = validated.report.validation.clone();
    let mut heads = vec![match is_chosen {
        true => last
            .validated(&experiment, patients.outcome)
            .map(|(head, predictor)| (Head { validation, ..head }, predictor))?,
        false => last.head(patients.outcome, validation, |place| validated.gather(&experiment, |risks| &risks[place])),
    }];
    for outcome in
        Outcome::TIMED.into_iter().filter(|outcome| purpose.curves.contains(outcome) && *outcome != patients.outcome)
    {
        let Some(sample) = patients.samples.get(&outcome) else {
            refuse!("a curve for {outcome} needs {}, without a bad cell", outcome.columns());
        };
        sample.require(patients, MIN_EVIDENCE, &format!("a curve for {outcome}"))?;
        let whole = protocol.whole(data, sample);
        heads.push(
            Final::new(&whole, &Candidate::new(data, Learner::steady_cox(), &data.groups()))?
                .validated(&experiment, outcome)?,
        );
    }

    let (heads, predictors): (Vec<Head>, Vec<Predictor>) = heads.into_iter().unzip();
    let curves = heads[1..].iter().map(|head| head.validation.clone()).collect();
    let mut report = Report { coefficients, curves, ..validated.finish(&experiment)? };
    let population = patients.population.clone().with(purpose)?;
    report.notes.extend(is_chosen.then(|| format!("on the whole cohort, auto chose {chosen}")));
    if data.parts.iter().any(|part| part.is_radiomics) && !data.needs.recipes.contains_key(&Service::Radiology) {
        report.notes.push("the radiomics come from a table, so the model reads no CT; --ct-recipe would let it".into());
    }
    if population.cancer_types.is_empty() {
        report
            .notes
            .push("without a cancer_type column or --cancer-type, the model cannot refuse another cancer".into());
    }
    let manifest = Manifest {
        format_version: FORMAT_VERSION,
        population,
        needs: data.needs.clone(),
        heads,
        recalibrated_from: None,
        data_sha256: data.digest(),
        outcomes_sha256: vec![patients.outcomes_sha256()],
        weights_sha256: String::new(),
    };
    Ok((report, Bundle::new(manifest, &predictors)?))
}
