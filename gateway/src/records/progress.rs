//! What predictions, jobs and batches share: their status, and following them.

use std::time::Duration;

use futures::Stream;
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast::Receiver;
use tokio::time::Instant;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::problem::{Answer, Problem};
use crate::realm::Realm;

/// How often a waiting request looks for work that another gateway is running.
const POLL: Duration = Duration::from_millis(250);
/// After this a client asks again, and its key is checked again.
pub const LONGEST_WAIT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, sqlx::Type, ToSchema)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Status {
    Queued,
    Running,
    Succeeded,
    Failed,
    /// Only of a batch.
    Cancelled,
}

impl Status {
    pub fn of<T, E>(outcome: &Result<T, E>) -> Self {
        if outcome.is_ok() { Self::Succeeded } else { Self::Failed }
    }

    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Clone, Copy)]
pub enum Work {
    Prediction,
    Job,
    Batch,
}

/// It has no patient data.
#[derive(Clone, PartialEq, Serialize, sqlx::FromRow)]
pub struct Progress {
    pub status: Status,
    waiting_for: Option<String>,
    #[serde(flatten)]
    #[sqlx(json(nullable), default)]
    counts: Option<serde_json::Value>,
}

/// Looks at some work whenever it may have moved on, until a deadline.
struct Watch {
    realm: Realm,
    id: Uuid,
    news: Receiver<Uuid>,
    deadline: Instant,
}

impl Watch {
    fn new(realm: &Realm, id: Uuid, patience: Duration) -> Self {
        Self { realm: realm.clone(), id, news: realm.app.progressed.subscribe(), deadline: Instant::now() + patience }
    }

    /// False once the time is up.
    async fn pause(&mut self) -> bool {
        let now = Instant::now();
        if now >= self.deadline || self.realm.app.shutdown.is_cancelled() {
            return false;
        }
        let ours = async { while self.news.recv().await.is_ok_and(|other| other != self.id) {} };
        tokio::time::timeout_at(self.deadline.min(now + POLL), ours).await.ok();
        true
    }
}

/// A record once it has finished, or as it stands when `patience` runs out.
pub async fn when_finished<T, F: Future<Output = Answer<T>>>(
    realm: &Realm,
    id: Uuid,
    patience: Duration,
    read: impl Fn() -> F,
    is_finished: fn(&T) -> bool,
) -> Answer<T> {
    let mut watch = Watch::new(realm, id, patience);
    loop {
        let record = read().await?;
        if is_finished(&record) || !watch.pause().await {
            return Ok(record);
        }
    }
}

async fn progress(realm: &Realm, work: Work, id: Uuid) -> Answer<Progress> {
    let (name, select) = match work {
        Work::Prediction => ("prediction", "SELECT status, waiting_for FROM predictions WHERE tenant = $1 AND id = $2"),
        Work::Job => ("job", "SELECT status, waiting_for FROM jobs WHERE tenant = $1 AND id = $2"),
        Work::Batch => (
            "batch",
            "SELECT status, waiting_for, json_build_object('rows', rows, 'scored', scored, 'failed', failed) AS counts
             FROM batches WHERE tenant = $1 AND id = $2",
        ),
    };
    realm.rows(select).bind(id).fetch_optional(realm.pool()).await?.ok_or_else(|| Problem::not_found(name))
}

/// How the work stands, and then each change. It ends when the work finishes or is erased.
pub async fn changes(realm: &Realm, work: Work, id: Uuid) -> Answer<impl Stream<Item = Progress> + use<>> {
    let (watch, first) = (Watch::new(realm, id, LONGEST_WAIT), progress(realm, work, id).await?);
    let next = move |(mut watch, last): (Watch, Progress)| async move {
        while !last.status.is_finished() && watch.pause().await {
            let now = progress(&watch.realm, work, id).await.ok()?;
            if now != last {
                return Some((now.clone(), (watch, now)));
            }
        }
        None
    };
    Ok(futures::StreamExt::chain(futures::stream::iter([first.clone()]), futures::stream::unfold((watch, first), next)))
}

/// How much of each kind of work there is, in all tenants.
pub async fn unfinished(pool: &sqlx::PgPool) -> Answer<Vec<(String, i64)>> {
    let counts = sqlx::query_as(
        "SELECT 'predictions', count(*) FROM predictions WHERE finished_at IS NULL
         UNION ALL SELECT 'jobs', count(*) FROM jobs WHERE finished_at IS NULL
         UNION ALL SELECT 'batches', count(*) FROM batches WHERE finished_at IS NULL
         UNION ALL SELECT 'deliveries', count(*) FROM deliveries WHERE status = 'queued'",
    );
    Ok(counts.fetch_all(pool).await?)
}
