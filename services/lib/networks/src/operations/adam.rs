//! AdamW (Loshchilov and Hutter 2019) in one pass over each variable. Candle's makes fourteen.

use candle_core::backprop::GradStore;
use candle_core::{Device, Result, Tensor, Var};

use super::recording::on_host;
use crate::{cpu, gpu};

/// How much of the mean gradient, and of its mean square, a step keeps.
const MEMORIES: [f64; 2] = [0.9, 0.999];
const EPSILON: f64 = 1e-8;

/// One step's factors, with the corrections for starting at zero folded in. As in `kernels.cu`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Step {
    pub memories: [f32; 2],
    pub rate: f32,
    pub epsilon: f32,
    /// The share of a weight that its decay leaves.
    pub kept: f32,
}

/// The means, and then the mean squares.
enum Moments {
    Host(Vec<f32>),
    Gpu(Tensor),
}

pub struct Adam {
    variables: Vec<(Var, Moments)>,
    decay: f64,
    steps: i32,
}

impl Adam {
    pub fn new(variables: impl IntoIterator<Item = Var>, decay: f64) -> Result<Self> {
        let with_moments = |variable: Var| {
            let moments = match (variable.device(), 2 * variable.elem_count()) {
                (device, count) if device.is_cuda() => Moments::Gpu(Tensor::zeros(count, variable.dtype(), device)?),
                (_, count) => Moments::Host(vec![0.0; count]),
            };
            Ok((variable, moments))
        };
        Ok(Self { variables: variables.into_iter().map(with_moments).collect::<Result<_>>()?, decay, steps: 0 })
    }

    /// Each variable's, for [`resume`](Self::resume).
    pub fn moments(&self) -> Result<Vec<Tensor>> {
        let moments = self.variables.iter().map(|(_, moments)| match moments {
            Moments::Host(moments) => Tensor::new(&moments[..], &Device::Cpu),
            Moments::Gpu(moments) => moments.to_device(&Device::Cpu),
        });
        moments.collect()
    }

    pub fn resume(&mut self, steps: i32, saved: impl IntoIterator<Item = Tensor>) -> Result<()> {
        for ((variable, moments), saved) in self.variables.iter_mut().zip(saved) {
            let saved = saved.reshape(2 * variable.elem_count())?;
            match moments {
                Moments::Host(moments) => *moments = saved.to_vec1()?,
                Moments::Gpu(moments) => *moments = saved.to_device(variable.device())?,
            }
        }
        self.steps = steps;
        Ok(())
    }

    pub fn step(&mut self, gradients: &GradStore, rate: f64) -> Result<()> {
        self.steps += 1;
        let [filled, squares_filled] = MEMORIES.map(|memory| 1.0 - memory.powi(self.steps));
        let step = Step {
            memories: MEMORIES.map(|memory| memory as f32),
            rate: (rate * squares_filled.sqrt() / filled) as f32,
            epsilon: (EPSILON * squares_filled.sqrt()) as f32,
            kept: (1.0 - rate * self.decay) as f32,
        };
        for (variable, moments) in &mut self.variables {
            let Some(gradient) = gradients.get(variable) else { continue };
            let moved = match moments {
                Moments::Host(moments) => {
                    on_host([variable, gradient], variable.shape(), |both| Ok(cpu::adam::step(both, moments, step)))?
                        .tensor()
                }
                Moments::Gpu(moments) => gpu::adam([variable, gradient, moments], step)?,
            };
            variable.set(&moved)?;
        }
        Ok(())
    }
}
