//! How a risk bears on PFS or OS.

use immunofuse_domain::Outcome;
use immunofuse_stats::classification::quantile_groups;
use immunofuse_stats::hypothesis::ChiSquare;
use immunofuse_stats::{Estimate, Followed, KaplanMeier, Outcomes, log_rank, pick};
use serde::Serialize;

use super::effects::{self, Effect};
use crate::training::Scored;
use crate::training::facts::Fact;
use crate::training::patients::{MIN_EVIDENCE, Sample};

#[derive(Debug, Serialize)]
pub struct RiskGroup {
    pub patients: usize,
    pub events: usize,
    /// In months, with the ends of its interval. Each is null if it was not reached.
    pub median: [Option<f64>; 3],
    #[serde(flatten)]
    pub curve: KaplanMeier,
}

impl RiskGroup {
    pub fn of(followed: &[Followed], places: &[usize]) -> Self {
        let (curve, events) =
            (KaplanMeier::fit(&pick(followed, places)), places.iter().filter(|&&at| followed[at].event).count());
        Self { patients: places.len(), events, median: curve.median(), curve }
    }
}

/// The two risk groups of Yang 2021: those expected to benefit, and the rest.
#[derive(Debug, Serialize)]
pub struct Split {
    pub among: &'static str,
    /// Low risk, and high.
    pub groups: [RiskGroup; 2],
    /// Of high risk against low.
    pub hazard_ratio: Option<Estimate>,
    pub log_rank: Option<ChiSquare>,
}

impl Split {
    /// `None` if either group is empty, or there are too few events.
    pub fn of(among: &'static str, sample: &Sample, is_high: impl Fn(usize) -> bool) -> Option<Self> {
        let Outcomes::Timed(followed) = &sample.outcomes else { return None };
        let places = [false, true].map(|high| sample.places(|case| is_high(case) == high));
        let group_of: Vec<usize> = sample.cases.iter().map(|&case| is_high(case).into()).collect();
        (sample.count() >= MIN_EVIDENCE && places.iter().all(|group| !group.is_empty())).then(|| Self {
            among,
            groups: places.each_ref().map(|places| RiskGroup::of(followed, places)),
            hazard_ratio: effects::ratio(group_of.iter().map(|&group| group as f64).collect(), &sample.outcomes),
            log_rank: log_rank(followed, &group_of),
        })
    }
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
    /// Where the model predicts a response: among everyone, and within stable disease.
    pub risk_groups: Vec<Split>,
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
            RiskGroup::of(followed, places)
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
            risk_groups: Vec::new(),
            hazard_ratio_per_sd: effects::ratio_per_sd(scored, typical),
            adjusted: if is_enough { effects::effects(terms, &complete.sample.outcomes) } else { Vec::new() },
            adjusted_patients: complete.sample.cases.len(),
        })
    }
}
