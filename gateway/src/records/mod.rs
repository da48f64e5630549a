//! What is stored, and each operation on it. All SQL is here or in `idempotency`.

pub mod analyses;
pub mod cases;
pub mod cohorts;
pub mod files;
pub mod keys;
pub mod predictions;
pub mod progress;
pub mod site_maps;
