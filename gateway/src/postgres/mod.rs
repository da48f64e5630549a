//! The database: the user's own, or a private cluster in the data folder.

mod cluster;
mod programs;

use std::time::Duration;

use anyhow::Context;
use cluster::Cluster;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, PgPool};

use crate::Config;

const MAX_CONNECTIONS: u32 = 16;

pub struct Database {
    pub pool: PgPool,
    cluster: Option<Cluster>,
}

impl Database {
    pub async fn open(config: &Config) -> anyhow::Result<Self> {
        let (options, cluster) = match &config.database_url {
            Some(url) => (url.parse::<PgConnectOptions>().context("DATABASE_URL is not a Postgres URL")?, None),
            None => {
                let cluster = Cluster::start(&config.data_dir.join("postgres"), config.postgres_bin.as_deref()).await?;
                (cluster.options.clone(), Some(cluster))
            }
        };
        let options = options.disable_statement_logging();
        // A pool would retry quietly and then report only a timeout.
        sqlx::Connection::close(options.connect().await.context("Postgres cannot be reached at DATABASE_URL")?).await?;
        let pool = PgPoolOptions::new().max_connections(MAX_CONNECTIONS).acquire_timeout(Duration::from_secs(10));
        Ok(Self { pool: pool.connect_lazy_with(options), cluster })
    }

    pub async fn close(self) {
        tokio::time::timeout(Duration::from_secs(1), self.pool.close()).await.ok();
        if let Some(cluster) = self.cluster {
            cluster.stop().await;
        }
    }
}
