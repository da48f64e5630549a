//! Every model that is trained on Candle. Only this crate and `networks` depend on Candle, and neither knows of cases
//! or services.

mod adam;
pub mod deep_ct;
pub mod dyam;
mod graph;
pub mod mil;
pub mod simta;
mod spill;
pub mod tiles;

pub use spill::{Spill, Spilled};
