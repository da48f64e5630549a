//! What predictions and jobs share: their status, and waiting for them.

use std::time::Duration;

use serde::Serialize;
use tokio::time::Instant;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::App;
use crate::problem::Answer;

/// How often a waiting request looks for work that another gateway is running.
const POLL: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq, Serialize, sqlx::Type, ToSchema)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum Status {
    Queued,
    Running,
    Succeeded,
    Failed,
}

impl Status {
    pub fn of<T, E>(outcome: &Result<T, E>) -> Self {
        if outcome.is_ok() { Self::Succeeded } else { Self::Failed }
    }

    pub fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

/// A record once it has finished, or as it stands when `patience` runs out.
pub async fn when_finished<T, F: Future<Output = Answer<T>>>(
    app: &App,
    id: Uuid,
    patience: Duration,
    read: impl Fn() -> F,
    status: fn(&T) -> Status,
) -> Answer<T> {
    let (mut finished, deadline) = (app.finished.subscribe(), Instant::now() + patience);
    loop {
        let (record, now) = (read().await?, Instant::now());
        if status(&record).is_finished() || now >= deadline || app.shutdown.is_cancelled() {
            return Ok(record);
        }
        let ours = async { while finished.recv().await.is_ok_and(|other| other != id) {} };
        tokio::time::timeout_at(deadline.min(now + POLL), ours).await.ok();
    }
}
