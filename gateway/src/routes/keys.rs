use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use immunofuse_domain::checked_text;
use serde::Deserialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::JsonBody;
use crate::App;
use crate::auth::Caller;
use crate::idempotency::Idempotency;
use crate::problem::Answer;
use crate::records::keys::{self, ApiKey};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    /// Who will use it.
    name: String,
}

/// Make a key for a client. Needs the admin key.
#[utoipa::path(post, path = "/v1/keys", tag = "keys", request_body = NewKey,
    responses((status = CREATED, description = "The key, shown this once.", body = ApiKey)))]
pub async fn create_key(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    idempotency: Idempotency,
    JsonBody(new): JsonBody<NewKey>,
) -> Answer<(StatusCode, Json<ApiKey>)> {
    caller.require_admin()?;
    let name = checked_text(&new.name).map_err(|error| error.at("name"))?;
    Ok((StatusCode::CREATED, Json(keys::create(&app.pool, &name, &idempotency).await?)))
}

/// List the keys, without their secrets. Needs the admin key.
#[utoipa::path(get, path = "/v1/keys", tag = "keys", responses((status = OK, description = "Oldest first.", body = [ApiKey])))]
pub async fn list_keys(State(app): State<App>, Extension(caller): Extension<Caller>) -> Answer<Json<Vec<ApiKey>>> {
    caller.require_admin()?;
    keys::list(&app.pool).await.map(Json)
}

/// Revoke a key. Needs the admin key.
#[utoipa::path(delete, path = "/v1/keys/{id}", tag = "keys", params(("id" = Uuid, Path)),
    responses((status = NO_CONTENT, description = "Revoked.")))]
pub async fn revoke_key(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<Uuid>,
) -> Answer<StatusCode> {
    caller.require_admin()?;
    keys::revoke(&app.pool, id).await.map(|()| StatusCode::NO_CONTENT)
}
