//! Gathers a case's features, and predicts, trains and validates. It reaches the feature services only through the
//! `Extractor` contract, in process for the command line and over gRPC for the server, and parses no file but a
//! cohort's tables and assessments.
//!
//! A prediction is three steps: [`Model::plan`] chooses the files, the caller runs the plan's extractions, and
//! [`Model::predict`] scores. A model with image networks runs them before the
//! extractions. The command line and the server differ only in how they reach the services.

mod access;
pub mod analysis;
mod archive;
mod bundle;
mod calibrator;
mod chest;
mod clients;
mod column;
mod composite;
mod formulas;
mod inputs;
mod instances;
mod jobs;
mod lab_baseline;
mod lesions;
pub mod local;
mod messages;
mod model;
mod model_files;
pub mod patient_report;
mod pictures;
mod plan;
mod population;
mod predictor;
pub mod registry;
mod remote;
mod scaling;
mod scoring;
mod serial;
pub mod service;
pub mod slides;
mod timeline;
mod trained;
mod training;
mod visits;

pub use access::{Asker, ImageAccess, Progress};
pub use bundle::Bundle;
pub use clients::FeatureClients;
pub use model::Model;
pub use model_files::ModelFiles;
pub use training::Cohort;
