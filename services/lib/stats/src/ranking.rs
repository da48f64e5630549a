//! The AUC, and the uncertainty of any measure of ranking.

use crate::distributions::{Estimate, wald_p};
use crate::summary::order;

/// An AUC or a concordance, with each subject's pull on it. The squares of those sum to its variance.
#[derive(Debug, Clone, PartialEq)]
pub struct Ranking {
    pub value: f64,
    pub(crate) influence: Vec<f64>,
}

impl Ranking {
    pub fn variance(&self) -> f64 {
        self.influence.iter().map(|pull| pull * pull).sum()
    }

    pub fn estimate(&self) -> Estimate {
        Estimate::wald(self.value, self.variance()).map(|value| value.clamp(0.0, 1.0))
    }

    /// Of several rankings of the same subjects, such as the repeats of a cross-validation.
    pub fn mean(rankings: &[Self]) -> Option<Self> {
        let average = |part: &dyn Fn(&Self) -> f64| rankings.iter().map(part).sum::<f64>() / rankings.len() as f64;
        let influence = (0..rankings.first()?.influence.len()).map(|place| average(&|one| one.influence[place]));
        Some(Self { value: average(&|one| one.value), influence: influence.collect() })
    }

    /// Where a subject was ranked several times in a row, those count as one in the variance (Obuchowski 1997).
    pub fn clustered(self, subjects: &[usize]) -> Self {
        let mut pulls = self.influence.into_iter();
        let influence = subjects.chunk_by(PartialEq::eq).map(|own| pulls.by_ref().take(own.len()).sum()).collect();
        Self { value: self.value, influence }
    }

    /// The lead over another ranking of the same subjects. For AUCs this is DeLong's paired test.
    pub fn lead_over(&self, other: &Self) -> (Estimate, Option<f64>) {
        let variance = self.influence.iter().zip(&other.influence).map(|(one, other)| (one - other).powi(2)).sum();
        (Estimate::wald(self.value - other.value, variance), wald_p(self.value - other.value, variance))
    }
}

/// The subjects without the event and with it. `None` unless there are both.
fn class_sizes(events: &[bool]) -> Option<[f64; 2]> {
    let sizes = [false, true].map(|class| events.iter().filter(|event| **event == class).count() as f64);
    (!sizes.contains(&0.0)).then_some(sizes)
}

/// The chance that a subject with the event has a higher risk than one without, with ties counting half. Its variance
/// is that of DeLong et al. (1988).
pub fn auc(risks: &[f64], events: &[bool]) -> Option<Ranking> {
    let sizes = class_sizes(events)?;
    // The share of the other class that each subject is rightly ordered against.
    let (mut shares, mut below) = (vec![0.0; risks.len()], [0.0; 2]);
    for tied in order(risks).chunk_by(|&a, &b| risks[a] == risks[b]) {
        let before = below;
        tied.iter().for_each(|&place| below[usize::from(events[place])] += 1.0);
        let [without, with] = [0, 1].map(|class| (before[class] + below[class]) / 2.0 / sizes[class]);
        tied.iter().for_each(|&place| shares[place] = if events[place] { without } else { 1.0 - with });
    }
    let value = shares.iter().zip(events).filter(|(_, event)| **event).map(|(share, _)| share).sum::<f64>() / sizes[1];
    let scales = sizes.map(|size| (size * (size - 1.0)).max(1.0).sqrt());
    let influence = shares.iter().zip(events).map(|(share, &event)| (share - value) / scales[usize::from(event)]);
    Some(Ranking { value, influence: influence.collect() })
}

/// False and true positive rates, from (0, 0) to (1, 1).
pub fn roc_curve(risks: &[f64], events: &[bool]) -> Option<Vec<[f64; 2]>> {
    let (sizes, mut above) = (class_sizes(events)?, [0.0; 2]);
    let order = order(risks);
    let points = order.chunk_by(|&a, &b| risks[a] == risks[b]).rev().map(|tied| {
        tied.iter().for_each(|&place| above[usize::from(events[place])] += 1.0);
        [above[0] / sizes[0], above[1] / sizes[1]]
    });
    Some([[0.0; 2]].into_iter().chain(points).collect())
}

/// The risk above which sensitivity and specificity sum to the most (Youden 1950), midway between two that were seen.
pub fn youden_threshold(risks: &[f64], events: &[bool]) -> Option<f64> {
    let (curve, mut levels) = (roc_curve(risks, events)?, crate::pick(risks, &order(risks)));
    levels.dedup();
    let cuts =
        levels.windows(2).rev().zip(&curve[1..]).map(|(two, [wrong, right])| (right - wrong, two[0].midpoint(two[1])));
    cuts.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, threshold)| threshold)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_count_half() {
        // Of the four pairs, three are won and one is tied.
        let (risks, events) = ([0.1, 0.4, 0.4, 0.8], [false, false, true, true]);
        assert_eq!(auc(&risks, &events).unwrap().value, 0.875);
        assert_eq!(roc_curve(&risks, &events).unwrap(), [[0.0, 0.0], [0.0, 0.5], [0.5, 1.0], [1.0, 1.0]]);
        assert_eq!(auc(&[0.1], &[true]), None);
    }

    #[test]
    fn the_threshold_and_students_test_match_worked_cases() {
        // Above 4.5 the sensitivity is 2/3 and the specificity 1; above 2.5 they are 1 and 1/2.
        let events = [false, false, true, false, false, true, true];
        assert_eq!(youden_threshold(&[1.0, 2.0, 3.0, 3.0, 4.0, 5.0, 6.0], &events), Some(4.5));
        assert_eq!(youden_threshold(&[1.0; 7], &events), None);
        // SciPy's ttest_ind.
        let p = crate::hypothesis::student_t(&[1.0, 2.0, 4.0], &[3.0, 5.0, 6.0, 9.0]).unwrap();
        assert!((p - 0.093_581_189_548).abs() < 1e-9, "{p}");
    }

    #[test]
    fn repeating_every_subject_leaves_a_clustered_variance_as_it_was() {
        let thrice = |count: usize| Vec::from_iter((0..3 * count).map(|place| place / 3));
        let (risks, events): (Vec<f64>, Vec<bool>) = (0..400).map(|n| (f64::from(n % 7 + n % 2), n % 2 == 1)).unzip();
        let repeated = auc(&crate::pick(&risks, &thrice(400)), &crate::pick(&events, &thrice(400))).unwrap();
        let once = auc(&risks, &events).unwrap().variance();
        assert!(
            repeated.variance() < once / 2.9
                && (repeated.clustered(&thrice(400)).variance() / once - 1.0).abs() < 0.005
        );
    }
}
