//! The gateway's only way out.

use std::time::Duration;

use immunofuse_domain::{Case, CaseFile, Error, ErrorKind, Inspection, ModelCard, Prediction, Result};
use immunofuse_proto::fusion_client::FusionClient;
use immunofuse_proto::{
    AnalyseRequest, Analysis, Cohort, CohortContents, FileRef, ListModelsRequest, MAX_MESSAGE_BYTES, ModelName,
    PredictRequest, Task, from_status,
};
use immunofuse_runtime::grpc;
use tonic::transport::Channel;
use tonic::{Response, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

/// For calls that a client is waiting on. An inspection may have to read a whole scan.
const QUICK: Duration = Duration::from_secs(5);
const INSPECTION: Duration = Duration::from_secs(30);
const COHORT_INSPECTION: Duration = Duration::from_secs(300);
/// Fusion sets its own limit on each extraction.
const LONGEST_ANALYSIS: Duration = Duration::from_hours(48);

#[derive(Clone)]
pub struct Client(Channel);

async fn within<T>(limit: Duration, call: impl Future<Output = Result<Response<T>, Status>>) -> Result<T> {
    let answer =
        tokio::time::timeout(limit, call).await.map_err(|_| Error::unavailable("the fusion service is busy"))?;
    answer.map(Response::into_inner).map_err(|status| from_status(&status, "fusion"))
}

/// An outage must not turn work away: the check that it prevented is made again when the prediction runs.
fn unless_unavailable<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.kind == ErrorKind::Unavailable => Ok(None),
        answer => answer.map(Some),
    }
}

impl Client {
    pub fn new(url: &str) -> Result<Self> {
        grpc::channel(url, LONGEST_ANALYSIS).map(Self)
    }

    fn client(&self) -> FusionClient<Channel> {
        FusionClient::new(self.0.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub async fn is_serving(&self) -> bool {
        let health = within(QUICK, HealthClient::new(self.0.clone()).check(HealthCheckRequest::default())).await;
        health.is_ok_and(|health| health.status() == ServingStatus::Serving)
    }

    /// What the file holds; `None` if its service cannot be reached.
    pub async fn inspect(&self, file: CaseFile) -> Result<Option<Inspection>> {
        unless_unavailable(within(INSPECTION, self.client().inspect(FileRef::from(file))).await.map(Into::into))
    }

    /// `None` if fusion cannot be reached.
    pub async fn model_version(&self, name: &str) -> Result<Option<String>> {
        let card = within(QUICK, self.client().describe_model(ModelName { name: name.to_owned() })).await;
        unless_unavailable(card.map(|card| card.version))
    }

    pub async fn models(&self) -> Result<Vec<ModelCard>> {
        Ok(within(QUICK, self.client().list_models(ListModelsRequest {}))
            .await?
            .cards
            .into_iter()
            .map(Into::into)
            .collect())
    }

    pub async fn inspect_cohort(&self, cohort: Cohort) -> Result<CohortContents> {
        within(COHORT_INSPECTION, self.client().inspect_cohort(cohort)).await
    }

    pub async fn check_task(&self, json: String) -> Result<()> {
        unless_unavailable(within(QUICK, self.client().check_task(Task { json })).await).map(drop)
    }

    pub async fn analyse(&self, cohort: Cohort, json: String, cases: Vec<(String, Case)>) -> Result<Analysis> {
        let cases = cases.into_iter().map(|(case_id, case)| (case_id, case.into())).collect();
        let request = AnalyseRequest { cohort: Some(cohort), task: Some(Task { json }), cases };
        within(Duration::MAX, self.client().analyse(request)).await
    }

    pub async fn predict(&self, model: String, model_version: Option<String>, case: Case) -> Result<Prediction> {
        let request = PredictRequest { model, model_version, case: Some(case.into()) };
        within(Duration::MAX, self.client().predict(request)).await.map(Into::into)
    }
}
