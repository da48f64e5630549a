//! Kaplan-Meier curves and the log-rank test, with the conventions of R's `survival`.

use serde::Serialize;

use crate::distributions::{Estimate, chi_square_p};
use crate::hypothesis::ChiSquare;
use crate::summary::order;
use crate::{Followed, Matrix};

/// A time at which anyone's follow-up ended.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Step {
    pub time: f64,
    pub at_risk: usize,
    pub events: usize,
    /// Just after it, with a log-log interval.
    pub survival: Estimate,
    /// Greenwood's.
    pub standard_error: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct KaplanMeier {
    pub steps: Vec<Step>,
}

/// Visits the subjects of each distinct time, from the earliest.
fn each_time(followed: &[Followed], visit: impl FnMut(&[usize])) {
    let times: Vec<f64> = followed.iter().map(|one| one.time).collect();
    order(&times).chunk_by(|&a, &b| times[a] == times[b]).for_each(visit);
}

impl KaplanMeier {
    pub fn fit(followed: &[Followed]) -> Self {
        let (mut steps, mut at_risk, mut share, mut greenwood) = (Vec::new(), followed.len(), 1.0_f64, 0.0);
        each_time(followed, |tied| {
            let events = tied.iter().filter(|&&place| followed[place].event).count();
            share *= (at_risk - events) as f64 / at_risk as f64;
            greenwood += events as f64 / (at_risk as f64 * (at_risk - events).max(1) as f64);
            let mut survival = Estimate { value: share, low: share, high: share };
            if share > 0.0 && share < 1.0 {
                let log_hazard = Estimate::wald((-share.ln()).ln(), greenwood / share.ln().powi(2));
                survival = Estimate { value: share, ..log_hazard.map(|log| (-log.exp()).exp()) };
            }
            let (time, standard_error) = (followed[tied[0]].time, share * greenwood.sqrt());
            steps.push(Step { time, at_risk, events, survival, standard_error });
            at_risk -= tied.len();
        });
        Self { steps }
    }

    /// The last step up to a time.
    pub fn at(&self, time: f64) -> Option<&Step> {
        self.steps[..self.steps.partition_point(|step| step.time <= time)].last()
    }

    /// `None` if follow-up ended earlier with survivors.
    pub fn survival_at(&self, time: f64) -> Option<f64> {
        let last = self.steps.last()?;
        (time <= last.time || last.survival.value == 0.0).then(|| self.at(time).map_or(1.0, |step| step.survival.value))
    }

    pub fn at_risk(&self, time: f64) -> usize {
        self.steps.get(self.steps.partition_point(|step| step.time < time)).map_or(0, |step| step.at_risk)
    }

    /// The median and its interval: where the curve and its bounds reach a half, or the middle of a stretch there.
    pub fn median(&self) -> [Option<f64>; 3] {
        let sides: [fn(Estimate) -> f64; 3] = [|at| at.value, |at| at.low, |at| at.high];
        sides.map(|side| {
            let reaches = |level: f64| self.steps.iter().find(|step| side(step.survival) < level).map(|step| step.time);
            reaches(0.5 + 1e-9).map(|start| (start + reaches(0.5 - 1e-9).unwrap_or(start)) / 2.0)
        })
    }
}

/// Groups are numbered from 0. `None` if no two groups were at risk at an event.
pub fn log_rank(followed: &[Followed], groups: &[usize]) -> Option<ChiSquare> {
    let count = groups.iter().max()? + 1;
    let (mut at_risk, mut excess, mut covariance) = (vec![0.0; count], vec![0.0; count], Matrix::zeros(count, count));
    groups.iter().for_each(|&group| at_risk[group] += 1.0);
    each_time(followed, |tied| {
        let (everyone, failed) = (at_risk.iter().sum::<f64>(), tied.iter().filter(|&&place| followed[place].event));
        let events = failed.inspect(|&&place| excess[groups[place]] += 1.0).count() as f64;
        let spread = events * (everyone - events) / (everyone - 1.0).max(1.0);
        for group in 0..count {
            let share = at_risk[group] / everyone;
            excess[group] -= events * share;
            for (other, cell) in covariance.column_mut(group).iter_mut().enumerate() {
                *cell += spread * share * (f64::from(other == group) - at_risk[other] / everyone);
            }
        }
        tied.iter().for_each(|&place| at_risk[groups[place]] -= 1.0);
    });
    let (inverse, aliased) = covariance.inverse();
    let (statistic, degrees) = (immunofuse_lanes::dot(&inverse.times(&excess), &excess), count - aliased.len());
    (degrees > 0).then(|| ChiSquare { statistic, degrees, p: chi_square_p(statistic, degrees) })
}

/// The risk above which follow-up differs most by the log-rank test, among each percentile from the 20th to the 80th.
/// Beyond those a small group would win by chance. There is at least one risk.
pub fn log_rank_cut_off(risks: &[f64], followed: &[Followed]) -> f64 {
    let sorted = crate::pick(risks, &crate::order(risks));
    let tested = (20..=80).map(|percent| {
        let cut_off = crate::quantile(&sorted, f64::from(percent) / 100.0);
        let groups = Vec::from_iter(risks.iter().map(|&risk| usize::from(risk > cut_off)));
        (cut_off, log_rank(followed, &groups).map_or(0.0, |test| test.statistic))
    });
    tested.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default().0
}
