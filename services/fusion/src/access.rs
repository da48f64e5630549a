//! What image networks need of the world around them.

use immunofuse_domain::{Block, CaseFile, Recipe, Result, Tensor};
pub use immunofuse_networks::encoders::Asker;

use crate::slides::TileModel;

/// Told what is being done, and what share of it is.
pub type Progress = fn(&str, f64);

/// How images, tile models and checkpoints are reached: in process for the command line, and by gRPC and the store for a server.
pub trait ImageAccess: Sync {
    /// By the service of the first file.
    fn extract(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block>;

    fn stream(&self, recipe: &Recipe, files: &[CaseFile], sink: &mut dyn FnMut(Tensor) -> Result<()>) -> Result<()>;

    /// What `make` gave before for this recipe and these files, or else what it gives now.
    fn cached(&self, recipe: &Recipe, files: &[CaseFile], make: &dyn Fn() -> Result<Block>) -> Result<Block>;

    fn wants_pictures(&self) -> bool;

    /// Keeps a picture that was made from these files.
    fn keep_picture(&self, files: &[CaseFile], name: &str, png: Vec<u8>) -> Result<()>;

    /// One that was kept.
    fn picture(&self, files: &[CaseFile], name: &str) -> Result<Option<Vec<u8>>>;

    fn tile_model(&self, name: &str) -> Result<TileModel>;

    /// Of one network, within a training whose name is a digest of all that it depends on.
    fn checkpoint(&self, training: &str, network: &str) -> Result<Option<Vec<u8>>>;

    fn keep_checkpoint(&self, training: &str, network: &str, bytes: Vec<u8>) -> Result<()>;

    fn drop_checkpoints(&self, training: &str) -> Result<()>;

    fn asker(&self) -> Asker;

    fn progress(&self) -> Progress;
}
