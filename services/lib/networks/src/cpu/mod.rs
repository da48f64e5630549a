//! The operations' kernels for the CPU, over slices. Each output is summed by one thread, in a fixed order.

pub mod channels;
pub mod convolution;
mod patches;
pub mod pooling;
mod product;
mod winograd;

/// Builds a loop for each of several processors, and runs the one for this.
macro_rules! vectorised {
    ($body:expr) => {
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || $body,
        )
    };
}
use vectorised;
