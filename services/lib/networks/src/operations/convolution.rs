//! One convolution for dense layers, images and volumes, and its transpose.

use candle_core::{D, DType, Device, Result, Tensor, bail};

use super::affine;
use super::channels::{gate, rescaled, sums};
use super::recording::{Computed, if_learnt, on_host, with_values};
use crate::cpu::convolution::{self as cpu, Filter, Finish};
use crate::geometry::{Grid, Window};
use crate::gpu;

/// With the number of outputs.
fn grid_for(dims: &[usize], weights: &Tensor, window: Window) -> Result<(Grid, usize)> {
    let (grid, outputs) = (Grid::new(dims, window)?, weights.dim(D::Minus1)?);
    if weights.elem_count() != grid.patch_length() * outputs {
        bail!("weights of {:?} do not fit {window:?} over {dims:?}", weights.shape());
    }
    Ok((grid, outputs))
}

fn gather(input: &Tensor, weights: &Tensor, grid: &Grid) -> Result<Computed> {
    if input.device().is_cuda() {
        return gpu::convolve(&input.detach(), &weights.detach(), grid).map(Computed::Gpu);
    }
    let outputs = weights.dim(D::Minus1)?;
    on_host([input, weights], grid.output_shape(outputs), |[input, weights]| {
        let mut output = vec![0.0; grid.positions() * outputs];
        Filter::new(weights, &grid.window, outputs).apply(input, grid, Finish::default(), &mut output);
        Ok(output)
    })
}

fn spread(pulls: &Tensor, weights: &Tensor, grid: &Grid) -> Result<Computed> {
    match pulls.device() {
        Device::Cpu => {
            on_host([pulls, weights], grid.input_shape(), |[pulls, weights]| cpu::spread(pulls, weights, grid))
        }
        _ => gpu::spread(&pulls.detach(), &weights.detach(), grid).map(Computed::Gpu),
    }
}

fn correlate(input: &Tensor, pulls: &Tensor, weights: &Tensor, grid: &Grid) -> Result<Computed> {
    match input.device() {
        Device::Cpu => {
            on_host([input, pulls], weights.shape(), |[input, pulls]| Ok(cpu::correlate(input, pulls, grid)))
        }
        _ => gpu::correlate(&input.detach(), &pulls.detach(), grid)?.reshape(weights.shape()).map(Computed::Gpu),
    }
}

pub fn convolve(input: &Tensor, weights: &Tensor, window: Window) -> Result<Tensor> {
    let (grid, _) = grid_for(input.dims(), weights, window)?;
    gather(input, weights, &grid)?.record([input, weights, weights], move |[input, weights, _], _, pulls| {
        let on_input = if_learnt(input, || spread(pulls, weights, &grid))?;
        Ok([on_input, if_learnt(weights, || correlate(input, pulls, weights, &grid))?, None])
    })
}

/// A convolution and then [`affine`] of one group. The scale goes into the weights, so that no pass is made over the
/// output for it and nothing between the two is kept.
pub fn convolve_scaled(input: &Tensor, weights: &Tensor, pair: &Tensor, window: Window, relu: bool) -> Result<Tensor> {
    let ((grid, _), folded) = (grid_for(input.dims(), weights, window)?, rescaled(weights, pair)?.tensor());
    let fixed = FixedConvolution::new(&folded, &pair.detach().get(1)?, window, (input.device(), DType::F32))?;
    let output = fixed.computed(&input.detach(), None, relu)?;
    output.record([input, weights, pair], move |[input, weights, pair], output, pulls| {
        let pulls = if relu { gate(pulls, output)? } else { pulls.clone() };
        let on_folded = correlate(input, &pulls, weights, &grid)?.tensor();
        let [products, totals] = [sums(&on_folded, weights, 1)?, sums(&pulls, &pulls, 1)?].map(Computed::tensor);
        let on_pair = Tensor::stack(&[products.get(0)?, totals.get(1)?], 0)?.to_dtype(DType::F32)?;
        let on_input = if_learnt(input, || spread(&pulls, &folded, &grid))?;
        Ok([on_input, if_learnt(weights, || rescaled(&on_folded, pair))?, Some(on_pair)])
    })
}

/// The adjoint of the convolution that takes a batch of this `size` to the input's. Its weights are that
/// convolution's, and so end with the outputs and then the inputs.
pub fn convolve_transposed(input: &Tensor, weights: &Tensor, window: Window, size: &[usize]) -> Result<Tensor> {
    let (grid, inputs) = grid_for(&[&[input.dim(0)?], size, &[weights.dim(D::Minus2)?]].concat(), weights, window)?;
    if grid.output_shape(inputs) != *input.shape() {
        bail!("{window:?} does not take {size:?} to {:?}", input.shape());
    }
    spread(input, weights, &grid)?.record([input, weights, weights], move |[input, weights, _], _, pulls| {
        let on_input = if_learnt(input, || gather(pulls, weights, &grid))?;
        Ok([on_input, if_learnt(weights, || correlate(pulls, input, weights, &grid))?, None])
    })
}

enum Prepared {
    Host(Filter, Vec<f32>),
    /// With a scale of one and the bias.
    Gpu(Tensor),
}

/// A convolution that no longer learns. Its weights are packed once, and on the CPU the bias, a residual and the ReLU
/// are applied as each sum is stored.
pub struct FixedConvolution {
    /// On the CPU, only their shape.
    weights: Tensor,
    window: Window,
    prepared: Prepared,
}

impl FixedConvolution {
    /// From tensors on the CPU or on that device.
    pub fn new(weights: &Tensor, bias: &Tensor, window: Window, (device, precision): (&Device, DType)) -> Result<Self> {
        let bias = bias.flatten_all()?;
        if device.is_cuda() {
            let pair = Tensor::stack(&[&bias.ones_like()?, &bias], 0)?.unsqueeze(1)?.to_device(device)?;
            let weights = weights.contiguous()?.to_device(device)?.to_dtype(precision)?;
            return Ok(Self { weights, window, prepared: Prepared::Gpu(pair) });
        }
        let filter = with_values([weights], |[weights]| Ok(Filter::new(weights, &window, bias.elem_count())))?;
        let weights = Tensor::new(0_f32, device)?.broadcast_as(weights.shape())?;
        Ok(Self { weights, window, prepared: Prepared::Host(filter, bias.to_vec1()?) })
    }

    pub fn forward(&self, input: &Tensor, residual: Option<&Tensor>, relu: bool) -> Result<Tensor> {
        self.computed(input, residual, relu).map(Computed::tensor)
    }

    fn computed(&self, input: &Tensor, residual: Option<&Tensor>, relu: bool) -> Result<Computed> {
        let (grid, outputs) = grid_for(input.dims(), &self.weights, self.window)?;
        let (filter, bias, shape) = match &self.prepared {
            Prepared::Gpu(pair) => {
                return affine(&gpu::convolve(input, &self.weights, &grid)?, pair, residual, relu).map(Computed::Gpu);
            }
            Prepared::Host(filter, bias) => (filter, Some(&bias[..]), grid.output_shape(outputs)),
        };
        let mut output = match residual {
            Some(residual) => residual.reshape(&shape)?.flatten_all()?.to_vec1()?,
            None => vec![0.0; shape.elem_count()],
        };
        on_host([input], shape, |[input]| {
            filter.apply(input, &grid, Finish { bias, adds: residual.is_some(), relu }, &mut output);
            Ok(output)
        })
    }
}
