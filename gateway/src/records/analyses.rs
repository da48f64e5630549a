//! What clients call jobs: a task on a cohort, with its result and report.

use std::time::Duration;

use chrono::{DateTime, Utc};
use immunofuse_domain::Error;
use immunofuse_domain::analysis::Task;
use immunofuse_proto::Analysis;
use serde::Serialize;
use serde_json::value::RawValue;
use sqlx::types::Json;
use sqlx::{FromRow, QueryBuilder};
use utoipa::ToSchema;
use uuid::Uuid;

use super::cohorts::{self, Tables};
use super::models;
use super::page::{Page, Paging, and};
use super::progress::{Status, when_finished};
use crate::auth::{Caller, Claim};
use crate::jobs::{Job, Kind};
use crate::limits::check_depth;
use crate::problem::{Answer, Problem};
use crate::realm::Realm;

const MOST_UNFINISHED: u32 = 100;

#[derive(Serialize, FromRow, ToSchema)]
pub struct StoredJob {
    pub id: Uuid,
    pub status: Status,
    cohort: Uuid,
    #[sqlx(json)]
    #[schema(value_type = Task)]
    task: Box<RawValue>,
    /// Why a queued job cannot run yet, unless it is only behind another.
    pub waiting_for: Option<String>,
    /// As from the command line with `--format json`.
    #[sqlx(json(nullable))]
    #[schema(value_type = Option<Object>)]
    result: Option<Box<RawValue>>,
    /// Why it failed.
    #[sqlx(json(nullable))]
    pub error: Option<Problem>,
    created_at: DateTime<Utc>,
    finished_at: Option<DateTime<Utc>>,
}

#[derive(Serialize, FromRow, ToSchema)]
pub struct ListedJob {
    pub id: Uuid,
    pub status: Status,
    cohort: Uuid,
    /// Its `task`, such as `study`.
    pub kind: String,
    /// The name of the model that it makes, or else reads.
    pub model: Option<String>,
    pub created_at: DateTime<Utc>,
}

pub async fn page(realm: &Realm, model: Option<&str>, paging: &Paging) -> Answer<Page<ListedJob>> {
    let mut select = realm.narrow(QueryBuilder::new(
        "SELECT * FROM (
             SELECT tenant, id, status, cohort, created_at, task::json ->> 'task' AS kind,
                 coalesce(task::json ->> 'name', split_part(task::json ->> 'model', '@', 1)) AS model FROM jobs
         ) AS jobs",
    ));
    and(&mut select, "model = ", model);
    paging.fetch(realm, select).await
}

async fn read(realm: &Realm, id: Uuid) -> Answer<StoredJob> {
    let query = realm.rows(
        "SELECT id, status, cohort, task::json, waiting_for, result::json, error, created_at, finished_at FROM jobs
         WHERE tenant = $1 AND id = $2",
    );
    query.bind(id).fetch_optional(realm.pool()).await?.ok_or_else(|| Problem::not_found("job"))
}

pub async fn get(realm: &Realm, id: Uuid, patience: Duration) -> Answer<StoredJob> {
    when_finished(realm, id, patience, || read(realm, id), |job| job.status.is_finished()).await
}

pub async fn report(realm: &Realm, id: Uuid) -> Answer<String> {
    let query = realm.values("SELECT report_html FROM jobs WHERE tenant = $1 AND id = $2").bind(id);
    let page: Option<String> = query.fetch_optional(realm.pool()).await?.ok_or_else(|| Problem::not_found("job"))?;
    page.ok_or_else(|| Problem::conflict("only a job that has succeeded has a report"))
}

/// A model that the task reads is pinned to the version that serves.
pub async fn create(caller: &Caller, cohort: Uuid, mut task: Task) -> Answer<Uuid> {
    let (tables, request) = (cohorts::get(caller, cohort).await?.tables.tables, serde_json::json!(task).to_string());
    if let Some(name) = task.model_mut() {
        let model = models::choose(caller, models::wanted(Some(name))?).await?.model;
        *name = model.version.map_or(model.name.clone(), |version| format!("{}@{version}", model.name));
    }
    let task = serde_json::to_string(&task).map_err(Error::internal)?;
    // Postgres could keep it as text, but never read it as JSON.
    if task.contains("\\u0000") {
        return Err(Error::invalid("the task has a NUL character").into());
    }
    caller.fusion().check_task(task.clone()).await?;
    let (id, mut transaction) = match caller.claim(request.as_bytes(), None).await? {
        Claim::New(id, transaction) => (id, transaction),
        Claim::Repeat(earlier) => return Ok(earlier),
    };
    let waiting = caller.values("SELECT count(*) FROM jobs WHERE tenant = $1 AND finished_at IS NULL");
    check_depth("jobs", waiting.fetch_one(&mut *transaction).await?, MOST_UNFINISHED)?;
    let insert = caller.query("INSERT INTO jobs VALUES ($1, $2, $3, $4, $5, $6)").bind(id).bind(cohort);
    insert.bind(&caller.actor).bind(tables).bind(task).execute(&mut *transaction).await?;
    Job::new(Kind::Analyse, id).enqueue(caller, &mut *transaction).await?;
    caller.commit(transaction, id).await.map(|()| id)
}

#[derive(FromRow)]
pub struct Run {
    pub cohort: Uuid,
    #[sqlx(flatten)]
    pub tables: Tables,
    pub task: String,
    pub actor: String,
    /// Of the cohort's members, by now.
    pub erasures: i32,
    pub is_redacted: bool,
    pub created_at: DateTime<Utc>,
}

/// `None` if the job has finished or been erased.
pub async fn begin(realm: &Realm, id: Uuid) -> Answer<Option<Run>> {
    let update = realm.rows(
        "UPDATE jobs SET status = 'running' FROM cohorts
         WHERE (jobs.tenant, jobs.id) = ($1, $2) AND (cohorts.tenant, cohorts.id) = ($1, cohort) AND finished_at IS NULL
         RETURNING cohort, jobs.tables, map, stored_cases, task, actor, erasures, erasures = redactions AS is_redacted, jobs.created_at",
    );
    Ok(update.bind(id).fetch_optional(realm.pool()).await?)
}

/// Whether it is still there, and nobody has been erased from its cohort. Also true if the database cannot say.
pub async fn is_wanted(realm: &Realm, id: Uuid, erasures: i32) -> bool {
    let query = realm.query(
        "SELECT FROM jobs JOIN cohorts ON (cohorts.tenant, cohorts.id) = ($1, cohort)
         WHERE (jobs.tenant, jobs.id) = ($1, $2) AND erasures = $3",
    );
    !matches!(query.bind(id).bind(erasures).fetch_optional(realm.pool()).await, Ok(None))
}

pub async fn wait(realm: &Realm, id: Uuid, reason: &str) -> Answer<()> {
    let update =
        "UPDATE jobs SET status = 'queued', waiting_for = $3 WHERE tenant = $1 AND id = $2 AND finished_at IS NULL";
    Ok(realm.query(update).bind(id).bind(reason).execute(realm.pool()).await.map(drop)?)
}

/// The first outcome stands, so a job that runs twice is recorded once. One from before an erasure is dropped.
pub async fn finish(
    realm: &Realm,
    id: Uuid,
    erasures: i32,
    outcome: immunofuse_domain::Result<Analysis>,
) -> Answer<()> {
    let update = realm.query(
        "UPDATE jobs SET status = $4, result = $5, report_html = $6, error = $7, waiting_for = NULL, finished_at = now()
         WHERE tenant = $1 AND id = $2 AND finished_at IS NULL
             AND EXISTS (SELECT FROM cohorts WHERE tenant = $1 AND id = jobs.cohort AND erasures = $3)",
    );
    let (result, report) = outcome.as_ref().ok().map(|it| (&it.result_json, &it.report_html)).unzip();
    let update = update.bind(id).bind(erasures).bind(Status::of(&outcome)).bind(result).bind(report);
    let error = outcome.as_ref().err().map(|error| Json(Problem::from(error.clone())));
    Ok(update.bind(error).execute(realm.pool()).await.map(drop)?)
}

pub async fn erase(caller: &Caller, id: Uuid) -> Answer<()> {
    caller.delete("job", "DELETE FROM jobs WHERE tenant = $1 AND id = $2", id).await
}
