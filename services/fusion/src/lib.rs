//! Gathers a case's features, and predicts, trains and validates. It reaches the feature services only through the
//! `Extractor` contract, in process for the command line and over gRPC for the server, and reads no clinical file.
//!
//! A prediction is three steps: [`Model::plan`] chooses the baseline files, the caller runs the plan's extractions, and
//! [`Model::predict`] scores. The command line and the server differ only in the second.

mod bundle;
mod clients;
mod formulas;
mod inputs;
mod lab_baseline;
pub mod local;
mod model;
mod plan;
mod population;
pub mod registry;
mod scaling;
pub mod service;
mod trained;
pub mod training;

pub use bundle::Bundle;
pub use clients::FeatureClients;
pub use model::Model;
pub use population::{Population, major_stage};
