//! The gateway as its three kinds of client, and a security team, see it.

pub mod access;
pub mod batches;
mod console;
mod erasure;
mod limits;
mod portal;
mod registry;
mod standards;
mod telemetry;
mod transport;
pub mod uploads;
mod webhooks;
