use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use immunofuse_domain::{Result, checked_text, refuse, table, text};
use uuid::Uuid;

use super::extract::{self, JsonBody, Listing};
use super::located;
use crate::auth::Caller;
use crate::problem::Answer;
use crate::records::cohorts::{self, StoredCohort, Tables};
use crate::records::page::{Page, Paging};
use crate::records::search::CaseFilter;

fn read_query(parameters: Vec<(String, String)>) -> Result<Tables> {
    let mut tables = Tables::default();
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

fn created(cohort: StoredCohort) -> Response {
    located(StatusCode::CREATED, format!("/v1/cohorts/{}", cohort.id), cohort)
}

/// Upload a cohort: a CSV, TSV or xlsx table with a row per case, and their outcomes.
#[utoipa::path(post, path = "/v1/cohorts", tag = "cohorts", security(("bearer" = ["analyse"])),
    request_body(description = "The table's own bytes.", content(("application/octet-stream"))),
    params(
        ("map" = Option<Vec<String>>, Query, description = "OURS=THEIRS reads their column under our name."),
        ("stored_cases" = Option<bool>, Query, description = "Each row takes the files and facts of the stored case with its case_id."),
    ),
    responses((status = CREATED, description = "The cohort.", body = StoredCohort)))]
pub async fn create_cohort(
    caller: Caller,
    Query(parameters): Query<Vec<(String, String)>>,
    headers: HeaderMap,
    body: Body,
) -> Answer<Response> {
    let chunks = extract::file(&caller, &headers, body, "a table", text::MAX_HELD_BYTES)?;
    cohorts::upload(caller, read_query(parameters)?, chunks, None).await.map(created)
}

/// Make a cohort of the stored cases that meet a filter and have an outcome.
#[utoipa::path(post, path = "/v1/cohorts/of-cases", tag = "cohorts", security(("bearer" = ["analyse"])), request_body = Option<CaseFilter>,
    responses((status = CREATED, description = "The cohort.", body = StoredCohort)))]
pub async fn gather_cohort(caller: Caller, JsonBody(filter): JsonBody<CaseFilter>) -> Answer<Response> {
    cohorts::of_cases(caller, filter).await.map(created)
}

/// List the cohorts.
#[utoipa::path(get, path = "/v1/cohorts", tag = "cohorts", security(("bearer" = ["analyse"])), params(Paging),
    responses((status = OK, description = "Newest first.", body = Page<StoredCohort>)))]
pub async fn list_cohorts(caller: Caller, Listing(paging, _): Listing) -> Answer<Json<Page<StoredCohort>>> {
    cohorts::page(&caller, &paging).await.map(Json)
}

/// Add a table of ready features, with a row per case or per lesion and perturbation.
#[utoipa::path(post, path = "/v1/cohorts/{id}/features", tag = "cohorts", security(("bearer" = ["analyse"])), params(("id" = Uuid, Path)),
    request_body(description = "The table's own bytes.", content(("application/octet-stream"))),
    responses((status = CREATED, description = "The cohort.", body = StoredCohort)))]
pub async fn upload_features(
    caller: Caller,
    Path(id): Path<Uuid>,
    headers: HeaderMap,
    body: Body,
) -> Answer<(StatusCode, Json<StoredCohort>)> {
    let chunks = extract::file(&caller, &headers, body, "a table", text::MAX_HELD_BYTES)?;
    let tables = cohorts::get(&caller, id).await?.tables;
    Ok((StatusCode::CREATED, Json(cohorts::upload(caller, tables, chunks, None).await?)))
}

/// Read a cohort's settings and the ids of its jobs.
#[utoipa::path(get, path = "/v1/cohorts/{id}", tag = "cohorts", security(("bearer" = ["analyse"])), params(("id" = Uuid, Path)),
    responses((status = OK, description = "The cohort.", body = StoredCohort)))]
pub async fn get_cohort(caller: Caller, Path(id): Path<Uuid>) -> Answer<Json<StoredCohort>> {
    cohorts::get(&caller, id).await.map(Json)
}

/// Erase a cohort's tables, jobs and reports, and stop any job that is running. Models and stored cases are kept.
#[utoipa::path(delete, path = "/v1/cohorts/{id}", tag = "cohorts", security(("bearer" = ["analyse"])), params(("id" = Uuid, Path)),
    responses((status = NO_CONTENT, description = "Erased.")))]
pub async fn erase_cohort(caller: Caller, Path(id): Path<Uuid>) -> Answer<StatusCode> {
    cohorts::erase(&caller, id).await.map(|()| StatusCode::NO_CONTENT)
}
