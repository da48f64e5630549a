//! Platt scaling (Platt 1999): a logistic curve from a held-out score to a probability.

use serde::{Deserialize, Serialize};

const NORMAL_95: f64 = 1.959_963_984_540_054;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub intercept: f64,
    /// Never negative: a score that ranks backwards on held-out patients is taken to say nothing.
    pub slope: f64,
    /// The variance of the intercept, the covariance, and the variance of the slope.
    pub covariance: [f64; 3],
    pub base_rate: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Calibrated {
    pub probability: f64,
    /// The 95% Wald interval, taken on the logit.
    pub low: f64,
    pub high: f64,
}

pub fn sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

impl Calibration {
    /// Higher scores should mean `true`. Each patient appears `repeats` times and counts once. Both classes must occur.
    pub fn fit(scored: &[(f64, bool)], repeats: usize) -> Self {
        let weight = 1.0 / repeats as f64;
        let positives = scored.iter().filter(|(_, positive)| *positive).count() as f64 * weight;
        let negatives = scored.len() as f64 * weight - positives;
        // Platt's softened targets keep the slope finite when the classes separate.
        let target =
            |positive: bool| if positive { (positives + 1.0) / (positives + 2.0) } else { 1.0 / (negatives + 2.0) };
        // The log-likelihood's gradient, and the inverse of its information.
        let derivatives = |intercept: f64, slope: f64| {
            // The tiny ridge matters only when every score is the same.
            let (mut gradient, mut information) = ([0.0; 2], [1e-9, 0.0, 1e-9]);
            for &(score, positive) in scored {
                let p = sigmoid(intercept + slope * score);
                let (residual, curvature) = (weight * (target(positive) - p), weight * p * (1.0 - p));
                gradient = [gradient[0] + residual, gradient[1] + residual * score];
                information = [0, 1, 2].map(|power| information[power] + curvature * score.powi(power as i32));
            }
            let [a, b, c] = information;
            (gradient, [c, -b, a].map(|cofactor| cofactor / (a * c - b * b)))
        };

        let flat = ((positives / negatives).ln(), 0.0);
        let (mut intercept, mut slope) = flat;
        for _ in 0..200 {
            let ([on_intercept, on_slope], [a, b, c]) = derivatives(intercept, slope);
            let step = [a * on_intercept + b * on_slope, b * on_intercept + c * on_slope];
            // Newton's method, with steps short enough not to overshoot.
            let length = step[0].hypot(step[1]);
            (intercept, slope) = (intercept + step[0] / length.max(1.0), slope + step[1] / length.max(1.0));
            if length < 1e-10 {
                break;
            }
        }
        let (intercept, slope) = if slope > 0.0 { (intercept, slope) } else { flat };
        Self {
            intercept,
            slope,
            covariance: derivatives(intercept, slope).1,
            base_rate: positives / (positives + negatives),
        }
    }

    pub fn apply(&self, score: f64) -> Calibrated {
        let (logit, [a, b, c]) = (self.intercept + self.slope * score, self.covariance);
        let margin = NORMAL_95 * (a + 2.0 * b * score + c * score * score).max(0.0).sqrt();
        Calibrated { probability: sigmoid(logit), low: sigmoid(logit - margin), high: sigmoid(logit + margin) }
    }

    /// Whether the slope's 95% interval excludes zero.
    pub fn is_informative(&self) -> bool {
        self.slope > NORMAL_95 * self.covariance[2].sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            let calibration = Calibration::fit(&two_groups().repeat(repeats), repeats);
            let Calibrated { probability, low, .. } = calibration.apply(0.0);
            assert!((probability - rate).abs() < 1e-8);
            assert!((low - sigmoid((rate / (1.0 - rate)).ln() - margin)).abs() < 1e-8);
            assert!(calibration.is_informative());
        }
    }

    #[test]
    fn a_backward_score_gives_the_base_rate_and_a_perfect_one_stays_short_of_certainty() {
        let backward: Vec<_> = two_groups().into_iter().map(|(score, positive)| (-score, positive)).collect();
        let calibration = Calibration::fit(&backward, 1);
        assert!((calibration.apply(3.0).probability - 50.0 / 180.0).abs() < 1e-12 && !calibration.is_informative());

        let separated: Vec<_> = (0..20).map(|row| (f64::from(row / 10), row >= 10)).collect();
        assert!((Calibration::fit(&separated, 1).apply(1.0).probability - 11.0 / 12.0).abs() < 1e-8);
    }
}
