//! A new row with its audit entry and its idempotency claim, as one statement that a convoy can run.

use chrono::{DateTime, Utc};
use immunofuse_runtime::Tenant;
use sqlx::Row;
use uuid::Uuid;

use super::Caller;
use crate::postgres::convoy::{Convoy, Passenger, Statement, column};
use crate::problem::Answer;

pub struct Stamp {
    tenant: Tenant,
    actor: String,
    action: String,
    /// The digests of the key and of the request.
    claim: Option<(Vec<u8>, Vec<u8>)>,
    id: Uuid,
    case: Uuid,
}

/// `$insert` selects from `given`, which has `tenant`, `id`, `"case"`, and `$columns` from the `$arrays`, which start
/// at `$8`.
macro_rules! stamped {
    ($arrays:literal, $columns:literal, $insert:literal) => {
        concat!(
            "WITH given AS (SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, ",
            $arrays,
            r#") WITH ORDINALITY AS given (tenant, actor, action, key_sha256, request_sha256, id, "case", "#,
            $columns,
            ", place)), made AS (",
            $insert,
            r#" RETURNING id, created_at), kept AS (
                SELECT tenant, actor, action, key_sha256, request_sha256, id, "case", place, created_at FROM given JOIN made USING (id)
            ), audited AS (
                INSERT INTO audit (tenant, actor, action, resource, "case") SELECT tenant, actor, action, id, "case" FROM kept
            ), claimed AS (
                INSERT INTO idempotency_keys SELECT tenant, actor, key_sha256, request_sha256, id, "case" FROM kept
                WHERE key_sha256 IS NOT NULL
            ) SELECT place, created_at FROM kept"#
        )
    };
}
pub(crate) use stamped;

impl Stamp {
    /// Binds the first seven arrays of a [`stamped`] statement.
    pub fn bind(sql: &'static str, all: &[&Self]) -> Statement {
        sqlx::query(sql)
            .bind(column(all, |it| it.tenant.name()))
            .bind(column(all, |it| it.actor.as_str()))
            .bind(column(all, |it| it.action.as_str()))
            .bind(column(all, |it| it.claim.as_ref().map(|claim| &claim.0[..])))
            .bind(column(all, |it| it.claim.as_ref().map(|claim| &claim.1[..])))
            .bind(column(all, |it| it.id))
            .bind(column(all, |it| it.case))
    }
}

impl Caller {
    pub fn stamp(&self, id: Uuid, case: Uuid, body: &[u8]) -> Stamp {
        let claim = self.key.as_ref().map(|key| (key.sha256.clone(), key.digest(body)));
        Stamp { tenant: self.tenant.clone(), actor: self.actor.clone(), action: self.action.clone(), claim, id, case }
    }

    /// When the row was made. `None` if it was not, or the key was taken: see [`Self::earlier`].
    pub async fn insert<T: Passenger>(&self, convoy: &Convoy<T>, row: T) -> Answer<Option<DateTime<Utc>>> {
        match convoy.join(row).await {
            Err(error) if error.as_database_error().and_then(|cause| cause.table()) == Some("idempotency_keys") => {
                Ok(None)
            }
            made => Ok(made?.inspect(|_| self.mark_entered()).map(|row| row.try_get("created_at")).transpose()?),
        }
    }
}
