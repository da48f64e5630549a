//! A convolution or dense layer with what follows it: a normalisation or bias, a residual and a ReLU.

use candle_core::{Result, Tensor};

use crate::geometry::Window;
use crate::operations::{FixedConvolution, Statistics, affine, convolve, convolve_scaled, standardising};
use crate::weights::{Mode, Role, Weights};

/// The scale and shift of each output.
enum Adjustment {
    /// With the statistics that it was stored with. A batch's own would make a tile's score depend on its neighbours, and
    /// training on how far a GPU's memory had shrunk the batch.
    Norm(Statistics, [Tensor; 2], f64),
    Bias(Tensor),
}

impl Adjustment {
    fn pair(&self) -> Result<Tensor> {
        match self {
            Self::Norm(statistics, learnt, epsilon) => standardising(statistics, learnt.each_ref(), *epsilon),
            Self::Bias(bias) => Tensor::stack(&[&bias.ones_like()?, bias], 0)?.unsqueeze(1),
        }
    }
}

enum Form {
    Fixed(FixedConvolution),
    Learning(Tensor, Window, Adjustment),
}

pub struct Layer(Form);

impl Layer {
    fn new(weights: &Weights, kernel: Tensor, window: Window, adjustment: Adjustment) -> Result<Self> {
        let Mode::Fixed(precision) = weights.mode else { return Ok(Self(Form::Learning(kernel, window, adjustment))) };
        let pair = adjustment.pair()?;
        let kernel = kernel.broadcast_mul(&pair.get(0)?)?;
        Ok(Self(Form::Fixed(FixedConvolution::new(&kernel, &pair.get(1)?, window, (&weights.device, precision))?)))
    }

    fn kernel(weights: &mut Weights, name: &str, [inputs, outputs]: [usize; 2], axes: &[usize]) -> Result<Tensor> {
        weights.take(format!("{name}.weight"), &[&[outputs, inputs], axes].concat(), Role::Kernel)
    }

    /// A convolution of images, and its batch normalisation.
    pub fn normalised(
        weights: &mut Weights,
        [name, norm]: [&str; 2],
        widths: [usize; 2],
        window: Window,
        epsilon: f64,
    ) -> Result<Self> {
        let kernel = Self::kernel(weights, name, widths, &window.kernel[1..])?;
        let mut take =
            |part: &str, role: Role| weights.take(format!("{norm}.{part}"), &[widths[1]], role)?.unsqueeze(0);
        let statistics = Statistics {
            mean: take("running_mean", Role::Constant(0.0))?,
            variance: take("running_var", Role::Constant(1.0))?,
        };
        let learnt = [take("weight", Role::Learnt(1.0))?, take("bias", Role::Learnt(0.0))?];
        Self::new(weights, kernel, window, Adjustment::Norm(statistics, learnt, epsilon))
    }

    /// A convolution of images, or with no window a dense layer.
    pub fn biased(weights: &mut Weights, name: &str, widths: [usize; 2], window: Option<Window>) -> Result<Self> {
        let kernel = Self::kernel(weights, name, widths, window.as_ref().map_or(&[], |window| &window.kernel[1..]))?;
        let bias = weights.take(format!("{name}.bias"), &[widths[1]], Role::Learnt(0.0))?;
        Self::new(weights, kernel, window.unwrap_or(Window::POINT), Adjustment::Bias(bias))
    }

    pub fn forward(&self, input: &Tensor, residual: Option<&Tensor>, relu: bool) -> Result<Tensor> {
        match &self.0 {
            Form::Fixed(fixed) => fixed.forward(input, residual, relu),
            Form::Learning(kernel, window, adjustment) if residual.is_none() => {
                convolve_scaled(input, kernel, &adjustment.pair()?, *window, relu)
            }
            Form::Learning(kernel, window, adjustment) => {
                affine(&convolve(input, kernel, *window)?, &adjustment.pair()?, residual, relu)
            }
        }
    }

    pub fn linear(&self, input: &Tensor) -> Result<Tensor> {
        self.forward(input, None, false)
    }

    pub fn rectified(&self, input: &Tensor) -> Result<Tensor> {
        self.forward(input, None, true)
    }
}
