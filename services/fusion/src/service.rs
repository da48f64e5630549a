//! Fusion over gRPC.

use std::collections::BTreeMap;

use futures::future::join_all;
use immunofuse_domain::{Block, Case, Extraction, FileKind, Prediction, Result, Service, refuse};
use immunofuse_proto::features_client::FeaturesClient;
use immunofuse_proto::fusion_server::{Fusion, FusionServer};
use immunofuse_proto::{self as proto, MAX_MESSAGE_BYTES, from_status, to_status};
use immunofuse_runtime::{Compute, Store, grpc};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::transport::Channel;
use tonic::{Request, Response, Status};

use crate::registry::Registry;

struct FusionService {
    registry: Registry,
    features: BTreeMap<Service, FeaturesClient<Channel>>,
    compute: Compute,
}

impl FusionService {
    async fn inspect(&self, file: proto::FileRef) -> Result<proto::Inspection> {
        let kind: FileKind = file.kind.parse()?;
        let Some(service) = kind.service() else {
            return Ok(proto::Inspection { summary: format!("stored unread: no model uses {kind} files") });
        };
        let answer = self.features[&service].clone().inspect(file).await;
        answer.map(Response::into_inner).map_err(|status| from_status(&status, service.name()))
    }

    async fn extract(&self, extraction: &Extraction) -> Result<Block> {
        let request = proto::ExtractRequest::from(extraction.clone());
        let answer = self.features[&extraction.service].clone().extract(request).await;
        answer.map_err(|status| from_status(&status, extraction.service.name()))?.into_inner().try_into()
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
        let plan = model.plan(&case)?;
        // Every call is seen through, so that one service's outage does not waste the others' work.
        let answers = join_all(plan.extractions.iter().map(|extraction| self.extract(extraction))).await;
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
}

/// `url_of` says where each feature service listens.
pub async fn serve(
    listener: TcpListener,
    url_of: impl Fn(Service) -> String,
    store: Store,
    shutdown: CancellationToken,
) -> Result<()> {
    let client = |service| {
        let client = FeaturesClient::new(grpc::channel(&url_of(service))?);
        Ok((service, client.max_decoding_message_size(MAX_MESSAGE_BYTES)))
    };
    let features = Service::ALL.into_iter().map(client).collect::<Result<_>>()?;
    let service = FusionService { registry: Registry::new(store), features, compute: Compute::default() };
    grpc::serve(listener, FusionServer::new(service), shutdown).await
}
