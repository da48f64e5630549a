//! Writing the audit trail. A change is entered in its own transaction, and anything else before it is answered.

use std::sync::{MutexGuard, PoisonError};

use axum::http::StatusCode;
use sqlx::{PgExecutor, PgTransaction};
use uuid::Uuid;

use super::Caller;
use crate::problem::Answer;

#[derive(Default)]
pub struct Trail {
    seen: Vec<Uuid>,
    is_entered: bool,
}

impl Caller {
    fn trail(&self) -> MutexGuard<'_, Trail> {
        self.trail.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes cases whose data the request reads.
    pub fn saw(&self, cases: impl IntoIterator<Item = Uuid>) {
        self.trail().seen.extend(cases);
    }

    pub(super) fn mark_entered(&self) {
        self.trail().is_entered = true;
    }

    async fn enter(&self, database: impl PgExecutor<'_>, resource: Option<Uuid>, refused: Option<i16>) -> Answer<()> {
        let (seen, insert) = (
            self.trail().seen.clone(),
            r#"INSERT INTO audit (tenant, actor, action, resource, refused, "case")
               SELECT DISTINCT $1, $2, $3, $4, $5, seen FROM (SELECT) AS always LEFT JOIN unnest($6) AS seen ON true"#,
        );
        let insert = self.query(insert).bind(&self.actor).bind(&self.action).bind(resource).bind(refused).bind(seen);
        Ok(insert.execute(database).await.map(drop)?)
    }

    /// Commits a change to a resource, with an entry for each case that was seen.
    pub async fn commit(&self, mut transaction: PgTransaction<'_>, resource: impl Into<Option<Uuid>>) -> Answer<()> {
        let resource = resource.into();
        self.enter(&mut *transaction, resource, None).await?;
        transaction.commit().await?;
        self.mark_entered();
        Ok(())
    }

    /// Enters each stored case of a batch, of which there may be too many to hold.
    pub async fn saw_batch(&self, database: impl PgExecutor<'_>, batch: Uuid) -> Answer<()> {
        let insert = self.query(
            r#"INSERT INTO audit (tenant, actor, action, resource, "case")
               SELECT $1, $2, $3, $4, "case" FROM batch_rows WHERE tenant = $1 AND batch = $4 AND "case" IS NOT NULL"#,
        );
        Ok(insert.bind(&self.actor).bind(&self.action).bind(batch).execute(database).await.map(drop)?)
    }

    /// Enters the request, unless that has been done.
    pub async fn conclude(&self, resource: Option<Uuid>, status: StatusCode) -> Answer<()> {
        if self.trail().is_entered {
            return Ok(());
        }
        self.enter(self.pool(), resource, Some(status.as_u16() as i16).filter(|status| *status >= 400)).await?;
        self.mark_entered();
        Ok(())
    }
}
