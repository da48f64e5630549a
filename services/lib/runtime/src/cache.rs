//! Blocks kept under a digest of all that they depend on.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use immunofuse_domain::{Block, CaseFile, Error, Extraction, Result};
use immunofuse_proto::{self as proto, ExtractRequest};
use prost::Message;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

use crate::Store;

/// The request's files carry the digests of their contents.
pub fn block_name(revision: u32, request: &ExtractRequest) -> String {
    hex::encode(Sha256::new().chain_update(revision.to_le_bytes()).chain_update(request.encode_to_vec()).finalize())
}

/// A server's cache, within the case of some stored files.
pub async fn stored(store: &Store, files: &[CaseFile], name: &str) -> Result<Option<proto::Block>> {
    Ok(store.get_computed(store.case_of(files)?, name).await?.and_then(|bytes| proto::Block::decode(bytes).ok()))
}

/// A block is good whether or not it can be cached, and the store logs any failure.
pub async fn store(store: &Store, files: &[CaseFile], name: &str, block: &proto::Block) {
    store.put_computed(files, name, block.encode_to_vec()).await.ok();
}

/// Of a file, or of everything in a folder.
fn digest(path: &Path) -> io::Result<String> {
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            let mut file = File::open(entry.path())?;
            while let count @ 1.. = file.read(&mut buffer)? {
                hash.update(&buffer[..count]);
            }
        }
    }
    Ok(hex::encode(hash.finalize()))
}

/// The command line's cache, in a folder that only its owner may read.
pub fn in_folder(
    folder: &Path,
    revision: u32,
    mut by_content: Extraction,
    make: &dyn Fn() -> Result<Block>,
) -> Result<Block> {
    for file in &mut by_content.files {
        (file.digest, file.path) = (Some(file.read(|path| digest(path).map_err(Error::unreadable))?), PathBuf::new());
    }
    let name = block_name(revision, &by_content.into());
    if let Some(cached) = fs::read(folder.join(&name)).ok().and_then(|bytes| proto::Block::decode(&bytes[..]).ok()) {
        return cached.try_into();
    }
    let block = make()?;
    keep_private(folder, &name, &proto::Block::from(block.clone()).encode_to_vec()).map(|()| block)
}

/// The whole file or none of it.
pub fn keep_private(folder: &Path, name: &str, bytes: &[u8]) -> Result<()> {
    let keep = || {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(folder.join(name)).map(drop).map_err(io::Error::from)
    };
    keep().map_err(|error| Error::invalid(format!("the cache {} cannot be written: {error}", folder.display())))
}
