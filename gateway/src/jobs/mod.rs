//! Durable work on graphile_worker. A job is added in the transaction that makes it necessary, and may run twice.

mod analyse;
mod batch;
mod deliver;
mod predict;
mod sweep;

use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};
use graphile_worker::{IntoTaskHandlerResult, TaskHandler, WorkerContext, WorkerOptions, WorkerUtils};
use immunofuse_domain::{Error, ErrorKind};
use immunofuse_runtime::telemetry;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{PgExecutor, PgPool};
use tracing::Instrument;
use uuid::Uuid;

use crate::problem::Answer;
use crate::realm::Realm;
use crate::records::{cohorts, erasure, uploads};
use crate::{App, Shared};

const SCHEMA: &str = "graphile_worker";
/// A dead worker's jobs run again within 25 s.
const HEARTBEAT: Duration = Duration::from_secs(5);
const DEAD_AFTER: Duration = Duration::from_secs(20);
/// No notification comes when a named queue falls free.
const NAMED_QUEUE_POLL: Duration = Duration::from_millis(100);
/// How long work waits for a service that is down before it fails.
const PATIENCE: TimeDelta = TimeDelta::hours(1);
pub const LONGEST_PAUSE: TimeDelta = TimeDelta::seconds(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Predict,
    /// Of a case with scans or slides.
    PredictImages,
    Analyse,
    ScoreBatch,
    Assemble,
    /// The database's trigger adds these by name.
    Deliver,
    /// Removes from the store what has been deleted from the database.
    Erase,
    Redact,
}

/// It holds only the server's own ids, since erasure does not reach the queue.
#[derive(Serialize, Deserialize)]
struct Ticket<const KIND: usize> {
    tenant: String,
    id: Uuid,
    /// Of the case, for the erasure of one file.
    file: Option<Uuid>,
    traceparent: Option<String>,
}

/// When to run the job again, if it is not done. It is queued afresh, because the queue's own retries soon back off to
/// many minutes.
pub type Again = Option<TimeDelta>;

const KINDS: [(Kind, &str); 8] = [
    (Kind::Predict, "predict"),
    (Kind::PredictImages, "predict-images"),
    (Kind::Analyse, "analyse"),
    (Kind::ScoreBatch, "score-batch"),
    (Kind::Assemble, "assemble"),
    (Kind::Deliver, "deliver"),
    (Kind::Erase, "erase"),
    (Kind::Redact, "redact"),
];

impl std::fmt::Debug for Shared {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Shared")
    }
}

pub struct Job {
    pub kind: Kind,
    pub id: Uuid,
    pub file: Option<Uuid>,
    pub pause: TimeDelta,
    /// A named queue runs one job at a time.
    queue: Option<String>,
}

impl Job {
    pub fn new(kind: Kind, id: Uuid) -> Self {
        let queue = matches!(kind, Kind::Analyse | Kind::ScoreBatch).then(|| KINDS[kind as usize].1.to_owned());
        Self { kind, id, file: None, pause: TimeDelta::zero(), queue }
    }

    pub fn after(self, pause: TimeDelta) -> Self {
        Self { pause, ..self }
    }

    pub fn on_file(self, file: Option<Uuid>) -> Self {
        Self { file, ..self }
    }

    pub async fn enqueue(&self, realm: &Realm, database: impl PgExecutor<'_>) -> Answer<()> {
        let (tenant, traceparent) = (realm.tenant.to_string(), telemetry::traceparent());
        let ticket = Ticket::<0> { tenant, id: self.id, file: self.file, traceparent };
        let add = sqlx::query("SELECT FROM graphile_worker.add_job($1, $2::json, $3, now() + $4)");
        let add = add.bind(KINDS[self.kind as usize].1).bind(Json(ticket)).bind(&self.queue);
        Ok(add.bind(TimeDelta::milliseconds(self.pause.num_milliseconds())).execute(database).await.map(drop)?)
    }

    async fn attempt(&self, realm: &Realm) -> Answer<Again> {
        match self.kind {
            Kind::Predict | Kind::PredictImages => predict::attempt(realm, self.id).await,
            Kind::Analyse => analyse::attempt(realm, self.id).await,
            Kind::ScoreBatch => batch::attempt(realm, self.id).await,
            Kind::Assemble => uploads::assemble(realm, self.id).await.map(|()| None),
            Kind::Deliver => deliver::attempt(realm, self.id).await,
            // An erasure never gives up.
            Kind::Erase => Ok(erasure::clear_store(realm, self.id, self.file).await.err().map(|_| LONGEST_PAUSE)),
            Kind::Redact => Ok(cohorts::redact(realm, self.id).await.err().map(|_| LONGEST_PAUSE)),
        }
    }

    async fn run(mut self, realm: Realm) -> Answer<()> {
        let (start, again) = (Instant::now(), self.attempt(&realm).await);
        let status = again.as_ref().map_or("error", |again| if again.is_some() { "again" } else { "done" });
        tracing::Span::current().record("status", status);
        let kind = KINDS[self.kind as usize].1;
        metrics::histogram!("immunofuse_job_seconds", "kind" => kind, "status" => status).record(start.elapsed());
        realm.announce(self.id);
        let Some(pause) = again? else { return Ok(()) };
        if self.kind == Kind::Deliver {
            self.queue = deliver::queue(&realm, self.id).await?;
        }
        self.after(pause).enqueue(&realm, realm.pool()).await
    }
}

impl<const KIND: usize> TaskHandler for Ticket<KIND> {
    const IDENTIFIER: &'static str = KINDS[KIND].1;

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        let app: &App = context.get_ext().ok_or_else(|| Error::internal("the worker has no application state"))?;
        let realm = Realm { app: app.clone(), tenant: self.tenant.parse()? };
        let span = telemetry::span(Self::IDENTIFIER, "consumer", self.traceparent.as_deref());
        Job::new(KINDS[KIND].0, self.id).on_file(self.file).run(realm).instrument(span).await
    }
}

/// How long to pause if an error is an outage that has not yet gone on too long.
fn pause_for(error: &Error, since: DateTime<Utc>) -> Again {
    let waited = Utc::now() - since;
    (error.kind == ErrorKind::Unavailable && waited < PATIENCE)
        .then(|| (waited / 4).clamp(TimeDelta::seconds(1), LONGEST_PAUSE))
}

pub async fn migrate(pool: &PgPool) -> anyhow::Result<()> {
    Ok(WorkerUtils::new(pool.clone(), SCHEMA).migrate().await?)
}

/// Runs some kinds of job until shutdown, starting over if the database goes away.
async fn crew(app: &App, concurrency: usize, with_kinds: fn(WorkerOptions) -> WorkerOptions) {
    while !app.shutdown.is_cancelled() {
        let options = WorkerOptions::default()
            .pg_pool(app.pool.clone())
            .schema(SCHEMA)
            .concurrency(concurrency)
            .heartbeat_interval(HEARTBEAT)
            .sweep_interval(HEARTBEAT)
            .sweep_threshold(DEAD_AFTER)
            .recovery_delay(Duration::ZERO)
            .listen_os_shutdown_signals(false)
            .shutdown_signal(app.shutdown.clone().cancelled_owned())
            .shutdown_interrupted_job_retry_delay(Duration::ZERO)
            .add_extension(app.clone());
        let run = async { anyhow::Ok(with_kinds(options).init().await?.run().await?) };
        if let Err(error) = run.await {
            tracing::warn!(%error, "a job worker stopped, and will start again");
            app.shutdown.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await;
        }
    }
}

/// Each crew has its own workers, so that slides, batches and slow webhooks never hold up a quick prediction.
pub async fn work(app: &App) {
    tokio::join!(
        crew(app, 8, WorkerOptions::define_job::<Ticket<{ Kind::Predict as usize }>>),
        crew(app, 8, WorkerOptions::define_job::<Ticket<{ Kind::PredictImages as usize }>>),
        crew(app, 12, |options| {
            options
                .poll_interval(NAMED_QUEUE_POLL)
                .define_job::<Ticket<{ Kind::Analyse as usize }>>()
                .define_job::<Ticket<{ Kind::ScoreBatch as usize }>>()
                .define_job::<Ticket<{ Kind::Assemble as usize }>>()
                .define_job::<Ticket<{ Kind::Deliver as usize }>>()
                .define_job::<Ticket<{ Kind::Erase as usize }>>()
                .define_job::<Ticket<{ Kind::Redact as usize }>>()
        }),
        app.shutdown.run_until_cancelled(sweep::forever(app)),
    );
}
