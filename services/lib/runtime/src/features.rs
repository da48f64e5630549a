//! The one gRPC wrapper of the four feature services, with their cache.

use std::sync::Arc;

use immunofuse_domain::{CaseFile, Error, Extractor, Result, Service, refuse};
use immunofuse_proto::features_server::{Features, FeaturesServer};
use immunofuse_proto::{Block, ExtractRequest, FileRef, Inspection, MAX_MESSAGE_BYTES, Tensor, to_status};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tonic::codegen::tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use crate::{Compute, Store, cache, grpc};

/// How many tensors may wait for a slow reader.
const STREAM_BACKLOG: usize = 16;
/// At once. Each fusion reads one for predictions and one for an analysis.
const STREAMS: usize = 4;

type Tensors = ReceiverStream<Result<Tensor, Status>>;

struct FeatureService {
    service: Service,
    extractor: Arc<dyn Extractor>,
    store: Store,
    compute: Compute,
    /// A stream goes at its reader's pace, and must not keep other work waiting.
    streaming: Compute,
}

impl FeatureService {
    /// With a local path in place of each one's key.
    fn localised(&self, files: &[CaseFile]) -> Result<Vec<CaseFile>> {
        let localised = |file: &CaseFile| {
            if file.kind.service() != Some(self.service) {
                refuse!("a {} file reached the {} service; check fusion's service URLs", file.kind, self.service);
            }
            let path = self.store.locate_file(&file.path)?.1;
            if !path.exists() {
                let cause = "it was erased, or the services do not share one --data-dir";
                return Err(Error::internal(format!("{file} is not in the store: {cause}")));
            }
            Ok(CaseFile { path, ..file.clone() })
        };
        self.store.case_of(files).and_then(|_| files.iter().map(localised).collect())
    }

    async fn inspect(&self, file: FileRef) -> Result<Inspection> {
        let (files, extractor) = (self.localised(&[file.try_into()?])?, Arc::clone(&self.extractor));
        self.compute.run(move || extractor.inspect(&files[0])).await.map(Into::into)
    }

    async fn extract(&self, request: ExtractRequest) -> Result<Block> {
        let name = cache::block_name(self.extractor.revision(), &request);
        let (recipe, files) = request.into_parts()?;
        let (extractor, inputs) = (Arc::clone(&self.extractor), self.localised(&files)?);
        if let Some(block) = cache::stored(&self.store, &files, &name).await? {
            return Ok(block);
        }
        let block = Block::from(self.compute.run(move || extractor.extract(&recipe, &inputs)).await?);
        cache::store(&self.store, &files, &name, &block).await;
        Ok(block)
    }

    /// A stream is too large to cache. It ends with an error unless it is whole.
    fn stream(&self, request: ExtractRequest) -> Result<Tensors> {
        let (recipe, files) = request.into_parts()?;
        let files = self.localised(&files)?;
        let ((sender, receiver), extractor, compute) =
            (mpsc::channel(STREAM_BACKLOG), Arc::clone(&self.extractor), self.streaming.clone());
        let tensors = sender.clone();
        let send = move |tensor: immunofuse_domain::Tensor| {
            tensors.blocking_send(Ok(tensor.into())).map_err(|_| Error::unavailable("the reader has gone"))
        };
        tokio::spawn(async move {
            if let Err(error) = compute.run(move || extractor.stream(&recipe, &files, &mut &send)).await {
                sender.send(Err(to_status(error))).await.ok();
            }
        });
        Ok(ReceiverStream::new(receiver))
    }
}

#[tonic::async_trait]
impl Features for FeatureService {
    type StreamStream = Tensors;

    async fn stream(&self, request: Request<ExtractRequest>) -> Result<Response<Tensors>, Status> {
        self.stream(request.into_inner()).map(Response::new).map_err(to_status)
    }

    async fn inspect(&self, request: Request<FileRef>) -> Result<Response<Inspection>, Status> {
        self.inspect(request.into_inner()).await.map(Response::new).map_err(to_status)
    }

    async fn extract(&self, request: Request<ExtractRequest>) -> Result<Response<Block>, Status> {
        self.extract(request.into_inner()).await.map(Response::new).map_err(to_status)
    }
}

pub async fn serve(
    listener: TcpListener,
    service: Service,
    extractor: Arc<dyn Extractor>,
    store: Store,
    shutdown: CancellationToken,
) -> Result<()> {
    let (compute, streaming) = (Compute::default(), Compute::limited_to(STREAMS));
    let server = FeaturesServer::new(FeatureService { service, extractor, store, compute, streaming });
    let server = server.max_decoding_message_size(MAX_MESSAGE_BYTES).max_encoding_message_size(MAX_MESSAGE_BYTES);
    grpc::serve(listener, server, shutdown).await
}
