use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::extract::JsonBody;
use crate::auth::Caller;
use crate::problem::Answer;
use crate::records::keys::{self, ApiKey, NewKey};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rotation {
    /// How long the old secret goes on working.
    #[schema(default = 86_400, maximum = 2_592_000)]
    grace_seconds: Option<u32>,
}

/// Make a key for a client of this tenant.
#[utoipa::path(post, path = "/v1/keys", tag = "access", security(("bearer" = ["admin"])), request_body = NewKey,
    responses((status = CREATED, description = "The key, shown this once.", body = ApiKey)))]
pub async fn create_key(caller: Caller, JsonBody(new): JsonBody<NewKey>) -> Answer<(StatusCode, Json<ApiKey>)> {
    Ok((StatusCode::CREATED, Json(keys::create(&caller, &new).await?)))
}

/// List the keys, without their secrets.
#[utoipa::path(get, path = "/v1/keys", tag = "access", security(("bearer" = ["admin"])),
    responses((status = OK, description = "Oldest first.", body = [ApiKey])))]
pub async fn list_keys(caller: Caller) -> Answer<Json<Vec<ApiKey>>> {
    keys::list(&caller).await.map(Json)
}

/// Give a key a new secret.
#[utoipa::path(post, path = "/v1/keys/{id}/rotations", tag = "access", security(("bearer" = ["admin"])), params(("id" = Uuid, Path)),
    request_body = Option<Rotation>, responses((status = CREATED, description = "The key, with its new secret shown this once.", body = ApiKey)))]
pub async fn rotate_key(
    caller: Caller,
    Path(id): Path<Uuid>,
    JsonBody(rotation): JsonBody<Rotation>,
) -> Answer<(StatusCode, Json<ApiKey>)> {
    Ok((StatusCode::CREATED, Json(keys::rotate(&caller, id, rotation.grace_seconds).await?)))
}

/// Revoke a key, and any earlier secret of it.
#[utoipa::path(delete, path = "/v1/keys/{id}", tag = "access", security(("bearer" = ["admin"])), params(("id" = Uuid, Path)),
    responses((status = NO_CONTENT, description = "Revoked.")))]
pub async fn revoke_key(caller: Caller, Path(id): Path<Uuid>) -> Answer<StatusCode> {
    keys::revoke(&caller, id).await.map(|()| StatusCode::NO_CONTENT)
}
