use std::time::Duration;

use axum::Json;
use axum::extract::Path;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use immunofuse_domain::{AsOf, CaseFile};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::extract::{JsonBody, Listing};
use super::prefer::Prefer;
use crate::auth::Caller;
use crate::problem::Answer;
use crate::records::page::{Page, Paging};
use crate::records::predictions::{self, HistoryFilter, StoredPrediction, requests};
use crate::records::{cases, models};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPrediction {
    /// A name from `/v1/models`, or `NAME@VERSION` for another version than the one that serves.
    #[schema(default = "nsclc")]
    model: Option<String>,
    /// A date, or `latest`: nothing dated later is used. The default is the case's `index_date`.
    as_of: Option<String>,
}

fn accepted(prefer: Prefer, prediction: StoredPrediction) -> Response {
    prefer.answer(prediction.status, format!("/v1/predictions/{}", prediction.id), prediction)
}

/// Score a case as it stands now.
#[utoipa::path(post, path = "/v1/cases/{id}/predictions", tag = "predictions", security(("bearer" = ["predict"])),
    request_body = Option<NewPrediction>, params(("id" = Uuid, Path), Prefer),
    responses(
        (status = ACCEPTED, description = "Accepted; poll its Location.", body = StoredPrediction),
        (status = CREATED, description = "Finished within the wait. Its status is succeeded or failed.", body = StoredPrediction),
    ))]
pub async fn create_prediction(
    caller: Caller,
    Path(case): Path<Uuid>,
    prefer: Prefer,
    JsonBody(new): JsonBody<NewPrediction>,
) -> Answer<Response> {
    let as_of = new.as_of.as_deref().map(str::parse::<AsOf>).transpose().map_err(|error| error.at("as_of"))?;
    Ok(accepted(
        prefer,
        requests::create(&caller, case, models::wanted(new.model.as_deref())?, as_of, prefer.patience).await?,
    ))
}

/// List a case's predictions.
#[utoipa::path(get, path = "/v1/cases/{id}/predictions", tag = "predictions", security(("bearer" = ["read"])),
    params(("id" = Uuid, Path), HistoryFilter, Paging), responses((status = OK, description = "Newest first.", body = Page<StoredPrediction>)))]
pub async fn list_predictions(
    caller: Caller,
    Path(case): Path<Uuid>,
    Listing(paging, filter): Listing<HistoryFilter>,
) -> Answer<Json<Page<StoredPrediction>>> {
    predictions::history(&caller, &cases::get(&caller, case).await?, filter, &paging).await.map(Json)
}

/// Read a prediction.
#[utoipa::path(get, path = "/v1/predictions/{id}", tag = "predictions", security(("bearer" = ["read"])), params(("id" = Uuid, Path), Prefer),
    responses((status = OK, description = "The prediction.", body = StoredPrediction)))]
pub async fn get_prediction(caller: Caller, Path(id): Path<Uuid>, prefer: Prefer) -> Answer<Json<StoredPrediction>> {
    Ok(Json(predictions::get(&caller, id, prefer.patience).await?.0))
}

/// Read a prediction as one self-contained page for an oncologist.
#[utoipa::path(get, path = "/v1/predictions/{id}/report", tag = "predictions", security(("bearer" = ["read"])), params(("id" = Uuid, Path)),
    responses((status = OK, description = "The page.", content_type = "text/html", body = String)))]
pub async fn get_patient_report(caller: Caller, Path(id): Path<Uuid>) -> Answer<Response> {
    predictions::report(&caller, id).await.map(super::report)
}

/// Read the case as the prediction saw it: its facts, and each file's id, digest, facts and site map.
#[utoipa::path(get, path = "/v1/predictions/{id}/inputs", tag = "predictions", security(("bearer" = ["read"])), params(("id" = Uuid, Path)),
    responses((status = OK, description = "The frozen case.", body = Object)))]
pub async fn get_inputs(caller: Caller, Path(id): Path<Uuid>) -> Answer<Json<Value>> {
    let snapshot = predictions::get(&caller, id, Duration::ZERO).await?.0.snapshot;
    let file = |it: &CaseFile| json!({"id": it.name, "kind": it.kind, "sha256": it.digest, "facts": it.facts, "site_map": it.site});
    let mut shown = json!(snapshot);
    shown["files"] = snapshot.files.iter().map(file).collect();
    Ok(Json(shown))
}

/// Run a prediction again on its own inputs, by its own version. The new one says whether it `matches_original`.
#[utoipa::path(post, path = "/v1/predictions/{id}/reproductions", tag = "predictions", security(("bearer" = ["predict"])), params(("id" = Uuid, Path), Prefer),
    responses(
        (status = ACCEPTED, description = "Accepted; poll its Location.", body = StoredPrediction),
        (status = CREATED, description = "Finished within the wait.", body = StoredPrediction),
    ))]
pub async fn reproduce_prediction(caller: Caller, Path(id): Path<Uuid>, prefer: Prefer) -> Answer<Response> {
    Ok(accepted(prefer, requests::reproduce(&caller, id, prefer.patience).await?))
}

/// Read a picture that a prediction links to. Erasing any of the case's files erases its pictures.
#[utoipa::path(get, path = "/v1/cases/{id}/pictures/{name}", tag = "predictions", security(("bearer" = ["read"])),
    params(("id" = Uuid, Path), ("name" = String, Path)),
    responses((status = OK, description = "The picture.", content_type = "image/png")))]
pub async fn get_picture(caller: Caller, Path((case, name)): Path<(Uuid, String)>) -> Answer<Response> {
    Ok(([(header::CONTENT_TYPE, "image/png")], predictions::picture(&caller, case, &name).await?).into_response())
}
