//! A model against PD-L1, TMB and LORIS, each on the patients who have both.

use immunofuse_stats::classification::net_reclassification;
use immunofuse_stats::hypothesis::{benjamini_hochberg, spearman};
use immunofuse_stats::{Estimate, KaplanMeier, Outcomes, mean, pick};
use serde::Serialize;

use super::{assessment, probabilities};
use crate::training::Scored;
use crate::training::patients::{MIN_EVIDENCE, Patients};

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub comparator: &'static str,
    pub patients: usize,
    /// AUCs or C-indices, and the model's lead.
    pub model: Estimate,
    pub theirs: Estimate,
    pub lead: Estimate,
    /// Of the paired test, and adjusted for the false discovery rate among the comparisons reported with it.
    pub p: Option<f64>,
    pub q: Option<f64>,
    /// Between two groups: above and below each score's own mean.
    pub net_reclassification: Option<Estimate>,
    pub spearman: Option<f64>,
    /// The comparator's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roc: Option<Vec<[f64; 2]>>,
}

/// Each comparator as a risk that nothing was fitted for, if enough patients have it and it varies.
pub fn comparators(patients: &Patients) -> impl Iterator<Item = (&'static str, Scored)> {
    patients.facts.comparators.iter().filter_map(|(name, values)| {
        let scored =
            Scored::new(patients.sample(), vec![values.iter().map(|value| value.map(|value| -value)).collect()]);
        let varies = scored.repeats[0].iter().any(|risk| *risk != scored.repeats[0][0]);
        (varies && scored.sample.outcomes.evidence() >= MIN_EVIDENCE).then_some((*name, scored))
    })
}

fn reclassification(new: &[f64], old: &[f64], outcomes: &Outcomes) -> Option<Estimate> {
    let [new, old] = [new, old]
        .map(|risks| (risks, mean(risks)))
        .map(|(risks, mean)| Vec::from_iter(risks.iter().map(|risk| *risk > mean)));
    reclassification_between(&new, &old, outcomes)
}

/// From whether each of two models puts each patient at high risk.
pub fn reclassification_between(new: &[bool], old: &[bool], outcomes: &Outcomes) -> Option<Estimate> {
    let moved = |at: usize| 1 + usize::from(new[at]) - usize::from(old[at]);
    let groups = [0, 1, 2].map(|direction| Vec::from_iter((0..new.len()).filter(|&at| moved(at) == direction)));
    let shares = match outcomes {
        Outcomes::Binary(failed) => groups
            .each_ref()
            .map(|places| places.iter().filter(|&&at| failed[at]).count() as f64 / places.len().max(1) as f64),
        Outcomes::Timed(followed) => {
            let months = probabilities::horizon(followed);
            let failed = |places: &Vec<usize>| {
                KaplanMeier::fit(&pick(followed, places)).at(months).map_or(0.0, |step| 1.0 - step.survival.value)
            };
            groups.each_ref().map(failed)
        }
    };
    net_reclassification([0, 1, 2].map(|direction| (groups[direction].len(), shares[direction])))
}

pub fn with_comparators(patients: &Patients, scored: &Scored, typical: usize) -> Vec<Comparison> {
    let compare = |(comparator, other): (&'static str, Scored)| {
        let (ours, other) = (scored.against(&other.sample), other.against(&scored.sample));
        let outcomes = Some(&ours.sample.outcomes).filter(|outcomes| outcomes.evidence() >= MIN_EVIDENCE)?;
        let (model, theirs, new, old) = (ours.ranking()?, other.ranking()?, &ours.repeats[typical], &other.repeats[0]);
        let (lead, p) = model.lead_over(&theirs);
        Some(Comparison {
            comparator,
            patients: new.len(),
            model: model.estimate(),
            theirs: theirs.estimate(),
            lead,
            p,
            q: None,
            net_reclassification: reclassification(new, old, outcomes),
            spearman: spearman(new, old).map(|(correlation, _)| correlation),
            roc: assessment::roc(old, outcomes),
        })
    };
    comparators(patients).filter_map(compare).collect()
}

pub fn adjust<'a>(family: impl Iterator<Item = &'a mut Comparison>) {
    benjamini_hochberg(family.map(|comparison| (comparison.p, &mut comparison.q)));
}
