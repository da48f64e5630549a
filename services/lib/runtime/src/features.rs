//! The one gRPC wrapper of the four feature services, with their cache.

use std::sync::Arc;

use immunofuse_domain::{CaseFile, Error, Extractor, Result, Service, refuse};
use immunofuse_proto::features_server::{Features, FeaturesServer};
use immunofuse_proto::{Block, ExtractRequest, FileRef, Inspection, MAX_MESSAGE_BYTES, Tensor, to_status};
use prost::Message;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tonic::codegen::tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};
use uuid::Uuid;

use crate::cache::block_name;
use crate::{Compute, Store, grpc};

/// How many tensors may wait for a slow reader.
const STREAM_BACKLOG: usize = 16;

type Tensors = ReceiverStream<Result<Tensor, Status>>;

struct FeatureService {
    service: Service,
    extractor: Arc<dyn Extractor>,
    store: Store,
    compute: Compute,
}

impl FeatureService {
    /// Swaps each file's key for a local path, and gives the case that they all belong to.
    fn localise(&self, files: &mut [CaseFile]) -> Result<Uuid> {
        let mut cases = Vec::new();
        for file in files {
            if file.kind.service() != Some(self.service) {
                refuse!("a {} file reached the {} service; check fusion's service URLs", file.kind, self.service);
            }
            let (case, path) = self.store.locate_file(&file.path)?;
            if !path.exists() {
                let cause = "it was erased, or the services do not share one --data-dir";
                return Err(Error::internal(format!("{file} is not in the store: {cause}")));
            }
            file.path = path;
            cases.push(case);
        }
        cases.dedup();
        match cases[..] {
            [case] => Ok(case),
            _ => refuse!("an extraction needs the files of exactly one case"),
        }
    }

    async fn inspect(&self, file: FileRef) -> Result<Inspection> {
        let (mut files, extractor) = ([file.try_into()?], Arc::clone(&self.extractor));
        self.localise(&mut files)?;
        self.compute.run(move || extractor.inspect(&files[0])).await.map(Into::into)
    }

    async fn extract(&self, request: ExtractRequest) -> Result<Block> {
        let name = block_name(&*self.extractor, &request);
        let (recipe, mut files) = request.into_parts()?;
        let case = self.localise(&mut files)?;
        let key = Store::block_key(case, &name);
        if let Some(block) = self.store.get(&key).await?.and_then(|cached| Block::decode(cached).ok()) {
            return Ok(block);
        }
        let (extractor, inputs) = (Arc::clone(&self.extractor), files.clone());
        let block = Block::from(self.compute.run(move || extractor.extract(&recipe, &inputs)).await?);
        // The answer is good whether or not it can be cached, and the store has logged any failure.
        self.store.put(&key, block.encode_to_vec()).await.ok();
        // An erasure that ran meanwhile must not be undone by the cache.
        if !files.iter().all(|file| file.path.exists()) {
            self.store.erase_blocks(case).await.ok();
        }
        Ok(block)
    }

    /// A stream is too large to cache. It ends with an error unless it is whole.
    fn stream(&self, request: ExtractRequest) -> Result<Tensors> {
        let (recipe, mut files) = request.into_parts()?;
        self.localise(&mut files)?;
        let ((sender, receiver), extractor, compute) =
            (mpsc::channel(STREAM_BACKLOG), Arc::clone(&self.extractor), self.compute.clone());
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
    let server = FeaturesServer::new(FeatureService { service, extractor, store, compute: Compute::default() });
    grpc::serve(listener, server.max_encoding_message_size(MAX_MESSAGE_BYTES), shutdown).await
}
