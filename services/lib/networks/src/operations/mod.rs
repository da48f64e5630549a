//! Differentiable operations on either device.

mod channels;
mod convolution;
mod pooling;
mod recording;
mod tokens;

pub use channels::{Statistics, affine, standardising};
pub use convolution::{FixedConvolution, convolve, convolve_transposed};
pub use pooling::{Pooling, pool, spatial_mean};
pub use tokens::{layer_norm, softmax};
