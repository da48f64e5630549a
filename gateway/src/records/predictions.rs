use std::time::Duration;

use axum::body::Bytes;
use chrono::{DateTime, Utc};
use immunofuse_domain::{AsOf, Case, Prediction, RESEARCH_NOTICE};
use serde::Serialize;
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection, PgPool};
use utoipa::ToSchema;
use uuid::Uuid;

use super::cases;
use super::progress::{Status, when_finished};
use crate::App;
use crate::idempotency::Idempotency;
use crate::jobs::{self, Predict};
use crate::problem::{Answer, Problem};

#[derive(Serialize, FromRow, ToSchema)]
struct Unscored {
    model: String,
    model_version: Option<String>,
    /// Always null.
    #[sqlx(skip)]
    response_probability: Option<f64>,
    /// Why a queued prediction cannot run yet.
    #[schema(required)]
    waiting_for: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Progress {
    Scored(Box<Prediction>),
    Unscored(Unscored),
}

impl FromRow<'_, sqlx::postgres::PgRow> for Progress {
    fn from_row(row: &sqlx::postgres::PgRow) -> sqlx::Result<Self> {
        match sqlx::Row::try_get(row, "result")? {
            Some(Json(prediction)) => Ok(Self::Scored(prediction)),
            None => Unscored::from_row(row).map(Self::Unscored),
        }
    }
}

#[derive(Serialize, FromRow, ToSchema)]
pub struct StoredPrediction {
    pub id: Uuid,
    pub status: Status,
    /// The server's id of the case.
    case: Uuid,
    case_id: Option<String>,
    #[sqlx(flatten)]
    #[serde(flatten)]
    progress: Progress,
    /// Why it failed.
    #[sqlx(json(nullable))]
    error: Option<Problem>,
    /// Whether the case has changed since: a file was added or erased, or its site map was set anew.
    #[sqlx(skip)]
    superseded: bool,
    #[serde(skip)]
    #[sqlx(json)]
    snapshot: Case,
    created_at: DateTime<Utc>,
    finished_at: Option<DateTime<Utc>>,
    #[sqlx(skip)]
    notice: &'static str,
}

async fn read(pool: &PgPool, id: Uuid) -> Answer<StoredPrediction> {
    let query =
        sqlx::query_as(r#"SELECT p.*, c.case_id FROM predictions p JOIN cases c ON c.id = p."case" WHERE p.id = $1"#);
    query.bind(id).fetch_optional(pool).await?.ok_or_else(|| Problem::not_found("prediction"))
}

pub async fn get_when_finished(app: &App, id: Uuid, patience: Duration) -> Answer<StoredPrediction> {
    let mut prediction =
        when_finished(app, id, patience, || read(&app.pool, id), |prediction| prediction.status).await?;
    let stored = cases::get(&mut *app.pool.acquire().await?, prediction.case).await?;
    if let Progress::Scored(scored) = &mut prediction.progress {
        let of_chest = scored.chest.iter_mut().flat_map(|chest| &mut chest.attention_map);
        for name in scored.slides.iter_mut().flat_map(|slide| slide.pictures.values_mut()).chain(of_chest) {
            *name = format!("/v1/cases/{}/pictures/{name}", prediction.case);
        }
    }
    let case = Case { as_of: prediction.snapshot.as_of, ..stored.into() };
    Ok(StoredPrediction { notice: RESEARCH_NOTICE, superseded: case != prediction.snapshot, ..prediction })
}

/// Nothing else that was computed from the case has such a name.
pub async fn picture(app: &App, case: Uuid, name: &str) -> Answer<Bytes> {
    cases::get(&mut *app.pool.acquire().await?, case).await?;
    let is_picture =
        name.strip_suffix(".png").is_some_and(|stem| stem.len() <= 64 && stem.chars().all(|c| c.is_ascii_hexdigit()));
    let stored = if is_picture { app.store.get_computed(case, name).await? } else { None };
    stored.ok_or_else(|| Problem::not_found("picture"))
}

/// Freezes the case, pins the model's version and queues the job, all or nothing.
pub async fn create(
    app: &App,
    case: Uuid,
    model: &str,
    as_of: Option<AsOf>,
    idempotency: &Idempotency,
) -> Answer<Uuid> {
    let version = app.fusion.model_version(model).await?;
    let (id, mut transaction) = (Uuid::new_v4(), app.pool.begin().await?);
    let snapshot = Case { as_of, ..cases::get(&mut transaction, case).await?.into() };
    let request = as_of.map_or(model.to_owned(), |as_of| format!("{model}\0{as_of}"));
    if let Some(earlier) = idempotency.claim(&mut transaction, request.as_bytes(), id, Some(case)).await? {
        return Ok(earlier);
    }
    let insert = sqlx::query(
        r#"INSERT INTO predictions (id, "case", model, model_version, snapshot) VALUES ($1, $2, $3, $4, $5)"#,
    );
    insert.bind(id).bind(case).bind(model).bind(version).bind(Json(snapshot)).execute(&mut *transaction).await?;
    jobs::enqueue(app, &mut transaction, Predict { prediction: id }, None).await?;
    transaction.commit().await?;
    Ok(id)
}

#[derive(FromRow)]
pub struct Run {
    pub model: String,
    pub model_version: Option<String>,
    pub snapshot: Json<Case>,
    pub created_at: DateTime<Utc>,
}

/// `None` if the prediction has finished or been erased.
pub async fn begin(pool: &PgPool, id: Uuid) -> Answer<Option<Run>> {
    let update =
        sqlx::query_as("UPDATE predictions SET status = 'running' WHERE id = $1 AND finished_at IS NULL RETURNING *");
    Ok(update.bind(id).fetch_optional(pool).await?)
}

pub async fn wait(database: &mut PgConnection, id: Uuid, reason: &str) -> Answer<()> {
    let update =
        sqlx::query("UPDATE predictions SET status = 'queued', waiting_for = $2 WHERE id = $1 AND finished_at IS NULL");
    Ok(update.bind(id).bind(reason).execute(database).await.map(drop)?)
}

/// The first outcome stands, so a job that runs twice is recorded once.
pub async fn finish(pool: &PgPool, id: Uuid, outcome: immunofuse_domain::Result<Prediction>) -> Answer<()> {
    sqlx::query(
        "UPDATE predictions SET status = $2, result = $3, error = $4, waiting_for = NULL, finished_at = now(),
             model_version = coalesce(model_version, $3 ->> 'model_version')
         WHERE id = $1 AND finished_at IS NULL",
    )
    .bind(id)
    .bind(Status::of(&outcome))
    .bind(outcome.as_ref().ok().map(Json))
    .bind(outcome.as_ref().err().map(|error| Json(Problem::from(error.clone()))))
    .execute(pool)
    .await?;
    Ok(())
}
