//! The models that a server can use: the built-in ones, and bundles added to its store. A name is never reused.

use std::collections::HashMap;
use std::sync::Arc;

use immunofuse_domain::{Error, ModelCard, Result, refuse};
use immunofuse_runtime::Store;
use tokio::sync::RwLock;

use crate::bundle::MANIFEST_FILE;
use crate::model_files::Read;
use crate::slides::TileModel;
use crate::{Bundle, Model, ModelFiles};

const MODELS: &str = "models";
const TILE_MODELS: &str = "tile-models";

pub struct Registry {
    store: Store,
    loaded: RwLock<HashMap<String, Arc<Model>>>,
}

/// A name comes from a client, and must never be able to act as a path.
fn is_name(name: &str) -> bool {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
    starts_well && name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn check_spelling(name: &str) -> Result<()> {
    if !is_name(name) {
        refuse!("a model's name is up to 64 letters, digits, '-', '_' and '.'; choose another name");
    }
    Ok(())
}

/// `None` if it has no manifest. Preparing an encoder takes too long for an async thread.
async fn stored<T: Send + 'static>(
    store: &Store,
    [shelf, name, manifest]: [&str; 3],
    open: fn(Vec<u8>, Read) -> Result<T>,
) -> Result<Option<T>> {
    let (folder, store, runtime) = (format!("{shelf}/{name}"), store.clone(), tokio::runtime::Handle::current());
    let Some(manifest) = (if is_name(name) { store.get(&format!("{folder}/{manifest}")).await? } else { None }) else {
        return Ok(None);
    };
    let read =
        move |file: &str| Ok(runtime.block_on(store.get(&format!("{folder}/{file}")))?.unwrap_or_default().into());
    let opened = tokio::task::spawn_blocking(move || open(manifest.into(), &read)).await.map_err(Error::internal)?;
    opened.map(Some).map_err(|error| error.at(format_args!("model {name}")))
}

pub(crate) async fn tile_model(store: &Store, name: &str) -> Result<TileModel> {
    match stored(store, [TILE_MODELS, name, TileModel::MANIFEST_FILE], TileModel::from_files).await? {
        Some(model) => Ok(model),
        None => {
            let known = store.list(TILE_MODELS).await?.join(", ");
            refuse!("there is no tile model '{name}' among [{known}]. Add one with `immunofuse models add`")
        }
    }
}

impl Registry {
    pub fn new(store: Store) -> Self {
        Self { store, loaded: RwLock::default() }
    }

    async fn load(&self, name: &str) -> Result<Option<Model>> {
        if let built_in @ Some(_) = Model::built_in(name) {
            return built_in.transpose();
        }
        let bundle = stored(&self.store, [MODELS, name, MANIFEST_FILE], Bundle::from_files).await?;
        Ok(bundle.map(|bundle| Model::trained(name, bundle)))
    }

    pub async fn get(&self, name: &str) -> Result<Arc<Model>> {
        if let Some(model) = self.loaded.read().await.get(name) {
            return Ok(Arc::clone(model));
        }
        let Some(model) = self.load(name).await?.map(Arc::new) else {
            let known = self.names().await?.join(", ");
            refuse!("there is no model '{name}'; there are {known}. Add one with `immunofuse models add`");
        };
        self.loaded.write().await.insert(name.to_owned(), Arc::clone(&model));
        Ok(model)
    }

    async fn names(&self) -> Result<Vec<String>> {
        Ok(Model::built_in_names().map(str::to_owned).chain(self.store.list(MODELS).await?).collect())
    }

    /// A damaged bundle is left out, so that it cannot hide the others; asking for it by name gives the cause.
    pub async fn cards(&self) -> Result<Vec<ModelCard>> {
        let mut cards = Vec::new();
        for name in self.names().await? {
            match self.get(&name).await {
                Ok(model) => cards.push(model.card.clone()),
                Err(_) => tracing::warn!(name, "a stored model cannot be loaded"),
            }
        }
        Ok(cards)
    }

    /// Refuses a name that is not one, or that any but this version has.
    pub async fn check_name(&self, name: &str, version: Option<String>) -> Result<()> {
        check_spelling(name)?;
        if self.load(name).await?.is_some_and(|existing| Some(existing.card.version) != version) {
            refuse!("another model is already named '{name}'; choose a new name");
        }
        Ok(())
    }

    /// Adding the same bundle again changes nothing.
    pub async fn add(&self, name: &str, bundle: &Bundle) -> Result<()> {
        self.check_name(name, Some(bundle.version())).await?;
        self.put(MODELS, name, bundle.files()).await
    }

    /// Likewise. Its name is what a job's `tissue` gives.
    pub async fn add_tile_model(&self, name: &str, model: &TileModel) -> Result<()> {
        check_spelling(name)?;
        let existing =
            stored(&self.store, [TILE_MODELS, name, TileModel::MANIFEST_FILE], TileModel::from_files).await?;
        if existing.is_some_and(|existing| existing != *model) {
            refuse!("another tile model is already named '{name}'; choose a new name");
        }
        self.put(TILE_MODELS, name, model.files()?).await
    }

    async fn put(&self, shelf: &str, name: &str, files: ModelFiles<'_>) -> Result<()> {
        for (file, bytes) in files.0 {
            self.store.put(&format!("{shelf}/{name}/{file}"), bytes.into_owned()).await?;
        }
        Ok(())
    }
}
