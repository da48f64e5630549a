//! The database: the user's own, or a private cluster in the data folder.

mod cluster;
mod programs;

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use cluster::Cluster;
use immunofuse_runtime::setting;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgPool};

/// Three of them listen for jobs.
const MAX_CONNECTIONS: u32 = 20;
/// A connection that was used more lately is not tested first, which would cost a round trip.
const TRUSTED_IDLE: Duration = Duration::from_millis(100);

pub struct Database {
    pub pool: PgPool,
    cluster: Option<Cluster>,
}

impl Database {
    pub async fn open(data_dir: &Path) -> anyhow::Result<Self> {
        let (options, cluster) = match setting("DATABASE_URL") {
            Some(url) => (url.parse::<PgConnectOptions>().context("DATABASE_URL is not a Postgres URL")?, None),
            None => {
                let programs = setting("IMMUNOFUSE_POSTGRES_BIN");
                let cluster = Cluster::start(&data_dir.join("postgres"), programs.as_deref().map(Path::new)).await?;
                (cluster.options.clone(), Some(cluster))
            }
        };
        let options = options.disable_statement_logging();
        // A pool would retry quietly and then report only a timeout.
        options.connect().await.context("Postgres cannot be reached at DATABASE_URL")?.close().await?;
        let pool = PgPoolOptions::new().max_connections(MAX_CONNECTIONS).acquire_timeout(Duration::from_secs(10));
        let pool = pool.test_before_acquire(false).before_acquire(|connection, facts| {
            Box::pin(async move { Ok(facts.idle_for < TRUSTED_IDLE || connection.ping().await.is_ok()) })
        });
        Ok(Self { pool: pool.connect_lazy_with(options), cluster })
    }

    pub async fn close(self) {
        tokio::time::timeout(Duration::from_secs(1), self.pool.close()).await.ok();
        if let Some(cluster) = self.cluster {
            cluster.stop().await;
        }
    }
}
