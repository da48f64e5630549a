//! A prediction in words, for reports, the console and other systems' screens.

use std::fmt;

use crate::{Prediction, Validation};

/// Neither end is ever certain.
pub fn percent(share: f64) -> String {
    match 100.0 * share {
        ..1.0 => "under 1%".into(),
        99.5.. => "over 99%".into(),
        whole => format!("{whole:.0}%"),
    }
}

/// As in `response`, from its definition.
pub fn outcome_name(scored: &Prediction) -> &str {
    scored.outcome.split(':').next().unwrap_or_default()
}

pub fn headline(scored: &Prediction) -> String {
    match (scored.response_probability.zip(scored.probability_interval), scored.risk, &scored.group) {
        (Some((chance, interval)), ..) => {
            let [chance, low, high] = [chance, interval.low, interval.high].map(percent);
            format!("{chance} chance of {} (95% interval {low} to {high})", outcome_name(scored))
        }
        (_, Some(ratio), _) => format!("hazard ratio {ratio:.2} for {}", outcome_name(scored)),
        (.., Some(group)) => format!("score {:.2}, {group}; not a probability", scored.score),
        _ => format!("score {:.2}; not a probability", scored.score),
    }
}

impl fmt::Display for Validation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { interval_low, interval_high, patients, .. } = self;
        let (measure, value) = self.auc.map_or(("C-index", self.c_index.unwrap_or(f64::NAN)), |auc| ("AUC", auc));
        let outcome = if self.auc.is_some() { self.outcome.clone() } else { self.outcome.to_uppercase() };
        write!(
            formatter,
            "{outcome} {measure} {value:.2} ({interval_low:.2} to {interval_high:.2}), {patients} patients"
        )
    }
}
