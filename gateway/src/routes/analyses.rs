use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::{Extension, Json};
use immunofuse_domain::analysis::Task;
use uuid::Uuid;

use super::{JsonBody, located, prefer};
use crate::App;
use crate::auth::Caller;
use crate::idempotency::Idempotency;
use crate::problem::{Answer, Problem};
use crate::records::analyses::{self, StoredJob};

/// Cross-validate, study, train, evaluate or recalibrate on a cohort.
///
/// Jobs run one at a time. One that makes a model needs the admin key.
#[utoipa::path(post, path = "/v1/cohorts/{id}/jobs", tag = "cohorts", request_body = Task,
    params(("id" = Uuid, Path), ("Prefer" = Option<String>, Header, description = "`wait=30` waits that many seconds for the result.")),
    responses(
        (status = ACCEPTED, description = "Accepted; poll its Location.", body = StoredJob),
        (status = CREATED, description = "Finished within the wait. Its status is succeeded or failed.", body = StoredJob),
    ))]
pub async fn create_job(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(cohort): Path<Uuid>,
    headers: HeaderMap,
    idempotency: Idempotency,
    JsonBody(task): JsonBody<Task>,
) -> Answer<Response> {
    if task.new_name().is_some() {
        caller.require_admin()?;
    }
    let (id, patience) = (analyses::create(&app, cohort, &task, &idempotency).await?, prefer::patience(&headers));
    let job = analyses::get_when_finished(&app, id, patience).await?;
    Ok(located(prefer::status(job.status, patience), format!("/v1/jobs/{id}"), job))
}

/// Read a job. It honours `Prefer: wait` too.
#[utoipa::path(get, path = "/v1/jobs/{id}", tag = "cohorts", params(("id" = Uuid, Path)),
    responses((status = OK, description = "The job.", body = StoredJob)))]
pub async fn get_job(State(app): State<App>, Path(id): Path<Uuid>, headers: HeaderMap) -> Answer<Json<StoredJob>> {
    analyses::get_when_finished(&app, id, prefer::patience(&headers)).await.map(Json)
}

/// Read a job's result as one self-contained page, with its plots.
#[utoipa::path(get, path = "/v1/jobs/{id}/report", tag = "cohorts", params(("id" = Uuid, Path)),
    responses((status = OK, description = "The page.", content_type = "text/html", body = String)))]
pub async fn get_report(State(app): State<App>, Path(id): Path<Uuid>) -> Answer<Response> {
    let page = analyses::report(&app.pool, id).await?;
    let page = page.ok_or_else(|| Problem::new(StatusCode::CONFLICT, "only a job that has succeeded has a report"))?;
    Ok(([(header::CONTENT_SECURITY_POLICY, "sandbox")], Html(page)).into_response())
}

/// Erase a job and its report, and stop it if it is running. A model that it made is kept.
#[utoipa::path(delete, path = "/v1/jobs/{id}", tag = "cohorts", params(("id" = Uuid, Path)),
    responses((status = NO_CONTENT, description = "Erased.")))]
pub async fn erase_job(State(app): State<App>, Path(id): Path<Uuid>) -> Answer<StatusCode> {
    analyses::erase(&app.pool, id).await.map(|()| StatusCode::NO_CONTENT)
}
