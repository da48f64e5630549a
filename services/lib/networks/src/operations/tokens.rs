//! Operations along the last axis. Candle's fused ones silently pass no gradient.

use candle_core::{D, DType, Device, Result, Tensor};
use candle_nn::ops;

use super::recording::{Computed, on_host};
use crate::cpu::tokens as cpu;

pub fn layer_norm(input: &Tensor, [deviation, mean]: &[Tensor; 2], epsilon: f32) -> Result<Tensor> {
    match [input, deviation, mean].iter().any(|tensor| tensor.track_op()) {
        true => ops::layer_norm_slow(input, deviation, mean, epsilon),
        false => ops::layer_norm(&input.contiguous()?, deviation, mean, epsilon),
    }
}

pub fn softmax(input: &Tensor) -> Result<Tensor> {
    // The CPU's kernel is for single precision. The shift changes no value, and Candle's maximum has a wrong gradient at a tie.
    if input.dtype() == DType::F64 {
        let raised = input.broadcast_sub(&input.detach().max_keepdim(D::Minus1)?)?.exp()?;
        return raised.broadcast_div(&raised.sum_keepdim(D::Minus1)?);
    }
    let width = input.dim(D::Minus1)?;
    let shares = match input.device() {
        Device::Cpu => on_host([input], input.shape(), |[scores]| Ok(cpu::softmax(scores, width))),
        _ => ops::softmax_last_dim(&input.detach().contiguous()?).map(Computed::Gpu),
    };
    shares?.record([input; 3], |_, shares, pulls| {
        let common = (pulls * shares)?.sum_keepdim(D::Minus1)?;
        Ok([Some((pulls.broadcast_sub(&common)? * shares)?), None, None])
    })
}
