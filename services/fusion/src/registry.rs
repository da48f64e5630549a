//! The models that a tenant can use: the built-in ones, and bundles added to its store. A name has any number of
//! versions, and none is ever changed. A name alone means its first; promoting another is the gateway's business.

use std::sync::Arc;

use immunofuse_domain::{DEFAULT_MODEL, Error, ModelCard, Result, refuse};
use immunofuse_proto::ModelName;
use immunofuse_runtime::{Store, Tenant};
use moka::future::Cache;

use crate::bundle::MANIFEST_FILE;
use crate::model_files::Read;
use crate::slides::TileModel;
use crate::{Bundle, Model, ModelFiles};

const MODELS: &str = "models";
const TILE_MODELS: &str = "tile-models";
/// Beside a name's versions, it holds the first one's.
const FIRST: &str = "first";
const MOST_LOADED: u64 = 64;

pub struct Registry(Cache<(Tenant, ModelName), Arc<Model>>);

/// A name comes from a client, and must never be able to act as a path.
fn is_name(name: &str) -> bool {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
    starts_well && name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Whether a bundle may be added under it.
pub fn check_name(name: &str) -> Result<()> {
    if !is_name(name) {
        refuse!("a model's name is up to 64 letters, digits, '-', '_' and '.'; choose another name");
    }
    if name != DEFAULT_MODEL && Model::built_in_names().any(|formula| formula == name) {
        refuse!("'{name}' is a published formula, which has no other versions; choose another name");
    }
    Ok(())
}

/// `None` if it has no manifest. Preparing an encoder takes too long for an async thread.
async fn stored<T: Send + 'static>(
    store: &Store,
    folder: &[&str],
    manifest: &str,
    open: impl FnOnce(Vec<u8>, Read) -> Result<T> + Send + 'static,
) -> Result<Option<T>> {
    if !folder.iter().all(|part| is_name(part)) {
        return Ok(None);
    }
    let (name, folder, store, runtime) =
        (folder[1], folder.join("/"), store.clone(), tokio::runtime::Handle::current());
    let Some(manifest) = store.get(&format!("{folder}/{manifest}")).await? else { return Ok(None) };
    let read =
        move |file: &str| Ok(runtime.block_on(store.get(&format!("{folder}/{file}")))?.unwrap_or_default().into());
    let opened = tokio::task::spawn_blocking(move || open(manifest.into(), &read)).await.map_err(Error::internal)?;
    opened.map(Some).map_err(|error| error.at(format_args!("model {name}")))
}

async fn put(store: &Store, folder: &str, files: ModelFiles<'_>) -> Result<()> {
    for (file, bytes) in files.0 {
        store.put(&format!("{folder}/{file}"), bytes.into_owned()).await?;
    }
    Ok(())
}

async fn first_version(store: &Store, name: &str) -> Result<Option<String>> {
    let first = if is_name(name) { store.get(&format!("{MODELS}/{name}/{FIRST}")).await? } else { None };
    Ok(first.map(|version| String::from_utf8_lossy(&version).into_owned()))
}

async fn names(store: &Store) -> Result<Vec<String>> {
    let added = store.list(MODELS).await?.into_iter().filter(|name| name != DEFAULT_MODEL);
    Ok(Model::built_in_names().map(str::to_owned).chain(added).collect())
}

async fn load(store: &Store, ModelName { name, version }: &ModelName) -> Result<Model> {
    let is_wanted = |model: &Model| version.as_ref().is_none_or(|version| *version == model.card.version);
    let built_in = Model::built_in(name).transpose()?;
    let is_built_in = built_in.is_some();
    if let Some(model) = built_in.filter(is_wanted) {
        return Ok(model);
    }
    let first = first_version(store, name).await?;
    let Some(version) = version.as_ref().filter(|_| is_built_in || first.is_some()).or(first.as_ref()) else {
        let known = names(store).await?.join(", ");
        refuse!("there is no model '{name}'; there are {known}. Add one with `immunofuse models add`");
    };
    match stored(store, &[MODELS, name, version], MANIFEST_FILE, Bundle::from_files).await? {
        Some(bundle) if bundle.version() == *version => Ok(Model::trained(name, bundle)),
        Some(_) => refuse!("model {name}: {MANIFEST_FILE} of version {version} has been changed or damaged"),
        None => refuse!("this server has no version {version} of {name}"),
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self(Cache::new(MOST_LOADED))
    }
}

impl Registry {
    pub async fn get(&self, store: &Store, wanted: ModelName) -> Result<Arc<Model>> {
        let key = (store.tenant.clone(), wanted);
        let loaded = self.0.try_get_with_by_ref(&key, async { Box::pin(load(store, &key.1)).await.map(Arc::new) });
        loaded.await.map_err(Arc::unwrap_or_clone)
    }
}

/// Of every version, each name's first before its others. A damaged bundle is left out, so that it cannot hide the
/// rest; asking for it by name gives the cause.
pub async fn cards(store: &Store) -> Result<Vec<ModelCard>> {
    let mut cards = Vec::new();
    for name in names(store).await? {
        cards.extend(Model::built_in(&name).transpose()?.map(|model| model.card));
        let (first, mut versions) =
            (first_version(store, &name).await?, store.list(&format!("{MODELS}/{name}")).await?);
        versions.sort_by_key(|version| Some(version) != first.as_ref());
        for version in versions {
            let own = name.clone();
            let card = move |manifest: Vec<u8>, _: Read| Model::card_from(&own, &manifest);
            match stored(store, &[MODELS, &name, &version], MANIFEST_FILE, card).await {
                Ok(card) => cards.extend(card.filter(|card| !cards.contains(card))),
                Err(_) => tracing::warn!(name, version, "a stored model cannot be read"),
            }
        }
    }
    Ok(cards)
}

/// Adding the same bundle again changes nothing.
pub async fn add(store: &Store, name: &str, bundle: &Bundle) -> Result<()> {
    check_name(name)?;
    put(store, &format!("{MODELS}/{name}/{}", bundle.version()), bundle.files()).await?;
    store.put_first(&format!("{MODELS}/{name}/{FIRST}"), bundle.version().into()).await
}

pub(crate) async fn tile_model(store: &Store, name: &str) -> Result<TileModel> {
    match stored(store, &[TILE_MODELS, name], TileModel::MANIFEST_FILE, TileModel::from_files).await? {
        Some(model) => Ok(model),
        None => {
            let known = store.list(TILE_MODELS).await?.join(", ");
            refuse!("there is no tile model '{name}' among [{known}]. Add one with `immunofuse models add`")
        }
    }
}

/// Its name is what a job's `tissue` gives, and is never reused.
pub async fn add_tile_model(store: &Store, name: &str, model: &TileModel) -> Result<()> {
    check_name(name)?;
    let existing = stored(store, &[TILE_MODELS, name], TileModel::MANIFEST_FILE, TileModel::from_files).await?;
    if existing.is_some_and(|existing| existing != *model) {
        refuse!("another tile model is already named '{name}'; choose a new name");
    }
    put(store, &format!("{TILE_MODELS}/{name}"), model.files()?).await
}
