//! The object store. All of a case lies under one prefix, so that erasure reaches what was computed from it.
//!
//!     cases/CASE/files/FILE     an upload; a cohort's tables lie likewise under its id
//!     cases/CASE/blocks/DIGEST  cached features and embeddings, and pictures
//!     models/NAME/...           a bundle
//!     tile-models/NAME/...      a tile model

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use immunofuse_domain::{CaseFile, Error, Result, refuse};
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::create_private_folder;

#[derive(Debug, Clone)]
pub struct Store {
    root: PathBuf,
    objects: Arc<LocalFileSystem>,
}

pub struct Stored {
    pub sha256: String,
    pub bytes: u64,
}

fn failed(error: impl std::fmt::Display) -> Error {
    tracing::error!(%error, "the store failed");
    Error::unavailable("the file store cannot be used; the server's log says why")
}

fn unless_gone(removal: std::io::Result<()>) -> Result<()> {
    match removal {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(failed(error)),
        _ => Ok(()),
    }
}

impl Store {
    pub fn open(data_dir: &Path) -> Result<Self> {
        let root = data_dir.join("store");
        let unusable =
            |error: &dyn std::fmt::Display| Error::invalid(format!("{} cannot be used: {error}", root.display()));
        create_private_folder(&root).map_err(|error| unusable(&error))?;
        let objects = LocalFileSystem::new_with_prefix(&root).map_err(|error| unusable(&error))?.with_fsync(true);
        Ok(Self { root, objects: Arc::new(objects) })
    }

    pub fn file_key(case: Uuid, file: Uuid) -> String {
        format!("cases/{case}/files/{file}")
    }

    /// The case that an upload's key belongs to, and where it can be read. No other key is accepted, so a caller
    /// cannot name a path of its own.
    pub fn locate_file(&self, key: &Path) -> Result<(Uuid, PathBuf)> {
        let parts: Vec<_> = key.to_str().unwrap_or_default().split('/').collect();
        match parts[..] {
            ["cases", case, "files", file] if let (Ok(case), Ok(file)) = (case.parse(), file.parse()) => {
                Ok((case, self.root.join(Self::file_key(case, file))))
            }
            _ => refuse!("a file's key must be cases/CASE/files/FILE"),
        }
    }

    /// Streams a body to durable storage while hashing it. If the body fails, nothing is kept.
    pub async fn write<E: From<Error>>(
        &self,
        key: &str,
        body: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<Stored, E> {
        let objects: Arc<dyn ObjectStore> = self.objects.clone();
        let mut writer = BufWriter::new(objects, Key::from(key)).with_max_concurrency(2);
        let (mut body, mut hash, mut bytes) = (std::pin::pin!(body), Sha256::new(), 0);
        // Dropping an unfinished writer removes its staged file.
        while let Some(chunk) = body.next().await.transpose()? {
            hash.update(&chunk);
            bytes += chunk.len() as u64;
            writer.put(chunk).await.map_err(failed)?;
        }
        tokio::io::AsyncWriteExt::shutdown(&mut writer).await.map_err(failed)?;
        Ok(Stored { sha256: hex::encode(hash.finalize()), bytes })
    }

    pub async fn put(&self, key: &str, bytes: Vec<u8>) -> Result<()> {
        self.objects.put(&Key::from(key), bytes.into()).await.map(drop).map_err(failed)
    }

    pub async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        match self.objects.get(&Key::from(key)).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => found.map_err(failed)?.bytes().await.map(Some).map_err(failed),
        }
    }

    /// The names directly under a prefix, in order.
    pub async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let listing = self.objects.list_with_delimiter(Some(&Key::from(prefix))).await.map_err(failed)?;
        Ok(listing.common_prefixes.iter().filter_map(Key::filename).map(str::to_owned).collect())
    }

    /// Removes one file and the features of its case, or with no file the whole case.
    pub async fn erase(&self, case: Uuid, file: Option<Uuid>) -> Result<()> {
        match file {
            Some(file) => self.discard(case, file).await.and(self.erase_blocks(case).await),
            // The whole folder goes, because a listing would miss an upload that a crash left half written.
            None => unless_gone(tokio::fs::remove_dir_all(self.root.join(format!("cases/{case}"))).await),
        }
    }

    /// Removes an upload that nothing was computed from.
    pub async fn discard(&self, case: Uuid, file: Uuid) -> Result<()> {
        unless_gone(tokio::fs::remove_file(self.root.join(Self::file_key(case, file))).await)
    }

    /// The one case that some stored files are of.
    pub fn case_of(&self, files: &[CaseFile]) -> Result<Uuid> {
        let mut cases: Vec<Uuid> =
            files.iter().map(|file| Ok(self.locate_file(&file.path)?.0)).collect::<Result<_>>()?;
        cases.dedup();
        match cases[..] {
            [case] => Ok(case),
            _ => refuse!("an extraction needs the files of exactly one case"),
        }
    }

    fn block_key(case: Uuid, name: &str) -> String {
        format!("cases/{case}/blocks/{name}")
    }

    /// Keeps what was computed from some stored files. An erasure that ran meanwhile is not undone by it.
    pub async fn put_computed(&self, files: &[CaseFile], name: &str, bytes: Vec<u8>) -> Result<()> {
        let case = self.case_of(files)?;
        self.put(&Self::block_key(case, name), bytes).await?;
        match files.iter().all(|file| self.locate_file(&file.path).is_ok_and(|(_, path)| path.exists())) {
            true => Ok(()),
            false => self.erase_blocks(case).await,
        }
    }

    pub async fn get_computed(&self, case: Uuid, name: &str) -> Result<Option<Bytes>> {
        self.get(&Self::block_key(case, name)).await
    }

    pub fn checkpoint_key(training: &str, network: &str) -> String {
        format!("checkpoints/{training}/{network}")
    }

    pub async fn erase_checkpoints(&self, training: &str) -> Result<()> {
        unless_gone(tokio::fs::remove_dir_all(self.root.join(Self::checkpoint_key(training, ""))).await)
    }

    async fn erase_blocks(&self, case: Uuid) -> Result<()> {
        unless_gone(tokio::fs::remove_dir_all(self.root.join(Self::block_key(case, ""))).await)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_broken_upload_leaves_nothing_and_a_key_cannot_leave_the_store() {
        let folder = tempfile::tempdir().unwrap();
        let (store, key) = (Store::open(folder.path()).unwrap(), Store::file_key(Uuid::nil(), Uuid::max()));
        let chunks = |last: Result<Bytes>| futures::stream::iter([Ok(Bytes::from("ab")), last]);
        assert!(store.write(&key, chunks(Err(Error::invalid("cut")))).await.is_err());
        assert_eq!(store.get(&key).await, Ok(None));

        let stored = store.write(&key, chunks(Ok("c".into()))).await.unwrap();
        // FIPS 180-4's example.
        assert_eq!(stored.sha256, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
        assert_eq!(std::fs::read(store.locate_file(Path::new(&key)).unwrap().1).unwrap(), b"abc");
        assert!(store.locate_file(Path::new("cases/../files/..")).is_err());
    }
}
