//! Scaling and normalisation, channel by channel. A *pair* is a tensor of 2 x groups x channels, where the groups
//! divide the batch: a scale and a shift, or two sums.

use candle_core::{D, DType, Device, Result, Tensor, bail};

use super::recording::{Computed, if_learnt, on_host};
use crate::cpu::channels as cpu;
use crate::gpu;

fn scaled(input: &Tensor, pair: &Tensor, added: Option<&Tensor>, relu: bool) -> Result<Computed> {
    let (two, groups, channels) = pair.dims3()?;
    let fits = added.is_none_or(|added| added.shape() == input.shape()) && input.dim(0)?.is_multiple_of(groups);
    if !fits || [two, channels] != [2, input.dim(D::Minus1)?] {
        bail!("a scale and shift of {:?}, or a residual, do not fit {:?}", pair.shape(), input.shape());
    }
    match input.device() {
        Device::Cpu => on_host([input, pair, added.unwrap_or(pair)], input.shape(), |[input, pair, residual]| {
            Ok(cpu::affine(input, pair.split_at(groups * channels).into(), added.map(|_| residual), channels, relu))
        }),
        _ => gpu::affine(input, pair, added, relu).map(Computed::Gpu),
    }
}

/// By a pair's scale alone.
pub(super) fn rescaled(input: &Tensor, pair: &Tensor) -> Result<Computed> {
    let scale = pair.detach().get(0)?;
    scaled(input, &Tensor::stack(&[&scale, &scale.zeros_like()?], 0)?, None, false)
}

/// Of the products, and of the first alone, in double precision.
pub(super) fn sums(one: &Tensor, other: &Tensor, groups: usize) -> Result<Computed> {
    let channels = one.dim(D::Minus1)?;
    match one.device() {
        Device::Cpu => {
            on_host([one, other], (2, groups, channels), |[one, other]| Ok(cpu::sums(one, other, groups, channels)))
        }
        _ => gpu::sums(one, other, groups).map(Computed::Gpu),
    }
}

pub(super) fn gate(pulls: &Tensor, output: &Tensor) -> Result<Tensor> {
    match pulls.device() {
        Device::Cpu => on_host([pulls, output], pulls.shape(), |[pulls, output]| Ok(cpu::gate(pulls, output)))
            .map(Computed::tensor),
        _ => gpu::gate(pulls, output),
    }
}

/// The input times a pair's scale, plus its shift and any residual, and then perhaps a ReLU.
pub fn affine(input: &Tensor, pair: &Tensor, residual: Option<&Tensor>, relu: bool) -> Result<Tensor> {
    let (inputs, has_residual) = ([input, pair, residual.unwrap_or(pair)], residual.is_some());
    scaled(input, pair, residual, relu)?.record(inputs, move |[input, pair, _], output, pulls| {
        let pulls = if relu { gate(pulls, output)? } else { pulls.clone() };
        let on_input = if_learnt(input, || rescaled(&pulls, pair))?;
        let on_pair = if_learnt(pair, || sums(&pulls, input, pair.dim(1)?))?;
        Ok([on_input, on_pair.map(|sums| sums.to_dtype(DType::F32)).transpose()?, has_residual.then_some(pulls)])
    })
}

/// Each channel's mean and variance, with a row for each group.
pub struct Statistics {
    pub mean: Tensor,
    pub variance: Tensor,
}

impl Statistics {
    /// One group is batch normalisation, and one for each item is instance normalisation.
    pub fn of(input: &Tensor, groups: usize) -> Result<Self> {
        if !input.dim(0)?.is_multiple_of(groups) {
            bail!("{groups} groups do not divide {:?}", input.shape());
        }
        let totals = sums(input, input, groups)?.record([input; 3], |[input, ..], _, pulls| {
            let pair = Tensor::stack(&[(pulls.get(0)? * 2.0)?, pulls.get(1)?], 0)?.to_dtype(DType::F32)?;
            Ok([if_learnt(input, || scaled(input, &pair, None, false))?, None, None])
        })?;
        let means = (totals / (input.elem_count() / groups / input.dim(D::Minus1)?) as f64)?;
        let variance = (means.get(0)? - means.get(1)?.sqr()?)?.to_dtype(DType::F32)?;
        Ok(Self { mean: means.get(1)?.to_dtype(DType::F32)?, variance })
    }
}

/// The pair that takes values with these statistics to a learnt deviation and mean, for [`affine`].
pub fn standardising(statistics: &Statistics, [deviation, mean]: [&Tensor; 2], epsilon: f64) -> Result<Tensor> {
    let scale = deviation.broadcast_div(&(&statistics.variance + epsilon)?.sqrt()?)?;
    let shift = mean.broadcast_sub(&(&statistics.mean * &scale)?)?;
    Tensor::stack(&[scale, shift], 0)
}
