//! What only the operator may do, since it reaches across tenants or out of the server.

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use immunofuse_runtime::Tenant;
use serde::Deserialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::extract::JsonBody;
use crate::auth::Caller;
use crate::problem::Answer;
use crate::records::issuers::{self, Issuer, NewIssuer};
use crate::records::keys::{self, ApiKey, NewKey};
use crate::records::tenants::{self, StoredTenant};
use crate::records::webhooks::{self, Destination};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewDestination {
    /// Webhooks may call this URL and those below it. It is https, or http on loopback.
    url: String,
}

/// List the tenants.
#[utoipa::path(get, path = "/v1/tenants", tag = "operator", security(("bearer" = ["operator"])),
    responses((status = OK, description = "By name.", body = [StoredTenant])))]
pub async fn list_tenants(caller: Caller) -> Answer<Json<Vec<StoredTenant>>> {
    tenants::all(&caller).await.map(Json)
}

/// Make a tenant, unless there is one of this name.
#[utoipa::path(put, path = "/v1/tenants/{tenant}", tag = "operator", security(("bearer" = ["operator"])),
    params(("tenant" = String, Path, pattern = "^[a-z0-9-]{1,40}$")), responses((status = OK, description = "The tenant.", body = StoredTenant)))]
pub async fn put_tenant(caller: Caller, Path(tenant): Path<String>) -> Answer<Json<StoredTenant>> {
    tenants::establish(&caller.within(tenant.parse::<Tenant>()?.name())?).await.map(Json)
}

/// Make a key in any tenant, such as its first with the scope `admin`.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/keys", tag = "operator", security(("bearer" = ["operator"])), params(("tenant" = String, Path)),
    request_body = NewKey, responses((status = CREATED, description = "The key, shown this once.", body = ApiKey)))]
pub async fn create_tenant_key(
    caller: Caller,
    Path(tenant): Path<String>,
    JsonBody(new): JsonBody<NewKey>,
) -> Answer<(StatusCode, Json<ApiKey>)> {
    Ok((StatusCode::CREATED, Json(keys::create(&caller.within(&tenant)?, &new).await?)))
}

/// Accept an issuer's tokens for a tenant.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/issuers", tag = "operator", security(("bearer" = ["operator"])), params(("tenant" = String, Path)),
    request_body = NewIssuer, responses((status = CREATED, description = "The issuer.", body = Issuer)))]
pub async fn create_issuer(
    caller: Caller,
    Path(tenant): Path<String>,
    JsonBody(new): JsonBody<NewIssuer>,
) -> Answer<(StatusCode, Json<Issuer>)> {
    Ok((StatusCode::CREATED, Json(issuers::create(&caller.within(&tenant)?, &new).await?)))
}

/// List a tenant's issuers.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/issuers", tag = "operator", security(("bearer" = ["operator"])), params(("tenant" = String, Path)),
    responses((status = OK, description = "Oldest first.", body = [Issuer])))]
pub async fn list_issuers(caller: Caller, Path(tenant): Path<String>) -> Answer<Json<Vec<Issuer>>> {
    issuers::list(&caller.within(&tenant)?).await.map(Json)
}

/// Stop accepting an issuer's tokens.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/issuers/{id}", tag = "operator", security(("bearer" = ["operator"])),
    params(("tenant" = String, Path), ("id" = Uuid, Path)), responses((status = NO_CONTENT, description = "Removed.")))]
pub async fn delete_issuer(caller: Caller, Path((tenant, id)): Path<(String, Uuid)>) -> Answer<StatusCode> {
    issuers::delete(&caller.within(&tenant)?, id).await.map(|()| StatusCode::NO_CONTENT)
}

/// Allow a tenant's webhooks a destination.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/destinations", tag = "operator", security(("bearer" = ["operator"])), params(("tenant" = String, Path)),
    request_body = NewDestination, responses((status = CREATED, description = "The destination.", body = Destination)))]
pub async fn allow_destination(
    caller: Caller,
    Path(tenant): Path<String>,
    JsonBody(new): JsonBody<NewDestination>,
) -> Answer<(StatusCode, Json<Destination>)> {
    Ok((StatusCode::CREATED, Json(webhooks::allow(&caller.within(&tenant)?, &new.url).await?)))
}

/// List a tenant's allowed destinations.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/destinations", tag = "operator", security(("bearer" = ["operator"])), params(("tenant" = String, Path)),
    responses((status = OK, description = "Oldest first.", body = [Destination])))]
pub async fn list_destinations(caller: Caller, Path(tenant): Path<String>) -> Answer<Json<Vec<Destination>>> {
    webhooks::destinations(&*caller.within(&tenant)?).await.map(Json)
}

/// Withdraw a destination, and delete the webhooks that use it.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/destinations/{id}", tag = "operator", security(("bearer" = ["operator"])),
    params(("tenant" = String, Path), ("id" = Uuid, Path)), responses((status = NO_CONTENT, description = "Withdrawn.")))]
pub async fn disallow_destination(caller: Caller, Path((tenant, id)): Path<(String, Uuid)>) -> Answer<StatusCode> {
    webhooks::disallow(&caller.within(&tenant)?, id).await.map(|()| StatusCode::NO_CONTENT)
}
