//! Serving and calling gRPC.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::Response;
use immunofuse_domain::{Error, Result, refuse};
use immunofuse_proto::to_status;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::body::Body;
use tonic::codegen::{InterceptedService, Service};
use tonic::server::NamedService;
use tonic::service::{Interceptor, Routes};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Code, Status};
use tonic_health::ServingStatus;
use tracing::Instrument;

use crate::telemetry::{self, TRACEPARENT};
use crate::{Store, Stores, Tenant, Trust};

const AUTHORIZATION: &str = "authorization";
const TENANT: &str = "immunofuse-tenant";

/// How long work in progress may take to finish once a process is told to stop; Kubernetes allows 30 s in all.
pub const GRACE: Duration = Duration::from_secs(10);

/// What a service is run with.
#[derive(Clone)]
pub struct Host {
    pub stores: Stores,
    pub trust: Trust,
    pub shutdown: CancellationToken,
}

/// Lets in a caller with the token, and gives its request its tenant's store.
async fn admit(State(host): State<Host>, mut request: Request, next: Next) -> Response {
    let headers = request.headers();
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let is_trusted = header(AUTHORIZATION).is_some_and(|value| host.trust.admits(value.as_bytes()));
    let Some(tenant) = header(TENANT).and_then(|name| name.parse().ok()).filter(|_| is_trusted) else {
        return Status::unauthenticated("a call needs the service token and a tenant").into_http();
    };
    let (method, start) = (request.uri().path().trim_start_matches('/').to_owned(), Instant::now());
    let span = telemetry::span(&method, "server", header(TRACEPARENT));
    request.extensions_mut().insert(host.stores.of(&tenant));
    let response = next.run(request).instrument(span.clone()).await;
    let code = format!("{:?}", response.extensions().get().map_or(Code::Ok, Status::code));
    span.record("status", &code);
    metrics::histogram!("immunofuse_grpc_seconds", "method" => method, "code" => code).record(start.elapsed());
    response
}

/// Runs a handler with the store of the request's tenant.
pub async fn answer<M, T: Into<U>, U>(
    request: tonic::Request<M>,
    handle: impl AsyncFnOnce(Store, M) -> Result<T>,
) -> Result<tonic::Response<U>, Status> {
    let (_, mut extensions, message) = request.into_parts();
    let store = extensions.remove().ok_or_else(|| Status::unauthenticated("the call has no tenant"))?;
    handle(store, message).await.map(|value| tonic::Response::new(value.into())).map_err(to_status)
}

/// Serves one service until shutdown. Standard gRPC health needs no token.
pub async fn serve<S>(listener: TcpListener, service: S, host: Host) -> Result<()>
where
    S: Service<Request<Body>, Response = Response<Body>, Error = Infallible>
        + NamedService
        + Clone
        + Send
        + Sync
        + 'static,
    S::Future: Send + 'static,
{
    let (shutdown, tls) = (host.shutdown.clone(), host.trust.as_server());
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_serving::<S>().await;
    let stop = async {
        shutdown.cancelled().await;
        reporter.set_service_status("", ServingStatus::NotServing).await;
        reporter.set_not_serving::<S>().await;
    };
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    let guarded = Routes::new(service).into_axum_router().route_layer(middleware::from_fn_with_state(host, admit));
    let mut server = match tls {
        Some(tls) => Server::builder().tls_config(tls).map_err(unusable_certificate)?,
        None => Server::builder(),
    };
    let server =
        server.add_routes(Routes::from(guarded).add_service(health)).serve_with_incoming_shutdown(incoming, stop);
    until_grace_ends(server, &shutdown).await.map_err(Error::internal)
}

/// Runs a server that stops by itself after `shutdown`, and gives up on whatever outlasts [`GRACE`].
pub async fn until_grace_ends<E>(
    server: impl Future<Output = Result<(), E>>,
    shutdown: &CancellationToken,
) -> Result<(), E> {
    let overdue = async {
        shutdown.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        stopped = server => stopped,
        () = overdue => Ok(()),
    }
}

fn unusable_certificate(error: tonic::transport::Error) -> Error {
    let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
    Error::invalid(format!("IMMUNOFUSE_GRPC_CA, _CERT or _KEY cannot be used: {cause}"))
}

/// Another service. It connects on first use and again after any break, so services may start in any order.
#[derive(Clone)]
pub struct Peer {
    pub channel: Channel,
    trust: Trust,
}

/// What each call says of its caller.
#[derive(Clone)]
pub struct Credentials(Trust, Tenant);

pub type Line = InterceptedService<Channel, Credentials>;

impl Interceptor for Credentials {
    fn call(&mut self, mut request: tonic::Request<()>) -> Result<tonic::Request<()>, Status> {
        request.metadata_mut().insert(AUTHORIZATION, self.0.authorization.clone());
        for (name, text) in [(TENANT, Some(self.1.to_string())), (TRACEPARENT, telemetry::traceparent())] {
            if let Some(value) = text.and_then(|text| text.parse().ok()) {
                request.metadata_mut().insert(name, value);
            }
        }
        Ok(request)
    }
}

impl Peer {
    pub fn new(url: &str, longest_call: Duration, trust: &Trust) -> Result<Self> {
        let (scheme, address) = url.split_once("://").unwrap_or((trust.scheme(), url));
        if scheme != trust.scheme() {
            refuse!("'{url}' must be https if IMMUNOFUSE_GRPC_CA is set, and otherwise http");
        }
        let endpoint = Endpoint::from_shared(format!("{scheme}://{address}"));
        let mut endpoint = endpoint.map_err(|_| Error::invalid(format!("'{url}' is not a URL")))?;
        trust.check(endpoint.uri().host().unwrap_or_default())?;
        if let Some(tls) = trust.as_client() {
            endpoint = endpoint.tls_config(tls).map_err(unusable_certificate)?;
        }
        let channel = endpoint
            .connect_timeout(Duration::from_secs(5))
            // A slide can take minutes, so it is pings, and not a short deadline, that notice a frozen peer.
            .http2_keep_alive_interval(Duration::from_secs(10))
            .keep_alive_timeout(Duration::from_secs(20))
            .timeout(longest_call)
            .connect_lazy();
        Ok(Self { channel, trust: trust.clone() })
    }

    pub fn line(&self, tenant: &Tenant) -> Line {
        InterceptedService::new(self.channel.clone(), Credentials(self.trust.clone(), tenant.clone()))
    }
}
