use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What a key or token may do. None implies another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Read cases, predictions and models.
    Read,
    /// Create and edit cases, and add their files.
    Write,
    /// Ask for predictions and batches, and read their results.
    Predict,
    /// Erase cases and files.
    Erase,
    /// Use cohorts and their jobs.
    Analyse,
    /// Train, import, export, promote and roll back models.
    Models,
    /// Read the audit trail.
    Audit,
    /// Manage the tenant's keys, site maps and webhooks.
    Admin,
    /// Read the whole server's metrics.
    Metrics,
    /// Manage every tenant, with its issuers and webhook destinations.
    Operator,
}

impl Scope {
    pub const USUAL: [Self; 3] = [Self::Read, Self::Write, Self::Predict];
    /// All that concern only their own tenant.
    pub const OF_TENANT: [Self; 8] =
        [Self::Read, Self::Write, Self::Predict, Self::Erase, Self::Analyse, Self::Models, Self::Audit, Self::Admin];
    pub const OF_SERVER: [Self; 2] = [Self::Metrics, Self::Operator];

    pub fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
