//! A queued prediction, as its job sees it.

use chrono::{DateTime, Utc};
use immunofuse_domain::{Case, Prediction, Result};
use sqlx::FromRow;
use sqlx::types::Json;
use uuid::Uuid;

use crate::problem::{Answer, Problem};
use crate::realm::Realm;
use crate::records::progress::Status;

#[derive(FromRow)]
pub struct Run {
    pub model: String,
    pub model_version: Option<String>,
    pub snapshot: Json<Case>,
    pub created_at: DateTime<Utc>,
}

/// `None` if the prediction has finished or been erased.
pub async fn begin(realm: &Realm, id: Uuid) -> Answer<Option<Run>> {
    let update =
        "UPDATE predictions SET status = 'running' WHERE tenant = $1 AND id = $2 AND finished_at IS NULL RETURNING *";
    Ok(realm.rows(update).bind(id).fetch_optional(realm.pool()).await?)
}

pub async fn wait(realm: &Realm, id: Uuid, reason: &str) -> Answer<()> {
    let update = "UPDATE predictions SET status = 'queued', waiting_for = $3 WHERE tenant = $1 AND id = $2 AND finished_at IS NULL";
    Ok(realm.query(update).bind(id).bind(reason).execute(realm.pool()).await.map(drop)?)
}

/// The first outcome stands, so a job that runs twice is recorded once.
pub async fn finish(realm: &Realm, id: Uuid, outcome: Result<Prediction>) -> Answer<()> {
    let update = realm.query(
        "UPDATE predictions SET status = $3, result = $4, error = $5, waiting_for = NULL, finished_at = now(),
             model_version = coalesce(model_version, $6)
         WHERE tenant = $1 AND id = $2 AND finished_at IS NULL",
    );
    let (scored, error) =
        (outcome.as_ref().ok(), outcome.as_ref().err().map(|error| Json(Problem::from(error.clone()))));
    let result = scored.cloned().map(immunofuse_proto::encoded);
    let update = update.bind(id).bind(Status::of(&outcome)).bind(result).bind(error);
    Ok(update.bind(scored.map(|it| &it.model_version)).execute(realm.pool()).await.map(drop)?)
}
