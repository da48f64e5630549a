//! RFC 9457 problem documents: the one place where errors become HTTP.

use std::sync::Arc;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use immunofuse_domain::{Error, ErrorKind};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub const MEDIA_TYPE: &str = "application/problem+json";

pub type Answer<T> = Result<T, Problem>;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    /// Always `about:blank`: the status is the kind of problem.
    r#type: String,
    title: String,
    pub status: u16,
    /// The cause, and the remedy where there is one.
    pub detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        let title = status.canonical_reason().unwrap_or_default().to_owned();
        Self { r#type: "about:blank".into(), title, status: status.as_u16(), detail: detail.into() }
    }

    pub fn conflict(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no such {what}"))
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error.kind {
            ErrorKind::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
            ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            ErrorKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error.message)
    }
}

impl From<sqlx::Error> for Problem {
    fn from(error: sqlx::Error) -> Self {
        Self::from(Arc::new(error))
    }
}

impl From<Arc<sqlx::Error>> for Problem {
    fn from(error: Arc<sqlx::Error>) -> Self {
        match &*error {
            // A reference is named as in `files_tenant_case_fkey`.
            sqlx::Error::Database(cause) if cause.is_foreign_key_violation() => {
                return Self::not_found(
                    cause.constraint().and_then(|name| name.rsplit('_').nth(1)).unwrap_or("record"),
                );
            }
            // The class of data exceptions.
            sqlx::Error::Database(cause) if cause.code().is_some_and(|code| code.starts_with("22")) => {
                return Error::invalid("a value cannot be stored: it has a NUL character, or is out of range").into();
            }
            // Postgres's own message can quote a patient's data, so only its code is logged.
            sqlx::Error::Database(cause) => tracing::error!(code = ?cause.code(), "the database refused a query"),
            sqlx::Error::ColumnDecode { index, .. } => tracing::error!(column = index, "a stored value cannot be read"),
            _ => tracing::error!(%error, "the database cannot be reached"),
        }
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the database is unavailable; try again")
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], Json(&self)).into_response();
        // For the routes whose standard has errors of its own.
        response.extensions_mut().insert(self);
        match status {
            StatusCode::UNAUTHORIZED => {
                response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            StatusCode::SERVICE_UNAVAILABLE => response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(5)),
            StatusCode::TOO_MANY_REQUESTS => response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(1)),
            _ => None,
        };
        response
    }
}

/// Rewrites the plain refusals that axum and tower make themselves.
pub async fn from_plain_errors(response: Response) -> Response {
    // Any other type is a handler's own answer.
    let is_plain =
        response.headers().get(header::CONTENT_TYPE).is_none_or(|kind| kind.as_bytes().starts_with(b"text/plain"));
    if response.status().as_u16() < 400 || !is_plain {
        return response;
    }
    let (parts, body) = response.into_parts();
    let text = axum::body::to_bytes(body, 4_096).await.unwrap_or_default();
    let detail = if text.is_empty() {
        "see /openapi.json for the paths and methods".into()
    } else {
        String::from_utf8_lossy(&text)
    };
    let mut problem = Problem::new(parts.status, detail).into_response();
    problem.headers_mut().extend(parts.headers.get(header::ALLOW).map(|methods| (header::ALLOW, methods.clone())));
    problem
}
