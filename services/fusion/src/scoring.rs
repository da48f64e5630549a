//! A server's predictions: one at a time for clients who wait, and many at once for batches.

use std::sync::Arc;

use futures::future::join_all;
use immunofuse_domain::dated::assessments;
use immunofuse_domain::{Block, Case, CaseFile, Error, ErrorKind, FileKind, Prediction, Result};
use immunofuse_proto::scores::Score;
use immunofuse_proto::{self as proto, Scores};
use immunofuse_runtime::{Compute, Store};
use prost::Message;
use rayon::ThreadPool;
use rayon::prelude::*;
use tokio_util::sync::CancellationToken;

use crate::jobs::yielding_threads;
use crate::local::contained;
use crate::patient_report::{self, Subject};
use crate::remote::Remote;
use crate::{FeatureClients, Model};

pub struct Scoring {
    features: Arc<FeatureClients>,
    compute: Compute,
    /// One case's image networks use every thread or the GPU, and take long enough that no other case should wait for them.
    imaging: Compute,
    /// A report mostly waits for the services.
    reporting: Compute,
    batching: Compute,
    batch_threads: Arc<ThreadPool>,
}

fn score_of(outcome: Result<Prediction>) -> Score {
    match outcome {
        Ok(scored) => Score { prediction: Some(proto::encoded(scored)), ..Score::default() },
        Err(Error { kind, message }) => {
            Score { prediction: None, error: Some(message), is_outage: kind == ErrorKind::Unavailable }
        }
    }
}

fn of_facts(model: &Model, case: &Case) -> Result<Prediction> {
    contained("the model", || model.predict(case, &model.plan(case)?, &[])).flatten()
}

/// A case with files is handed back, since it needs the services.
fn score_unless_filed(model: &Model, encoded: &[u8]) -> Result<Score, Box<Case>> {
    match proto::Case::decode(encoded).map_err(Error::internal).and_then(Case::try_from) {
        Ok(case) if !case.files.is_empty() => Err(case.into()),
        case => Ok(score_of(case.and_then(|case| of_facts(model, &case)))),
    }
}

impl Scoring {
    pub fn new(features: Arc<FeatureClients>) -> Result<Self> {
        let (imaging, batching) = (Compute::limited_to(1), Compute::limited_to(1));
        Ok(Self {
            features,
            compute: Compute::default(),
            imaging,
            reporting: Compute::limited_to(8),
            batching,
            batch_threads: yielding_threads()?,
        })
    }

    /// A stored file that no feature service may see.
    pub async fn read<T: Send + 'static>(
        &self,
        store: &Store,
        mut file: CaseFile,
        reader: fn(&CaseFile) -> Result<T>,
    ) -> Result<T> {
        file.path = store.locate_file(&file.path)?.path;
        self.compute.run(move || reader(&file)).await
    }

    /// Runs work that reaches the services from a thread of its own. Dropping it stops the work.
    async fn remotely<T: Send + 'static>(
        &self,
        lane: &Compute,
        store: &Store,
        work: impl FnOnce(&Remote) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (store, features, cancel) = (store.clone(), Arc::clone(&self.features), CancellationToken::new());
        let _stop = cancel.clone().drop_guard();
        let remote = Remote { store, features, runtime: tokio::runtime::Handle::current(), cancel, cohort: None };
        lane.run(move || work(&remote)).await
    }

    pub async fn report(&self, store: &Store, model: Arc<Model>, request: proto::ReportRequest) -> Result<proto::Page> {
        let (case, prediction) =
            (request.case.unwrap_or_default().try_into()?, request.prediction.unwrap_or_default().into());
        let computed_on = chrono::NaiveDate::from_epoch_days(request.computed_on).unwrap_or_default();
        let subject = Subject { case_id: request.case_id, computed_on, superseded: request.superseded };
        let draw = move |remote: &Remote| {
            Ok(proto::Page { html: patient_report::html(&subject, &model, &case, &prediction, remote) })
        };
        self.remotely(&self.reporting, store, draw).await
    }

    pub async fn one(&self, store: &Store, model: Arc<Model>, case: Case) -> Result<Prediction> {
        // It takes less time than handing it to another thread would.
        if case.files.is_empty() {
            return of_facts(&model, &case);
        }
        let mut plan = model.plan(&case)?;
        if plan.is_on_treatment() {
            let files = case.files.iter().filter(|file| file.kind == FileKind::Assessments);
            let assessed = join_all(files.map(|file| self.read(store, file.clone(), assessments::of_file))).await;
            plan = plan.with_progression(&assessed)?;
        }
        if model.has_networks_to_run(&plan) {
            let model = Arc::clone(&model);
            plan = self
                .remotely(&self.imaging, store, move |remote| model.run_networks(&mut plan, remote).map(|()| plan))
                .await?;
        }
        // Every call is seen through, so that one service's outage does not waste the others' work.
        let answers = join_all(plan.extractions.iter().map(|it| self.features.extract(&store.tenant, it))).await;
        let blocks: Vec<Block> = answers.into_iter().collect::<Result<_>>()?;
        self.compute.run(move || model.predict(&case, &plan, &blocks.iter().collect::<Vec<_>>())).await
    }

    /// Cases with files go one after another, so that they take at most one of each service's threads.
    pub async fn many(&self, store: &Store, model: Arc<Model>, cases: Vec<Vec<u8>>) -> Result<Scores> {
        let (threads, own, mut scores) = (Arc::clone(&self.batch_threads), Arc::clone(&model), Vec::new());
        let all = move || cases.par_iter().map(|case| score_unless_filed(&own, case)).collect::<Vec<_>>();
        for scored in self.batching.run(move || Ok(threads.install(all))).await? {
            scores.push(match scored {
                Ok(score) => score,
                Err(case) => score_of(self.one(store, Arc::clone(&model), *case).await),
            });
        }
        Ok(Scores { scores })
    }
}
