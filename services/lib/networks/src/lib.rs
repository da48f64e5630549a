//! Image networks on Candle: the operations that it lacks or gets wrong, the encoders built on them, and the device
//! that they run on. It knows nothing of cases or services.
//!
//! Tensors are channels-last: a batch, up to three spatial axes, and channels. Weights are the kernel's axes, inputs and
//! outputs. On the CPU a result has the same bits in any batch and on any number of threads.

mod cpu;
pub mod device;
pub mod encoders;
mod geometry;
#[cfg_attr(not(feature = "cuda"), path = "gpu/absent.rs")]
mod gpu;
mod layer;
pub mod operations;
mod weights;

pub use geometry::Window;

#[cfg(test)]
mod tests;
