//! Logs, metrics and traces. None may hold patient data: a label or span has only an operation's name and its status.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::sync::OnceLock;
use std::time::Duration;

use immunofuse_domain::{Error, Result};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::{Level, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

use crate::{parsed_setting, setting};

/// W3C Trace Context's header. Its `tracestate` is a client's free text, and is not passed on.
pub const TRACEPARENT: &str = "traceparent";
/// Only spans of this target are exported, so that no library's fields can leave with them.
const TRACED: &str = "traced";
const SECONDS: [f64; 13] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0, 600.0, 3_600.0];

static METRICS: OnceLock<PrometheusHandle> = OnceLock::new();

/// Sends its last spans when dropped.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Drop for Telemetry {
    fn drop(&mut self) {
        self.0.iter().for_each(|provider| _ = provider.shutdown());
    }
}

fn tracer(service: &str) -> Result<SdkTracerProvider> {
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build().map_err(Error::invalid)?;
    let resource = Resource::builder().with_service_name(format!("immunofuse-{service}")).build();
    Ok(SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource).build())
}

/// Logs to standard error, filtered by `RUST_LOG`, and exports traces if told where to. Call it outside any runtime.
pub fn start(service: &str) -> Result<Telemetry> {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn,immunofuse=info,sqlx=error".into());
    let logs = fmt::layer().with_ansi(io::stderr().is_terminal()).with_writer(io::stderr).with_filter(filter);
    let provider = setting("OTEL_EXPORTER_OTLP_ENDPOINT").map(|_| tracer(service)).transpose()?;
    let traces = provider.as_ref().map(|provider| {
        let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("immunofuse")).with_location(false);
        layer.with_filter(filter_fn(|metadata| metadata.target() == TRACED).with_max_level_hint(Level::DEBUG))
    });
    tracing_subscriber::registry().with(logs).with(traces).init();
    Ok(Telemetry(provider))
}

/// Records metrics, and serves them on a port of their own if one is set. Call it within the runtime.
pub fn start_metrics() -> Result<()> {
    let builder = PrometheusBuilder::new().set_buckets(&SECONDS).map_err(Error::internal)?;
    let recorder = match parsed_setting::<SocketAddr>("IMMUNOFUSE_METRICS_LISTEN")? {
        Some(address) => {
            let built = builder.with_http_listener(address).build();
            let (recorder, server) = built.map_err(|error| Error::invalid(error).at("IMMUNOFUSE_METRICS_LISTEN"))?;
            tokio::spawn(server);
            recorder
        }
        None => builder.build_recorder(),
    };
    let handle = METRICS.get_or_init(|| recorder.handle());
    tokio::spawn(async {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            handle.run_upkeep();
        }
    });
    metrics::set_global_recorder(recorder).map_err(Error::internal)
}

/// In Prometheus's text format.
pub fn metrics_text() -> String {
    METRICS.get().map(PrometheusHandle::render).unwrap_or_default()
}

/// `kind` is OpenTelemetry's: `server` or `consumer`. Record its `status` when that is known.
pub fn span(name: &str, kind: &str, traceparent: Option<&str>) -> Span {
    let status = tracing::field::Empty;
    let span = tracing::debug_span!(target: TRACED, parent: None, "work", otel.name = name, otel.kind = kind, status);
    if let Some(parent) = traceparent.filter(|_| !span.is_disabled()) {
        let carrier = HashMap::from([(TRACEPARENT.to_owned(), parent.to_owned())]);
        span.set_parent(TraceContextPropagator::new().extract(&carrier)).ok();
    }
    span
}

/// Of the current span, if it is traced.
pub fn traceparent() -> Option<String> {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut carrier);
    carrier.remove(TRACEPARENT)
}
