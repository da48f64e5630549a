//! The cross-validation of one method on every modality.

use std::collections::BTreeMap;

use immunofuse_domain::Result;
use immunofuse_domain::analysis::{Method, Selection};
use immunofuse_stats::{Outcomes, antolini_c, mean};
use serde::Serialize;

use super::assessment::Assessment;
use super::{Experiment, Report, deep_ct, nuclei, over_time, probabilities, stability};
use crate::training::checkpoints::LaterRisks;
use crate::training::{Fit, Fold, Learner, Repeat, Risks, Scored, selection};

/// A forest's curves are compared at each event, or with more than this many, at this many.
const CURVE_TIMES: usize = 100;

/// What selection left of one modality.
#[derive(Debug, Serialize)]
pub struct Selected {
    pub modality: String,
    pub features: usize,
    /// On the whole cohort, for the selection of radiomics. The second is null without perturbed contours.
    pub without_outliers: Option<usize>,
    pub robust: Option<usize>,
    /// The mean over folds.
    pub kept: f64,
    /// The share of folds that kept each feature, from the highest.
    pub shares: Vec<(String, f64)>,
}

/// One fold's results.
pub struct Tested<T> {
    risks: Risks,
    later: LaterRisks,
    antolini_c: Option<f64>,
    chosen: Learner,
    /// Each part, with the columns that were kept.
    kept: Vec<(usize, Vec<usize>)>,
    nuclei: Vec<nuclei::Measured>,
    pub extra: T,
}

/// Within one fold. Between folds, a forest's early hazard would be lowest for just the patients whose events it lacks.
fn antolini(fit: &Fit, risks: &Risks) -> Option<f64> {
    // Everyone has the outcome, so a case is its own place in the sample.
    let held_out = fit.data.patients.sample().pick(fit.held_out);
    let Outcomes::Timed(followed) = &held_out.outcomes else { return None };
    let mut times: Vec<f64> = followed.iter().filter(|one| one.event).map(|one| one.time).collect();
    times.sort_by(f64::total_cmp);
    let times: Vec<f64> =
        times.chunks(times.len().div_ceil(CURVE_TIMES).max(1)).map(|some| some[some.len() - 1]).collect();
    match fit.hazards(&times) {
        Some(curves) => antolini_c(&times, |place| curves.iter().map(|curve| curve[place]).collect(), followed),
        None => Scored::new(&held_out, vec![risks.clone()]).ranking().map(|ranking| ranking.value),
    }
}

fn selected<T>(Experiment { data, protocol, candidate }: &Experiment, folds: &[&Tested<T>]) -> Vec<Selected> {
    let summary = |&place: &usize| {
        let part = &data.parts[place];
        let steps = (protocol.select != Selection::None && selection::applies_to(part))
            .then(|| selection::steps(part, data.patients.sample()).map(|left| left.len()));
        let mut counts = vec![0; part.columns.len()];
        let kept = folds.iter().flat_map(|fold| &fold.kept).filter(|(part, _)| *part == place);
        kept.flat_map(|(_, columns)| columns).for_each(|&column| counts[column] += 1);
        let shares = part.columns.iter().zip(counts).filter(|(_, count)| *count > 0);
        let mut shares: Vec<_> =
            shares.map(|(column, count)| (column.to_string(), f64::from(count) / folds.len() as f64)).collect();
        shares.sort_by(|a, b| b.1.total_cmp(&a.1));
        (steps.is_some() || protocol.select == Selection::Stepwise).then(|| Selected {
            modality: part.name.clone(),
            features: part.columns.len(),
            without_outliers: steps.map(|steps| steps[0]),
            robust: part.perturbed.as_ref().and(steps).map(|steps| steps[1]),
            kept: shares.iter().fold(0.0, |sum, (_, share)| sum + share),
            shares,
        })
    };
    candidate.parts.iter().filter_map(summary).collect()
}

pub struct CrossValidated<T> {
    /// With no assessment or stability yet.
    pub report: Report,
    pub scored: Scored,
    pub repeats: Vec<Repeat<Tested<T>>>,
}

impl<T: Send> CrossValidated<T> {
    /// `extra` is more to do in each fold, which can share its selection and its fit.
    pub fn run(
        experiment: &Experiment,
        task: &'static str,
        extra: impl Fn(&Fold, &Fit) -> Result<T> + Sync,
    ) -> Result<Self> {
        let Experiment { data, protocol, candidate } = experiment;
        let sample = data.patients.sample();
        let repeats = protocol.cross_validate(data, sample, &|fold: &Fold| {
            let fit = fold.fit(candidate)?;
            let kept = fit.prepared.iter().map(|one| (one.part, one.columns.clone())).collect();
            let (risks, later, chosen) = (fit.risks(), fit.later_risks(None), fit.chosen.learner);
            let (antolini_c, nuclei) = (antolini(&fit, &risks), nuclei::measure(fold));
            Ok(Tested { antolini_c, risks, later, chosen, kept, nuclei, extra: extra(fold, &fit)? })
        })?;
        let scored = Scored::new(sample, repeats.iter().map(|repeat| repeat.merged(|fold| &fold.risks)).collect());

        let mut report = experiment.report(task, scored.validation(data.patients.outcome, Some(protocol))?);
        let later = Vec::from_iter(repeats.iter().map(|repeat| repeat.merged(|fold| &fold.later)));
        report.over_time = over_time::of(&data.checkpoints, &later, data.patients.outcome, Some(protocol));
        let folds: Vec<&Tested<T>> = repeats.iter().flat_map(|repeat| &repeat.folds).collect();
        report.selection = selected(experiment, &folds);
        report.nuclei = nuclei::compare(repeats[scored.typical_repeat()].folds.iter().flat_map(|fold| &fold.nuclei));
        report.deep_ct =
            data.deep_ct.as_ref().map(|trained| deep_ct::report(experiment, trained, &scored)).transpose()?;
        let concordances: Vec<f64> = folds.iter().filter_map(|fold| fold.antolini_c).collect();
        report.antolini_c = (!concordances.is_empty()).then(|| mean(&concordances));
        if candidate.learner.method == Method::Auto {
            report.chosen = folds.iter().fold(BTreeMap::new(), |mut counts, fold| {
                *counts.entry(fold.chosen.to_string()).or_default() += 1;
                counts
            });
        }
        for emptied in report.selection.iter().filter(|selected| selected.kept == 0.0) {
            report.notes.push(format!(
                "selection kept no feature of {} in any fold; --select none keeps them all",
                emptied.modality
            ));
        }
        Ok(Self { report, scored, repeats })
    }

    /// Other risks from the same folds.
    pub fn gather(&self, experiment: &Experiment, risks: impl Fn(&T) -> &Risks) -> Scored {
        let merged = self.repeats.iter().map(|repeat| repeat.merged(|fold| risks(&fold.extra)));
        Scored::new(experiment.data.patients.sample(), merged.collect())
    }

    /// Likewise at the checkpoints, for each repeat.
    pub fn gather_later(&self, risks: impl Fn(&T) -> &LaterRisks) -> Vec<LaterRisks> {
        self.repeats.iter().map(|repeat| repeat.merged(|fold| risks(&fold.extra))).collect()
    }

    pub fn forecast(
        &self,
        experiment: &Experiment,
        scored: &Scored,
        typical: usize,
    ) -> Option<probabilities::Forecast> {
        let places = experiment.data.patients.sample().places(|case| scored.sample.contains(case));
        let fold_of = match experiment.protocol.folds {
            1 => Vec::from_iter(0..places.len()),
            _ => immunofuse_stats::pick(&self.repeats[typical].fold_of, &places),
        };
        let by_roc = experiment.candidate.learner.method == Method::Tiles;
        probabilities::cross_fitted(&scored.sample, &scored.repeats[typical], &fold_of, by_roc)
    }

    pub fn assess(&mut self, experiment: &Experiment) {
        let typical = self.scored.typical_repeat();
        let forecast = self.forecast(experiment, &self.scored, typical);
        self.report.assessment = Some(Assessment::of(&experiment.data.patients, &self.scored, typical, forecast));
    }

    /// With the permutations and subsamples of this method alone.
    pub fn finish(self, experiment: &Experiment) -> Result<Report> {
        let real = mean(&self.report.validation.per_repeat);
        Ok(Report { stability: stability::of(experiment, &[(&experiment.candidate, real)])?[0], ..self.report })
    }
}

pub fn report(experiment: &Experiment) -> Result<Report> {
    let mut validated = CrossValidated::run(experiment, "cross-validate", |_, _| Ok(()))?;
    validated.assess(experiment);
    validated.finish(experiment)
}
