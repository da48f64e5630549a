//! How good probabilities are, and the decisions that are taken from them. No slice may be empty.

use serde::Serialize;

use crate::distributions::Estimate;
use crate::summary::order;
use crate::{mean, pick};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Classification {
    /// A probability of at least this counts as positive.
    pub threshold: f64,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub specificity: Option<f64>,
    pub f1: Option<f64>,
}

/// By whether the subject is called positive, and then by whether it is.
fn confusion(probabilities: &[f64], positive: &[bool], threshold: f64) -> [[f64; 2]; 2] {
    let mut counts = [[0.0; 2]; 2];
    for (&probability, &positive) in probabilities.iter().zip(positive) {
        counts[usize::from(probability >= threshold)][usize::from(positive)] += 1.0;
    }
    counts
}

pub fn classify(probabilities: &[f64], positive: &[bool], threshold: f64) -> Classification {
    let [[cleared, missed], [alarms, hits]] = confusion(probabilities, positive, threshold);
    let share = |part: f64, rest: f64| (part + rest > 0.0).then(|| part / (part + rest));
    let (precision, recall, specificity) = (share(hits, alarms), share(hits, missed), share(cleared, alarms));
    Classification { threshold, precision, recall, specificity, f1: share(2.0 * hits, alarms + missed) }
}

pub fn brier_score(probabilities: &[f64], positive: &[bool]) -> f64 {
    mean(&Vec::from_iter(probabilities.iter().zip(positive).map(|(p, &positive)| (p - f64::from(positive)).powi(2))))
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct CalibrationBin {
    pub count: usize,
    pub predicted: f64,
    pub observed: Estimate,
}

/// The places of the values in up to `count` groups of like size, from the lowest. Ties stay together, in the group of
/// their middle rank.
pub fn quantile_groups(values: &[f64], count: usize) -> Vec<Vec<usize>> {
    let (mut groups, mut below) = (vec![Vec::new(); count], 0);
    for tied in order(values).chunk_by(|&a, &b| values[a] == values[b]) {
        groups[(2 * below + tied.len()) * count / (2 * values.len())].extend(tied);
        below += tied.len();
    }
    groups.retain(|group| !group.is_empty());
    groups
}

pub fn calibration_curve(probabilities: &[f64], positive: &[bool], bins: usize) -> Vec<CalibrationBin> {
    let bin = |places: Vec<usize>| CalibrationBin {
        count: places.len(),
        predicted: mean(&pick(probabilities, &places)),
        observed: Estimate::proportion(places.iter().map(|&at| f64::from(positive[at])).sum(), places.len() as f64),
    };
    quantile_groups(probabilities, bins).into_iter().map(bin).collect()
}

/// Vickers and Elkin (2006): true positives per subject, less false ones weighted by the threshold's odds.
pub fn net_benefit(probabilities: &[f64], positive: &[bool], threshold: f64) -> f64 {
    let [_, [alarms, hits]] = confusion(probabilities, positive, threshold);
    (hits - alarms * threshold / (1.0 - threshold)) / positive.len() as f64
}

/// Pencina et al. (2008). Each group is its size and its share with the event: those whom the new model moves to a
/// lower risk, leaves, and moves to a higher. For a time to an event the share is Kaplan-Meier's (Pencina et al. 2011).
pub fn net_reclassification(groups: [(usize, f64); 3]) -> Option<Estimate> {
    let net_up = |[down, left, up]: [f64; 3]| {
        let total = down + left + up;
        (total > 0.0).then(|| ((up - down) / total, (up + down) / total.powi(2) - (up - down).powi(2) / total.powi(3)))
    };
    let with = net_up(groups.map(|(size, share)| size as f64 * share))?;
    let without = net_up(groups.map(|(size, share)| size as f64 * (1.0 - share)))?;
    Some(Estimate::wald(with.0 - without.0, with.1 + without.1))
}
