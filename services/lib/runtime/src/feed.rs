//! A gRPC stream that synchronous work fills, no faster than it is read.

use immunofuse_domain::{Error, Result};
use immunofuse_proto::to_status;
use tokio::sync::mpsc;
use tonic::Status;
use tonic::codegen::tokio_stream::wrappers::ReceiverStream;

use crate::Compute;

pub type Feed<T> = ReceiverStream<Result<T, Status>>;

#[derive(Clone)]
pub struct Feeder<T>(mpsc::Sender<Result<T, Status>>);

impl<T: Send + 'static> Feeder<T> {
    pub fn new(backlog: usize) -> (Self, Feed<T>) {
        let (sender, receiver) = mpsc::channel(backlog);
        (Self(sender), ReceiverStream::new(receiver))
    }

    /// It blocks.
    pub fn send(&self, item: T) -> Result<()> {
        self.0.blocking_send(Ok(item)).map_err(|_| Error::unavailable("the reader has gone"))
    }

    /// The stream ends with an error unless the work was whole.
    pub fn run(self, compute: &Compute, work: impl FnOnce() -> Result<()> + Send + 'static) {
        let compute = compute.clone();
        tokio::spawn(async move {
            if let Err(error) = compute.run(work).await {
                self.0.send(Err(to_status(error))).await.ok();
            }
        });
    }
}
