//! Operations along the last axis. Candle's fused ones silently pass no gradient, so only a constant goes through them.

use candle_core::{D, Result, Tensor};
use candle_nn::ops;

pub fn layer_norm(input: &Tensor, [deviation, mean]: &[Tensor; 2], epsilon: f32) -> Result<Tensor> {
    match [input, deviation, mean].iter().any(|tensor| tensor.track_op()) {
        true => ops::layer_norm_slow(input, deviation, mean, epsilon),
        false => ops::layer_norm(&input.contiguous()?, deviation, mean, epsilon),
    }
}

pub fn softmax(input: &Tensor) -> Result<Tensor> {
    match input.track_op() {
        // The shift changes no value, and the gradient of Candle's maximum is wrong at a tie.
        true => {
            let raised = input.broadcast_sub(&input.detach().max_keepdim(D::Minus1)?)?.exp()?;
            raised.broadcast_div(&raised.sum_keepdim(D::Minus1)?)
        }
        false => ops::softmax_last_dim(&input.contiguous()?),
    }
}
