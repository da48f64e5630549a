//! What every service needs in order to run: the object store, a bounded compute pool, gRPC serving and shutdown. It
//! knows no file format and no model.

pub mod cache;
mod compute;
pub mod features;
pub mod grpc;
mod process;
mod store;

pub use compute::Compute;
pub use process::{create_private_folder, shutdown_on_signal, start_logging};
pub use store::{Store, Stored};
