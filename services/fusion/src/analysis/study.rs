//! The study of Vanguri 2022 on any cohort: every modality and combination, in the same folds.

use immunofuse_domain::analysis::Method;
use immunofuse_domain::{Outcome, Result, Validation, refuse};
use immunofuse_stats::Estimate;
use rayon::prelude::*;
use serde::Serialize;

use super::alpine::{self, Alpine, Reweighted};
use super::comparisons::{self, Comparison};
use super::components::{self, Components};
use super::correlations::{self, Correlation};
use super::cross_validation::CrossValidated;
use super::probabilities::Decisions;
use super::stability::{self, Stability};
use super::{Experiment, Report, effects, over_time};
use crate::column::Source;
use crate::serial::History;
use crate::training::checkpoints::LaterRisks;
use crate::training::{Candidate, Fit, Fold, Learner, Risks, Scored, modalities, selection};

/// 127 combinations.
const MAX_MODALITIES: usize = 7;

#[derive(Debug, Serialize)]
pub struct Studied {
    pub modalities: Vec<String>,
    pub method: String,
    /// Those who have any of the modalities.
    pub patients: usize,
    /// The AUC or C-index, and its standard deviation over repeats.
    pub ranking: Estimate,
    pub sd: Option<f64>,
    pub over_time: Vec<Validation>,
    /// Without the decision curve.
    pub decisions: Option<Decisions>,
    pub pfs_hazard_ratio: Option<Estimate>,
    #[serde(flatten)]
    pub stability: Stability,
    pub comparisons: Vec<Comparison>,
}

#[derive(Debug, Serialize)]
pub struct Comparator {
    pub name: &'static str,
    pub patients: usize,
    pub ranking: Estimate,
}

#[derive(Debug, Serialize)]
pub struct Study {
    pub comparators: Vec<Comparator>,
    pub models: Vec<Studied>,
    /// Of the single modalities' risks and the comparators', each turned so that higher is worse.
    pub correlations: Vec<Correlation>,
    pub components: Vec<Components>,
    pub alpine: Vec<Alpine>,
}

/// Each with the names that it is shown by. The experiment's own is among them.
fn candidates(Experiment { data, candidate, .. }: &Experiment) -> Vec<(Vec<String>, Candidate)> {
    let (groups, is_timed, mut all) = (data.groups(), data.patients.outcome.is_timed(), Vec::new());
    let mut add = |names: &[&str], new: Candidate| {
        if all.iter().all(|(_, known)| *known != new) {
            all.push((names.iter().map(|&name| name.to_owned()).collect(), new));
        }
    };
    if candidate.learner.method.is_serial() {
        // The comparators of Yang 2021, and two that show what the weighting of visits adds.
        let others = [Method::Simta, Method::Recurrent].map(Learner::usual).into_iter();
        for learner in others.chain([History::PlainMean, History::FirstVisit].map(Learner::comparator)) {
            add(&groups, Candidate::new(data, learner, &groups));
        }
        for part in data.whole_parts() {
            let at_baseline = (part.source == Source::Visits).then(|| Learner::comparator(History::Baseline));
            for learner in [candidate.learner].into_iter().chain(at_baseline) {
                add(&[&part.group], Candidate::new(data, learner, &[&part.group]));
            }
        }
        return all;
    }
    let alone = if is_timed { candidate.learner } else { Learner::usual(Method::LogisticAverage) };
    for (place, part) in data.parts.iter().enumerate() {
        match part.source {
            Source::Site(_) => add(&[&part.name], Candidate { learner: alone, parts: vec![place] }),
            source => {
                let of_lesions = (source == Source::Lesions && !is_timed).then(|| Learner::usual(Method::Mil));
                for learner in [candidate.learner, alone].into_iter().chain(of_lesions) {
                    add(&[&part.group], Candidate::new(data, learner, &[&part.group]));
                }
            }
        }
    }
    let mut subsets = modalities::combinations(&groups);
    subsets.sort_by_key(Vec::len);
    for members in subsets {
        add(&members, Candidate::new(data, candidate.learner, &members));
    }
    let others: &[Method] = match is_timed {
        true => &[Method::SurvivalForest, Method::BoostedCox],
        false => &[Method::Dyam, Method::Uniform, Method::Logistic, Method::LogisticAverage],
    };
    others.iter().for_each(|&method| add(&groups, Candidate::new(data, Learner::usual(method), &groups)));
    all
}

/// One fold's risks: for each candidate, and for each part at each multiplier.
struct Extra {
    candidates: Vec<(Risks, LaterRisks)>,
    alpine: Vec<Vec<Risks>>,
}

/// The cross-validation of every candidate.
struct Trials<'a> {
    experiment: &'a Experiment,
    candidates: Vec<(Vec<String>, Candidate)>,
    /// The parts whose attention was multiplied.
    reweighted: Vec<usize>,
    validated: CrossValidated<Extra>,
}

impl<'a> Trials<'a> {
    fn run(experiment: &'a Experiment) -> Result<Self> {
        let (Experiment { data, candidate: own, .. }, multipliers) = (experiment, alpine::multipliers());
        let (candidates, dyam) =
            (candidates(experiment), Candidate::new(data, Learner::usual(Method::Dyam), &data.groups()));
        let has_attention =
            !data.patients.outcome.is_timed() && !own.learner.method.is_serial() && dyam.parts.len() > 1;
        let reweighted = if has_attention { dyam.parts.clone() } else { Vec::new() };
        let validated = CrossValidated::run(experiment, "study", |fold: &Fold, fit: &Fit| {
            let mut extra = Extra { candidates: Vec::new(), alpine: Vec::new() };
            for (_, candidate) in &candidates {
                let other = (candidate != own).then(|| fold.fit(candidate)).transpose()?;
                let fit = other.as_ref().unwrap_or(fit);
                extra.candidates.push((fit.risks(), fit.later_risks(None)));
                if *candidate == dyam {
                    extra.alpine = reweighted.iter().map(|&part| fit.reweighted(part, &multipliers)).collect();
                }
            }
            Ok(extra)
        })?;
        Ok(Self { experiment, candidates, reweighted, validated })
    }

    fn scored(&self, candidate: usize) -> Scored {
        self.validated.gather(self.experiment, |extra| &extra.candidates[candidate].0)
    }

    /// `None` if the patients who have its modalities cannot be ranked.
    fn studied(&self, candidate: usize) -> Option<Studied> {
        let ((modalities, Candidate { learner, .. }), scored) = (&self.candidates[candidate], self.scored(candidate));
        let (patients, typical) = (&self.experiment.data.patients, scored.typical_repeat());
        let decisions = self
            .validated
            .forecast(self.experiment, &scored, typical)
            .and_then(|it| it.decisions(&scored.sample.outcomes));
        let comparisons = comparisons::with_comparators(patients, &scored, typical).into_iter();
        let later = self.validated.gather_later(|extra| &extra.candidates[candidate].1);
        Some(Studied {
            over_time: over_time::of(&self.experiment.data.checkpoints, &later, patients.outcome, None),
            modalities: modalities.clone(),
            method: learner.to_string(),
            patients: scored.sample.cases.len(),
            ranking: scored.ranking()?.estimate(),
            sd: scored.validation(patients.outcome, None).ok()?.sd,
            decisions: decisions.map(|decisions| Decisions { decision_curve: Vec::new(), ..decisions }),
            pfs_hazard_ratio: patients.pfs_of(&scored).and_then(|pfs| effects::ratio_per_sd(&pfs, typical)),
            stability: Stability::default(),
            comparisons: comparisons.map(|comparison| Comparison { roc: None, ..comparison }).collect(),
        })
    }

    /// With the stability of the experiment's own candidate.
    fn models(&self) -> Result<(Vec<Studied>, Stability)> {
        let one = |place: usize| Some((&self.candidates[place].1, self.studied(place)?));
        let (kept, mut models): (Vec<&Candidate>, Vec<Studied>) =
            (0..self.candidates.len()).into_par_iter().filter_map(one).unzip();
        let results: Vec<_> = kept.iter().copied().zip(models.iter().map(|model| model.ranking.value)).collect();
        let stabilities = stability::of(self.experiment, &results)?;
        models.iter_mut().zip(&stabilities).for_each(|(model, stability)| model.stability = *stability);
        comparisons::adjust(models.iter_mut().flat_map(|model| &mut model.comparisons));
        let own = kept.iter().position(|candidate| **candidate == self.experiment.candidate);
        Ok((models, own.map(|place| stabilities[place]).unwrap_or_default()))
    }

    /// Each modality alone, by the first method that it was tried with.
    fn singles(&self) -> impl Iterator<Item = (String, Scored)> {
        self.experiment.data.groups().into_iter().filter_map(|group| {
            Some((group.to_owned(), self.scored(self.candidates.iter().position(|(names, _)| *names == [group])?)))
        })
    }

    fn alpine(&self) -> Vec<Alpine> {
        let (data, typical) = (&self.experiment.data, self.validated.scored.typical_repeat());
        let of_part = |(place, &part): (usize, &usize)| {
            let point = |(step, multiplier): (usize, f64)| {
                let scored = self.validated.gather(self.experiment, |extra| &extra.alpine[place][step]);
                Reweighted::of(multiplier, &scored, typical, &data.patients)
            };
            let points = alpine::multipliers().into_iter().enumerate().filter_map(point).collect();
            Alpine { modality: data.parts[part].name.clone(), points }
        };
        self.reweighted.iter().enumerate().map(of_part).collect()
    }
}

pub fn report(experiment: &Experiment) -> Result<Report> {
    let data = &experiment.data;
    if data.groups().len() > MAX_MODALITIES {
        refuse!("a study tries every combination, and so takes at most {MAX_MODALITIES} modalities");
    }
    let mut trials = Trials::run(experiment)?;
    trials.validated.assess(experiment);
    let (models, stability) = trials.models()?;
    let comparators = || comparisons::comparators(&data.patients);
    let unfitted = |(name, scored): (&'static str, Scored)| {
        Some(Comparator { name, patients: scored.sample.cases.len(), ranking: scored.ranking()?.estimate() })
    };
    let risks: Vec<_> = trials.singles().chain(comparators().map(|(name, scored)| (name.to_owned(), scored))).collect();
    let radiomics = data.whole_parts().filter(|part| selection::applies_to(part));
    let study = Study {
        comparators: comparators().filter_map(unfitted).collect(),
        models,
        correlations: correlations::between(&risks),
        components: radiomics.filter_map(|part| components::of(data, part)).collect(),
        alpine: trials.alpine(),
    };
    let mut report = Report { study: Some(study), stability, ..trials.validated.report };
    if data.patients.samples.keys().all(|outcome| !outcome.is_timed()) {
        report.notes.push(format!("there are no survival curves; those need {}", Outcome::Pfs.columns()));
    }
    Ok(report)
}
