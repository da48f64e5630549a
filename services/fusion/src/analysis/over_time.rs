//! How well a series model does once treatment has begun.

use immunofuse_domain::{Outcome, Validation};

use crate::training::Protocol;
use crate::training::checkpoints::{Checkpoints, LaterRisks, Occasion};

pub const ON_TREATMENT: &str = "on treatment";

/// Over every assessment, and over each month on treatment, where enough patients had each outcome.
pub fn of(
    checkpoints: &Checkpoints,
    repeats: &[LaterRisks],
    outcome: Outcome,
    protocol: Option<&Protocol>,
) -> Vec<Validation> {
    let validation = |(occasion, when): (Occasion, &str)| {
        let validation = checkpoints.scored(occasion, repeats.to_vec())?.validation(outcome, protocol).ok()?;
        Some(Validation { outcome: format!("{outcome} {when}"), ..validation })
    };
    [(Occasion::Assessment, "at every assessment"), (Occasion::Month, ON_TREATMENT)]
        .into_iter()
        .filter_map(validation)
        .collect()
}
