//! The operations' kernels for an NVIDIA GPU. A convolution unfolds its patches and leaves the product to cuBLAS.

mod launch;

use std::ops::Range;

use candle_core::{D, DType, Result, Tensor};
pub use launch::open;
use launch::{Launch, Sizes};

use crate::geometry::{Grid, Window};
use crate::operations::{Pooling, Step};

/// The most values that are unfolded at once.
const UNFOLDED: usize = 1 << 28;
/// Threads that share one channel's sum.
const SUM_SHARES: usize = 512;

/// Ranges of the window's positions whose patches are few enough to unfold.
fn shares(grid: &Grid) -> impl Iterator<Item = Range<usize>> + use<> {
    let (positions, step) = (grid.positions(), (UNFOLDED / grid.patch_length()).max(1));
    (0..positions).step_by(step).map(move |first| first..positions.min(first + step))
}

fn rows(matrix: &Tensor, width: usize, rows: &Range<usize>) -> Result<Tensor> {
    matrix.reshape(((), width))?.narrow(0, rows.start, rows.len())
}

/// A row for each patch.
fn unfold(input: &Tensor, grid: &Grid, positions: &Range<usize>) -> Result<Tensor> {
    if grid.window == Window::POINT {
        return rows(input, grid.channels, positions);
    }
    Launch::new("unfold", &[input], Sizes::of(grid, positions)).giving((positions.len(), grid.patch_length()))
}

pub fn convolve(input: &Tensor, weights: &Tensor, grid: &Grid) -> Result<Tensor> {
    let weights = weights.reshape((grid.patch_length(), ()))?;
    let parts: Vec<Tensor> =
        shares(grid).map(|some| unfold(input, grid, &some)?.matmul(&weights)).collect::<Result<_>>()?;
    Tensor::cat(&parts, 0)?.reshape(grid.output_shape(weights.dim(1)?))
}

pub fn spread(pulls: &Tensor, weights: &Tensor, grid: &Grid) -> Result<Tensor> {
    let (weights, mut sum) = (weights.reshape((grid.patch_length(), ()))?.t()?, None::<Tensor>);
    for some in shares(grid) {
        let patches = rows(pulls, weights.dim(0)?, &some)?.matmul(&weights)?;
        let inputs = Vec::from_iter([&patches].into_iter().chain(&sum));
        sum = Some(Launch::new("fold", &inputs, Sizes::of(grid, &some)).giving(grid.input_shape())?);
    }
    sum.ok_or_else(|| candle_core::Error::msg("a batch is empty"))
}

pub fn correlate(input: &Tensor, pulls: &Tensor, grid: &Grid) -> Result<Tensor> {
    let outputs = pulls.dim(D::Minus1)?;
    let part = |some: Range<usize>| unfold(input, grid, &some)?.t()?.matmul(&rows(pulls, outputs, &some)?);
    shares(grid).map(part).reduce(|sum, part| sum? + part?).unwrap_or_else(|| candle_core::bail!("a batch is empty"))
}

fn pooling_sizes(grid: &Grid, pooling: Pooling) -> Sizes {
    Sizes { flag: (pooling == Pooling::Max).into(), ..Sizes::of(grid, &(0..grid.positions())) }
}

pub fn pool(input: &Tensor, grid: &Grid, pooling: Pooling) -> Result<Tensor> {
    Launch::new("pool", &[input], pooling_sizes(grid, pooling)).giving(grid.output_shape(grid.channels))
}

/// From the input, the output and the pulls.
pub fn unpool(tensors: [&Tensor; 3], grid: &Grid, pooling: Pooling) -> Result<Tensor> {
    Launch::new("unpool", &tensors, pooling_sizes(grid, pooling)).giving(grid.input_shape())
}

pub fn affine(input: &Tensor, pair: &Tensor, added: Option<&Tensor>, relu: bool) -> Result<Tensor> {
    let sizes = Sizes { flag: relu.into(), ..Sizes::grouped(input, pair.dim(1)?)? };
    Launch::new("affine", &Vec::from_iter([input, pair].into_iter().chain(added)), sizes).giving(input.shape())
}

/// Shares are summed apart and then together, because atomic additions would differ from run to run.
pub fn sums(one: &Tensor, other: &Tensor, groups: usize) -> Result<Tensor> {
    let (sizes, channels) = (Sizes::grouped(one, groups)?, one.dim(D::Minus1)?);
    let shares = SUM_SHARES.min(sizes.positions as usize);
    let sizes = Sizes { flag: shares as i32, ..sizes };
    Launch::new("sums", &[one, other], sizes).giving_as((2, groups, shares, channels), DType::F64)?.sum(2)
}

pub fn gate(pulls: &Tensor, output: &Tensor) -> Result<Tensor> {
    Launch::new("gate", &[pulls, output], Sizes::grouped(pulls, 1)?).giving(pulls.shape())
}

/// The new weights, from the old, their gradient and the moments, which it updates.
pub fn adam(tensors: [&Tensor; 3], step: Step) -> Result<Tensor> {
    Launch::new("adam", &tensors, Sizes { step, ..Sizes::grouped(tensors[0], 1)? }).giving(tensors[0].shape())
}
