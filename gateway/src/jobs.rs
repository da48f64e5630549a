//! Durable work on graphile_worker. A job is added in the transaction that makes it necessary, and may run twice.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use graphile_worker::{IntoTaskHandlerResult, JobSpec, TaskHandler, WorkerContext, WorkerOptions};
use immunofuse_domain::{Error, ErrorKind};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use uuid::Uuid;

use crate::App;
use crate::problem::Answer;
use crate::records::predictions;

pub const SCHEMA: &str = "graphile_worker";
/// Jobs only wait on gRPC, so there can be enough for slow slides not to hold up quick cases.
const CONCURRENCY: usize = 16;
/// A dead worker's jobs run again within 25 s.
const HEARTBEAT: Duration = Duration::from_secs(5);
const DEAD_AFTER: Duration = Duration::from_secs(20);
/// How long a prediction waits for a service that is down before it fails.
const PATIENCE: TimeDelta = TimeDelta::hours(1);
const LONGEST_PAUSE: TimeDelta = TimeDelta::seconds(10);

#[derive(Serialize, Deserialize)]
pub struct Predict {
    pub prediction: Uuid,
}

/// Removes from the store what has been deleted from the database: one file, or with none a whole case.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Erase {
    pub case: Uuid,
    pub file: Option<Uuid>,
}

impl std::fmt::Debug for App {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("App")
    }
}

pub async fn enqueue(
    app: &App,
    transaction: &mut PgConnection,
    job: impl TaskHandler,
    pause: Option<TimeDelta>,
) -> Answer<()> {
    let spec = JobSpec { run_at: pause.map(|pause| Utc::now() + pause), ..JobSpec::default() };
    app.queue.clone().with_executor(transaction).add_job(job, spec).await.map(drop).map_err(|error| {
        tracing::error!(%error, "a job cannot be queued");
        Error::unavailable("the job queue is unavailable; try again").into()
    })
}

fn app_of(context: &WorkerContext) -> Answer<&App> {
    Ok(context.get_ext().ok_or_else(|| Error::internal("the worker has no application state"))?)
}

impl Predict {
    async fn attempt(self, app: &App) -> Answer<()> {
        let id = self.prediction;
        let Some(run) = predictions::begin(&app.pool, id).await? else { return Ok(()) };
        let waited = Utc::now() - run.created_at;
        match app.fusion.predict(run.model, run.model_version, run.snapshot.0).await {
            // Queued afresh, because the queue's own retries soon back off to many minutes.
            Err(error) if error.kind == ErrorKind::Unavailable && waited < PATIENCE => {
                let mut transaction = app.pool.begin().await?;
                predictions::wait(&mut transaction, id, &error.message).await?;
                enqueue(app, &mut transaction, self, Some((waited / 4).clamp(TimeDelta::seconds(1), LONGEST_PAUSE)))
                    .await?;
                transaction.commit().await?;
            }
            outcome => {
                predictions::finish(&app.pool, id, outcome).await?;
                // There is an error only when nobody is waiting.
                app.finished.send(id).ok();
            }
        }
        Ok(())
    }
}

impl TaskHandler for Predict {
    const IDENTIFIER: &'static str = "predict";

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        self.attempt(app_of(&context)?).await
    }
}

impl Erase {
    /// Commits a deletion together with this job, and erases at once. The job is for when that fails.
    pub async fn commit(self, app: &App, mut transaction: sqlx::PgTransaction<'_>) -> Answer<()> {
        enqueue(app, &mut transaction, self, Some(LONGEST_PAUSE)).await?;
        transaction.commit().await?;
        app.store.erase(self.case, self.file).await.ok();
        Ok(())
    }
}

impl TaskHandler for Erase {
    const IDENTIFIER: &'static str = "erase";

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        Answer::Ok(app_of(&context)?.store.erase(self.case, self.file).await?)
    }
}

async fn run_worker(app: &App) -> anyhow::Result<()> {
    let options = WorkerOptions::default()
        .pg_pool(app.pool.clone())
        .schema(SCHEMA)
        .concurrency(CONCURRENCY)
        .heartbeat_interval(HEARTBEAT)
        .sweep_interval(HEARTBEAT)
        .sweep_threshold(DEAD_AFTER)
        .recovery_delay(Duration::ZERO)
        .listen_os_shutdown_signals(false)
        .shutdown_signal(app.shutdown.clone().cancelled_owned())
        .shutdown_interrupted_job_retry_delay(Duration::ZERO)
        .add_extension(app.clone())
        .define_job::<Predict>()
        .define_job::<Erase>();
    Ok(options.init().await?.run().await?)
}

/// Runs jobs until shutdown, starting over if the database goes away.
pub async fn work(app: &App) {
    while !app.shutdown.is_cancelled() {
        if let Err(error) = run_worker(app).await {
            tracing::warn!(%error, "the job worker stopped, and will start again");
            app.shutdown.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await;
        }
    }
}
