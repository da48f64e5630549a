use std::time::Duration;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use immunofuse_domain::{DEFAULT_MODEL, ModelCard, checked_text};
use serde::Deserialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::{JsonBody, located};
use crate::App;
use crate::idempotency::Idempotency;
use crate::problem::Answer;
use crate::records::predictions::{self, StoredPrediction};

const LONGEST_WAIT_SECONDS: u64 = 300;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPrediction {
    /// A name from `/v1/models`.
    #[schema(default = "nsclc")]
    model: Option<String>,
}

/// RFC 7240's `Prefer: wait=SECONDS`. A preference that is not understood is ignored.
fn patience(headers: &HeaderMap) -> Duration {
    let preferences = headers
        .get_all("prefer")
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|text| text.split([',', ';']));
    let mut waits = preferences
        .filter_map(|preference| preference.split_once('='))
        .filter(|(name, _)| name.trim().eq_ignore_ascii_case("wait"));
    let seconds: u64 = waits.next().and_then(|(_, seconds)| seconds.trim_matches([' ', '"']).parse().ok()).unwrap_or(0);
    Duration::from_secs(seconds.min(LONGEST_WAIT_SECONDS))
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
    let (id, patience) = (predictions::create(&app, case, &model, &idempotency).await?, patience(&headers));
    let prediction = predictions::get_when_finished(&app, id, patience).await?;
    let status =
        if prediction.is_finished() && !patience.is_zero() { StatusCode::CREATED } else { StatusCode::ACCEPTED };
    Ok(located(status, format!("/v1/predictions/{id}"), prediction))
}

/// Read a prediction. It honours `Prefer: wait` too.
#[utoipa::path(get, path = "/v1/predictions/{id}", tag = "predictions", params(("id" = Uuid, Path)),
    responses((status = OK, description = "The prediction.", body = StoredPrediction)))]
pub async fn get_prediction(
    State(app): State<App>,
    Path(id): Path<Uuid>,
    headers: HeaderMap,
) -> Answer<Json<StoredPrediction>> {
    predictions::get_when_finished(&app, id, patience(&headers)).await.map(Json)
}

/// List the models, with what each was made for and how it validated.
#[utoipa::path(get, path = "/v1/models", tag = "predictions", responses((status = OK, description = "Built-in first.", body = [ModelCard])))]
pub async fn list_models(State(app): State<App>) -> Answer<Json<Vec<ModelCard>>> {
    Ok(Json(app.fusion.models().await?))
}
