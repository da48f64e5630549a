//! Durable work on graphile_worker. A job is added in the transaction that makes it necessary, and may run twice.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use graphile_worker::{IntoTaskHandlerResult, JobSpec, TaskHandler, WorkerContext, WorkerOptions};
use immunofuse_domain::{Error, ErrorKind};
use immunofuse_proto::Analysis;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use uuid::Uuid;

use crate::App;
use crate::problem::Answer;
use crate::records::{analyses, cases, predictions};

pub const SCHEMA: &str = "graphile_worker";
/// Jobs only wait on gRPC, so there can be enough for slow slides not to hold up quick cases.
const CONCURRENCY: usize = 16;
/// A dead worker's jobs run again within 25 s.
const HEARTBEAT: Duration = Duration::from_secs(5);
const DEAD_AFTER: Duration = Duration::from_secs(20);
/// How long work waits for a service that is down before it fails.
const PATIENCE: TimeDelta = TimeDelta::hours(1);
const LONGEST_PAUSE: TimeDelta = TimeDelta::seconds(10);
/// How often a running analysis looks whether it has been erased.
const STILL_WANTED: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub struct Predict {
    pub prediction: Uuid,
}

#[derive(Serialize, Deserialize)]
pub struct Analyse {
    pub job: Uuid,
}

/// Removes from the store what has been deleted from the database: one file, or with none a whole case or cohort.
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

pub async fn enqueue<T: TaskHandler>(
    app: &App,
    transaction: &mut PgConnection,
    job: T,
    pause: Option<TimeDelta>,
) -> Answer<()> {
    // A named queue runs one job at a time, so analyses can never take every worker from predictions.
    let queue_name = (T::IDENTIFIER == Analyse::IDENTIFIER).then(|| T::IDENTIFIER.to_owned());
    let spec = JobSpec { run_at: pause.map(|pause| Utc::now() + pause), queue_name, ..JobSpec::default() };
    app.queue.clone().with_executor(transaction).add_job(job, spec).await.map(drop).map_err(|error| {
        tracing::error!(%error, "a job cannot be queued");
        Error::unavailable("the job queue is unavailable; try again").into()
    })
}

fn app_of(context: &WorkerContext) -> Answer<&App> {
    Ok(context.get_ext().ok_or_else(|| Error::internal("the worker has no application state"))?)
}

/// Why work should be tried again, and when. It is queued afresh, because the queue's own retries soon back off to many
/// minutes.
fn retry<T>(outcome: &Result<T, Error>, asked_at: DateTime<Utc>) -> Option<(&str, TimeDelta)> {
    let waited = Utc::now() - asked_at;
    let outage = outcome.as_ref().err().filter(|error| error.kind == ErrorKind::Unavailable && waited < PATIENCE)?;
    Some((&outage.message, (waited / 4).clamp(TimeDelta::seconds(1), LONGEST_PAUSE)))
}

impl Predict {
    async fn attempt(self, app: &App) -> Answer<()> {
        let id = self.prediction;
        let Some(run) = predictions::begin(&app.pool, id).await? else { return Ok(()) };
        let outcome = app.fusion.predict(run.model, run.model_version, run.snapshot.0).await;
        if let Some((reason, pause)) = retry(&outcome, run.created_at) {
            let mut transaction = app.pool.begin().await?;
            predictions::wait(&mut transaction, id, reason).await?;
            enqueue(app, &mut transaction, self, Some(pause)).await?;
            return Ok(transaction.commit().await?);
        }
        predictions::finish(&app.pool, id, outcome).await?;
        // There is an error only when nobody is waiting.
        app.finished.send(id).ok();
        Ok(())
    }
}

impl Analyse {
    /// Stored cases are read now and not kept with the job, so erasing one leaves no copy.
    async fn analyse(app: &App, run: analyses::Run) -> Answer<Result<Analysis, Error>> {
        let (cohort, mut stored) = (run.tables.message(run.cohort), Vec::new());
        if cohort.stored_cases {
            match app.fusion.inspect_cohort(cohort.clone()).await {
                Ok(contents) => stored = cases::by_case_id(&mut *app.pool.acquire().await?, &contents.case_ids).await?,
                Err(error) => return Ok(Err(error)),
            }
        }
        Ok(app.fusion.analyse(cohort, run.task, stored).await)
    }

    async fn attempt(self, app: &App) -> Answer<()> {
        let id = self.job;
        let Some(run) = analyses::begin(&app.pool, id).await? else { return Ok(()) };
        let (asked_at, erased) = (run.created_at, async {
            while analyses::exists(&app.pool, id).await {
                tokio::time::sleep(STILL_WANTED).await;
            }
        });
        let outcome = tokio::select! {
            outcome = Self::analyse(app, run) => outcome?,
            () = erased => return Ok(()),
        };
        if let Some((reason, pause)) = retry(&outcome, asked_at) {
            let mut transaction = app.pool.begin().await?;
            analyses::wait(&mut transaction, id, reason).await?;
            enqueue(app, &mut transaction, self, Some(pause)).await?;
            return Ok(transaction.commit().await?);
        }
        analyses::finish(&app.pool, id, outcome).await?;
        app.finished.send(id).ok();
        Ok(())
    }
}

impl TaskHandler for Analyse {
    const IDENTIFIER: &'static str = "analyse";

    async fn run(self, context: WorkerContext) -> impl IntoTaskHandlerResult {
        self.attempt(app_of(&context)?).await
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
        .define_job::<Analyse>()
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
