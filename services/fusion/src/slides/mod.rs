//! Tile networks at work on slides. Pathology cuts the tiles and streams them here, where the networks and the GPU are.

mod classifier;
mod embedding;
mod imaging;
pub mod labelled;
mod pictures;
mod remote;
mod tile_model;
mod trainer;

pub(crate) use classifier::{Classifier, Pinned};
pub(crate) use embedding::Tiles;
pub(crate) use imaging::{Imaging, Sampling};
use immunofuse_domain::{Block, CaseFile, Recipe, Result, Tensor};
pub use immunofuse_networks::encoders::Asker;
pub(crate) use remote::Remote;
pub use tile_model::{TileModel, TilePrediction};
pub(crate) use trainer::Trainer;

/// Told what is being done, and what share of it is.
pub type Progress = fn(&str, f64);

/// How slides and tile models are reached: in process for the command line, and by gRPC and the store for a server.
pub trait SlideAccess: Sync {
    fn extract(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block>;

    fn stream(&self, recipe: &Recipe, files: &[CaseFile], sink: &mut dyn FnMut(Tensor) -> Result<()>) -> Result<()>;

    /// What `make` gave before for this recipe and these files, or else what it gives now.
    fn cached(&self, recipe: &Recipe, files: &[CaseFile], make: &dyn Fn() -> Result<Block>) -> Result<Block>;

    fn wants_pictures(&self) -> bool;

    /// Keeps a picture that was made from these files.
    fn keep_picture(&self, files: &[CaseFile], name: &str, png: Vec<u8>) -> Result<()>;

    fn tile_model(&self, name: &str) -> Result<TileModel>;

    fn asker(&self) -> Asker;

    fn progress(&self) -> Progress;
}
