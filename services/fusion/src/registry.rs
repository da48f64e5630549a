//! The models that a server can use: the built-in ones, and bundles added to its store. A name is never reused.

use std::collections::HashMap;
use std::sync::Arc;

use immunofuse_domain::{ModelCard, Result, refuse};
use immunofuse_runtime::Store;
use tokio::sync::RwLock;

use crate::bundle::{MANIFEST_FILE, WEIGHTS_FILE};
use crate::{Bundle, Model};

pub struct Registry {
    store: Store,
    loaded: RwLock<HashMap<String, Arc<Model>>>,
}

/// A name comes from a client, and must never be able to act as a path.
fn is_name(name: &str) -> bool {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
    starts_well && name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

impl Registry {
    pub fn new(store: Store) -> Self {
        Self { store, loaded: RwLock::default() }
    }

    async fn load(&self, name: &str) -> Result<Option<Model>> {
        if let built_in @ Some(_) = Model::built_in(name) {
            return built_in.transpose();
        }
        let read = async |file: &str| self.store.get(&format!("models/{name}/{file}")).await;
        let Some(manifest) = (if is_name(name) { read(MANIFEST_FILE).await? } else { None }) else { return Ok(None) };
        let bundle = Bundle::from_files(manifest.into(), read(WEIGHTS_FILE).await?.unwrap_or_default().into());
        Ok(Some(Model::trained(name, bundle.map_err(|error| error.at(format_args!("model {name}")))?)))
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
        Ok(Model::built_in_names().map(str::to_owned).chain(self.store.list("models").await?).collect())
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
        if !is_name(name) {
            refuse!("a model's name is up to 64 letters, digits, '-', '_' and '.'; choose another name");
        }
        if self.load(name).await?.is_some_and(|existing| Some(existing.card.version) != version) {
            refuse!("another model is already named '{name}'; choose a new name");
        }
        Ok(())
    }

    /// Adding the same bundle again changes nothing.
    pub async fn add(&self, name: &str, bundle: &Bundle) -> Result<()> {
        self.check_name(name, Some(bundle.version())).await?;
        for (file, bytes) in bundle.files() {
            self.store.put(&format!("models/{name}/{file}"), bytes.to_vec()).await?;
        }
        Ok(())
    }
}
