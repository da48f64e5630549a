//! Fusion over gRPC.

use std::sync::Arc;

use futures::future::{OptionFuture, join_all};
use immunofuse_domain::analysis::Task;
use immunofuse_domain::dated::assessments;
use immunofuse_domain::{Block, Case, CaseFile, Error, FileKind, Prediction, Result, Service, refuse};
use immunofuse_proto::fusion_server::{Fusion, FusionServer};
use immunofuse_proto::{self as proto, to_status};
use immunofuse_runtime::{Compute, Store, grpc};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};

use crate::analysis::{self, Finished};
use crate::jobs::Jobs;
use crate::plan::Plan;
use crate::registry::Registry;
use crate::remote::Remote;
use crate::{FeatureClients, Model};

struct FusionService {
    registry: Registry,
    store: Store,
    features: Arc<FeatureClients>,
    compute: Compute,
    /// One case's image networks use every thread or the GPU, and take long enough that no other case should wait for them.
    imaging: Compute,
    jobs: Jobs,
}

impl FusionService {
    /// A stored file that no feature service may see.
    async fn read<T: Send + 'static>(&self, mut file: CaseFile, reader: fn(&CaseFile) -> Result<T>) -> Result<T> {
        file.path = self.store.locate_file(&file.path)?.1;
        self.compute.run(move || reader(&file)).await
    }

    async fn inspect(&self, file: proto::FileRef) -> Result<proto::Inspection> {
        match file.kind.parse::<FileKind>()?.service() {
            Some(service) => self.features.inspect(service, file).await,
            None => self.read(file.try_into()?, assessments::inspect).await.map(Into::into),
        }
    }

    /// Dropping it stops the work.
    async fn run_networks(&self, model: Arc<Model>, mut plan: Plan) -> Result<Plan> {
        let (store, features, cancel) = (self.store.clone(), Arc::clone(&self.features), CancellationToken::new());
        let _stop = cancel.clone().drop_guard();
        let remote =
            Remote { store, features, runtime: tokio::runtime::Handle::current(), cancel, wants_pictures: true };
        self.imaging.run(move || model.run_networks(&mut plan, &remote).map(|()| plan)).await
    }

    async fn predict(&self, request: proto::PredictRequest) -> Result<Prediction> {
        let model = self.registry.get(&request.model).await?;
        if let Some(pinned) = request.model_version.filter(|pinned| *pinned != model.card.version) {
            refuse!(
                "the prediction was asked of version {pinned} of {}, which this server no longer has",
                request.model
            );
        }
        let case: Case = request.case.unwrap_or_default().try_into()?;
        let mut plan = model.plan(&case)?;
        if plan.is_on_treatment() {
            let files = case.files.iter().filter(|file| file.kind == FileKind::Assessments);
            plan = plan
                .with_progression(&join_all(files.map(|file| self.read(file.clone(), assessments::of_file))).await)?;
        }
        if model.has_networks_to_run(&plan) {
            plan = self.run_networks(Arc::clone(&model), plan).await?;
        }
        // Every call is seen through, so that one service's outage does not waste the others' work.
        let answers = join_all(plan.extractions.iter().map(|extraction| self.features.extract(extraction))).await;
        let blocks: Vec<Block> = answers.into_iter().collect::<Result<_>>()?;
        self.compute.run(move || model.predict(&case, &plan, &blocks.iter().collect::<Vec<_>>())).await
    }

    /// With the model that it names.
    async fn task(&self, json: &str) -> Result<(Task, Option<Arc<Model>>)> {
        let task: Task = serde_json::from_str(json).map_err(Error::invalid)?;
        analysis::check(&task)?;
        let model = OptionFuture::from(task.model().map(|name| self.registry.get(name))).await.transpose()?;
        Ok((task, model))
    }

    async fn check_task(&self, json: &str) -> Result<proto::TaskAccepted> {
        if let Some(name) = self.task(json).await?.0.new_name() {
            self.registry.check_name(name, None).await?;
        }
        Ok(proto::TaskAccepted {})
    }

    async fn analyse(&self, request: proto::AnalyseRequest) -> Result<proto::Analysis> {
        let (task, model) = self.task(&request.task.unwrap_or_default().json).await?;
        let cohort = request.cohort.unwrap_or_default();
        let Finished { report, bundle } = self.jobs.run(task.clone(), model, cohort, request.cases).await?;
        if let Some((name, bundle)) = task.new_name().zip(bundle) {
            self.registry.add(name, &bundle).await?;
        }
        let render = move || Ok((serde_json::to_string(&report).map_err(Error::internal)?, report.document().html()));
        let (result_json, report_html) = self.compute.run(render).await?;
        Ok(proto::Analysis { result_json, report_html })
    }
}

fn answer<T: Into<U>, U>(result: Result<T>) -> Result<Response<U>, Status> {
    result.map(|value| Response::new(value.into())).map_err(to_status)
}

#[tonic::async_trait]
impl Fusion for FusionService {
    async fn inspect(&self, request: Request<proto::FileRef>) -> Result<Response<proto::Inspection>, Status> {
        answer(self.inspect(request.into_inner()).await)
    }

    async fn describe_model(&self, request: Request<proto::ModelName>) -> Result<Response<proto::ModelCard>, Status> {
        answer(self.registry.get(&request.get_ref().name).await.map(|model| model.card.clone()))
    }

    async fn list_models(&self, _: Request<proto::ListModelsRequest>) -> Result<Response<proto::ModelCards>, Status> {
        answer(
            self.registry
                .cards()
                .await
                .map(|cards| proto::ModelCards { cards: cards.into_iter().map(Into::into).collect() }),
        )
    }

    async fn predict(&self, request: Request<proto::PredictRequest>) -> Result<Response<proto::Prediction>, Status> {
        answer(self.predict(request.into_inner()).await)
    }

    async fn inspect_cohort(&self, request: Request<proto::Cohort>) -> Result<Response<proto::CohortContents>, Status> {
        answer(self.jobs.inspect(request.into_inner()).await)
    }

    async fn check_task(&self, request: Request<proto::Task>) -> Result<Response<proto::TaskAccepted>, Status> {
        answer(self.check_task(&request.get_ref().json).await)
    }

    async fn analyse(&self, request: Request<proto::AnalyseRequest>) -> Result<Response<proto::Analysis>, Status> {
        answer(self.analyse(request.into_inner()).await)
    }
}

/// `url_of` says where each feature service listens.
pub async fn serve(
    listener: TcpListener,
    url_of: impl Fn(Service) -> String,
    store: Store,
    shutdown: CancellationToken,
) -> Result<()> {
    let features = Arc::new(FeatureClients::new(url_of)?);
    let jobs = Jobs::new(store.clone(), Arc::clone(&features))?;
    let (registry, compute, imaging) = (Registry::new(store.clone()), Compute::default(), Compute::limited_to(1));
    let service = FusionService { registry, store, features, compute, imaging, jobs };
    grpc::serve(listener, FusionServer::new(service).max_decoding_message_size(proto::MAX_MESSAGE_BYTES), shutdown)
        .await
}
