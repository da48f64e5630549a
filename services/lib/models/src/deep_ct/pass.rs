//! One run through a network. Each layer finds its weights by name, so a network is a plain function.

use candle_core::{D, Device, Result, Tensor, bail};
use immunofuse_networks::Window;
use immunofuse_networks::operations::{
    Statistics, affine, convolve, convolve_scaled, convolve_transposed, prelu, standardising,
};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::weights::{STATISTICS, Weights};

/// PyTorch's defaults.
const EPSILON: f64 = 1e-5;
const MOMENTUM: f64 = 0.1;
const FIRST_SLOPE: f32 = 0.25;

pub enum Mode {
    Predicting,
    /// Likewise, and a weight that is not there yet is drawn as PyTorch would.
    Creating(ChaCha8Rng),
    /// With dropout, and each batch's own statistics.
    Training {
        random: ChaCha8Rng,
        earlier_steps: usize,
    },
}

#[derive(Clone, Copy)]
enum Start {
    /// Uniform within 1 over the root of this many inputs.
    Random(usize),
    /// One value for each row.
    Rows(&'static [f32]),
}

pub struct Pass {
    pub weights: Weights,
    mode: Mode,
    device: Device,
}

impl Pass {
    pub fn new(weights: &Weights, mode: Mode, device: &Device) -> Self {
        Self { weights: weights.clone(), mode, device: device.clone() }
    }

    fn take(&mut self, name: String, dims: &[usize], start: Start) -> Result<Tensor> {
        let random = match (self.weights.0.get(&name), &mut self.mode) {
            (Some(tensor), _) if tensor.dims() == dims => return Ok(tensor.clone()),
            (None, Mode::Creating(random)) => random,
            _ => bail!("there is no {name} of {dims:?}"),
        };
        let count = dims.iter().product();
        let values = (0..count).map(|place: usize| match start {
            Start::Random(inputs) => random.random_range(-1.0..1.0) / (inputs as f32).sqrt(),
            Start::Rows(rows) => rows[place * rows.len() / count],
        });
        let tensor = Tensor::from_vec(values.collect(), dims, &self.device)?;
        self.weights.0.insert(name, tensor.clone());
        Ok(tensor)
    }

    fn kernel(&mut self, name: &str, widths: [usize; 2], window: Window) -> Result<Tensor> {
        let start = Start::Random(window.kernel.iter().product::<usize>() * widths[0]);
        self.take(format!("{name}.weight"), &[&window.kernel[..], &widths].concat(), start)
    }

    /// With no bias, which a normalisation after it would cancel.
    pub fn convolve(&mut self, name: &str, input: &Tensor, outputs: usize, window: Window) -> Result<Tensor> {
        convolve(input, &self.kernel(name, [input.dim(D::Minus1)?, outputs], window)?, window)
    }

    /// With a bias, and perhaps a ReLU.
    pub fn biased(&mut self, name: &str, input: &Tensor, outputs: usize, window: Window, relu: bool) -> Result<Tensor> {
        let kernel = self.kernel(name, [input.dim(D::Minus1)?, outputs], window)?;
        let bias = self.take(format!("{name}.bias"), &[1, outputs], Start::Random(kernel.elem_count() / outputs))?;
        convolve_scaled(input, &kernel, &Tensor::stack(&[&bias.ones_like()?, &bias], 0)?, window, relu)
    }

    /// A transposed convolution to twice the size.
    pub fn enlarge(&mut self, name: &str, input: &Tensor, outputs: usize, window: Window) -> Result<Tensor> {
        let (_, depth, height, width, inputs) = input.dims5()?;
        let kernel = self.kernel(name, [outputs, inputs], window)?;
        convolve_transposed(input, &kernel, window, &[depth, height, width].map(|side| 2 * side))
    }

    pub fn batch_norm(&mut self, name: &str, input: &Tensor, relu: bool) -> Result<Tensor> {
        let (channels, stored) = (input.dim(D::Minus1)?, format!("{name}.{STATISTICS}"));
        let deviation = self.take(format!("{name}.weight"), &[1, channels], Start::Rows(&[1.0]))?;
        let mean = self.take(format!("{name}.bias"), &[1, channels], Start::Rows(&[0.0]))?;
        let running = self.take(stored.clone(), &[2, 1, channels], Start::Rows(&[0.0, 1.0]))?;
        let mut statistics = Statistics { mean: running.get(0)?, variance: running.get(1)? };
        if let Mode::Training { earlier_steps, .. } = self.mode {
            statistics = Statistics::of(input, 1)?;
            let count = (input.elem_count() / channels) as f64;
            let unbiased = (statistics.variance.detach() * (count / (count - 1.0).max(1.0)))?;
            // At first a plain mean, or a short training would end with the starting values still in it.
            let share = MOMENTUM.max(1.0 / (earlier_steps + 1) as f64);
            let seen = Tensor::stack(&[statistics.mean.detach(), unbiased], 0)?;
            self.weights.0.insert(stored, ((running * (1.0 - share))? + (seen * share)?)?);
        }
        affine(input, &standardising(&statistics, [&deviation, &mean], EPSILON)?, None, relu)
    }

    pub fn instance_norm(&self, input: &Tensor) -> Result<Tensor> {
        let statistics = Statistics::of(input, input.dim(0)?)?;
        let [one, zero] = [statistics.mean.ones_like()?, statistics.mean.zeros_like()?];
        affine(input, &standardising(&statistics, [&one, &zero], EPSILON)?, None, false)
    }

    pub fn prelu(&mut self, name: &str, input: &Tensor) -> Result<Tensor> {
        prelu(input, &self.take(format!("{name}.slope"), &[1], Start::Rows(&[FIRST_SLOPE]))?)
    }

    /// Of whole channels.
    pub fn dropout(&mut self, input: &Tensor, share: f32) -> Result<Tensor> {
        let (Mode::Training { random, .. }, true) = (&mut self.mode, share > 0.0) else { return Ok(input.clone()) };
        let dims = (2, input.dim(0)?, input.dim(D::Minus1)?);
        let mut pair = vec![0.0; 2 * dims.1 * dims.2];
        pair[..dims.1 * dims.2].fill_with(|| f32::from(random.random::<f32>() >= share) / (1.0 - share));
        affine(input, &Tensor::from_vec(pair, dims, &self.device)?, None, false)
    }
}
