//! Everything that is said of one set of held-out risks.

use immunofuse_stats::hypothesis::mann_whitney;
use immunofuse_stats::{Outcomes, roc_curve};
use serde::Serialize;

use super::baseline_table::BaselineTable;
use super::comparisons::{self, Comparison};
use super::probabilities::{AtThreshold, Calibration, Decisions, Forecast};
use super::subgroups::{self, Subgroups};
use super::survival::{Split, Survival};
use crate::calibrator::towards_benefit;
use crate::training::Scored;
use crate::training::patients::{Patients, Sample};

/// AUCs and C-indices are means over the repeats. All else is of the typical repeat.
#[derive(Debug, Serialize)]
pub struct Assessment {
    /// That the risks of those who benefited and those who did not are alike.
    pub mann_whitney_p: Option<f64>,
    pub roc: Option<Vec<[f64; 2]>>,
    pub calibration: Option<Calibration>,
    pub decisions: Option<Decisions>,
    pub roc_threshold: Option<AtThreshold>,
    pub comparisons: Vec<Comparison>,
    pub survival: Vec<Survival>,
    pub subgroups: Vec<Subgroups>,
    pub treatment: Option<Subgroups>,
    pub baseline_table: BaselineTable,
}

/// With benefit as the positive class.
pub fn roc(risks: &[f64], outcomes: &Outcomes) -> Option<Vec<[f64; 2]>> {
    let Outcomes::Binary(failed) = outcomes else { return None };
    let (hopes, benefited) = towards_benefit(risks, failed);
    roc_curve(&hopes, &benefited)
}

/// `followed` are some of `scored`.
fn risk_groups(patients: &Patients, scored: &Sample, forecast: &Forecast, followed: &Sample) -> Vec<Split> {
    let is_high = |case: usize| scored.cases.binary_search(&case).is_ok_and(|at| forecast.is_high_risk(at));
    let stable = followed.pick(&followed.places(|case| patients.starts_stable[case]));
    let both = [("all patients", followed), ("stable disease", &stable)].into_iter();
    both.filter(|_| !patients.outcome.is_timed())
        .filter_map(|(among, sample)| Split::of(among, sample, is_high))
        .collect()
}

impl Assessment {
    pub fn of(patients: &Patients, scored: &Scored, typical: usize, forecast: Option<Forecast>) -> Self {
        let (facts, outcomes) = (&patients.facts, &scored.sample.outcomes);
        let risks = &scored.repeats[typical];
        let mut comparisons = comparisons::with_comparators(patients, scored, typical);
        comparisons::adjust(comparisons.iter_mut());
        let timed = patients.samples.iter().map(|(&outcome, sample)| (outcome, scored.against(sample)));
        let survival = |(outcome, timed): (_, Scored)| {
            let split = |forecast| risk_groups(patients, &scored.sample, forecast, &timed.sample);
            let risk_groups = forecast.as_ref().map(split).unwrap_or_default();
            Some(Survival { risk_groups, ..Survival::of(outcome, &timed, typical, &facts.covariates)? })
        };
        Self {
            survival: timed.filter_map(survival).collect(),
            mann_whitney_p: if let Outcomes::Binary(failed) = outcomes { mann_whitney(risks, failed) } else { None },
            roc: roc(risks, outcomes),
            calibration: forecast.as_ref().map(|forecast| forecast.calibration(outcomes)),
            roc_threshold: forecast.as_ref().and_then(|forecast| forecast.at_roc_threshold(outcomes)),
            decisions: forecast.and_then(|forecast| forecast.decisions(outcomes)),
            comparisons,
            subgroups: subgroups::by_each(&facts.subgroups, scored, typical),
            treatment: subgroups::by_each(facts.treatment.as_slice(), scored, typical).pop(),
            baseline_table: BaselineTable::of(&facts.described, &scored.sample, risks),
        }
    }
}
