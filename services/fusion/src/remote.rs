//! Images as a server reaches them, from a thread that may block.

use std::sync::Arc;

use futures::StreamExt;
use immunofuse_domain::{Block, CaseFile, Error, Extraction, Recipe, Result, Tensor};
use immunofuse_runtime::{Store, cache};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::slides::TileModel;
use crate::{Asker, FeatureClients, ImageAccess, Progress, registry};

pub struct Remote {
    pub store: Store,
    pub features: Arc<FeatureClients>,
    pub runtime: Handle,
    pub cancel: CancellationToken,
    /// Whose analysis this is. A prediction has none.
    pub cohort: Option<Uuid>,
}

impl Remote {
    /// With the cohort, so that erasure reaches it.
    fn checkpoint_key(&self, training: &str, network: &str) -> String {
        format!("{}/{training}/{network}", Store::checkpoints_key(self.cohort.unwrap_or_default()))
    }

    pub fn wait<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let answer = self.runtime.block_on(self.cancel.run_until_cancelled(call));
        answer.unwrap_or_else(|| Err(Error::unavailable("the work was stopped")))
    }
}

impl ImageAccess for Remote {
    fn extract(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
        self.wait(self.features.extract(&self.store.tenant, &Extraction::of_image(recipe, files)))
    }

    fn stream(&self, recipe: &Recipe, files: &[CaseFile], sink: &mut dyn FnMut(Tensor) -> Result<()>) -> Result<()> {
        let mut tiles =
            std::pin::pin!(self.wait(self.features.stream(&self.store.tenant, &Extraction::of_image(recipe, files)))?);
        while let Some(tile) = self.wait(async { tiles.next().await.transpose() })? {
            sink(tile)?;
        }
        Ok(())
    }

    fn cached(&self, recipe: &Recipe, files: &[CaseFile], make: &dyn Fn() -> Result<Block>) -> Result<Block> {
        let name = cache::block_name(0, &Extraction::of_image(recipe, files).into());
        if let Some(block) = self.wait(cache::stored(&self.store, files, &name))? {
            return block.try_into();
        }
        let block = make()?;
        self.runtime.block_on(cache::store(&self.store, files, &name, &block.clone().into()));
        Ok(block)
    }

    fn wants_pictures(&self) -> bool {
        self.cohort.is_none()
    }

    fn keep_picture(&self, files: &[CaseFile], name: &str, png: Vec<u8>) -> Result<()> {
        self.runtime.block_on(self.store.put_computed(files, name, png))
    }

    fn picture(&self, files: &[CaseFile], name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.wait(self.store.get_computed(self.store.case_of(files)?, name))?.map(Into::into))
    }

    fn tile_model(&self, name: &str) -> Result<TileModel> {
        self.runtime.block_on(registry::tile_model(&self.store, name))
    }

    fn checkpoint(&self, training: &str, network: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.wait(self.store.get(&self.checkpoint_key(training, network)))?.map(Into::into))
    }

    fn keep_checkpoint(&self, training: &str, network: &str, bytes: Vec<u8>) -> Result<()> {
        self.wait(self.store.put(&self.checkpoint_key(training, network), bytes))
    }

    fn drop_checkpoints(&self, training: &str) -> Result<()> {
        self.runtime.block_on(self.store.remove(&self.checkpoint_key(training, "")))
    }

    fn asker(&self) -> Asker {
        Asker::Client
    }

    fn progress(&self) -> Progress {
        |_, _| ()
    }
}
