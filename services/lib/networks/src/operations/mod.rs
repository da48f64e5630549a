//! Differentiable operations on either device.

mod activations;
mod adam;
mod channels;
mod convolution;
mod joining;
mod pooling;
mod recording;
mod tokens;

pub use activations::{gelu, prelu, summed_sizes};
pub use adam::Adam;
pub(crate) use adam::Step;
pub use channels::{Statistics, affine, standardising};
pub use convolution::{FixedConvolution, convolve, convolve_scaled, convolve_transposed};
pub use joining::concatenate;
pub use pooling::{Pooling, pool, spatial_mean};
pub use tokens::{layer_norm, softmax};
