//! Fusion over gRPC.

use std::path::Path;
use std::sync::Arc;

use futures::future::OptionFuture;
use immunofuse_domain::analysis::Task;
use immunofuse_domain::dated::assessments;
use immunofuse_domain::{Error, FileKind, ModelCard, Result, Service, refuse};
use immunofuse_proto::fusion_server::{Fusion, FusionServer};
use immunofuse_proto::{self as proto, Nothing};
use immunofuse_runtime::grpc::{self, Host, answer};
use immunofuse_runtime::{Compute, Feed, Store};
use tokio::net::TcpListener;
use tonic::{Request, Response, Status};

use crate::analysis::{self, Finished, Monitoring};
use crate::jobs::Jobs;
use crate::registry::{self, Registry};
use crate::scoring::Scoring;
use crate::{FeatureClients, Model, archive};

type Reply<T> = Result<Response<T>, Status>;

struct FusionService {
    registry: Registry,
    features: Arc<FeatureClients>,
    scoring: Scoring,
    jobs: Jobs,
    /// For reports and archives, which no prediction should wait behind.
    chores: Compute,
}

impl FusionService {
    async fn model(&self, store: &Store, name: Option<proto::ModelName>) -> Result<Arc<Model>> {
        self.registry.get(store, name.unwrap_or_default()).await
    }

    async fn inspect(&self, store: Store, file: proto::FileRef) -> Result<proto::Inspection> {
        match file.kind.parse::<FileKind>()?.service() {
            Some(service) => self.features.inspect(&store.tenant, service, file).await,
            None => self.scoring.read(&store, file.try_into()?, assessments::inspect).await.map(Into::into),
        }
    }

    async fn read_envelope(&self, store: Store, file: proto::FileRef) -> Result<proto::Envelope> {
        let service = file.kind.parse::<FileKind>()?.service();
        let read = service.map(|service| self.features.read_envelope(&store.tenant, service, file));
        OptionFuture::from(read).await.unwrap_or(Ok(proto::Envelope::default()))
    }

    async fn import(&self, store: Store, request: proto::Archive) -> Result<ModelCard> {
        let (name, path) = (request.model.unwrap_or_default().name, store.locate_file(Path::new(&request.key))?.path);
        registry::check_name(&name)?;
        let bundle = self.chores.run(move || archive::unpack(&path)).await?;
        registry::add(&store, &name, &bundle).await?;
        Ok(Model::trained(&name, bundle).card)
    }

    async fn export(&self, store: Store, request: proto::Archive) -> Result<Nothing> {
        let model = self.model(&store, request.model).await?;
        store.locate_file(Path::new(&request.key))?;
        let pack = move || match model.bundle() {
            Some(bundle) => archive::pack(bundle),
            None => refuse!("{} is a published formula, and has no bundle", model.card.name),
        };
        store.put(&request.key, self.chores.run(pack).await?).await.map(|()| Nothing {})
    }

    async fn monitor(&self, store: Store, request: proto::MonitorRequest) -> Result<proto::Analysis> {
        let (model, recent) = (self.model(&store, request.model).await?, request.recent.into_iter().map(Into::into));
        let followed = request.followed.into_iter().filter_map(|it| Some((it.prediction?.into(), it.outcome?.into())));
        let work = move || {
            let found = Monitoring::of(&model, &Vec::from_iter(recent), &Vec::from_iter(followed))?;
            let result_json = serde_json::to_string(&found).map_err(Error::internal)?;
            Ok(proto::Analysis { result_json, report_html: found.document().html() })
        };
        self.chores.run(work).await
    }

    /// With the model that it names.
    async fn task(&self, store: &Store, json: &str) -> Result<(Task, Option<Arc<Model>>)> {
        let task: Task = serde_json::from_str(json).map_err(Error::invalid)?;
        analysis::check(&task)?;
        task.new_name().map(registry::check_name).transpose()?;
        let model = OptionFuture::from(task.model().map(|name| self.registry.get(store, name.into()))).await;
        Ok((task, model.transpose()?))
    }

    async fn analyse(&self, store: Store, request: proto::AnalyseRequest) -> Result<proto::Analysis> {
        let (task, model) = self.task(&store, &request.task.unwrap_or_default().json).await?;
        let cohort = request.cohort.unwrap_or_default();
        let Finished { report, bundle } = self.jobs.run(&store, task.clone(), model, cohort, request.cases).await?;
        if let Some((name, bundle)) = task.new_name().zip(bundle) {
            registry::add(&store, name, &bundle).await?;
        }
        let render = move || Ok((serde_json::to_string(&report).map_err(Error::internal)?, report.document().html()));
        let (result_json, report_html) = self.chores.run(render).await?;
        Ok(proto::Analysis { result_json, report_html })
    }
}

#[tonic::async_trait]
impl Fusion for FusionService {
    type ReadRowsStream = Feed<proto::TableRows>;

    async fn inspect(&self, request: Request<proto::FileRef>) -> Reply<proto::Inspection> {
        answer(request, |store, file| self.inspect(store, file)).await
    }

    async fn read_envelope(&self, request: Request<proto::FileRef>) -> Reply<proto::Envelope> {
        answer(request, |store, file| self.read_envelope(store, file)).await
    }

    async fn describe_model(&self, request: Request<proto::ModelName>) -> Reply<proto::ModelCard> {
        answer(request, async |store, name| Ok(self.registry.get(&store, name).await?.card.clone())).await
    }

    async fn list_models(&self, request: Request<Nothing>) -> Reply<proto::ModelCards> {
        let listed = |cards: Vec<ModelCard>| proto::ModelCards { cards: cards.into_iter().map(Into::into).collect() };
        answer(request, async |store, _| registry::cards(&store).await.map(listed)).await
    }

    async fn import_model(&self, request: Request<proto::Archive>) -> Reply<proto::ModelCard> {
        answer(request, |store, archive| self.import(store, archive)).await
    }

    async fn export_model(&self, request: Request<proto::Archive>) -> Reply<Nothing> {
        answer(request, |store, archive| self.export(store, archive)).await
    }

    async fn monitor(&self, request: Request<proto::MonitorRequest>) -> Reply<proto::Analysis> {
        answer(request, |store, request| self.monitor(store, request)).await
    }

    async fn predict(&self, request: Request<proto::PredictRequest>) -> Reply<proto::Prediction> {
        answer(request, async |store, request| {
            let model = self.model(&store, request.model).await?;
            self.scoring.one(&store, model, request.case.unwrap_or_default().try_into()?).await
        })
        .await
    }

    async fn report_patient(&self, request: Request<proto::ReportRequest>) -> Reply<proto::Page> {
        answer(request, async |store, request| {
            let name = |it: &proto::Prediction| proto::ModelName {
                name: it.model.clone(),
                version: Some(it.model_version.clone()),
            };
            self.scoring.report(&store, self.model(&store, request.prediction.as_ref().map(name)).await?, request).await
        })
        .await
    }

    async fn predict_many(&self, request: Request<proto::PredictManyRequest>) -> Reply<proto::Scores> {
        answer(request, async |store, request| {
            self.scoring.many(&store, self.model(&store, request.model).await?, request.cases).await
        })
        .await
    }

    async fn read_rows(&self, request: Request<proto::Cohort>) -> Reply<Self::ReadRowsStream> {
        answer(request, async |store, cohort| self.jobs.rows(&store, cohort)).await
    }

    async fn redact(&self, request: Request<proto::RedactRequest>) -> Reply<Nothing> {
        answer(request, async |store, request| self.jobs.redact(&store, request).await.map(|()| Nothing {})).await
    }

    async fn inspect_cohort(&self, request: Request<proto::Cohort>) -> Reply<proto::CohortContents> {
        answer(request, async |store, cohort| self.jobs.inspect(&store, cohort).await).await
    }

    async fn check_task(&self, request: Request<proto::Task>) -> Reply<Nothing> {
        answer(request, async |store, task| self.task(&store, &task.json).await.map(|_| Nothing {})).await
    }

    async fn analyse(&self, request: Request<proto::AnalyseRequest>) -> Reply<proto::Analysis> {
        answer(request, |store, request| self.analyse(store, request)).await
    }
}

/// `url_of` says where each feature service listens.
pub fn serve<U: Fn(Service) -> String>(
    listener: TcpListener,
    url_of: U,
    host: Host,
) -> Result<impl Future<Output = Result<()>> + use<U>> {
    let features = Arc::new(FeatureClients::new(url_of, &host.trust)?);
    let (scoring, jobs) = (Scoring::new(Arc::clone(&features))?, Jobs::new(Arc::clone(&features))?);
    let service = FusionService { registry: Registry::default(), features, scoring, jobs, chores: Compute::default() };
    Ok(grpc::serve(listener, FusionServer::new(service).max_decoding_message_size(proto::MAX_MESSAGE_BYTES), host))
}
