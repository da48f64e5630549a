//! A risk within each group of a column, and whether its effect differs between them.

use immunofuse_stats::Estimate;
use immunofuse_stats::hypothesis::benjamini_hochberg;
use serde::Serialize;

use super::effects::{self, Term};
use crate::training::Scored;
use crate::training::facts::Fact;
use crate::training::patients::MIN_EVIDENCE;

#[derive(Debug, Serialize)]
pub struct Subgroup {
    pub name: String,
    pub patients: usize,
    pub events: usize,
    /// The AUC or C-index. It and the ratio are null with under five of either outcome, or five events.
    pub ranking: Option<Estimate>,
    /// The hazard ratio, or the odds ratio of no benefit, per SD of the whole cohort's risks.
    pub ratio: Option<Estimate>,
}

#[derive(Debug, Serialize)]
pub struct Subgroups {
    pub column: String,
    pub groups: Vec<Subgroup>,
    /// The likelihood-ratio test of risk by group, and the same adjusted for the number of columns.
    pub interaction_p: Option<f64>,
    pub interaction_q: Option<f64>,
}

fn interaction(fact: &Fact, levels: &[usize], scored: &Scored) -> Option<f64> {
    let scored = scored.among(|case| fact.level_of[case].is_some_and(|level| levels.contains(&level)));
    let (risks, cases) = (&scored.repeats[0], &scored.sample.cases);
    let within = |level: usize, by_risk: bool| -> Term {
        let value = |(&case, &risk): (&usize, &f64)| {
            f64::from(fact.level_of[case] == Some(level)) * if by_risk { risk } else { 1.0 }
        };
        (String::new(), cases.iter().zip(risks).map(value).collect())
    };
    let mut terms = vec![(String::new(), risks.clone())];
    let [apart, together] = [false, true].map(|by_risk| {
        terms.extend(levels.iter().skip(1).map(|&level| within(level, by_risk)));
        effects::regress(&terms, &scored.sample.outcomes)
    });
    together.improves_on(&apart)
}

pub fn by_each(facts: &[Fact], scored: &Scored, typical: usize) -> Vec<Subgroups> {
    let per_sd =
        Scored { sample: scored.sample.clone(), repeats: vec![effects::per_sd("", &scored.repeats[typical]).1] };
    let by = |fact: &Fact| {
        let group = |(level, name): (usize, &String)| {
            let [all, one] = [scored, &per_sd].map(|scored| scored.among(|case| fact.level_of[case] == Some(level)));
            let is_enough = all.sample.outcomes.evidence() >= MIN_EVIDENCE;
            let ratio = || effects::ratio(one.repeats[0].clone(), &one.sample.outcomes);
            Subgroup {
                name: name.clone(),
                patients: all.sample.cases.len(),
                events: all.sample.count(),
                ranking: is_enough.then(|| all.ranking()).flatten().map(|ranking| ranking.estimate()),
                ratio: is_enough.then(ratio).flatten(),
            }
        };
        let mut groups: Vec<Subgroup> = fact.levels.iter().enumerate().map(group).collect();
        let judged: Vec<usize> = (0..groups.len()).filter(|&level| groups[level].ranking.is_some()).collect();
        let interaction_p = (judged.len() > 1).then(|| interaction(fact, &judged, &per_sd)).flatten();
        groups.retain(|group| group.patients > 0);
        Subgroups { column: fact.name.clone(), groups, interaction_p, interaction_q: None }
    };
    let mut all: Vec<Subgroups> = facts.iter().map(by).collect();
    benjamini_hochberg(all.iter_mut().map(|one| (one.interaction_p, &mut one.interaction_q)));
    all
}
