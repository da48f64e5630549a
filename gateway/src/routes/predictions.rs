use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use immunofuse_domain::{AsOf, DEFAULT_MODEL, ModelCard, checked_text};
use serde::Deserialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{JsonBody, located, prefer};
use crate::App;
use crate::idempotency::Idempotency;
use crate::problem::Answer;
use crate::records::predictions::{self, StoredPrediction};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPrediction {
    /// A name from `/v1/models`.
    #[schema(default = "nsclc")]
    model: Option<String>,
    /// A date, or `latest`: nothing dated later is used. The default is the case's `index_date`.
    as_of: Option<String>,
}

/// Score a case as it stands now.
#[utoipa::path(post, path = "/v1/cases/{id}/predictions", tag = "predictions", request_body = NewPrediction,
    params(("id" = Uuid, Path), ("Prefer" = Option<String>, Header, description = "`wait=30` waits that many seconds for the result.")),
    responses(
        (status = ACCEPTED, description = "Accepted; poll its Location.", body = StoredPrediction),
        (status = CREATED, description = "Finished within the wait. Its status is succeeded or failed.", body = StoredPrediction),
    ))]
pub async fn create_prediction(
    State(app): State<App>,
    Path(case): Path<Uuid>,
    headers: HeaderMap,
    idempotency: Idempotency,
    JsonBody(new): JsonBody<NewPrediction>,
) -> Answer<Response> {
    let model = checked_text(new.model.as_deref().unwrap_or(DEFAULT_MODEL)).map_err(|error| error.at("model"))?;
    let as_of = new.as_of.as_deref().map(str::parse::<AsOf>).transpose().map_err(|error| error.at("as_of"))?;
    let (id, patience) =
        (predictions::create(&app, case, &model, as_of, &idempotency).await?, prefer::patience(&headers));
    let prediction = predictions::get_when_finished(&app, id, patience).await?;
    Ok(located(prefer::status(prediction.status, patience), format!("/v1/predictions/{id}"), prediction))
}

/// Read a prediction. It honours `Prefer: wait` too.
#[utoipa::path(get, path = "/v1/predictions/{id}", tag = "predictions", params(("id" = Uuid, Path)),
    responses((status = OK, description = "The prediction.", body = StoredPrediction)))]
pub async fn get_prediction(
    State(app): State<App>,
    Path(id): Path<Uuid>,
    headers: HeaderMap,
) -> Answer<Json<StoredPrediction>> {
    predictions::get_when_finished(&app, id, prefer::patience(&headers)).await.map(Json)
}

/// Read a picture that a prediction links to. Erasing any of the case's files erases its pictures.
#[utoipa::path(get, path = "/v1/cases/{id}/pictures/{name}", tag = "predictions",
    params(("id" = Uuid, Path), ("name" = String, Path)),
    responses((status = OK, description = "The picture.", content_type = "image/png")))]
pub async fn get_picture(State(app): State<App>, Path((case, name)): Path<(Uuid, String)>) -> Answer<Response> {
    Ok(([(header::CONTENT_TYPE, "image/png")], predictions::picture(&app, case, &name).await?).into_response())
}

/// List the models, with what each was made for and how it validated.
#[utoipa::path(get, path = "/v1/models", tag = "predictions", responses((status = OK, description = "Built-in first.", body = [ModelCard])))]
pub async fn list_models(State(app): State<App>) -> Answer<Json<Vec<ModelCard>>> {
    Ok(Json(app.fusion.models().await?))
}
