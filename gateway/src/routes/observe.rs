//! Metrics and traces of requests. They name the operation, and never the path or query.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use immunofuse_runtime::telemetry::{self, TRACEPARENT};
use tracing::Instrument;

use super::extract::header_text;
use crate::auth::{Caller, Operations};
use crate::problem::Answer;
use crate::records::progress;

pub async fn observe(State(operations): State<Arc<Operations>>, request: Request, next: Next) -> Response {
    let (operation, start) = (operations.find(&request).map_or("other", |found| &found.name), Instant::now());
    let span = telemetry::span(operation, "server", header_text(request.headers(), TRACEPARENT));
    let response = next.run(request).instrument(span.clone()).await;
    span.record("status", response.status().as_u16());
    let labels = [("operation", operation.to_owned()), ("status", response.status().as_str().to_owned())];
    metrics::histogram!("immunofuse_http_seconds", &labels).record(start.elapsed());
    response
}

/// This process's metrics, for Prometheus.
#[utoipa::path(get, path = "/metrics", tag = "health", security(("bearer" = ["metrics"])),
    responses((status = OK, description = "In Prometheus's text format.", body = String)))]
pub async fn get_metrics(caller: Caller) -> Answer<String> {
    for (work, count) in progress::unfinished(caller.pool()).await? {
        metrics::gauge!("immunofuse_unfinished", "work" => work).set(count as f64);
    }
    metrics::gauge!("immunofuse_disk_free_bytes").set(caller.app.stores.free_bytes()? as f64);
    Ok(telemetry::metrics_text())
}
