//! Differentiable operations on either device.

mod adam;
mod channels;
mod convolution;
mod pooling;
mod recording;
mod tokens;

pub use adam::Adam;
pub(crate) use adam::Step;
pub use channels::{Statistics, affine, standardising};
pub use convolution::{FixedConvolution, convolve, convolve_scaled, convolve_transposed};
pub use pooling::{Pooling, pool, spatial_mean};
pub use tokens::{gelu, layer_norm, softmax};
