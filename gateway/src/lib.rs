//! The REST API: tenants and their keys, cases, batches, cohorts and jobs, kept in Postgres. It is a client of fusion
//! and of no other service, parses no clinical file, and is the only crate that depends on sqlx.

mod auth;
mod fusion;
mod jobs;
mod limits;
mod outbound;
mod postgres;
mod problem;
mod realm;
mod records;
mod routes;
mod server;
mod staging;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use immunofuse_runtime::grpc::{self, Host, Peer};
use immunofuse_runtime::{Stores, setting};
use limits::Limits;
use postgres::Database;
use server::Listener;
use sqlx::PgPool;
use tokio::net::TcpListener;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

/// What handlers and jobs share. They reach a tenant's data through a [`realm::Realm`].
struct Shared {
    pool: PgPool,
    /// For statements that find every row by its key.
    by_key: PgPool,
    convoys: records::Convoys,
    stores: Stores,
    fusion: Peer,
    http: reqwest::Client,
    limits: Limits,
    credentials: auth::Credentials,
    /// Work that this process has just moved on.
    progressed: broadcast::Sender<Uuid>,
    shutdown: CancellationToken,
}

type App = Arc<Shared>;

pub struct Gateway {
    app: App,
    database: Database,
    listener: Listener,
    pub url: String,
    /// The admin key, if this start made it. It cannot be read again.
    pub new_admin_key: Option<String>,
}

impl Gateway {
    /// Starts or reaches Postgres, and brings its schema up to date. Other settings come from the environment.
    pub async fn start(listener: TcpListener, data_dir: PathBuf, fusion_url: &str, host: Host) -> anyhow::Result<Self> {
        let (listener, limits) = (Listener::new(listener).await?, Limits::from_settings()?);
        let (Host { stores, trust, shutdown }, http) = (host, outbound::client()?);
        let (fusion, database) = (fusion::peer(fusion_url, &trust)?, Database::open(&data_dir).await?);
        let pool = database.pool.clone();
        jobs::migrate(&pool).await.context("the job queue cannot be migrated")?;
        sqlx::migrate!("../migrations").run(&pool).await.context("the database cannot be migrated")?;
        let new_admin_key = records::keys::establish_admin(&pool, setting("IMMUNOFUSE_ADMIN_KEY").as_deref()).await?;
        let (credentials, progressed) = (auth::Credentials::default(), broadcast::Sender::new(1_024));
        let (by_key, convoys) = (database.by_key.clone(), records::Convoys::new(&database.by_key));
        let app =
            Arc::new(Shared { pool, by_key, convoys, stores, fusion, http, limits, credentials, progressed, shutdown });
        Ok(Self { app, database, url: listener.url.clone(), listener, new_admin_key })
    }

    /// Serves HTTP and runs jobs until shutdown, and then stops a private cluster.
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { app, database, listener, .. } = self;
        let http = listener.serve(routes::router(app.clone()), &app.shutdown);
        let served = grpc::until_grace_ends(async { tokio::join!(http, jobs::work(&app)).0 }, &app.shutdown).await;
        database.close().await;
        Ok(served?)
    }
}
