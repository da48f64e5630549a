//! The study of Vanguri 2022 on any cohort: every modality and combination, in the same folds.

use immunofuse_domain::analysis::Method;
use immunofuse_domain::{Outcome, Result, refuse};
use immunofuse_stats::hypothesis::{benjamini_hochberg, spearman};
use immunofuse_stats::{Estimate, mean, standard_deviation};
use rayon::prelude::*;
use serde::Serialize;

use super::alpine::{self, Alpine, Reweighted};
use super::comparisons::{self, Comparison};
use super::components::{self, Components};
use super::cross_validation::CrossValidated;
use super::probabilities::Decisions;
use super::stability::{self, Stability};
use super::{Experiment, Report, effects};
use crate::column::Source;
use crate::training::{Candidate, Fit, Fold, Learner, Risks, Scored, selection};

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
pub struct Correlation {
    pub between: [String; 2],
    pub patients: usize,
    pub spearman: f64,
    pub p: f64,
    pub q: Option<f64>,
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
    let mut subsets: Vec<usize> = (1..1 << groups.len()).collect();
    subsets.sort_by_key(|subset| subset.count_ones());
    for subset in subsets {
        let members: Vec<&str> =
            (0..groups.len()).filter(|place| subset >> place & 1 == 1).map(|place| groups[place]).collect();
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
    candidates: Vec<Risks>,
    alpine: Vec<Vec<Risks>>,
}

fn correlations(scores: &[(String, Scored)]) -> Vec<Correlation> {
    let pairs =
        scores.iter().enumerate().flat_map(|(place, one)| scores[place + 1..].iter().map(move |other| (one, other)));
    let correlate = |((name, one), (other_name, other)): (&(String, Scored), &(String, Scored))| {
        let risks = |one: &Scored, other: &Scored| one.against(&other.sample).repeats.swap_remove(0);
        let (first, second) = (risks(one, other), risks(other, one));
        let (spearman, p) = spearman(&first, &second)?;
        Some(Correlation { between: [name.clone(), other_name.clone()], patients: first.len(), spearman, p, q: None })
    };
    let mut all: Vec<Correlation> = pairs.filter_map(correlate).collect();
    let adjusted = benjamini_hochberg(&Vec::from_iter(all.iter().map(|one| Some(one.p))));
    all.iter_mut().zip(adjusted).for_each(|(one, q)| one.q = q);
    all
}

fn studied(
    experiment: &Experiment,
    validated: &CrossValidated<Extra>,
    named: &(Vec<String>, Candidate),
    scored: &Scored,
) -> Option<Studied> {
    let (patients, typical) = (&experiment.data.patients, scored.typical_repeat());
    let validation = scored.validation(patients.outcome, None).ok()?;
    let decisions =
        validated.forecast(experiment, scored).and_then(|forecast| forecast.decisions(&scored.sample.outcomes));
    let pfs = patients.samples.get(&Outcome::Pfs).map(|sample| scored.against(sample));
    let comparisons = comparisons::with_comparators(patients, scored, typical).into_iter();
    Some(Studied {
        modalities: named.0.clone(),
        method: named.1.learner.to_string(),
        patients: scored.sample.cases.len(),
        ranking: Estimate {
            value: mean(&validation.per_repeat),
            low: validation.interval_low,
            high: validation.interval_high,
        },
        sd: standard_deviation(&validation.per_repeat),
        decisions: decisions.map(|decisions| Decisions { decision_curve: Vec::new(), ..decisions }),
        pfs_hazard_ratio: pfs.and_then(|pfs| effects::ratio_per_sd(&pfs.repeats[typical], &pfs.sample)),
        stability: Stability::default(),
        comparisons: comparisons.map(|comparison| Comparison { roc: None, ..comparison }).collect(),
    })
}

pub fn report(experiment: &Experiment) -> Result<Report> {
    let Experiment { data, candidate: own, .. } = experiment;
    if data.groups().len() > MAX_MODALITIES {
        refuse!("a study tries every combination, and so takes at most {MAX_MODALITIES} modalities");
    }
    let (candidates, multipliers) = (candidates(experiment), alpine::multipliers());
    let dyam = Candidate::new(data, Learner::usual(Method::Dyam), &data.groups());
    let reweighted = if data.patients.outcome.is_timed() || dyam.parts.len() < 2 { &[] } else { &dyam.parts[..] };
    let mut validated = CrossValidated::run(experiment, "study", |fold: &Fold, fit: &Fit| {
        let mut extra = Extra { candidates: Vec::new(), alpine: Vec::new() };
        for (_, candidate) in &candidates {
            let other = (candidate != own).then(|| fold.fit(candidate)).transpose()?;
            let fit = other.as_ref().unwrap_or(fit);
            extra.candidates.push(fit.risks());
            if *candidate == dyam {
                extra.alpine = reweighted.iter().map(|&part| fit.reweighted(part, &multipliers)).collect();
            }
        }
        Ok(extra)
    })?;
    validated.assess(experiment);
    if data.patients.samples.keys().all(|outcome| !outcome.is_timed()) {
        validated.report.notes.push(format!("there are no survival curves; those need {}", Outcome::Pfs.columns()));
    }

    let scored = |place: usize| validated.gather(experiment, |extra| &extra.candidates[place]);
    let one = |place: usize| {
        Some((&candidates[place].1, studied(experiment, &validated, &candidates[place], &scored(place))?))
    };
    let (kept, mut models): (Vec<&Candidate>, Vec<Studied>) =
        (0..candidates.len()).into_par_iter().filter_map(one).unzip();
    let results: Vec<_> = kept.iter().copied().zip(models.iter().map(|model| model.ranking.value)).collect();
    models
        .iter_mut()
        .zip(stability::of(experiment, &results)?)
        .for_each(|(model, stability)| model.stability = stability);
    comparisons::adjust(models.iter_mut().flat_map(|model| &mut model.comparisons));
    let stability =
        kept.iter().zip(&models).find(|(candidate, _)| **candidate == own).map(|(_, model)| model.stability);

    let mut singles: Vec<(String, Scored)> = Vec::new();
    for (place, (names, _)) in candidates.iter().enumerate() {
        if names.len() == 1 && data.groups().contains(&&*names[0]) && singles.iter().all(|(name, _)| *name != names[0])
        {
            let scored = scored(place);
            let repeats = vec![scored.repeats[scored.typical_repeat()].clone()];
            singles.push((names[0].clone(), Scored { repeats, ..scored }));
        }
    }
    let comparators: Vec<(&'static str, Scored)> = comparisons::comparators(&data.patients).collect();
    singles.extend(comparators.iter().map(|(name, scored)| ((*name).to_owned(), scored.clone())));
    let unfitted = |(name, scored): &(&'static str, Scored)| {
        Some(Comparator { name, patients: scored.sample.cases.len(), ranking: scored.ranking()?.estimate() })
    };

    let typical = validated.scored.typical_repeat();
    let alpine = reweighted.iter().enumerate().map(|(place, &part)| {
        let point = |(step, &multiplier): (usize, &f64)| {
            let scored = validated.gather(experiment, |extra| &extra.alpine[place][step]);
            Reweighted::of(multiplier, &scored, typical, &data.patients)
        };
        Alpine {
            modality: data.parts[part].name.clone(),
            points: multipliers.iter().enumerate().filter_map(point).collect(),
        }
    });
    let study = Study {
        comparators: comparators.iter().filter_map(unfitted).collect(),
        models,
        correlations: correlations(&singles),
        components: data
            .whole_parts()
            .filter(|part| selection::applies_to(part))
            .filter_map(|part| components::of(data, part))
            .collect(),
        alpine: alpine.collect(),
    };
    Ok(Report { study: Some(study), stability: stability.unwrap_or_default(), ..validated.report })
}
