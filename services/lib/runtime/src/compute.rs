use std::sync::Arc;

use immunofuse_domain::{Error, Result};
use tokio::sync::Semaphore;

/// Runs one service's work off the async threads, no more jobs at once than there are compute threads.
#[derive(Clone)]
pub struct Compute(Arc<Semaphore>);

impl Default for Compute {
    fn default() -> Self {
        Self::limited_to(rayon::current_num_threads())
    }
}

impl Compute {
    pub fn limited_to(jobs: usize) -> Self {
        Self(Arc::new(Semaphore::new(jobs)))
    }

    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let turn = Arc::clone(&self.0).acquire_owned().await.map_err(Error::internal)?;
        // The turn moves with the work, which goes on even if its caller gives up.
        let span = tracing::Span::current();
        let task = tokio::task::spawn_blocking(move || (span.in_scope(work), turn).0);
        task.await.map_err(|_| Error::internal("the computation crashed on this input"))?
    }
}
