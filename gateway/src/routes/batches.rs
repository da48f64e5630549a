use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use immunofuse_domain::{Error, checked_text};
use uuid::Uuid;

use super::extract::{self, JsonBody, Listing};
use super::prefer::Prefer;
use crate::auth::Caller;
use crate::problem::Answer;
use crate::records::batches::results::{self, Export, Format};
use crate::records::batches::{self, NewBatch, StoredBatch};
use crate::records::models;
use crate::records::page::{Page, Paging};

/// A million rows of a few hundred bytes.
pub const MAX_TABLE_BYTES: u64 = 512 << 20;

async fn accepted(caller: &Caller, id: Uuid, prefer: Prefer) -> Answer<Response> {
    let batch = batches::get(caller, id, prefer.patience).await?;
    Ok(prefer.answer(batch.status, format!("/v1/batches/{id}"), batch))
}

/// Score each row of a CSV, TSV or xlsx table. No case is made.
#[utoipa::path(post, path = "/v1/batches", tag = "batches", security(("bearer" = ["predict"])),
    request_body(description = "The table's own bytes.", content(("application/octet-stream"))),
    params(
        ("model" = Option<String>, Query, description = "NAME or NAME@VERSION; by default nsclc."),
        ("map" = Option<Vec<String>>, Query, description = "OURS=THEIRS reads their column under our name."),
        Prefer,
    ),
    responses(
        (status = ACCEPTED, description = "Accepted; poll its Location.", body = StoredBatch),
        (status = CREATED, description = "Finished within the wait.", body = StoredBatch),
    ))]
pub async fn score_table(
    caller: Caller,
    Query(parameters): Query<Vec<(String, String)>>,
    prefer: Prefer,
    headers: HeaderMap,
    body: Body,
) -> Answer<Response> {
    let (mut model, mut map) = (None, Vec::new());
    for (name, text) in &parameters {
        match name.as_str() {
            "model" if model.is_none() => model = Some(text.as_str()),
            "map" => map.push(checked_text(text).map_err(|error| error.at(name))?),
            _ => return Err(Error::invalid(format!("'{name}' is unknown or repeated; there are model and map")).into()),
        }
    }
    let table = extract::file(&caller, &headers, body, "a batch's table", MAX_TABLE_BYTES)?;
    accepted(&caller, batches::of_table(&caller, models::wanted(model)?, map, table).await?, prefer).await
}

/// Score stored cases, each as it stands at its turn. Every score joins its case's history.
#[utoipa::path(post, path = "/v1/batches/of-cases", tag = "batches", security(("bearer" = ["predict", "read"])), request_body = NewBatch, params(Prefer),
    responses(
        (status = ACCEPTED, description = "Accepted; poll its Location.", body = StoredBatch),
        (status = CREATED, description = "Finished within the wait.", body = StoredBatch),
    ))]
pub async fn score_cases(caller: Caller, prefer: Prefer, JsonBody(new): JsonBody<NewBatch>) -> Answer<Response> {
    accepted(&caller, batches::of_cases(&caller, &new).await?, prefer).await
}

/// List the batches.
#[utoipa::path(get, path = "/v1/batches", tag = "batches", security(("bearer" = ["predict"])), params(Paging),
    responses((status = OK, description = "Newest first.", body = Page<StoredBatch>)))]
pub async fn list_batches(caller: Caller, Listing(paging, _): Listing) -> Answer<Json<Page<StoredBatch>>> {
    batches::page(&caller, &paging).await.map(Json)
}

/// Read a batch's progress.
#[utoipa::path(get, path = "/v1/batches/{id}", tag = "batches", security(("bearer" = ["predict"])), params(("id" = Uuid, Path), Prefer),
    responses((status = OK, description = "The batch.", body = StoredBatch)))]
pub async fn get_batch(caller: Caller, Path(id): Path<Uuid>, prefer: Prefer) -> Answer<Json<StoredBatch>> {
    batches::get(&caller, id, prefer.patience).await.map(Json)
}

/// Stop a batch, and keep what it has scored.
#[utoipa::path(post, path = "/v1/batches/{id}/cancellation", tag = "batches", security(("bearer" = ["predict"])), params(("id" = Uuid, Path)),
    responses((status = OK, description = "The batch.", body = StoredBatch)))]
pub async fn cancel_batch(caller: Caller, Path(id): Path<Uuid>) -> Answer<Json<StoredBatch>> {
    batches::cancel(&caller, id).await.map(Json)
}

/// Download a finished or cancelled batch: each row's score or error, in the order given.
#[utoipa::path(get, path = "/v1/batches/{id}/results", tag = "batches", security(("bearer" = ["predict", "read"])), params(("id" = Uuid, Path), Export),
    responses((status = OK, description = "As from the command line.", content(("text/csv"), ("application/x-ndjson")))))]
pub async fn export_batch(caller: Caller, Path(id): Path<Uuid>, Query(export): Query<Export>) -> Answer<Response> {
    let (media, ending) = if export.format == Format::Csv {
        ("text/csv; charset=utf-8", "csv")
    } else {
        ("application/x-ndjson", "ndjson")
    };
    let headers = [
        (header::CONTENT_TYPE, media.into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=scores-{id}.{ending}")),
    ];
    Ok((headers, Body::from_stream(results::export(&caller, id, export).await?)).into_response())
}

/// Erase a batch's rows, and stop it if it is running. Stored cases keep their predictions.
#[utoipa::path(delete, path = "/v1/batches/{id}", tag = "batches", security(("bearer" = ["predict"])), params(("id" = Uuid, Path)),
    responses((status = NO_CONTENT, description = "Erased.")))]
pub async fn erase_batch(caller: Caller, Path(id): Path<Uuid>) -> Answer<StatusCode> {
    batches::erase(&caller, id).await.map(|()| StatusCode::NO_CONTENT)
}
