//! What is stored, and each operation on it. All SQL is here or in `auth`.

pub mod analyses;
pub mod audit;
pub mod batches;
pub mod cases;
pub mod cohorts;
pub mod erasure;
pub mod files;
pub mod issuers;
pub mod keys;
pub mod messages;
pub mod models;
pub mod page;
pub mod patients;
pub mod predictions;
pub mod progress;
pub mod search;
pub mod sessions;
pub mod site_maps;
pub mod studies;
pub mod tenants;
pub mod uploads;
pub mod webhooks;

use crate::postgres::convoy::Convoy;

/// The statements that creating and scoring a case need.
pub struct Convoys {
    new_cases: Convoy<cases::NewRow>,
    lookups: Convoy<predictions::requests::Lookup>,
    scores: Convoy<predictions::requests::NewScore>,
}

impl Convoys {
    pub fn new(pool: &sqlx::PgPool) -> Self {
        Self { new_cases: Convoy::new(pool), lookups: Convoy::new(pool), scores: Convoy::new(pool) }
    }
}
