//! Many cases scored by one version of a model. Each row is kept in the database, where erasure reaches it.

pub mod results;
pub mod turns;

use std::time::Duration;

use axum::body::Bytes;
use chrono::{DateTime, Utc};
use futures::{Stream, TryStreamExt};
use immunofuse_domain::{AsOf, Error, ModelCard};
use immunofuse_proto::ModelName;
use immunofuse_proto::table_rows::Row;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{FromRow, PgTransaction, QueryBuilder};
use utoipa::ToSchema;
use uuid::Uuid;

use super::models;
use super::page::{Page, Paging};
use super::progress::{Status, when_finished};
use super::search::CaseFilter;
use crate::auth::{Caller, Claim};
use crate::jobs::{Job, Kind};
use crate::limits::check_depth;
use crate::problem::{Answer, Problem};
use crate::realm::Realm;
use crate::staging::Staged;

const MOST_ROWS: u64 = 1_000_000;
const MOST_UNFINISHED: u32 = 100;

#[derive(Serialize, FromRow, ToSchema)]
pub struct StoredBatch {
    pub id: Uuid,
    /// It succeeds once every row has a score or an error.
    pub status: Status,
    pub model: String,
    pub model_version: String,
    pub rows: i32,
    pub scored: i32,
    /// Rows that have an error.
    pub failed: i32,
    pub waiting_for: Option<String>,
    /// Why the whole batch failed.
    #[sqlx(json(nullable))]
    pub error: Option<Problem>,
    pub created_at: DateTime<Utc>,
    finished_at: Option<DateTime<Utc>>,
    #[serde(skip)]
    #[sqlx(json)]
    card: ModelCard,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewBatch {
    /// `NAME` or `NAME@VERSION`.
    #[schema(default = "nsclc")]
    model: Option<String>,
    /// A date, or `latest`.
    as_of: Option<String>,
    /// The server's ids. Give these or a filter.
    cases: Option<Vec<Uuid>>,
    filter: Option<CaseFilter>,
}

macro_rules! select {
    ($($rest:literal)?) => {
        concat!("SELECT *, card ->> 'name' AS model, card ->> 'version' AS model_version FROM batches ", $($rest)?)
    };
}

async fn read(realm: &Realm, id: Uuid) -> Answer<StoredBatch> {
    let query = realm.rows(select!("WHERE tenant = $1 AND id = $2")).bind(id);
    query.fetch_optional(realm.pool()).await?.ok_or_else(|| Problem::not_found("batch"))
}

pub async fn get(realm: &Realm, id: Uuid, patience: Duration) -> Answer<StoredBatch> {
    when_finished(realm, id, patience, || read(realm, id), |batch| batch.status.is_finished()).await
}

pub async fn page(realm: &Realm, paging: &Paging) -> Answer<Page<StoredBatch>> {
    paging.fetch(realm, realm.narrow(QueryBuilder::new(select!()))).await
}

/// Pins the model's version, and makes a batch with no rows.
async fn open(caller: &Caller, request: &[u8], model: ModelName, as_of: Option<AsOf>) -> Answer<Claim> {
    let choice = models::choose(caller, model).await?;
    let (card, mut claim) = (caller.fusion().card(choice.model).await?, caller.claim(request, None).await?);
    if let Claim::New(id, transaction) = &mut claim {
        let waiting = caller.values("SELECT count(*) FROM batches WHERE tenant = $1 AND finished_at IS NULL");
        check_depth("batches", waiting.fetch_one(&mut **transaction).await?, MOST_UNFINISHED)?;
        let insert = caller.query("INSERT INTO batches VALUES ($1, $2, $3, $4, $5)").bind(*id).bind(Json(card));
        insert.bind(choice.promotion).bind(as_of.map(String::from)).execute(&mut **transaction).await?;
    }
    Ok(claim)
}

fn check_rows(count: u64) -> Answer<()> {
    let refusal = || {
        Error::invalid(format!(
            "a batch has 1 to {MOST_ROWS} rows, and this has {}",
            if count == 0 { "none" } else { "more" }
        ))
    };
    Ok((1..=MOST_ROWS).contains(&count).then_some(()).ok_or_else(refusal)?)
}

async fn start(caller: &Caller, mut transaction: PgTransaction<'_>, id: Uuid, rows: u64, failed: u64) -> Answer<Uuid> {
    check_rows(rows)?;
    let count = caller.query("UPDATE batches SET rows = $3, failed = $4 WHERE tenant = $1 AND id = $2").bind(id);
    count.bind(rows as i32).bind(failed as i32).execute(&mut *transaction).await?;
    Job::new(Kind::ScoreBatch, id).enqueue(caller, &mut *transaction).await?;
    caller.commit(transaction, id).await.map(|()| id)
}

pub async fn of_table(
    caller: &Caller,
    model: ModelName,
    map: Vec<String>,
    body: impl Stream<Item = Answer<Bytes>>,
) -> Answer<Uuid> {
    let staged = Staged::new(caller);
    let stored = caller.store().write(&staged.key, body).await?;
    // The first rows are awaited before a connection is taken, since fusion may be reading other tables.
    let mut messages = std::pin::pin!(caller.fusion().rows(staged.key.clone(), map).await?);
    let (mut next, mut count, mut failed) = (messages.try_next().await?, 0, 0);
    let (id, mut transaction) = match open(caller, stored.sha256.as_bytes(), model, None).await? {
        Claim::New(id, transaction) => (id, transaction),
        Claim::Repeat(earlier) => return Ok(earlier),
    };
    while let Some(message) = next {
        let columns =
            message.rows.into_iter().map(|Row { line, case_id, case, error }| (line as i32, case_id, case, error));
        let (lines, case_ids, inputs, errors): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = columns.collect();
        (count, failed) = (count + lines.len() as u64, failed + errors.iter().flatten().count() as u64);
        check_rows(count)?;
        let insert = "INSERT INTO batch_rows (tenant, batch, line, case_id, input, error) SELECT $1, $2, * FROM unnest($3, $4, $5, $6)";
        caller
            .query(insert)
            .bind(id)
            .bind(lines)
            .bind(case_ids)
            .bind(inputs)
            .bind(errors)
            .execute(&mut *transaction)
            .await?;
        next = messages.try_next().await?;
    }
    start(caller, transaction, id, count, failed).await
}

pub async fn of_cases(caller: &Caller, new: &NewBatch) -> Answer<Uuid> {
    let as_of = new.as_of.as_deref().map(str::parse).transpose().map_err(|error: Error| error.at("as_of"))?;
    let request = serde_json::json!(new).to_string();
    let (id, mut transaction) =
        match open(caller, request.as_bytes(), models::wanted(new.model.as_deref())?, as_of).await? {
            Claim::New(id, transaction) => (id, transaction),
            Claim::Repeat(earlier) => return Ok(earlier),
        };
    let mut insert = QueryBuilder::new(
        r#"WITH made AS (INSERT INTO batch_rows (tenant, batch, line, case_id, "case", error) SELECT "#,
    );
    insert.push_bind(caller.tenant.name()).push(", ").push_bind(id);
    match (&new.cases, &new.filter) {
        (Some(ids), None) => {
            insert.push(", line, coalesce(case_id, asked::text), id, CASE WHEN id IS NULL THEN 'there is no such case' END FROM unnest(");
            insert
                .push_bind(ids)
                .push(") WITH ORDINALITY AS given (asked, line) LEFT JOIN cases ON id = asked AND tenant = $1");
        }
        (None, Some(filter)) => {
            insert.push(
                ", row_number() OVER (ORDER BY created_at, id), coalesce(case_id, id::text), id, NULL FROM cases",
            );
            insert = filter.narrow(caller, insert)?;
            insert.push(" LIMIT ").push(MOST_ROWS + 1);
        }
        _ => return Err(Error::invalid("give either cases or a filter; the filter {} takes every case").into()),
    }
    insert.push(" RETURNING error) SELECT count(*), count(error) FROM made");
    let (count, failed): (i64, i64) = insert.build_query_as().persistent(false).fetch_one(&mut *transaction).await?;
    caller.saw_batch(&mut *transaction, id).await?;
    start(caller, transaction, id, count as u64, failed as u64).await
}

/// What has been scored is kept. A batch that has finished stays as it is.
pub async fn cancel(caller: &Caller, id: Uuid) -> Answer<StoredBatch> {
    if let Claim::New(_, mut transaction) = caller.claim(&[], None).await? {
        let cancel = "UPDATE batches SET status = 'cancelled', waiting_for = NULL, finished_at = now()
                      WHERE tenant = $1 AND id = $2 AND finished_at IS NULL";
        if caller.query(cancel).bind(id).execute(&mut *transaction).await?.rows_affected() > 0 {
            caller.commit(transaction, id).await?;
        }
    }
    read(caller, id).await
}

/// Stored cases keep their predictions.
pub async fn erase(caller: &Caller, id: Uuid) -> Answer<()> {
    caller.delete("batch", "DELETE FROM batches WHERE tenant = $1 AND id = $2", id).await
}
