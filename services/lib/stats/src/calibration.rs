//! Platt scaling (Platt 1999): a logistic curve from a held-out score to a probability.

use immunofuse_lanes::{dot, sigmoid};
use serde::{Deserialize, Serialize};

use crate::Matrix;
use crate::distributions::Estimate;
use crate::regression::{Likelihood, Logistic, Slope};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub intercept: f64,
    pub slope: Slope,
    /// The score at which the logit is known best, and its variance there.
    pub centre: f64,
    pub variance: f64,
    pub base_rate: f64,
}

impl Calibration {
    /// Higher scores should mean `true`. Each subject appears `repeats` times and counts once. Both classes must occur.
    pub fn fit(scores: &[f64], positive: &[bool], repeats: usize) -> Self {
        let weight = 1.0 / repeats as f64;
        let positives = positive.iter().filter(|positive| **positive).count() as f64 * weight;
        let negatives = scores.len() as f64 * weight - positives;
        // Platt's softened targets keep the slope finite when the classes separate.
        let softened = [1.0 / (negatives + 2.0), (positives + 1.0) / (positives + 2.0)];
        let targets = positive.iter().map(|&positive| softened[usize::from(positive)]).collect();
        let likelihood = Logistic { targets, weights: vec![weight; scores.len()] };

        let (slope, intercept) = Slope::fit(&Matrix::single(scores), &likelihood);
        let intercept = intercept.unwrap_or((positives / negatives).ln());
        let weights =
            likelihood.at(&Vec::from_iter(scores.iter().map(|score| intercept + slope.value * score))).weights;
        let variance = 1.0 / weights.iter().sum::<f64>();
        let base_rate = positives / (positives + negatives);
        Self { intercept, slope, centre: dot(&weights, scores) * variance, variance, base_rate }
    }

    pub fn logit(&self, score: f64) -> f64 {
        self.intercept + self.slope.value * score
    }

    /// With the Wald interval, taken on the logit.
    pub fn probability(&self, score: f64) -> Estimate {
        Estimate::wald(self.logit(score), self.variance + (score - self.centre).powi(2) * self.slope.variance)
            .map(sigmoid)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::distributions::NORMAL_95;

    fn fit(scored: &[(f64, bool)], repeats: usize) -> Calibration {
        let (scores, positive): (Vec<_>, Vec<_>) = scored.repeat(repeats).into_iter().unzip();
        Calibration::fit(&scores, &positive, repeats)
    }

    /// 10 of 100 are positive at score 0, and 40 of 80 at score 1.
    fn two_groups() -> Vec<(f64, bool)> {
        (0..100).map(|row| (0.0, row < 10)).chain((0..80).map(|row| (1.0, row < 40))).collect()
    }

    #[test]
    fn two_scores_give_each_group_its_own_rate_and_binomial_interval() {
        // Two parameters fit two groups exactly, so each gets the mean of its targets, 51/52 and 1/132.
        let rate = (10.0 * 51.0 / 52.0 + 90.0 / 132.0) / 100.0_f64;
        let margin = NORMAL_95 / (100.0 * rate * (1.0 - rate)).sqrt();
        for repeats in [1, 3] {
            let calibration = fit(&two_groups(), repeats);
            let Estimate { value, low, .. } = calibration.probability(0.0);
            assert!((value - rate).abs() < 1e-8);
            assert!((low - sigmoid((rate / (1.0 - rate)).ln() - margin)).abs() < 1e-8);
            assert!(calibration.slope.is_informative());
        }
    }

    #[test]
    fn a_backward_score_gives_the_base_rate_and_a_perfect_one_stays_short_of_certainty() {
        let backward: Vec<_> = two_groups().into_iter().map(|(score, positive)| (-score, positive)).collect();
        let calibration = fit(&backward, 1);
        assert!((calibration.probability(3.0).value - 50.0 / 180.0).abs() < 1e-12);
        assert!(!calibration.slope.is_informative());

        let separated: Vec<_> = (0..20).map(|row| (f64::from(row / 10), row >= 10)).collect();
        assert!((fit(&separated, 1).probability(1.0).value - 11.0 / 12.0).abs() < 1e-8);
    }
}
