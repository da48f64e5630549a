//! Fusion's calls to the four feature services.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{Stream, StreamExt};
use immunofuse_domain::{Block, Extraction, Result, Service, Tensor};
use immunofuse_proto::features_client::FeaturesClient;
use immunofuse_proto::{self as proto, MAX_MESSAGE_BYTES, from_status};
use immunofuse_runtime::grpc;
use tonic::Response;
use tonic::transport::Channel;

const LONGEST_EXTRACTION: Duration = Duration::from_secs(3_600);

pub struct FeatureClients(BTreeMap<Service, FeaturesClient<Channel>>);

impl FeatureClients {
    /// `url_of` says where each service listens.
    pub fn new(url_of: impl Fn(Service) -> String) -> Result<Self> {
        let client = |service| {
            let client = FeaturesClient::new(grpc::channel(&url_of(service), LONGEST_EXTRACTION)?);
            Ok((service, client.max_decoding_message_size(MAX_MESSAGE_BYTES)))
        };
        Service::ALL.into_iter().map(client).collect::<Result<_>>().map(Self)
    }

    pub(crate) async fn inspect(&self, service: Service, file: proto::FileRef) -> Result<proto::Inspection> {
        let answer = self.0[&service].clone().inspect(file).await;
        answer.map(Response::into_inner).map_err(|status| from_status(&status, service.name()))
    }

    pub async fn extract(&self, extraction: &Extraction) -> Result<Block> {
        let answer = self.0[&extraction.service].clone().extract(proto::ExtractRequest::from(extraction.clone())).await;
        answer.map_err(|status| from_status(&status, extraction.service.name()))?.into_inner().try_into()
    }

    /// A recipe's rows with their pixels. A stream that breaks off ends with an error.
    pub async fn stream(&self, extraction: &Extraction) -> Result<impl Stream<Item = Result<Tensor>> + use<>> {
        let name = extraction.service.name();
        let answer = self.0[&extraction.service].clone().stream(proto::ExtractRequest::from(extraction.clone())).await;
        let tensors = answer.map_err(|status| from_status(&status, name))?.into_inner();
        Ok(tensors.map(move |tensor| tensor.map_err(|status| from_status(&status, name))?.try_into()))
    }
}
