use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use immunofuse_domain::{Result, checked_text, refuse, table, text};
use uuid::Uuid;

use super::{located, upload};
use crate::App;
use crate::idempotency::Idempotency;
use crate::problem::Answer;
use crate::records::cohorts::{self, StoredCohort, Tables};

fn read_query(parameters: Vec<(String, String)>) -> Result<Tables> {
    let mut tables = Tables { tables: Vec::new(), map: Vec::new(), stored_cases: false };
    for (name, text) in parameters {
        match name.as_str() {
            "map" => tables.map.push(checked_text(&text).map_err(|error| error.at(name))?),
            "stored_cases" => {
                tables.stored_cases = text.is_empty() || table::parse_flag(&text).map_err(|error| error.at(name))?
            }
            _ => refuse!("there is no parameter '{name}'; there are map and stored_cases"),
        }
    }
    Ok(tables)
}

/// Upload a cohort: a CSV, TSV or xlsx table with a row per case, and their outcomes.
#[utoipa::path(post, path = "/v1/cohorts", tag = "cohorts",
    request_body(description = "The table's own bytes.", content(("application/octet-stream"))),
    params(
        ("map" = Option<Vec<String>>, Query, description = "OURS=THEIRS reads their column under our name."),
        ("stored_cases" = Option<bool>, Query, description = "Each row takes the files and facts of the stored case with its case_id."),
    ),
    responses((status = CREATED, description = "The cohort.", body = StoredCohort)))]
pub async fn create_cohort(
    State(app): State<App>,
    Query(parameters): Query<Vec<(String, String)>>,
    headers: HeaderMap,
    idempotency: Idempotency,
    body: Body,
) -> Answer<Response> {
    let chunks = upload::chunks(&headers, body, "a table".into(), text::MAX_HELD_BYTES)?;
    let cohort = cohorts::upload(app, read_query(parameters)?, chunks, idempotency).await?;
    Ok(located(StatusCode::CREATED, format!("/v1/cohorts/{}", cohort.id), cohort))
}

/// Add a table of ready features, with a row per case or per lesion and perturbation.
#[utoipa::path(post, path = "/v1/cohorts/{id}/features", tag = "cohorts", params(("id" = Uuid, Path)),
    request_body(description = "The table's own bytes.", content(("application/octet-stream"))),
    responses((status = CREATED, description = "The cohort.", body = StoredCohort)))]
pub async fn upload_features(
    State(app): State<App>,
    Path(id): Path<Uuid>,
    headers: HeaderMap,
    idempotency: Idempotency,
    body: Body,
) -> Answer<(StatusCode, Json<StoredCohort>)> {
    let chunks = upload::chunks(&headers, body, "a table".into(), text::MAX_HELD_BYTES)?;
    let tables = cohorts::get(&app.pool, id).await?.tables;
    Ok((StatusCode::CREATED, Json(cohorts::upload(app, tables, chunks, idempotency).await?)))
}

/// Read a cohort's settings and the ids of its jobs.
#[utoipa::path(get, path = "/v1/cohorts/{id}", tag = "cohorts", params(("id" = Uuid, Path)),
    responses((status = OK, description = "The cohort.", body = StoredCohort)))]
pub async fn get_cohort(State(app): State<App>, Path(id): Path<Uuid>) -> Answer<Json<StoredCohort>> {
    cohorts::get(&app.pool, id).await.map(Json)
}

/// Erase a cohort's tables, jobs and reports, and stop any job that is running. Models and stored cases are kept.
#[utoipa::path(delete, path = "/v1/cohorts/{id}", tag = "cohorts", params(("id" = Uuid, Path)),
    responses((status = NO_CONTENT, description = "Erased.")))]
pub async fn erase_cohort(State(app): State<App>, Path(id): Path<Uuid>) -> Answer<StatusCode> {
    cohorts::erase(&app, id).await.map(|()| StatusCode::NO_CONTENT)
}
