//! Pooling with padding, at any stride. Candle's has neither, and the gradient of its maximum is wrong.

use candle_core::{Device, Result, Tensor};

use super::recording::{Computed, if_learnt, on_host};
use crate::cpu::pooling as cpu;
use crate::geometry::{Grid, Window};
use crate::gpu;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pooling {
    Max,
    /// The padding counts as zeros.
    Mean,
}

pub fn pool(input: &Tensor, window: Window, pooling: Pooling) -> Result<Tensor> {
    let grid = Grid::new(input.dims(), window)?;
    let pooled = match input.device() {
        Device::Cpu => {
            on_host([input], grid.output_shape(grid.channels), |[input]| Ok(cpu::pool(input, &grid, pooling)))
        }
        _ => gpu::pool(input, &grid, pooling).map(Computed::Gpu),
    };
    pooled?.record([input; 3], move |[input, ..], output, pulls| {
        let unpooled = || match input.device() {
            Device::Cpu => on_host([input, output, pulls], input.shape(), |[input, output, pulls]| {
                Ok(cpu::unpool(input, output, pulls, &grid, pooling))
            }),
            _ => gpu::unpool([input, output, pulls], &grid, pooling).map(Computed::Gpu),
        };
        Ok([if_learnt(input, unpooled)?, None, None])
    })
}

/// A row for each item of the batch.
pub fn spatial_mean(input: &Tensor) -> Result<Tensor> {
    let whole = Window { kernel: Grid::new(input.dims(), Window::POINT)?.input, ..Window::POINT };
    pool(input, whole, Pooling::Mean)?.flatten_from(1)
}
