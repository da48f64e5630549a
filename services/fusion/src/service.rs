//! Fusion over gRPC.

use futures::future::join_all;
use immunofuse_domain::{Block, Case, Prediction, Result, Service, refuse};
use immunofuse_proto::fusion_server::{Fusion, FusionServer};
use immunofuse_proto::{self as proto, to_status};
use immunofuse_runtime::{Compute, Store, grpc};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};

use crate::FeatureClients;
use crate::registry::Registry;

struct FusionService {
    registry: Registry,
    features: FeatureClients,
    compute: Compute,
}

impl FusionService {
    async fn predict(&self, request: proto::PredictRequest) -> Result<Prediction> {
        let model = self.registry.get(&request.model).await?;
        if let Some(pinned) = request.model_version.filter(|pinned| *pinned != model.card.version) {
            refuse!(
                "the prediction was asked of version {pinned} of {}, which this server no longer has",
                request.model
            );
        }
        let case: Case = request.case.unwrap_or_default().try_into()?;
        let plan = model.plan(&case)?;
        // Every call is seen through, so that one service's outage does not waste the others' work.
        let answers = join_all(plan.extractions.iter().map(|extraction| self.features.extract(extraction))).await;
        let blocks: Vec<Block> = answers.into_iter().collect::<Result<_>>()?;
        self.compute.run(move || model.predict(&case, &plan, &blocks.iter().collect::<Vec<_>>())).await
    }
}

fn answer<T: Into<U>, U>(result: Result<T>) -> Result<Response<U>, Status> {
    result.map(|value| Response::new(value.into())).map_err(to_status)
}

#[tonic::async_trait]
impl Fusion for FusionService {
    async fn inspect(&self, request: Request<proto::FileRef>) -> Result<Response<proto::Inspection>, Status> {
        answer(self.features.inspect(request.into_inner()).await)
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
}

/// `url_of` says where each feature service listens.
pub async fn serve(
    listener: TcpListener,
    url_of: impl Fn(Service) -> String,
    store: Store,
    shutdown: CancellationToken,
) -> Result<()> {
    let features = FeatureClients::new(url_of)?;
    let service = FusionService { registry: Registry::new(store), features, compute: Compute::default() };
    grpc::serve(listener, FusionServer::new(service).max_decoding_message_size(proto::MAX_MESSAGE_BYTES), shutdown)
        .await
}
