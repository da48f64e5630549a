//! A model as a folder of files that are never changed: its weights, and a manifest that names their digests.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use immunofuse_domain::{Error, Result, refuse};
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub const FORMAT_VERSION: u32 = 1;

/// Gives one of a model's files by its name.
pub type Read<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>>;

/// By name. The manifest comes last: a model exists once that is there.
pub struct ModelFiles<'a>(pub Vec<(String, Cow<'a, [u8]>)>);

impl<'a> ModelFiles<'a> {
    pub(crate) fn new(weights: impl IntoIterator<Item = (String, &'a [u8])>, name: &str, manifest: Vec<u8>) -> Self {
        let distinct = BTreeMap::from_iter(weights).into_iter().map(|(name, bytes)| (name, bytes.into()));
        Self(distinct.chain([(name.to_owned(), manifest.into())]).collect())
    }

    /// Lets training refuse before it does the work.
    pub fn check_vacant(folder: &Path) -> Result<()> {
        let names =
            [crate::bundle::MANIFEST_FILE, crate::bundle::WEIGHTS_FILE, crate::slides::TileModel::MANIFEST_FILE];
        if names.iter().any(|name| folder.join(name).exists()) {
            refuse!(
                "{} already holds a model, and a model is never overwritten; choose another folder",
                folder.display()
            );
        }
        Ok(())
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let write = |(name, bytes): &(String, Cow<[u8]>)| {
            let mut file = std::fs::File::create_new(folder.join(name))?;
            file.write_all(bytes).and_then(|()| file.sync_all())
        };
        let written = std::fs::create_dir_all(folder).and_then(|()| self.0.iter().try_for_each(write));
        written.map_err(|error| Error::invalid(format!("{} cannot be written: {error}", folder.display())))
    }
}

/// With only hexadecimal digits of the digest, whatever a manifest says.
pub fn weights_name(kind: &str, sha256: &str) -> String {
    format!("{kind}-{}.safetensors", String::from_iter(sha256.chars().filter(char::is_ascii_hexdigit).take(16)))
}

/// Hands `open` a folder's manifest, and the means to read its other files.
pub fn read<T>(folder: &Path, manifest: &str, open: impl FnOnce(Vec<u8>, Read) -> Result<T>) -> Result<T> {
    let read =
        |name: &str| std::fs::read(folder.join(name)).map_err(|error| Error::invalid(format!("{name}: {error}")));
    read(manifest).and_then(|manifest| open(manifest, &read)).map_err(|error| error.at(folder.display()))
}

/// The version is read first, since another's fields may be any.
pub fn parse<T: DeserializeOwned>(name: &str, manifest: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format_version: u32,
    }
    let damaged = |error| Error::invalid(format!("{name} is damaged: {error}"));
    let Versioned { format_version } = serde_json::from_slice(manifest).map_err(damaged)?;
    if format_version != FORMAT_VERSION {
        refuse!("the bundle has format {format_version}, and this program reads {FORMAT_VERSION}; upgrade it");
    }
    serde_json::from_slice(manifest).map_err(damaged)
}
