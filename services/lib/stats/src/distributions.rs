//! Tail probabilities and intervals.

use serde::Serialize;
use statrs::function::{beta, gamma};

pub const NORMAL_95: f64 = 1.959_963_984_540_054;

/// With its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    pub fn wald(value: f64, variance: f64) -> Self {
        let margin = NORMAL_95 * variance.max(0.0).sqrt();
        Self { value, low: value - margin, high: value + margin }
    }

    /// Through a function that only rises or only falls.
    pub fn map(self, function: impl Fn(f64) -> f64) -> Self {
        let [value, one, other] = [self.value, self.low, self.high].map(function);
        Self { value, low: one.min(other), high: one.max(other) }
    }

    /// Wilson's score interval. There is at least one trial.
    pub fn proportion(successes: f64, trials: f64) -> Self {
        let (square, value) = (NORMAL_95 * NORMAL_95, successes / trials);
        let variance = (successes * (1.0 - value) + square / 4.0) / (trials + square).powi(2);
        Self { value, ..Self::wald((successes + square / 2.0) / (trials + square), variance) }
            .map(|share| share.clamp(0.0, 1.0))
    }
}

pub fn chi_square_p(statistic: f64, degrees: usize) -> f64 {
    if statistic > 0.0 { gamma::checked_gamma_ur(degrees as f64 / 2.0, statistic / 2.0).unwrap_or(0.0) } else { 1.0 }
}

/// Two-sided, for an estimate that is normal around zero. `None` if it has no variance.
pub fn wald_p(value: f64, variance: f64) -> Option<f64> {
    (variance > 0.0).then(|| chi_square_p(value * value / variance, 1))
}

/// Two-sided, by Student's t.
pub fn correlation_p(correlation: f64, pairs: usize) -> f64 {
    beta::beta_reg((pairs - 2) as f64 / 2.0, 0.5, (1.0 - correlation * correlation).clamp(0.0, 1.0))
}
