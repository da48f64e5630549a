//! How a risk bears on PFS or OS.

use immunofuse_domain::Outcome;
use immunofuse_stats::classification::quantile_groups;
use immunofuse_stats::hypothesis::ChiSquare;
use immunofuse_stats::{Estimate, KaplanMeier, Outcomes, log_rank, pick};
use serde::Serialize;

use super::effects::{self, Effect};
use crate::training::Scored;
use crate::training::facts::Fact;
use crate::training::patients::MIN_EVIDENCE;

#[derive(Debug, Serialize)]
pub struct RiskGroup {
    pub patients: usize,
    pub events: usize,
    /// In months, with the ends of its interval. Each is null if it was not reached.
    pub median: [Option<f64>; 3],
    #[serde(flatten)]
    pub curve: KaplanMeier,
}

#[derive(Debug, Serialize)]
pub struct Survival {
    pub outcome: Outcome,
    pub patients: usize,
    pub events: usize,
    pub c_index: Estimate,
    /// From the lowest risk. Tied risks stay together, so there may be fewer than four.
    pub quartiles: Vec<RiskGroup>,
    pub log_rank: Option<ChiSquare>,
    pub hazard_ratio_per_sd: Option<Estimate>,
    /// One Cox model of the risk and the covariates, on the patients who have them all.
    pub adjusted: Vec<Effect>,
    pub adjusted_patients: usize,
}

impl Survival {
    pub fn of(outcome: Outcome, scored: &Scored, typical: usize, covariates: &[Fact]) -> Option<Self> {
        let (sample, risks) = (&scored.sample, &scored.repeats[typical]);
        let Outcomes::Timed(followed) = &sample.outcomes else { return None };
        let c_index = scored.ranking().filter(|_| sample.count() >= MIN_EVIDENCE)?.estimate();
        let (groups, mut group_of) = (quantile_groups(risks, 4), vec![0; risks.len()]);
        let group = |(number, places): (usize, &Vec<usize>)| {
            places.iter().for_each(|&place| group_of[place] = number);
            let curve = KaplanMeier::fit(&pick(followed, places));
            RiskGroup { patients: places.len(), events: sample.pick(places).count(), median: curve.median(), curve }
        };
        let quartiles = groups.iter().enumerate().map(group).collect();

        let complete = scored.among(|case| covariates.iter().all(|fact| fact.level_of[case].is_some()));
        let mut terms = vec![effects::per_sd("risk", &complete.repeats[typical])];
        terms.extend(covariates.iter().flat_map(|fact| effects::terms(fact, &complete.sample.cases)));
        // With under two events to a term, the ratios would be mostly noise.
        let is_enough = !covariates.is_empty() && complete.sample.count() >= MIN_EVIDENCE.max(2 * terms.len());
        Some(Self {
            outcome,
            patients: risks.len(),
            events: sample.count(),
            c_index,
            quartiles,
            log_rank: log_rank(followed, &group_of),
            hazard_ratio_per_sd: effects::ratio_per_sd(scored, typical),
            adjusted: if is_enough { effects::effects(terms, &complete.sample.outcomes) } else { Vec::new() },
            adjusted_patients: complete.sample.cases.len(),
        })
    }
}
