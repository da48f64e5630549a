use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use immunofuse_domain::ModelCard;
use immunofuse_proto::ModelName;
use serde::Deserialize;
use utoipa::ToSchema;

use super::extract::{self, JsonBody};
use super::{located, report};
use crate::auth::Caller;
use crate::problem::Answer;
use crate::records::models::{self, Monitored, StoredModel};

const MAX_BUNDLE_BYTES: u64 = 8 << 30;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPromotion {
    version: String,
}

/// List the version of each model that serves, with what it was made for and how it validated.
#[utoipa::path(get, path = "/v1/models", tag = "models", security(("bearer" = ["read"])),
    responses((status = OK, description = "Built-in names first.", body = [ModelCard])))]
pub async fn list_models(caller: Caller) -> Answer<Json<Vec<ModelCard>>> {
    models::serving(&caller).await.map(Json)
}

/// Read a model's versions and promotions.
#[utoipa::path(get, path = "/v1/models/{name}", tag = "models", security(("bearer" = ["read"])), params(("name" = String, Path, example = "nsclc")),
    responses((status = OK, description = "The model.", body = StoredModel)))]
pub async fn get_model(caller: Caller, Path(name): Path<String>) -> Answer<Json<StoredModel>> {
    models::get(&caller, name).await.map(Json)
}

/// Import a bundle. A new name's serves at once, and any other once it is promoted.
#[utoipa::path(post, path = "/v1/models/{name}/versions", tag = "models", security(("bearer" = ["models"])), params(("name" = String, Path)),
    request_body(description = "A zip of a model's folder.", content(("application/octet-stream"))),
    responses((status = CREATED, description = "The version's card.", body = ModelCard)))]
pub async fn import_model(
    caller: Caller,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Answer<Response> {
    let card =
        models::import(&caller, name, extract::file(&caller, &headers, body, "a bundle", MAX_BUNDLE_BYTES)?).await?;
    Ok(located(StatusCode::CREATED, format!("/v1/models/{}/versions/{}", card.name, card.version), card))
}

/// Export a bundle.
#[utoipa::path(get, path = "/v1/models/{name}/versions/{version}", tag = "models", security(("bearer" = ["models"])),
    params(("name" = String, Path), ("version" = String, Path)),
    responses((status = OK, description = "A zip of the model's files.", content_type = "application/zip")))]
pub async fn export_model(caller: Caller, Path((name, version)): Path<(String, String)>) -> Answer<Response> {
    let zip = models::export(&caller, ModelName { name, version: Some(version) }).await?;
    Ok(([(header::CONTENT_TYPE, "application/zip")], Body::from_stream(zip)).into_response())
}

/// Make a version serve, from the next request on.
#[utoipa::path(post, path = "/v1/models/{name}/promotions", tag = "models", security(("bearer" = ["models"])), params(("name" = String, Path)),
    request_body = NewPromotion, responses((status = OK, description = "The model.", body = StoredModel)))]
pub async fn promote_model(
    caller: Caller,
    Path(name): Path<String>,
    JsonBody(new): JsonBody<NewPromotion>,
) -> Answer<Json<StoredModel>> {
    models::promote(&caller, &name, new.version).await?;
    models::get(&caller, name).await.map(Json)
}

/// Undo the latest promotion.
#[utoipa::path(post, path = "/v1/models/{name}/rollbacks", tag = "models", security(("bearer" = ["models"])), params(("name" = String, Path)),
    responses((status = OK, description = "The model.", body = StoredModel)))]
pub async fn roll_back_model(caller: Caller, Path(name): Path<String>) -> Answer<Json<StoredModel>> {
    models::roll_back(&caller, &name).await?;
    models::get(&caller, name).await.map(Json)
}

/// Compare a version's inputs with its training data, and its predictions with the outcomes recorded since.
#[utoipa::path(get, path = "/v1/models/{name}/monitoring", tag = "models", security(("bearer" = ["read"])),
    params(("name" = String, Path, example = "nsclc"), Monitored),
    responses((status = OK, description = "`inputs` has each one's drift, and `performance` the AUC or C-index and calibration.", body = Object)))]
pub async fn monitor_model(
    caller: Caller,
    Path(name): Path<String>,
    Query(filter): Query<Monitored>,
) -> Answer<Response> {
    Ok(([(header::CONTENT_TYPE, "application/json")], models::monitor(&caller, name, &filter).await?.result_json)
        .into_response())
}

/// The same as one self-contained page.
#[utoipa::path(get, path = "/v1/models/{name}/monitoring/report", tag = "models", security(("bearer" = ["read"])),
    params(("name" = String, Path, example = "nsclc"), Monitored),
    responses((status = OK, description = "The page.", content_type = "text/html", body = String)))]
pub async fn get_monitoring_report(
    caller: Caller,
    Path(name): Path<String>,
    Query(filter): Query<Monitored>,
) -> Answer<Response> {
    Ok(report(models::monitor(&caller, name, &filter).await?.report_html))
}
