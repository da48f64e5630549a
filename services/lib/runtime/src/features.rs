//! The one gRPC wrapper of the four feature services, with their cache.

use std::sync::Arc;

use immunofuse_domain::{CaseFile, Error, Extractor, Result, Service, refuse};
use immunofuse_proto::features_server::{Features, FeaturesServer};
use immunofuse_proto::{Block, Envelope, ExtractRequest, FileRef, Inspection, MAX_MESSAGE_BYTES, Tensor};
use tokio::net::TcpListener;
use tonic::{Request, Response, Status};

use crate::grpc::{self, Host, answer};
use crate::{Compute, Feed, Feeder, Located, Store, cache};

/// How many tensors may wait for a slow reader.
const STREAM_BACKLOG: usize = 16;
/// At once. Each fusion reads one for predictions and one for an analysis.
const STREAMS: usize = 4;

struct FeatureService {
    service: Service,
    extractor: Arc<dyn Extractor>,
    compute: Compute,
    /// A stream goes at its reader's pace, and must not keep other work waiting.
    streaming: Compute,
}

impl FeatureService {
    /// Checks the files now, and gives work that reads them from local paths in place of their keys.
    fn on_local<T, W: FnOnce(&dyn Extractor, &[CaseFile]) -> Result<T>>(
        &self,
        store: &Store,
        mut files: Vec<CaseFile>,
        work: W,
    ) -> Result<impl FnOnce() -> Result<T> + use<T, W>> {
        let located = |file: &CaseFile| {
            if file.kind.service() != Some(self.service) {
                refuse!("a {} file reached the {} service; check fusion's service URLs", file.kind, self.service);
            }
            let cause = "it was erased, or the services do not share one --data-dir";
            let found = Some(store.locate_file(&file.path)?).filter(|found| found.path.exists());
            found.ok_or_else(|| Error::internal(format!("{file} is not in the store: {cause}")))
        };
        store.case_of(&files)?;
        let (mut places, extractor) = (files.iter().map(located).collect::<Result<Vec<_>>>()?, self.extractor.clone());
        Ok(move || {
            let _links = places.iter_mut().map(Located::gather).collect::<Result<Vec<_>>>()?;
            files.iter_mut().zip(places).for_each(|(file, place)| file.path = place.path);
            work(&*extractor, &files)
        })
    }

    async fn on_one<T: Send + 'static>(
        &self,
        store: Store,
        file: FileRef,
        work: fn(&dyn Extractor, &CaseFile) -> Result<T>,
    ) -> Result<T> {
        let work = self.on_local(&store, vec![file.try_into()?], move |extractor, files| work(extractor, &files[0]))?;
        self.compute.run(work).await
    }

    async fn extract(&self, store: Store, request: ExtractRequest) -> Result<Block> {
        let name = cache::block_name(self.extractor.revision(), &request);
        let (recipe, files) = request.into_parts()?;
        let work = self.on_local(&store, files.clone(), move |extractor, files| extractor.extract(&recipe, files))?;
        if let Some(block) = cache::stored(&store, &files, &name).await? {
            return Ok(block);
        }
        let block = Block::from(self.compute.run(work).await?);
        cache::store(&store, &files, &name, &block).await;
        Ok(block)
    }

    /// A stream is too large to cache.
    fn stream(&self, store: &Store, request: ExtractRequest) -> Result<Feed<Tensor>> {
        let ((recipe, files), (sender, feed)) = (request.into_parts()?, Feeder::new(STREAM_BACKLOG));
        let tensors = sender.clone();
        let work = self.on_local(store, files, move |extractor, files| {
            extractor.stream(&recipe, files, &mut |tensor| tensors.send(Tensor::from(tensor)))
        })?;
        sender.run(&self.streaming, work);
        Ok(feed)
    }
}

#[tonic::async_trait]
impl Features for FeatureService {
    type StreamStream = Feed<Tensor>;

    async fn stream(&self, request: Request<ExtractRequest>) -> Result<Response<Feed<Tensor>>, Status> {
        answer(request, async |store, request| self.stream(&store, request)).await
    }

    async fn inspect(&self, request: Request<FileRef>) -> Result<Response<Inspection>, Status> {
        answer(request, |store, file| self.on_one(store, file, |extractor, file| extractor.inspect(file))).await
    }

    async fn read_envelope(&self, request: Request<FileRef>) -> Result<Response<Envelope>, Status> {
        answer(request, |store, file| self.on_one(store, file, |extractor, file| extractor.envelope(file))).await
    }

    async fn extract(&self, request: Request<ExtractRequest>) -> Result<Response<Block>, Status> {
        answer(request, |store, request| self.extract(store, request)).await
    }
}

pub async fn serve(listener: TcpListener, service: Service, extractor: Arc<dyn Extractor>, host: Host) -> Result<()> {
    let (compute, streaming) = (Compute::default(), Compute::limited_to(STREAMS));
    let server = FeaturesServer::new(FeatureService { service, extractor, compute, streaming });
    let server = server.max_decoding_message_size(MAX_MESSAGE_BYTES).max_encoding_message_size(MAX_MESSAGE_BYTES);
    grpc::serve(listener, server, host).await
}
