//! The operations' kernels for the CPU, over slices. Each output is summed by one thread, in a fixed order.

pub mod activations;
pub mod adam;
pub mod channels;
pub mod convolution;
mod patches;
pub mod pooling;
mod product;
pub mod tokens;
mod winograd;

/// In the widest vector.
const LANES: usize = 16;
/// Roughly, in one thread's share.
const VALUES_AT_ONCE: usize = 32 << 10;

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
