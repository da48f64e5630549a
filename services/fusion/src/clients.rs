//! Fusion's calls to the four feature services.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{Stream, StreamExt};
use immunofuse_domain::{Block, Extraction, Result, Service, Tensor};
use immunofuse_proto::features_client::FeaturesClient;
use immunofuse_proto::{self as proto, MAX_MESSAGE_BYTES, from_status};
use immunofuse_runtime::grpc::{Line, Peer};
use immunofuse_runtime::{Tenant, Trust};
use tonic::{Response, Status};

const LONGEST_EXTRACTION: Duration = Duration::from_secs(3_600);

pub struct FeatureClients(BTreeMap<Service, Peer>);

fn answer_of<T>(service: Service, answer: Result<Response<T>, Status>) -> Result<T> {
    answer.map(Response::into_inner).map_err(|status| from_status(&status, service.name()))
}

impl FeatureClients {
    /// `url_of` says where each service listens.
    pub fn new(url_of: impl Fn(Service) -> String, trust: &Trust) -> Result<Self> {
        let peer = |service| Ok((service, Peer::new(&url_of(service), LONGEST_EXTRACTION, trust)?));
        Service::ALL.into_iter().map(peer).collect::<Result<_>>().map(Self)
    }

    fn client(&self, tenant: &Tenant, service: Service) -> FeaturesClient<Line> {
        FeaturesClient::new(self.0[&service].line(tenant)).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }

    pub(crate) async fn inspect(
        &self,
        tenant: &Tenant,
        service: Service,
        file: proto::FileRef,
    ) -> Result<proto::Inspection> {
        answer_of(service, self.client(tenant, service).inspect(file).await)
    }

    pub(crate) async fn read_envelope(
        &self,
        tenant: &Tenant,
        service: Service,
        file: proto::FileRef,
    ) -> Result<proto::Envelope> {
        answer_of(service, self.client(tenant, service).read_envelope(file).await)
    }

    pub async fn extract(&self, tenant: &Tenant, extraction: &Extraction) -> Result<Block> {
        let (service, request) = (extraction.service, proto::ExtractRequest::from(extraction.clone()));
        answer_of(service, self.client(tenant, service).extract(request).await)?.try_into()
    }

    /// A recipe's rows with their pixels. A stream that breaks off ends with an error.
    pub async fn stream(
        &self,
        tenant: &Tenant,
        extraction: &Extraction,
    ) -> Result<impl Stream<Item = Result<Tensor>> + use<>> {
        let (service, request) = (extraction.service, proto::ExtractRequest::from(extraction.clone()));
        let tensors = answer_of(service, self.client(tenant, service).stream(request).await)?;
        Ok(tensors.map(move |tensor| tensor.map_err(|status| from_status(&status, service.name()))?.try_into()))
    }
}
