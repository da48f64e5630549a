//! What every service needs in order to run: the object store, a bounded compute pool, authenticated gRPC, telemetry
//! and shutdown. It knows no file format and no model.

pub mod cache;
mod compute;
pub mod features;
mod feed;
pub mod grpc;
mod process;
mod store;
pub mod telemetry;
mod tenant;
mod trust;

pub use compute::Compute;
pub use feed::{Feed, Feeder};
pub use process::{create_private_folder, parsed_setting, setting, shutdown_on_signal, switch};
pub use store::{Located, Store, Stored, Stores};
pub use tenant::Tenant;
pub use trust::{Trust, check_plaintext, is_loopback};
