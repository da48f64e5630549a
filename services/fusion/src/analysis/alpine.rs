//! What becomes of DyAM when one modality's attention is multiplied (Vanguri 2022, figure 6c).

use immunofuse_stats::classification::quantile_groups;
use immunofuse_stats::{Estimate, KaplanMeier, Outcomes, pick};
use serde::Serialize;

use super::effects;
use crate::training::Scored;
use crate::training::patients::Patients;

/// The paper compares early progression then.
pub const EARLY_MONTHS: f64 = 4.0;

/// From a hundredth to a hundred.
pub fn multipliers() -> Vec<f64> {
    (-8..=8).map(|quarter| 10_f64.powf(f64::from(quarter) / 4.0)).collect()
}

#[derive(Debug, Serialize)]
pub struct Reweighted {
    pub multiplier: f64,
    pub auc: Estimate,
    /// For PFS, per SD of risk.
    pub hazard_ratio: Option<Estimate>,
    /// Early progression in the highest quartile of risk, over that in the lowest.
    pub progression_ratio: Option<f64>,
}

/// On the patients who have the modality.
#[derive(Debug, Serialize)]
pub struct Alpine {
    pub modality: String,
    pub points: Vec<Reweighted>,
}

fn progression_ratio(risks: &[f64], outcomes: &Outcomes) -> Option<f64> {
    let Outcomes::Timed(followed) = outcomes else { return None };
    let progressed =
        |places: &Vec<usize>| Some(1.0 - KaplanMeier::fit(&pick(followed, places)).survival_at(EARLY_MONTHS)?);
    let groups = quantile_groups(risks, 4);
    Some(progressed(groups.last()?)? / progressed(groups.first()?).filter(|share| *share > 0.0)?)
}

impl Reweighted {
    /// `typical` is the same for every multiplier, so that the curves show reweighting and not a change of split.
    pub fn of(multiplier: f64, scored: &Scored, typical: usize, patients: &Patients) -> Option<Self> {
        let pfs = patients.pfs_of(scored);
        Some(Self {
            multiplier,
            auc: scored.ranking()?.estimate(),
            hazard_ratio: pfs.as_ref().and_then(|pfs| effects::ratio_per_sd(pfs, typical)),
            progression_ratio: pfs.and_then(|pfs| progression_ratio(&pfs.repeats[typical], &pfs.sample.outcomes)),
        })
    }
}
