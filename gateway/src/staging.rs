//! Bytes in the store that belong to no record yet.

use immunofuse_domain::Error;
use immunofuse_runtime::Store;
use tracing::Instrument;
use uuid::Uuid;

use crate::problem::Answer;
use crate::realm::Realm;

/// A place that is cleared when this is dropped, or by a sweep if the process dies first.
pub struct Staged {
    store: Store,
    pub key: String,
}

impl Staged {
    pub fn new(realm: &Realm) -> Self {
        Self { store: realm.store(), key: Store::incoming_key(Uuid::new_v4()) }
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let (store, key) = (self.store.clone(), std::mem::take(&mut self.key));
        tokio::spawn(async move { store.remove(&key).await });
    }
}

/// Runs work to its end even if the client hangs up, so that it leaves nothing unrecorded in the store.
pub async fn seen_through<T: Send + 'static>(work: impl Future<Output = Answer<T>> + Send + 'static) -> Answer<T> {
    tokio::spawn(work.in_current_span()).await.map_err(Error::internal)?
}
