//! The listening socket, with or without TLS.

use std::io;
use std::time::Duration;

use anyhow::{Context, bail};
use axum::Router;
use axum::http::header;
use axum::middleware::map_response;
use axum::response::Response;
use axum_server::Handle;
use axum_server::accept::NoDelayAcceptor;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use hyper_util::rt::TokioTimer;
use immunofuse_runtime::{check_plaintext, setting};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

const TLS_SETTINGS: [&str; 2] = ["IMMUNOFUSE_TLS_CERT", "IMMUNOFUSE_TLS_KEY"];
/// For a request's headers, and so also for an idle connection. It outlasts the usual proxy's 60 s.
const HEADER_PATIENCE: Duration = Duration::from_secs(75);
const RELOAD: Duration = Duration::from_secs(60);

pub struct Listener {
    socket: TcpListener,
    /// With the paths of its certificate and key.
    tls: Option<(RustlsConfig, String, String)>,
    pub url: String,
}

/// So that a renewed certificate needs no restart.
async fn keep_reloading((config, certificate, key): (RustlsConfig, String, String)) {
    loop {
        tokio::time::sleep(RELOAD).await;
        if let Err(error) = config.reload_from_pem_file(&certificate, &key).await {
            tracing::warn!(%error, "the TLS certificate cannot be read again, so the last one stays");
        }
    }
}

impl Listener {
    pub async fn new(socket: TcpListener) -> anyhow::Result<Self> {
        let (address, settings) = (socket.local_addr()?, TLS_SETTINGS.join(" and "));
        let tls = match TLS_SETTINGS.map(setting) {
            [Some(certificate), Some(key)] => {
                let config = RustlsConfig::from_pem_file(&certificate, &key).await;
                Some((config.with_context(|| format!("{settings} must be PEM files that match"))?, certificate, key))
            }
            [None, None] => check_plaintext(&address.ip().to_string(), &settings).map(|()| None)?,
            _ => bail!("set both {settings}, or neither"),
        };
        Ok(Self { url: format!("{}://{address}", if tls.is_some() { "https" } else { "http" }), socket, tls })
    }

    pub async fn serve(self, router: Router, shutdown: &CancellationToken) -> io::Result<()> {
        let handle = Handle::new();
        let mut server = axum_server::from_tcp(self.socket.into_std()?)?.handle(handle.clone());
        server.http_builder().http1().timer(TokioTimer::new()).header_read_timeout(HEADER_PATIENCE);
        let (server, stop) = (server.first_request_timeout(HEADER_PATIENCE), shutdown.clone().cancelled_owned());
        tokio::spawn(async move {
            stop.await;
            handle.graceful_shutdown(None);
        });
        let Some(tls) = self.tls else {
            return server.acceptor(NoDelayAcceptor).serve(router.into_make_service()).await;
        };
        let server = server.acceptor(RustlsAcceptor::new(tls.0.clone()).acceptor(NoDelayAcceptor));
        tokio::spawn(keep_reloading(tls));
        let strict = async |response: Response| ([(header::STRICT_TRANSPORT_SECURITY, "max-age=31536000")], response);
        server.serve(router.layer(map_response(strict)).into_make_service()).await
    }
}
