//! The gateway's only way to the other services.

use std::time::Duration;

use futures::{Stream, TryStreamExt};
use immunofuse_domain::envelope::Envelope;
use immunofuse_domain::{Case, CaseFile, Error, ErrorKind, Inspection, ModelCard, Prediction, Result};
use immunofuse_proto::fusion_client::FusionClient;
use immunofuse_proto::scores::Score;
use immunofuse_proto::{
    AnalyseRequest, Analysis, Archive, Cohort, CohortContents, FileRef, MAX_MESSAGE_BYTES, ModelName, MonitorRequest,
    Nothing, PredictManyRequest, PredictRequest, RedactRequest, ReportRequest, TableRows, Task, from_status,
};
use immunofuse_runtime::grpc::{Line, Peer};
use immunofuse_runtime::{Tenant, Trust};
use tonic::{Response, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

/// For calls that a client is waiting on. An inspection may have to read a whole scan.
const QUICK: Duration = Duration::from_secs(5);
const INSPECTION: Duration = Duration::from_secs(30);
/// For a table or a bundle.
const BULKY: Duration = Duration::from_secs(300);
/// Fusion sets its own limit on each extraction.
const LONGEST_ANALYSIS: Duration = Duration::from_hours(48);

pub struct Client(FusionClient<Line>);

async fn within<T>(limit: Duration, call: impl Future<Output = Result<Response<T>, Status>>) -> Result<T> {
    let answer =
        tokio::time::timeout(limit, call).await.map_err(|_| Error::unavailable("the fusion service is busy"))?;
    answer.map(Response::into_inner).map_err(|status| from_status(&status, "fusion"))
}

/// An outage must not turn work away: the check that it prevented is made again when the work runs.
pub fn unless_unavailable<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.kind == ErrorKind::Unavailable => Ok(None),
        answer => answer.map(Some),
    }
}

pub fn peer(url: &str, trust: &Trust) -> Result<Peer> {
    Peer::new(url, LONGEST_ANALYSIS, trust)
}

pub async fn is_serving(peer: &Peer) -> bool {
    let health = within(QUICK, HealthClient::new(peer.channel.clone()).check(HealthCheckRequest::default())).await;
    health.is_ok_and(|health| health.status() == ServingStatus::Serving)
}

impl Client {
    pub fn new(peer: &Peer, tenant: &Tenant) -> Self {
        Self(FusionClient::new(peer.line(tenant)).max_decoding_message_size(MAX_MESSAGE_BYTES))
    }

    pub async fn inspect(mut self, file: CaseFile) -> Result<Inspection> {
        within(INSPECTION, self.0.inspect(FileRef::from(file))).await.map(Into::into)
    }

    pub async fn envelope(mut self, file: CaseFile) -> Result<Envelope> {
        within(INSPECTION, self.0.read_envelope(FileRef::from(file))).await.map(Into::into)
    }

    pub async fn card(mut self, model: ModelName) -> Result<ModelCard> {
        within(QUICK, self.0.describe_model(model)).await.map(Into::into)
    }

    /// Of every version, each name's first before its others.
    pub async fn cards(mut self) -> Result<Vec<ModelCard>> {
        Ok(within(INSPECTION, self.0.list_models(Nothing {})).await?.cards.into_iter().map(Into::into).collect())
    }

    pub async fn import(mut self, name: String, key: String) -> Result<ModelCard> {
        let archive = Archive { model: Some(ModelName { name, version: None }), key };
        within(BULKY, self.0.import_model(archive)).await.map(Into::into)
    }

    pub async fn export(mut self, model: ModelName, key: String) -> Result<()> {
        within(BULKY, self.0.export_model(Archive { model: Some(model), key })).await.map(drop)
    }

    /// The first for a large slide has to draw it.
    pub async fn report(mut self, request: ReportRequest) -> Result<String> {
        Ok(within(BULKY, self.0.report_patient(request)).await?.html)
    }

    pub async fn monitor(mut self, request: MonitorRequest) -> Result<Analysis> {
        within(INSPECTION, self.0.monitor(request)).await
    }

    pub async fn inspect_cohort(mut self, cohort: Cohort) -> Result<CohortContents> {
        within(BULKY, self.0.inspect_cohort(cohort)).await
    }

    pub async fn redact(mut self, cohort: Cohort, kept_case_ids: Vec<String>) -> Result<()> {
        within(BULKY, self.0.redact(RedactRequest { cohort: Some(cohort), kept_case_ids })).await.map(drop)
    }

    pub async fn rows(mut self, table: String, renames: Vec<String>) -> Result<impl Stream<Item = Result<TableRows>>> {
        let rows =
            within(BULKY, self.0.read_rows(Cohort { tables: vec![table], renames, stored_cases: false })).await?;
        Ok(rows.map_err(|status| from_status(&status, "fusion")))
    }

    pub async fn check_task(mut self, json: String) -> Result<()> {
        unless_unavailable(within(QUICK, self.0.check_task(Task { json })).await).map(drop)
    }

    pub async fn analyse(mut self, cohort: Cohort, json: String, cases: Vec<(String, Case)>) -> Result<Analysis> {
        let cases = cases.into_iter().map(|(case_id, case)| (case_id, case.into())).collect();
        let request = AnalyseRequest { cohort: Some(cohort), task: Some(Task { json }), cases };
        within(Duration::MAX, self.0.analyse(request)).await
    }

    pub async fn predict(mut self, model: ModelName, case: Case, patience: Duration) -> Result<Prediction> {
        let request = PredictRequest { model: Some(model), case: Some(case.into()) };
        within(patience, self.0.predict(request)).await.map(Into::into)
    }

    /// `cases` are encoded.
    pub async fn predict_many(mut self, model: ModelName, cases: Vec<Vec<u8>>) -> Result<Vec<Score>> {
        Ok(within(Duration::MAX, self.0.predict_many(PredictManyRequest { model: Some(model), cases })).await?.scores)
    }
}
