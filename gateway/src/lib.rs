//! The REST API: keys, cases, cohorts, uploads and jobs, kept in Postgres. It is a client of fusion and of nothing
//! else, parses no clinical file, and is the only crate that depends on sqlx.

mod auth;
mod fusion;
mod idempotency;
mod jobs;
mod postgres;
mod problem;
mod records;
mod routes;

use std::path::PathBuf;

use anyhow::Context;
use axum::serve::ListenerExt;
use graphile_worker::WorkerUtils;
use immunofuse_runtime::{Store, grpc};
use postgres::Database;
use sqlx::PgPool;
use tokio::net::TcpListener;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

pub struct Config {
    pub data_dir: PathBuf,
    /// Without one, a private cluster runs in the data folder.
    pub database_url: Option<String>,
    /// Where that cluster's programs are, if they should not be searched for.
    pub postgres_bin: Option<PathBuf>,
    pub fusion_url: String,
    pub admin_key: Option<String>,
}

/// What handlers and jobs share.
#[derive(Clone)]
struct App {
    pool: PgPool,
    queue: WorkerUtils,
    store: Store,
    fusion: fusion::Client,
    /// Predictions and analyses that this process has just finished.
    finished: broadcast::Sender<Uuid>,
    shutdown: CancellationToken,
}

pub struct Gateway {
    app: App,
    database: Database,
    /// The admin key, if this start made it. It cannot be read again.
    pub new_admin_key: Option<String>,
}

impl Gateway {
    /// Starts or reaches Postgres, and brings its schema up to date.
    pub async fn start(config: Config, shutdown: CancellationToken) -> anyhow::Result<Self> {
        let (store, fusion) = (Store::open(&config.data_dir)?, fusion::Client::new(&config.fusion_url)?);
        let database = Database::open(&config).await?;
        let pool = database.pool.clone();
        sqlx::migrate!("../migrations").run(&pool).await.context("the database cannot be migrated")?;
        let queue = WorkerUtils::new(pool.clone(), jobs::SCHEMA);
        queue.migrate().await.context("the job queue cannot be migrated")?;
        let new_admin_key = records::keys::establish_admin(&pool, config.admin_key.as_deref()).await?;
        let app = App { pool, queue, store, fusion, finished: broadcast::Sender::new(1_024), shutdown };
        Ok(Self { app, database, new_admin_key })
    }

    /// Serves HTTP and runs jobs until shutdown, and then stops a private cluster.
    pub async fn run(self, listener: TcpListener) -> anyhow::Result<()> {
        let shutdown = &self.app.shutdown;
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let http = axum::serve(listener, routes::router(self.app.clone()))
            .with_graceful_shutdown(shutdown.clone().cancelled_owned());
        let both = async { tokio::join!(http.into_future(), jobs::work(&self.app)).0 };
        let served = grpc::until_grace_ends(both, shutdown).await;
        self.database.close().await;
        Ok(served?)
    }
}
