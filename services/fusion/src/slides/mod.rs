//! Tile networks at work on slides. Pathology cuts the tiles and streams them here, where the networks and the GPU are.

mod classifier;
mod embedding;
mod imaging;
pub mod labelled;
mod pictures;
mod tile_model;
mod trainer;

pub(crate) use classifier::{Classifier, Pinned};
pub(crate) use embedding::Tiles;
pub(crate) use imaging::{Imaging, Sampling};
pub use tile_model::{TileModel, TilePrediction};
pub(crate) use trainer::Trainer;
