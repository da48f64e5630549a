//! Training a small network whose loss is one Candle operation with a gradient derived by hand.
//!
//! On a few hundred cases, a graph of stock operations spends nearly all of its time allocating and walking itself.

use std::sync::{Arc, Mutex, PoisonError};

use candle_core::{CpuStorage, CustomOp1, Device, Layout, Shape, Tensor, Var, WithDType};
use candle_nn::{AdamW, Optimizer, ParamsAdamW};
use immunofuse_domain::Result;
use immunofuse_lanes::{dot, softplus_and_sigmoid};
use immunofuse_networks::device::failed;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub trait Loss<T = f64>: Send + 'static {
    /// Of the next batch. `gradient` starts as zeros.
    fn evaluate(&mut self, parameters: &[T], gradient: &mut [T]) -> T;
}

/// With the gradient from the last forward pass.
struct Fused<L, T>(Mutex<(L, Vec<T>)>);

impl<L: Loss<T>, T: WithDType> CustomOp1 for Fused<L, T> {
    fn name(&self) -> &'static str {
        "fused-loss"
    }

    fn cpu_fwd(&self, parameters: &CpuStorage, _: &Layout) -> candle_core::Result<(CpuStorage, Shape)> {
        let (parameters, (loss, gradient)) =
            (parameters.as_slice()?, &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        *gradient = vec![T::zero(); parameters.len()];
        Ok((T::to_cpu_storage_owned(vec![loss.evaluate(parameters, gradient)]), Shape::from(())))
    }

    /// The loss is the end of the graph, so what comes from upstream is 1.
    fn bwd(&self, parameters: &Tensor, _: &Tensor, _: &Tensor) -> candle_core::Result<Option<Tensor>> {
        let gradient = std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner).1);
        Tensor::from_vec(gradient, parameters.shape(), parameters.device()).map(Some)
    }
}

/// An Adam step at each of the learning rates.
pub fn descend<T: WithDType>(
    start: &[T],
    rates: impl Iterator<Item = f64>,
    device: &Device,
    mut loss: impl FnMut(&Tensor) -> candle_core::Result<Tensor>,
) -> candle_core::Result<Vec<T>> {
    let parameters = Var::new(start, device)?;
    let mut adam = AdamW::new(vec![parameters.clone()], ParamsAdamW { weight_decay: 0.0, ..Default::default() })?;
    for rate in rates {
        adam.set_learning_rate(rate);
        adam.backward_step(&loss(&parameters)?)?;
    }
    parameters.to_vec1()
}

/// Likewise on the CPU, for a loss that gives its own gradient.
pub fn minimise<T: WithDType>(loss: impl Loss<T>, start: &[T], rates: impl Iterator<Item = f64>) -> Result<Vec<T>> {
    let operation: Arc<Box<dyn CustomOp1 + Send + Sync>> = Arc::new(Box::new(Fused(Mutex::new((loss, Vec::new())))));
    descend(start, rates, &Device::Cpu, |parameters| parameters.apply_op1_arc(Arc::clone(&operation))).map_err(failed)
}

/// Uniform within 1 over the root of each one's number of inputs, or 0 for none. Candle's generator cannot be seeded.
pub fn initial(inputs: impl Iterator<Item = usize>, seed: u64) -> Vec<f64> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    inputs.map(|count| if count == 0 { 0.0 } else { random.random_range(-1.0..1.0) / (count as f64).sqrt() }).collect()
}

/// Each case's weight in the loss: positive for the event and negative without. As in Vanguri 2022, the event's weight
/// is the ratio of the other cases to its own.
pub fn signed_weights(events: &[bool]) -> Vec<f64> {
    let (cases, with) = (events.len() as f64, events.iter().filter(|event| **event).count() as f64);
    events.iter().map(|&event| if event { (cases - with) / with / cases } else { -1.0 / cases }).collect()
}

/// One case's weighted cross-entropy, and its derivative by the logit.
#[inline(always)]
pub fn cross_entropy(logit: f64, signed_weight: f64) -> (f64, f64) {
    let (loss, slope) = softplus_and_sigmoid(if signed_weight > 0.0 { -logit } else { logit });
    (signed_weight.abs() * loss, -signed_weight * slope)
}

/// A multiple of the weights' norm, which the paper does not square.
#[inline(always)]
pub fn penalise(weights: &[f64], strength: f64, gradient: &mut [f64]) -> f64 {
    let norm = dot(weights, weights).sqrt();
    immunofuse_lanes::add_scaled(gradient, strength / norm.max(f64::MIN_POSITIVE), weights);
    strength * norm
}

/// Asserts that a loss has the gradient that finite differences give, that no parameter goes without one, and that it
/// has the value of an independent calculation. It gives that gradient.
#[cfg(test)]
pub fn check(mut loss: impl Loss, parameters: &[f64], expected: f64) -> Vec<f64> {
    let mut gradient = vec![0.0; parameters.len()];
    assert!((loss.evaluate(parameters, &mut gradient) - expected).abs() < 1e-12);
    let mut nudged = |place: usize, by: f64| {
        let mut parameters = parameters.to_vec();
        parameters[place] += by;
        loss.evaluate(&parameters, &mut vec![0.0; parameters.len()])
    };
    for (place, ours) in gradient.iter().enumerate() {
        let mut across = |by: f64| nudged(place, by) - nudged(place, -by);
        let expected = (8.0 * across(1e-4) - across(2e-4)) / 12e-4;
        assert!(expected.abs() > 1e-7 && (ours - expected).abs() < 1e-9, "{place}: {ours} for {expected}");
    }
    gradient
}
