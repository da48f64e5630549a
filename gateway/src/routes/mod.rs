//! HTTP handlers, which only translate. Their annotations are the OpenAPI document.

mod analyses;
mod cases;
mod cohorts;
mod files;
mod health;
mod keys;
mod linger;
mod openapi;
mod predictions;
mod prefer;
mod site_maps;
mod upload;

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, Request};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, middleware};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::timeout::RequestBodyTimeoutLayer;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::problem::{self, Answer, Problem};
use crate::{App, auth};

/// Room for a case with thousands of ready-made features.
const MAX_JSON_BYTES: usize = 1 << 20;
/// How long a request's body may stall.
const BODY_SILENCE: Duration = Duration::from_secs(60);

/// JSON whatever its Content-Type, since `curl -d` sends another. An empty body is `{}`.
struct JsonBody<T>(T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        let bytes = Bytes::from_request(request, state)
            .await
            .map_err(|refusal| Problem::new(refusal.status(), refusal.body_text()))?;
        let parsed = Json::from_bytes(if bytes.is_empty() { b"{}" } else { &bytes });
        parsed.map(|Json(body)| Self(body)).map_err(|refusal| Problem::new(refusal.status(), refusal.body_text()))
    }
}

fn located(status: StatusCode, location: String, body: impl Serialize) -> Response {
    (status, [(header::LOCATION, location)], Json(body)).into_response()
}

pub fn router(app: App) -> Router {
    let guarded = OpenApiRouter::new()
        .routes(routes!(cases::create_case))
        .routes(routes!(cases::get_case, cases::erase_case))
        .routes(routes!(files::upload_file))
        .routes(routes!(files::erase_file))
        .routes(routes!(predictions::create_prediction))
        .routes(routes!(predictions::get_prediction))
        .routes(routes!(predictions::get_picture))
        .routes(routes!(predictions::list_models))
        .routes(routes!(cohorts::create_cohort))
        .routes(routes!(cohorts::get_cohort, cohorts::erase_cohort))
        .routes(routes!(cohorts::upload_features))
        .routes(routes!(analyses::create_job))
        .routes(routes!(analyses::get_job, analyses::erase_job))
        .routes(routes!(analyses::get_report))
        .routes(routes!(site_maps::put_site_map, site_maps::get_site_map))
        .routes(routes!(keys::create_key, keys::list_keys))
        .routes(routes!(keys::revoke_key))
        .route_layer(middleware::from_fn_with_state(app.clone(), auth::require_key));
    let open =
        OpenApiRouter::with_openapi(openapi::base()).routes(routes!(health::healthz)).routes(routes!(health::readyz));
    let (router, document) = open.merge(guarded).split_for_parts();
    let document = Json(openapi::completed(document));
    router
        .route("/openapi.json", get(async move || document))
        .layer(DefaultBodyLimit::max(MAX_JSON_BYTES))
        .layer(RequestBodyTimeoutLayer::new(BODY_SILENCE))
        .layer(CatchPanicLayer::new())
        .layer(middleware::from_fn(linger::discard_unread_body))
        .layer(middleware::map_response(problem::from_plain_errors))
        .layer(middleware::map_response(async |response: Response| ([(header::CACHE_CONTROL, "no-store")], response)))
        .with_state(app)
}
