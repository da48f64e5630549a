//! The object store. Each tenant has a folder, and within it all of a case lies under one prefix, so that erasure
//! reaches what was computed from it.
//!
//!     cases/CASE/files/FILE        an upload; a cohort's tables lie likewise under its id
//!     cases/CASE/files/FILE/N      or its parts. They are only added to, and `FILE:COUNT` names the first so many
//!     cases/CASE/uploads/ID/...    what has come of a resumable upload
//!     cases/CASE/blocks/DIGEST     cached features and embeddings, and pictures
//!     cases/COHORT/checkpoints/... networks of a training that has not finished
//!     incoming/ID                  a file or parts, for as long as one request
//!     models/NAME/VERSION/...      a bundle
//!     tile-models/NAME/...         a tile model

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt};
use immunofuse_domain::{CaseFile, Error, Result, refuse};
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt, PutMode};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio_util::io::ReaderStream;
use uuid::Uuid;
use walkdir::WalkDir;

use crate::{Tenant, create_private_folder};

const INCOMING: &str = "incoming";
const READ_BYTES: usize = 1 << 20;

/// Every tenant's. Nothing in it can be read but through [`Stores::of`].
#[derive(Debug, Clone)]
pub struct Stores {
    root: Arc<Path>,
    objects: Arc<LocalFileSystem>,
}

#[derive(Debug, Clone)]
pub struct Store {
    all: Stores,
    pub tenant: Tenant,
}

pub struct Stored {
    pub sha256: String,
    pub bytes: u64,
}

/// An upload, where this process can read it.
pub struct Located {
    pub case: Uuid,
    pub path: PathBuf,
    parts: Option<u32>,
}

fn failed(error: impl std::fmt::Display) -> Error {
    tracing::error!(%error, "the store failed");
    Error::unavailable("the file store cannot be used; the server's log says why")
}

async fn remove(path: &Path) -> Result<()> {
    // A whole folder goes, because a listing would miss an upload that a crash left half written.
    let removal =
        if path.is_dir() { tokio::fs::remove_dir_all(path).await } else { tokio::fs::remove_file(path).await };
    match removal {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(failed(error)),
        _ => Ok(()),
    }
}

impl Stores {
    pub fn open(data_dir: &Path) -> Result<Self> {
        let root = data_dir.join("store");
        let open = || -> io::Result<_> {
            create_private_folder(&root)?;
            let objects = Arc::new(LocalFileSystem::new_with_prefix(&root)?.with_fsync(true));
            Ok(Self { root: root.canonicalize()?.into(), objects })
        };
        open().map_err(|error| Error::invalid(format!("{} cannot be used: {error}", root.display())))
    }

    pub fn of(&self, tenant: &Tenant) -> Store {
        Store { all: self.clone(), tenant: tenant.clone() }
    }

    pub fn free_bytes(&self) -> Result<u64> {
        let disk = nix::sys::statvfs::statvfs(&*self.root).map_err(failed)?;
        Ok(disk.blocks_available() * disk.fragment_size())
    }

    /// Removes what requests left behind when their process died.
    pub async fn sweep_incoming(&self, older_than: Duration) -> Result<()> {
        for tenant in std::fs::read_dir(&self.root).map_err(failed)?.flatten() {
            for entry in WalkDir::new(tenant.path().join(INCOMING)).min_depth(1).max_depth(1).into_iter().flatten() {
                let age = entry.metadata().ok().and_then(|metadata| metadata.modified().ok()?.elapsed().ok());
                if age.is_some_and(|age| age > older_than) {
                    remove(entry.path()).await?;
                }
            }
        }
        Ok(())
    }
}

impl Located {
    /// For a file in parts, a folder of links to them, which becomes its path and must outlive its use.
    pub fn gather(&mut self) -> Result<Option<TempDir>> {
        let Some(count) = self.parts else { return Ok(None) };
        let links = tempfile::tempdir().map_err(failed)?;
        for part in 0..count {
            let link = links.path().join(format!("{part:06}"));
            std::os::unix::fs::symlink(self.path.join(part.to_string()), link).map_err(failed)?;
        }
        self.path = links.path().to_owned();
        Ok(Some(links))
    }
}

impl Store {
    pub fn case_key(case: Uuid) -> String {
        format!("cases/{case}")
    }

    pub fn file_key(case: Uuid, file: Uuid) -> String {
        format!("cases/{case}/files/{file}")
    }

    pub fn upload_key(case: Uuid, upload: Uuid) -> String {
        format!("cases/{case}/uploads/{upload}")
    }

    pub fn incoming_key(id: Uuid) -> String {
        format!("{INCOMING}/{id}")
    }

    pub fn checkpoints_key(cohort: Uuid) -> String {
        format!("cases/{cohort}/checkpoints")
    }

    fn block_key(case: Uuid, name: &str) -> String {
        format!("cases/{case}/blocks/{name}")
    }

    /// The library escapes `..`, so no key leaves its tenant's folder.
    fn key(&self, key: &str) -> Key {
        Key::from(format!("{}/{key}", self.tenant))
    }

    fn path(&self, key: &str) -> PathBuf {
        self.all.root.join(self.key(key).as_ref())
    }

    /// No key but an upload's is accepted, so a caller cannot name a path of its own.
    pub fn locate_file(&self, key: &Path) -> Result<Located> {
        let key = key.to_str().unwrap_or_default();
        let (key, parts) = key.split_once(':').map_or((key, None), |(key, count)| (key, Some(count.parse())));
        let case = match Vec::from_iter(key.split('/'))[..] {
            ["cases", case, "files", file] if file.parse::<Uuid>().is_ok() => case.parse().ok(),
            [INCOMING, id] => id.parse().ok(),
            _ => None,
        };
        match (case, parts.transpose()) {
            (Some(case), Ok(parts)) => Ok(Located { case, path: self.path(key), parts }),
            _ => refuse!("a file's key must be cases/CASE/files/FILE or {INCOMING}/ID"),
        }
    }

    /// Streams a body to durable storage while hashing it. If the body fails, nothing is kept.
    pub async fn write<E: From<Error>>(
        &self,
        key: &str,
        body: impl Stream<Item = Result<Bytes, E>>,
    ) -> Result<Stored, E> {
        let objects: Arc<dyn ObjectStore> = self.all.objects.clone();
        let mut writer = BufWriter::new(objects, self.key(key)).with_max_concurrency(2);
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

    pub async fn read(&self, key: &str) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
        let file = tokio::fs::File::open(self.path(key)).await.map_err(failed)?;
        Ok(ReaderStream::with_capacity(file, READ_BYTES).map_err(failed))
    }

    pub async fn put(&self, key: &str, bytes: Vec<u8>) -> Result<()> {
        self.all.objects.put(&self.key(key), bytes.into()).await.map(drop).map_err(failed)
    }

    /// Leaves whatever is there already.
    pub async fn put_first(&self, key: &str, bytes: Vec<u8>) -> Result<()> {
        match self.all.objects.put_opts(&self.key(key), bytes.into(), PutMode::Create.into()).await {
            Err(object_store::Error::AlreadyExists { .. }) => Ok(()),
            put => put.map(drop).map_err(failed),
        }
    }

    /// On one disk this is a link, and takes no space.
    pub async fn copy(&self, from: &str, to: &str) -> Result<()> {
        self.all.objects.copy(&self.key(from), &self.key(to)).await.map_err(failed)
    }

    pub async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        match self.all.objects.get(&self.key(key)).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => found.map_err(failed)?.bytes().await.map(Some).map_err(failed),
        }
    }

    /// The folders directly under a prefix, in order.
    pub async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let listing = self.all.objects.list_with_delimiter(Some(&self.key(prefix))).await.map_err(failed)?;
        Ok(listing.common_prefixes.iter().filter_map(Key::filename).map(str::to_owned).collect())
    }

    /// One object, or all under a prefix.
    pub async fn remove(&self, key: &str) -> Result<()> {
        remove(&self.path(key)).await
    }

    /// Removes one file or upload and the features of its case, or with no file the whole case.
    pub async fn erase(&self, case: Uuid, file: Option<Uuid>) -> Result<()> {
        let Some(file) = file else { return self.remove(&Self::case_key(case)).await };
        self.remove(&Self::file_key(case, file)).await?;
        self.remove(&Self::block_key(case, "")).await
    }

    /// The one case that some stored files are of.
    pub fn case_of(&self, files: &[CaseFile]) -> Result<Uuid> {
        let mut cases: Vec<Uuid> =
            files.iter().map(|file| Ok(self.locate_file(&file.path)?.case)).collect::<Result<_>>()?;
        cases.dedup();
        match cases[..] {
            [case] => Ok(case),
            _ => refuse!("an extraction needs the files of exactly one case"),
        }
    }

    /// Keeps what was computed from some stored files. An erasure that ran meanwhile is not undone by it.
    pub async fn put_computed(&self, files: &[CaseFile], name: &str, bytes: Vec<u8>) -> Result<()> {
        let case = self.case_of(files)?;
        self.put(&Self::block_key(case, name), bytes).await?;
        if !files.iter().all(|file| self.locate_file(&file.path).is_ok_and(|file| file.path.exists())) {
            self.remove(&Self::block_key(case, "")).await?;
            // This succeeds only if the whole case is gone.
            tokio::fs::remove_dir(self.path(&Self::case_key(case))).await.ok();
        }
        Ok(())
    }

    pub async fn get_computed(&self, case: Uuid, name: &str) -> Result<Option<Bytes>> {
        self.get(&Self::block_key(case, name)).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_broken_upload_leaves_nothing_and_a_key_cannot_leave_its_tenant() {
        let folder = tempfile::tempdir().unwrap();
        let (stores, key) = (Stores::open(folder.path()).unwrap(), Store::file_key(Uuid::nil(), Uuid::max()));
        let (store, other) = (stores.of(&Tenant::default()), stores.of(&"other".parse().unwrap()));
        let chunks = |last: Result<Bytes>| futures::stream::iter([Ok(Bytes::from("ab")), last]);
        assert!(store.write(&key, chunks(Err(Error::invalid("cut")))).await.is_err());
        assert_eq!(store.get(&key).await, Ok(None));

        let stored = store.write(&key, chunks(Ok("c".into()))).await.unwrap();
        // FIPS 180-4's example.
        assert_eq!(stored.sha256, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
        assert!(store.locate_file(Path::new("cases/../files/..")).is_err());
        for key in [key.clone(), format!("../default/{key}")] {
            assert_eq!((other.get(&key).await, other.remove(&key).await), (Ok(None), Ok(())));
        }
        assert_eq!(std::fs::read(store.locate_file(Path::new(&key)).unwrap().path).unwrap(), b"abc");
    }

    #[tokio::test]
    async fn a_sweep_takes_only_what_has_been_incoming_for_long() {
        let folder = tempfile::tempdir().unwrap();
        let stores = Stores::open(folder.path()).unwrap();
        let (store, [old, new]) = (stores.of(&Tenant::default()), [Uuid::nil(), Uuid::max()].map(Store::incoming_key));
        for key in [&old, &new] {
            store.put(key, vec![1]).await.unwrap();
        }
        std::fs::File::open(store.path(&old)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        stores.sweep_incoming(Duration::from_hours(1)).await.unwrap();
        assert_eq!([old, new].map(|key| store.path(&key).exists()), [false, true]);
    }
}
