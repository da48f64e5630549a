//! The database: the user's own, or a private cluster in the data folder.

mod cluster;
pub mod convoy;
mod programs;

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use cluster::Cluster;
use immunofuse_runtime::setting;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, Executor, PgPool};

/// Three of them listen for jobs.
const MAX_CONNECTIONS: u32 = 20;
const MAX_CONNECTIONS_BY_KEY: u32 = 8;
/// For statements that find every row by its key. Planning them each time would cost more than running them, and
/// statistics that do not yet know of a new batch would have it read whole for each of its pages.
const BY_KEY: &str = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off;
    SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off";
/// A connection that was used more lately is not tested first, which would cost a round trip.
const TRUSTED_IDLE: Duration = Duration::from_millis(100);

pub struct Database {
    pub pool: PgPool,
    pub by_key: PgPool,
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
        let by_key = pool.clone().max_connections(MAX_CONNECTIONS_BY_KEY);
        let by_key =
            by_key.after_connect(|connection, _| Box::pin(async { connection.execute(BY_KEY).await.map(drop) }));
        Ok(Self { by_key: by_key.connect_lazy_with(options.clone()), pool: pool.connect_lazy_with(options), cluster })
    }

    pub async fn close(self) {
        tokio::time::timeout(Duration::from_secs(1), futures::future::join(self.pool.close(), self.by_key.close()))
            .await
            .ok();
        if let Some(cluster) = self.cluster {
            cluster.stop().await;
        }
    }
}
