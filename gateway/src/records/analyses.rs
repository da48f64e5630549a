//! What clients call jobs: a task on a cohort, with its result and report.

use std::time::Duration;

use chrono::{DateTime, Utc};
use immunofuse_domain::Error;
use immunofuse_domain::analysis::Task;
use immunofuse_proto::Analysis;
use serde::Serialize;
use serde_json::value::RawValue;
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection, PgPool};
use utoipa::ToSchema;
use uuid::Uuid;

use super::cohorts::{self, Tables};
use super::progress::{Status, when_finished};
use crate::App;
use crate::idempotency::Idempotency;
use crate::jobs::{self, Analyse};
use crate::problem::{Answer, Problem};

#[derive(Serialize, FromRow, ToSchema)]
pub struct StoredJob {
    id: Uuid,
    pub status: Status,
    cohort: Uuid,
    #[sqlx(json)]
    #[schema(value_type = Task)]
    task: Box<RawValue>,
    /// Why a queued job cannot run yet, unless it is only behind another.
    waiting_for: Option<String>,
    /// As from the command line with `--format json`.
    #[sqlx(json(nullable))]
    #[schema(value_type = Option<Object>)]
    result: Option<Box<RawValue>>,
    /// Why it failed.
    #[sqlx(json(nullable))]
    error: Option<Problem>,
    created_at: DateTime<Utc>,
    finished_at: Option<DateTime<Utc>>,
}

async fn read(pool: &PgPool, id: Uuid) -> Answer<StoredJob> {
    let query = sqlx::query_as(
        "SELECT id, status, cohort, task::json, waiting_for, result::json, error, created_at, finished_at FROM jobs WHERE id = $1",
    );
    query.bind(id).fetch_optional(pool).await?.ok_or_else(|| Problem::not_found("job"))
}

pub async fn get_when_finished(app: &App, id: Uuid, patience: Duration) -> Answer<StoredJob> {
    when_finished(app, id, patience, || read(&app.pool, id), |job| job.status).await
}

/// `None` until the job has succeeded.
pub async fn report(pool: &PgPool, id: Uuid) -> Answer<Option<String>> {
    let query = sqlx::query_scalar("SELECT report_html FROM jobs WHERE id = $1").bind(id);
    query.fetch_optional(pool).await?.ok_or_else(|| Problem::not_found("job"))
}

pub async fn create(app: &App, cohort: Uuid, task: &Task, idempotency: &Idempotency) -> Answer<Uuid> {
    let (id, task) = (Uuid::new_v4(), serde_json::to_string(task).map_err(Error::internal)?);
    // Judged after the key, since a repeated request may find its model's name taken by its own job.
    let checked = app.fusion.check_task(task.clone()).await;
    let mut transaction = app.pool.begin().await?;
    if let Some(earlier) = idempotency.claim(&mut transaction, task.as_bytes(), id, None).await? {
        return Ok(earlier);
    }
    let tables = cohorts::get(&mut *transaction, cohort).await?.tables.tables;
    checked?;
    let insert = sqlx::query("INSERT INTO jobs (id, cohort, tables, task) VALUES ($1, $2, $3, $4)");
    insert.bind(id).bind(cohort).bind(tables).bind(task).execute(&mut *transaction).await?;
    jobs::enqueue(app, &mut transaction, Analyse { job: id }, None).await?;
    transaction.commit().await?;
    Ok(id)
}

#[derive(FromRow)]
pub struct Run {
    pub cohort: Uuid,
    #[sqlx(flatten)]
    pub tables: Tables,
    pub task: String,
    pub created_at: DateTime<Utc>,
}

/// `None` if the job has finished or been erased.
pub async fn begin(pool: &PgPool, id: Uuid) -> Answer<Option<Run>> {
    let update = sqlx::query_as(
        "UPDATE jobs SET status = 'running' FROM cohorts WHERE jobs.id = $1 AND cohorts.id = cohort AND finished_at IS NULL
         RETURNING cohort, jobs.tables, map, stored_cases, task, jobs.created_at",
    );
    Ok(update.bind(id).fetch_optional(pool).await?)
}

/// Also true if the database cannot say.
pub async fn exists(pool: &PgPool, id: Uuid) -> bool {
    !matches!(sqlx::query("SELECT FROM jobs WHERE id = $1").bind(id).fetch_optional(pool).await, Ok(None))
}

pub async fn wait(database: &mut PgConnection, id: Uuid, reason: &str) -> Answer<()> {
    let update =
        sqlx::query("UPDATE jobs SET status = 'queued', waiting_for = $2 WHERE id = $1 AND finished_at IS NULL");
    Ok(update.bind(id).bind(reason).execute(database).await.map(drop)?)
}

/// The first outcome stands, so a job that runs twice is recorded once.
pub async fn finish(pool: &PgPool, id: Uuid, outcome: immunofuse_domain::Result<Analysis>) -> Answer<()> {
    sqlx::query(
        "UPDATE jobs SET status = $2, result = $3, report_html = $4, error = $5, waiting_for = NULL, finished_at = now()
         WHERE id = $1 AND finished_at IS NULL",
    )
    .bind(id)
    .bind(Status::of(&outcome))
    .bind(outcome.as_ref().ok().map(|analysis| &analysis.result_json))
    .bind(outcome.as_ref().ok().map(|analysis| &analysis.report_html))
    .bind(outcome.as_ref().err().map(|error| Json(Problem::from(error.clone()))))
    .execute(pool)
    .await?;
    Ok(())
}

pub async fn erase(pool: &PgPool, id: Uuid) -> Answer<()> {
    let delete = sqlx::query(
        "WITH forgotten AS (DELETE FROM idempotency_keys WHERE resource = $1 AND EXISTS (SELECT FROM jobs WHERE id = $1))
         DELETE FROM jobs WHERE id = $1 RETURNING id",
    );
    delete.bind(id).fetch_optional(pool).await?.map(drop).ok_or_else(|| Problem::not_found("job"))
}
