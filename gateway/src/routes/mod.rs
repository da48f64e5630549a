//! HTTP handlers, which only translate. Their annotations are the OpenAPI document, and say which scope each needs.

mod analyses;
mod audit;
mod batches;
mod cases;
mod cohorts;
mod console;
mod events;
mod extract;
mod files;
mod health;
mod keys;
mod linger;
mod models;
mod multipart;
mod observe;
mod openapi;
mod predictions;
mod prefer;
mod site_maps;
mod standards;
mod tenants;
mod uploads;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, middleware};
use serde::Serialize;
use standards::{cds_hooks, dicomweb, fhir, hl7};
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::timeout::RequestBodyTimeoutLayer;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::auth::{self, Operations};
use crate::{App, problem};

/// Room for a case with thousands of ready-made features.
const MAX_JSON_BYTES: usize = 1 << 20;
/// How long a request's body may stall.
const BODY_SILENCE: Duration = Duration::from_secs(60);

fn located(status: StatusCode, location: String, body: impl Serialize) -> Response {
    (status, [(header::LOCATION, location)], Json(body)).into_response()
}

/// A self-contained page, which can run nothing. Only the console may frame it, and needs its origin to measure it.
fn report(page: String) -> Response {
    ([(header::CONTENT_SECURITY_POLICY, "sandbox allow-same-origin allow-modals; frame-ancestors 'self'")], Html(page))
        .into_response()
}

fn guarded() -> OpenApiRouter<App> {
    let resumable = OpenApiRouter::new()
        .routes(routes!(uploads::create_upload))
        .routes(routes!(uploads::get_upload, uploads::append_to_upload, uploads::abandon_upload))
        .route_layer(middleware::from_fn(uploads::speak_tus));
    OpenApiRouter::new()
        .routes(routes!(cases::create_case, cases::list_cases))
        .routes(routes!(cases::get_case, cases::edit_case, cases::erase_case))
        .routes(routes!(files::upload_file))
        .routes(routes!(files::erase_file))
        .routes(routes!(files::describe_file))
        .merge(resumable)
        .routes(routes!(predictions::create_prediction, predictions::list_predictions))
        .routes(routes!(predictions::get_prediction))
        .routes(routes!(predictions::get_inputs))
        .routes(routes!(predictions::get_patient_report))
        .routes(routes!(predictions::reproduce_prediction))
        .routes(routes!(predictions::get_picture))
        .routes(routes!(events::follow_prediction))
        .routes(routes!(batches::score_table, batches::list_batches))
        .routes(routes!(batches::score_cases))
        .routes(routes!(batches::get_batch, batches::erase_batch))
        .routes(routes!(batches::cancel_batch))
        .routes(routes!(batches::export_batch))
        .routes(routes!(events::follow_batch))
        .routes(routes!(models::list_models))
        .routes(routes!(models::get_model))
        .routes(routes!(models::import_model))
        .routes(routes!(models::export_model))
        .routes(routes!(models::promote_model))
        .routes(routes!(models::roll_back_model))
        .routes(routes!(models::monitor_model))
        .routes(routes!(models::get_monitoring_report))
        .routes(routes!(cohorts::create_cohort, cohorts::list_cohorts))
        .routes(routes!(cohorts::gather_cohort))
        .routes(routes!(cohorts::get_cohort, cohorts::erase_cohort))
        .routes(routes!(cohorts::upload_features))
        .routes(routes!(analyses::create_job))
        .routes(routes!(analyses::list_jobs))
        .routes(routes!(analyses::get_job, analyses::erase_job))
        .routes(routes!(analyses::get_report))
        .routes(routes!(events::follow_job))
        .routes(routes!(fhir::add_bundle))
        .routes(routes!(fhir::get_capabilities))
        .routes(routes!(fhir::search_risk_assessments))
        .routes(routes!(fhir::get_risk_assessment))
        .routes(routes!(hl7::add_message))
        .routes(routes!(dicomweb::store_instances))
        .routes(routes!(dicomweb::store_study))
        .routes(routes!(cds_hooks::discover_services))
        .routes(routes!(cds_hooks::call_service))
        .routes(routes!(site_maps::put_site_map, site_maps::get_site_map))
        .routes(routes!(webhooks::create_webhook, webhooks::list_webhooks))
        .routes(routes!(webhooks::delete_webhook))
        .routes(routes!(webhooks::list_deliveries))
        .routes(routes!(keys::create_key, keys::list_keys))
        .routes(routes!(keys::revoke_key))
        .routes(routes!(keys::rotate_key))
        .routes(routes!(audit::list_audit))
        .routes(routes!(tenants::list_tenants))
        .routes(routes!(tenants::put_tenant))
        .routes(routes!(tenants::create_tenant_key))
        .routes(routes!(tenants::create_issuer, tenants::list_issuers))
        .routes(routes!(tenants::delete_issuer))
        .routes(routes!(tenants::allow_destination, tenants::list_destinations))
        .routes(routes!(tenants::disallow_destination))
        .routes(routes!(observe::get_metrics))
}

async fn keep_private(mut response: Response) -> Response {
    let headers = [(header::CACHE_CONTROL, "no-store"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

pub fn router(app: App) -> Router {
    let open =
        OpenApiRouter::with_openapi(openapi::base()).routes(routes!(health::healthz)).routes(routes!(health::readyz));
    let ((open, document), (guarded, described)) = (open.split_for_parts(), guarded().split_for_parts());
    let document = openapi::completed(document.merge_from(described));
    let console = console::router(&app, document.clone());
    let (operations, document) = (Arc::new(Operations::of(&document)), Bytes::from(document.to_string()));
    open.merge(guarded.route_layer(middleware::from_fn_with_state((app.clone(), operations.clone()), auth::guard)))
        .merge(console)
        .route("/openapi.json", get(async move || ([(header::CONTENT_TYPE, "application/json")], document)))
        .layer((
            middleware::from_fn_with_state(operations, observe::observe),
            middleware::map_response(keep_private),
            middleware::from_fn(fhir::as_operation_outcome),
            middleware::map_response(problem::from_plain_errors),
            middleware::from_fn(linger::discard_unread_body),
            CatchPanicLayer::new(),
            RequestBodyTimeoutLayer::new(BODY_SILENCE),
            DefaultBodyLimit::max(MAX_JSON_BYTES),
        ))
        .with_state(app)
}
