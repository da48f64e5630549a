//! Slides as a server reaches them, from a thread that may block.

use std::sync::Arc;

use futures::StreamExt;
use immunofuse_domain::{Block, CaseFile, Error, Extraction, Recipe, Result, Service, Tensor};
use immunofuse_runtime::{Store, cache};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::{Asker, Progress, SlideAccess, TileModel};
use crate::{FeatureClients, registry};

pub struct Remote {
    pub store: Store,
    pub features: Arc<FeatureClients>,
    pub runtime: Handle,
    pub cancel: CancellationToken,
    pub wants_pictures: bool,
}

fn of_pathology(recipe: &Recipe, files: &[CaseFile]) -> Extraction {
    Extraction { service: Service::Pathology, recipe: recipe.clone(), files: files.to_vec() }
}

impl Remote {
    pub fn wait<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let answer = self.runtime.block_on(self.cancel.run_until_cancelled(call));
        answer.unwrap_or_else(|| Err(Error::unavailable("the work was stopped")))
    }
}

impl SlideAccess for Remote {
    fn extract(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
        self.wait(self.features.extract(&of_pathology(recipe, files)))
    }

    fn stream(&self, recipe: &Recipe, files: &[CaseFile], sink: &mut dyn FnMut(Tensor) -> Result<()>) -> Result<()> {
        let mut tiles = std::pin::pin!(self.wait(self.features.stream(&of_pathology(recipe, files)))?);
        while let Some(tile) = self.wait(async { tiles.next().await.transpose() })? {
            sink(tile)?;
        }
        Ok(())
    }

    fn cached(&self, recipe: &Recipe, files: &[CaseFile], make: &dyn Fn() -> Result<Block>) -> Result<Block> {
        let name = cache::block_name(0, &of_pathology(recipe, files).into());
        if let Some(block) = self.wait(cache::stored(&self.store, files, &name))? {
            return block.try_into();
        }
        let block = make()?;
        self.runtime.block_on(cache::store(&self.store, files, &name, &block.clone().into()));
        Ok(block)
    }

    fn wants_pictures(&self) -> bool {
        self.wants_pictures
    }

    fn keep_picture(&self, files: &[CaseFile], name: &str, png: Vec<u8>) -> Result<()> {
        self.runtime.block_on(self.store.put_computed(files, name, png))
    }

    fn tile_model(&self, name: &str) -> Result<TileModel> {
        self.runtime.block_on(registry::tile_model(&self.store, name))
    }

    fn asker(&self) -> Asker {
        Asker::Client
    }

    fn progress(&self) -> Progress {
        |_, _| ()
    }
}
