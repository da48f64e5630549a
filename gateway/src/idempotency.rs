//! `Idempotency-Key`. A key is claimed in the transaction that does the work, so a retry finds both or neither.

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use sha2::{Digest, Sha256};
use sqlx::PgConnection;
use uuid::Uuid;

use crate::auth::Caller;
use crate::problem::{Answer, Problem};

const MAX_KEY_BYTES: usize = 255;

pub struct Idempotency {
    caller: Uuid,
    key: Option<String>,
    /// The path and query.
    target: String,
}

impl<S: Sync> FromRequestParts<S> for Idempotency {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        let read = |value: &axum::http::HeaderValue| match value.to_str() {
            Ok(key) if (1..=MAX_KEY_BYTES).contains(&key.len()) => Ok(key.to_owned()),
            _ => Err(Problem::new(
                StatusCode::BAD_REQUEST,
                format!("Idempotency-Key must be 1 to {MAX_KEY_BYTES} ASCII characters"),
            )),
        };
        let Caller(caller) =
            *parts.extensions.get().ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "no API key"))?;
        let key = parts.headers.get("idempotency-key").map(read).transpose()?;
        Ok(Self { caller, key, target: parts.uri.path_and_query().map(ToString::to_string).unwrap_or_default() })
    }
}

impl Idempotency {
    /// Claims the key for `resource`, or gives the resource that the same request made earlier. A duplicate that is
    /// still in flight makes this wait for it.
    pub async fn claim(
        &self,
        database: &mut PgConnection,
        body: &[u8],
        resource: Uuid,
        case: Option<Uuid>,
    ) -> Answer<Option<Uuid>> {
        let Some(key) = &self.key else { return Ok(None) };
        let request = Sha256::new().chain_update(&self.target).chain_update([0]).chain_update(body).finalize().to_vec();
        let (earlier_request, earlier): (Vec<u8>, Uuid) = sqlx::query_as(
            r#"INSERT INTO idempotency_keys (api_key, key, request_sha256, resource, "case") VALUES ($1, $2, $3, $4, $5)
               ON CONFLICT (api_key, key) DO UPDATE SET key = excluded.key RETURNING request_sha256, resource"#,
        )
        .bind(self.caller)
        .bind(key)
        .bind(&request)
        .bind(resource)
        .bind(case)
        .fetch_one(database)
        .await?;
        if earlier_request != request {
            return Err(Problem::new(
                StatusCode::UNPROCESSABLE_ENTITY,
                "this Idempotency-Key was used for a different request",
            ));
        }
        Ok((earlier != resource).then_some(earlier))
    }
}
