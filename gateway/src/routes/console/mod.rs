//! The web console: pages over the same records as the API, behind the same scopes and audit. Each works without script.

mod batches;
mod case_form;
mod cases;
mod description;
mod example;
mod files;
mod layout;
mod models;
mod predictions;
mod session;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::header;
use axum::response::Redirect;
use axum::routing::{MethodRouter, get, post};
use axum::{Router, middleware};
use serde_json::Value;

use super::{analyses, events, models as registry};
use crate::App;
use crate::auth::Scope::{self, Analyse, Erase, Predict, Read, Write};

fn asset(media: &'static str, text: &'static str) -> MethodRouter<App> {
    get(async move || ([(header::CONTENT_TYPE, media)], text))
}

/// `document` is the OpenAPI one. An action's name is that of the API's operation that does the same.
pub fn router(app: &App, document: Value) -> Router<App> {
    let guarded = |route: MethodRouter<App>, action: &'static str, scopes: &'static [Scope]| {
        route.route_layer(middleware::from_fn_with_state((app.clone(), action, scopes), session::guard))
    };
    let any_size = |route: MethodRouter<App>| route.layer(DefaultBodyLimit::disable());
    let document = Arc::new(document);
    let pages = Router::new()
        .route("/console/sign-in", get(session::form).post(session::sign_in))
        .route("/console/sign-out", post(session::sign_out))
        .route("/console/style.css", asset("text/css; charset=utf-8", include_str!("style.css")))
        .route("/console/script.js", asset("text/javascript; charset=utf-8", include_str!("script.js")))
        .route("/console", guarded(get(cases::list), "list_cases", &[Read]))
        .route("/console/example", guarded(post(example::score), "score_example", &[Read, Write, Predict]))
        .route("/console/cases/new", guarded(get(case_form::blank).post(case_form::create), "create_case", &[Write]))
        .route("/console/cases/{id}", guarded(get(cases::show), "get_case", &[Read]))
        .route("/console/cases/{id}/edit", guarded(get(case_form::filled), "get_case", &[Read, Write]))
        .route("/console/cases/{id}/edit", guarded(post(case_form::edit), "edit_case", &[Read, Write]))
        .route("/console/cases/{id}/files", guarded(any_size(post(files::upload)), "upload_file", &[Write]))
        .route("/console/cases/{id}/files/{file}/erasure", guarded(post(files::erase), "erase_file", &[Erase]))
        .route("/console/cases/{id}/predictions", guarded(post(predictions::create), "create_prediction", &[Predict]))
        .route("/console/predictions/{id}", guarded(get(predictions::show), "get_prediction", &[Read]))
        .route(
            "/console/predictions/{id}/events",
            guarded(get(events::follow_prediction), "follow_prediction", &[Read]),
        )
        .route(
            "/console/predictions/{id}/report",
            guarded(get(super::predictions::get_patient_report), "get_patient_report", &[Read]),
        )
        .route("/console/batches", guarded(get(batches::list), "list_batches", &[Predict, Read]))
        .route("/console/batches", guarded(any_size(post(batches::create)), "score_table", &[Predict]))
        .route("/console/batches/{id}", guarded(get(batches::show), "get_batch", &[Predict, Read]))
        .route("/console/batches/{id}/events", guarded(get(events::follow_batch), "follow_batch", &[Predict]))
        .route(
            "/console/batches/{id}/results",
            guarded(get(super::batches::export_batch), "export_batch", &[Predict, Read]),
        )
        .route("/console/batches/{id}/cancellation", guarded(post(batches::cancel), "cancel_batch", &[Predict]))
        .route("/console/models", guarded(get(models::list), "list_models", &[Read]))
        .route("/console/models/{name}", guarded(get(models::show), "get_model", &[Read]))
        .route(
            "/console/models/{name}/monitoring",
            guarded(get(registry::get_monitoring_report), "get_monitoring_report", &[Read]),
        )
        .route("/console/studies", guarded(get(models::studies), "list_jobs", &[Analyse]))
        .route("/console/studies/{id}", guarded(get(models::study), "get_job", &[Analyse]))
        .route("/console/studies/{id}/events", guarded(get(events::follow_job), "follow_job", &[Analyse]))
        .route("/console/studies/{id}/report", guarded(get(analyses::get_report), "get_report", &[Analyse]))
        .route(
            "/console/api",
            guarded(get(async move |caller| description::page(&caller, &document)), "describe_api", &[]),
        );
    let frame = (middleware::from_fn(layout::finish), middleware::from_fn(session::refuse_other_sites));
    pages.route_layer(frame).route("/", get(async || Redirect::to("/console")))
}
