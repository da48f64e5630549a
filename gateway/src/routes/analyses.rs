use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::Response;
use immunofuse_domain::analysis::Task;
use uuid::Uuid;

use super::extract::{JsonBody, Listing};
use super::prefer::Prefer;
use crate::auth::{Caller, Scope};
use crate::problem::Answer;
use crate::records::analyses::{self, ListedJob, StoredJob};
use crate::records::page::{Page, Paging};

/// Cross-validate, study, train, evaluate or recalibrate on a cohort.
///
/// Jobs run one at a time. One that makes a model also needs the scope `models`.
#[utoipa::path(post, path = "/v1/cohorts/{id}/jobs", tag = "cohorts", security(("bearer" = ["analyse"])), request_body = Task,
    params(("id" = Uuid, Path), Prefer),
    responses(
        (status = ACCEPTED, description = "Accepted; poll its Location.", body = StoredJob),
        (status = CREATED, description = "Finished within the wait. Its status is succeeded or failed.", body = StoredJob),
    ))]
pub async fn create_job(
    caller: Caller,
    Path(cohort): Path<Uuid>,
    prefer: Prefer,
    JsonBody(task): JsonBody<Task>,
) -> Answer<Response> {
    if task.new_name().is_some() {
        caller.require(Scope::Models)?;
    }
    let job = analyses::get(&caller, analyses::create(&caller, cohort, task).await?, prefer.patience).await?;
    Ok(prefer.answer(job.status, format!("/v1/jobs/{}", job.id), job))
}

/// List the jobs.
#[utoipa::path(get, path = "/v1/jobs", tag = "cohorts", security(("bearer" = ["analyse"])), params(Paging),
    responses((status = OK, description = "Newest first.", body = Page<ListedJob>)))]
pub async fn list_jobs(caller: Caller, Listing(paging, _): Listing) -> Answer<Json<Page<ListedJob>>> {
    analyses::page(&caller, None, &paging).await.map(Json)
}

/// Read a job.
#[utoipa::path(get, path = "/v1/jobs/{id}", tag = "cohorts", security(("bearer" = ["analyse"])), params(("id" = Uuid, Path), Prefer),
    responses((status = OK, description = "The job.", body = StoredJob)))]
pub async fn get_job(caller: Caller, Path(id): Path<Uuid>, prefer: Prefer) -> Answer<Json<StoredJob>> {
    analyses::get(&caller, id, prefer.patience).await.map(Json)
}

/// Read a job's result as one self-contained page, with its plots.
#[utoipa::path(get, path = "/v1/jobs/{id}/report", tag = "cohorts", security(("bearer" = ["analyse"])), params(("id" = Uuid, Path)),
    responses((status = OK, description = "The page.", content_type = "text/html", body = String)))]
pub async fn get_report(caller: Caller, Path(id): Path<Uuid>) -> Answer<Response> {
    analyses::report(&caller, id).await.map(super::report)
}

/// Erase a job and its report, and stop it if it is running. A model that it made is kept.
#[utoipa::path(delete, path = "/v1/jobs/{id}", tag = "cohorts", security(("bearer" = ["analyse"])), params(("id" = Uuid, Path)),
    responses((status = NO_CONTENT, description = "Erased.")))]
pub async fn erase_job(caller: Caller, Path(id): Path<Uuid>) -> Answer<StatusCode> {
    analyses::erase(&caller, id).await.map(|()| StatusCode::NO_CONTENT)
}
