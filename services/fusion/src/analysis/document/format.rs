//! Numbers for people. What is undefined is a dash.

use immunofuse_domain::Validation;
use immunofuse_stats::{Estimate, mean};

use crate::analysis::stability::Spread;
use crate::messages::significant;

pub const UNDEFINED: &str = "-";

pub fn fixed(value: f64) -> String {
    if value.abs() < 1e4 { format!("{value:.3}") } else { format!("{value:.2e}") }
}

/// To three significant figures.
pub fn rounded(value: f64) -> String {
    significant(value, 3).to_string()
}

pub fn optional(value: Option<f64>) -> String {
    value.map_or(UNDEFINED.to_owned(), fixed)
}

pub fn estimate(estimate: impl Into<Option<Estimate>>) -> String {
    let shown = |Estimate { value, low, high }| format!("{} ({} to {})", fixed(value), fixed(low), fixed(high));
    estimate.into().map_or(UNDEFINED.to_owned(), shown)
}

pub fn p_value(p: Option<f64>) -> String {
    if p.is_some_and(|p| p < 0.001) { "<0.001".to_owned() } else { optional(p) }
}

pub fn spread(spread: Spread) -> String {
    format!("{} (SD {})", fixed(spread.mean), optional(spread.sd))
}

pub fn ranking(validation: &Validation) -> Estimate {
    Estimate { value: mean(&validation.per_repeat), low: validation.interval_low, high: validation.interval_high }
}

pub fn validation(validation: &Validation) -> String {
    format!(
        "{}{}",
        estimate(ranking(validation)),
        validation.sd.map_or(String::new(), |sd| format!(", SD {} over repeats", fixed(sd)))
    )
}
