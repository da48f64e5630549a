//! Resumable uploads, by the tus protocol 1.0.0 with its creation and termination extensions.

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, Request};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use uuid::Uuid;

use super::extract::{self, header_text};
use super::files::{FileQuery, expected};
use super::located;
use crate::auth::Caller;
use crate::problem::{Answer, Problem};
use crate::records::uploads::{self, StoredUpload};
use crate::staging::seen_through;

const VERSION: &str = "1.0.0";
const PART_OF_FILE: &str = "application/offset+octet-stream";

/// A client need not state its version, so that curl will do.
pub async fn speak_tus(request: Request, next: Next) -> Response {
    let is_other = request.headers().get("tus-resumable").is_some_and(|version| version != VERSION);
    let response = match is_other {
        true => {
            Problem::new(StatusCode::PRECONDITION_FAILED, format!("Tus-Resumable must be {VERSION}")).into_response()
        }
        false => next.run(request).await,
    };
    ([("tus-resumable", VERSION), ("tus-version", VERSION)], response).into_response()
}

fn bytes(headers: &HeaderMap, name: &str) -> Answer<u64> {
    let stated = header_text(headers, name).and_then(|text| text.parse().ok());
    stated.ok_or_else(|| Problem::new(StatusCode::BAD_REQUEST, format!("send {name}, as a number of bytes")))
}

fn offsets(upload: &StoredUpload) -> [(&'static str, String); 2] {
    [("upload-offset", upload.received.to_string()), ("upload-length", upload.length.to_string())]
}

/// Begin a resumable upload. It needs `sha256`, and is kept for seven days.
#[utoipa::path(post, path = "/v1/cases/{id}/uploads", tag = "cases", security(("bearer" = ["write"])),
    params(("id" = Uuid, Path), FileQuery, ("Upload-Length" = u64, Header, description = "The file's size in bytes.")),
    responses((status = CREATED, description = "The upload. Send the file to its Location.", body = StoredUpload)))]
pub async fn create_upload(
    caller: Caller,
    Path(case): Path<Uuid>,
    Query(parameters): Query<Vec<(String, String)>>,
    headers: HeaderMap,
) -> Answer<Response> {
    let id = uploads::create(&caller, case, expected(parameters, &headers)?, bytes(&headers, "Upload-Length")?).await?;
    Ok(located(StatusCode::CREATED, format!("/v1/uploads/{id}"), uploads::get(&caller, id).await?))
}

/// Read how far an upload has come. HEAD gives the same in `Upload-Offset`.
#[utoipa::path(get, path = "/v1/uploads/{id}", tag = "cases", security(("bearer" = ["write"])), params(("id" = Uuid, Path)),
    responses((status = OK, description = "The upload.", body = StoredUpload)))]
pub async fn get_upload(caller: Caller, Path(id): Path<Uuid>, method: axum::http::Method) -> Answer<Response> {
    match uploads::get(&caller, id).await? {
        // A tus client takes a full offset for success.
        StoredUpload { error: Some(error), .. } if method == "HEAD" => {
            Err(Problem::new(StatusCode::GONE, error.detail))
        }
        upload => Ok((offsets(&upload), Json(upload)).into_response()),
    }
}

/// Send the file from an offset on, or some of it. The answer to its last byte waits for the file's checks.
#[utoipa::path(patch, path = "/v1/uploads/{id}", tag = "cases", security(("bearer" = ["write"])),
    params(("id" = Uuid, Path), ("Upload-Offset" = u64, Header, description = "Where in the file the body starts.")),
    request_body(content(("application/offset+octet-stream"))),
    responses((status = NO_CONTENT, description = "Kept, up to the answer's `Upload-Offset`.")))]
pub async fn append_to_upload(
    caller: Caller,
    Path(id): Path<Uuid>,
    headers: HeaderMap,
    body: Body,
) -> Answer<Response> {
    let (upload, offset) = (uploads::get(&caller, id).await?, bytes(&headers, "Upload-Offset")?);
    if header_text(&headers, "content-type") != Some(PART_OF_FILE) {
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, format!("send Content-Type: {PART_OF_FILE}")));
    }
    if offset != upload.received as u64 {
        return Err(uploads::not_at(offset));
    }
    let chunks = extract::file(&caller, &headers, body, "the rest of this upload", upload.length as u64 - offset)?;
    match seen_through(uploads::append(caller, upload, chunks)).await? {
        StoredUpload { error: Some(error), .. } => Err(error),
        upload => Ok((StatusCode::NO_CONTENT, offsets(&upload)).into_response()),
    }
}

/// Abandon an upload. A file that it has made is kept.
#[utoipa::path(delete, path = "/v1/uploads/{id}", tag = "cases", security(("bearer" = ["write"])), params(("id" = Uuid, Path)),
    responses((status = NO_CONTENT, description = "Abandoned.")))]
pub async fn abandon_upload(caller: Caller, Path(id): Path<Uuid>) -> Answer<StatusCode> {
    uploads::abandon(&caller, id).await.map(|()| StatusCode::NO_CONTENT)
}
