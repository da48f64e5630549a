//! Serving and calling gRPC.

use std::convert::Infallible;
use std::time::Duration;

use immunofuse_domain::{Error, Result};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::body::Body;
use tonic::codegen::Service;
use tonic::codegen::http::{Request, Response};
use tonic::server::NamedService;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};
use tonic_health::ServingStatus;

/// How long work in progress may take to finish once a process is told to stop; Kubernetes allows 30 s in all.
pub const GRACE: Duration = Duration::from_secs(10);

/// Serves one service, with standard gRPC health, until `shutdown`.
pub async fn serve<S>(listener: TcpListener, service: S, shutdown: CancellationToken) -> Result<()>
where
    S: Service<Request<Body>, Response = Response<Body>, Error = Infallible>
        + NamedService
        + Clone
        + Send
        + Sync
        + 'static,
    S::Future: Send + 'static,
{
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_serving::<S>().await;
    let stop = async {
        shutdown.cancelled().await;
        reporter.set_service_status("", ServingStatus::NotServing).await;
        reporter.set_not_serving::<S>().await;
    };
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    let server =
        Server::builder().add_service(health).add_service(service).serve_with_incoming_shutdown(incoming, stop);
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

/// Connects on first use and again after any break, so services may start in any order.
pub fn channel(url: &str, longest_call: Duration) -> Result<Channel> {
    let url = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
    let endpoint = Endpoint::from_shared(url.clone()).map_err(|_| Error::invalid(format!("'{url}' is not a URL")))?;
    Ok(endpoint
        .connect_timeout(Duration::from_secs(5))
        // A slide can take minutes, so it is pings, and not a short deadline, that notice a frozen peer.
        .http2_keep_alive_interval(Duration::from_secs(10))
        .keep_alive_timeout(Duration::from_secs(20))
        .timeout(longest_call)
        .connect_lazy())
}
