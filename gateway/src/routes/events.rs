//! Progress as server-sent events.

use axum::extract::Path;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use uuid::Uuid;

use crate::auth::Caller;
use crate::problem::Answer;
use crate::records::progress::{self, Progress, Work};

pub async fn follow(caller: &Caller, work: Work, id: Uuid) -> Answer<Response> {
    let event = |now: Progress| {
        Event::default().event(if now.status.is_finished() { "finished" } else { "progress" }).json_data(now)
    };
    Ok(Sse::new(progress::changes(caller, work, id).await?.map(event)).keep_alive(KeepAlive::default()).into_response())
}

/// Follow a prediction: a `progress` event at each change, and then `finished`.
#[utoipa::path(get, path = "/v1/predictions/{id}/events", tag = "predictions", security(("bearer" = ["read"])), params(("id" = Uuid, Path)),
    responses((status = OK, description = "Each has `status` and `waiting_for`.", content_type = "text/event-stream")))]
pub async fn follow_prediction(caller: Caller, Path(id): Path<Uuid>) -> Answer<Response> {
    follow(&caller, Work::Prediction, id).await
}

/// Follow a job likewise.
#[utoipa::path(get, path = "/v1/jobs/{id}/events", tag = "cohorts", security(("bearer" = ["analyse"])), params(("id" = Uuid, Path)),
    responses((status = OK, description = "Each has `status` and `waiting_for`.", content_type = "text/event-stream")))]
pub async fn follow_job(caller: Caller, Path(id): Path<Uuid>) -> Answer<Response> {
    follow(&caller, Work::Job, id).await
}

/// Follow a batch likewise.
#[utoipa::path(get, path = "/v1/batches/{id}/events", tag = "batches", security(("bearer" = ["predict"])), params(("id" = Uuid, Path)),
    responses((status = OK, description = "Each also has `rows`, `scored` and `failed`.", content_type = "text/event-stream")))]
pub async fn follow_batch(caller: Caller, Path(id): Path<Uuid>) -> Answer<Response> {
    follow(&caller, Work::Batch, id).await
}
