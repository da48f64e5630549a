//! From a held-out risk to a survival curve: a Cox model of that one score, with Breslow's baseline.

use serde::{Deserialize, Serialize};

use crate::distributions::Estimate;
use crate::regression::{Cox, Slope, Ties};
use crate::summary::order;
use crate::{Followed, Matrix, mean};

/// A curve ends where fewer are still followed.
const MIN_AT_RISK: usize = 5;
/// A hazard ratio of e^3 for each unit of risk. It bounds the slope where the risks order every event rightly.
const MAX_SLOPE: f64 = 3.0;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HazardCalibration {
    pub slope: Slope,
    /// The mean risk, whose hazard ratio is 1.
    pub centre: f64,
    /// A time, the cumulative hazard at the centre, its variance, and its derivative by the slope.
    baseline: Vec<[f64; 4]>,
    /// The subjects who were followed at the start, and then at each of those times.
    pub at_risk: Vec<u32>,
}

impl HazardCalibration {
    /// Each subject appears `repeats` times and counts once. The curve has those of `times` that follow an event.
    pub fn fit(risks: &[f64], followed: &[Followed], repeats: usize, times: &[f64]) -> Self {
        let (centre, copies) = (mean(risks), repeats as f64);
        // Breslow's ties, so that repeating every subject changes no estimate.
        let (likelihood, design) = (Cox::new(followed, Ties::Breslow), Matrix::single(risks));
        let mut slope = Slope::fit(&design, &likelihood).0;
        if slope.value > MAX_SLOPE {
            slope = Slope::at(MAX_SLOPE, &design, &likelihood);
        }
        slope.variance *= copies;

        let order = order(&Vec::from_iter(followed.iter().map(|one| one.time)));
        let (mut ratios, mut moments, mut jumps) = (0.0, 0.0, Vec::new());
        for tied in order.chunk_by(|&a, &b| followed[a].time == followed[b].time).rev() {
            for risk in tied.iter().map(|&place| risks[place] - centre) {
                let ratio = (slope.value * risk).exp();
                (ratios, moments) = (ratios + ratio, moments + ratio * risk);
            }
            let jump = tied.iter().filter(|&&place| followed[place].event).count() as f64 / ratios;
            jumps.push((followed[tied[0]].time, [jump, copies * jump / ratios, -jump * moments / ratios]));
        }
        let up_to = |time: f64| {
            let sum = |part: usize| jumps.iter().filter(|jump| jump.0 <= time).map(|jump| jump.1[part]).sum();
            [time, sum(0), sum(1), sum(2)]
        };
        let followed_at = |time: f64| followed.iter().filter(|one| one.time >= time).count() / repeats;
        let known = times.iter().copied().take_while(|time| followed_at(*time) >= MIN_AT_RISK);
        let baseline = Vec::from_iter(known.map(up_to).filter(|point| point[1] > 0.0));
        let at_risk =
            [0.0].into_iter().chain(baseline.iter().map(|point| point[0])).map(|time| followed_at(time) as u32);
        Self { slope, centre, at_risk: at_risk.collect(), baseline }
    }

    /// Bounded, so that the ratio itself is always finite.
    pub fn log_hazard_ratio(&self, risk: f64) -> f64 {
        (self.slope.value * (risk - self.centre)).clamp(-100.0, 100.0)
    }

    /// Times and the share still without the event, with log-log intervals (Tsiatis 1981).
    pub fn curve(&self, risk: f64) -> impl Iterator<Item = (f64, Estimate)> {
        self.baseline.iter().map(move |&[time, hazard, variance, drift]| {
            let by_slope = risk - self.centre + drift / hazard;
            let variance = variance / (hazard * hazard) + by_slope * by_slope * self.slope.variance;
            (time, Estimate::wald(hazard.ln() + self.log_hazard_ratio(risk), variance).map(|log| (-log.exp()).exp()))
        })
    }
}
