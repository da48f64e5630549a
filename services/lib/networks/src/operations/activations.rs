//! Activations other than the ReLU, which is part of `affine`. Candle's are quick enough on a GPU.

use candle_core::{DType, Result, Tensor};

use super::recording::{if_learnt, on_host};
use crate::cpu::activations as cpu;

pub fn gelu(input: &Tensor) -> Result<Tensor> {
    if input.device().is_cuda() {
        return input.gelu_erf();
    }
    on_host([input], input.shape(), |[input]| Ok(cpu::gelu(input)))?.record([input; 3], |[input, ..], _, pulls| {
        let pulled = || on_host([pulls, input], input.shape(), |[pulls, input]| Ok(cpu::through_gelu(pulls, input)));
        Ok([if_learnt(input, pulled)?, None, None])
    })
}

/// With one learnt slope below zero.
pub fn prelu(input: &Tensor, slope: &Tensor) -> Result<Tensor> {
    if input.device().is_cuda() {
        let above = input.relu()?;
        return (input - &above)?.broadcast_mul(slope)? + above;
    }
    let leaked = |values: &Tensor, input: &Tensor, slope: &Tensor| {
        let slope: f32 = slope.reshape(())?.to_scalar()?;
        on_host([values, input], input.shape(), |[values, input]| Ok(cpu::leaked(values, input, slope)))
    };
    leaked(input, input, slope)?.record([input, slope, slope], move |[input, slope, _], _, pulls| {
        let on_slope = on_host([pulls, input], slope.shape(), |[pulls, input]| Ok(vec![cpu::on_slope(pulls, input)]));
        Ok([if_learnt(input, || leaked(pulls, input, slope))?, Some(on_slope?.tensor().to_dtype(DType::F32)?), None])
    })
}

/// The sum of the absolute values.
pub fn summed_sizes(input: &Tensor) -> Result<Tensor> {
    if input.device().is_cuda() {
        return input.abs()?.sum_all();
    }
    let sum = on_host([input], (), |[input]| Ok(vec![cpu::summed_sizes(input) as f32]))?;
    sum.record([input; 3], |[input, ..], _, pull| {
        let pull: f32 = pull.to_scalar()?;
        Ok([if_learnt(input, || on_host([input], input.shape(), |[input]| Ok(cpu::signed(input, pull))))?, None, None])
    })
}
