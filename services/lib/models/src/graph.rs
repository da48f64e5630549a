//! The small models as graphs of stock operations, which is how `--device cuda` runs them. Their hand-derived forms are
//! for the CPU, where they are far quicker than any graph on either device.

use candle_core::{Device, Result, Tensor};
use immunofuse_networks::device;

/// `None` if small models are not to use the GPU.
pub fn on_gpu<T>(work: impl FnOnce(&Device) -> Result<T>) -> Option<immunofuse_domain::Result<T>> {
    device::for_small_models().map(|gpu| device::in_turn(gpu, || work(gpu)).map_err(device::failed))
}

/// Likewise for a prediction, which cannot fail on any input. A GPU that does fail is lost to the process, and `cuda`
/// must not fall back.
pub fn predicted_on_gpu<T>(work: impl FnOnce(&Device) -> Result<T>) -> Option<T> {
    on_gpu(work).map(|result| result.unwrap_or_else(|error| panic!("{error}")))
}

/// Candle's own cross-entropy overflows.
pub fn softplus(values: &Tensor) -> Result<Tensor> {
    values.relu()? + (values.abs()?.neg()?.exp()? + 1.0)?.log()?
}

/// Summed, with the weights of [`signed_weights`](crate::adam::signed_weights).
pub fn cross_entropy(logits: &Tensor, signed_weights: &[f64]) -> Result<Tensor> {
    let weights = Tensor::new(signed_weights, logits.device())?.to_dtype(logits.dtype())?;
    (softplus(&(logits * weights.sign()?.neg()?)?)? * weights.abs()?)?.sum_all()
}

pub fn norm(weights: &Tensor) -> Result<Tensor> {
    (weights.sqr()?.sum_all()? + f64::MIN_POSITIVE)?.sqrt()
}

/// Along the last axis. `offsets` hold minus infinity, or near it, for what is padding.
pub fn masked_softmax(scores: &Tensor, offsets: &Tensor) -> Result<Tensor> {
    immunofuse_networks::operations::softmax(&(scores + offsets)?)
}

/// Asserts that a graph has the gradient that a hand-derived loss gives, on the GPU if there is one.
#[cfg(test)]
pub fn check<T: candle_core::WithDType>(
    parameters: &[T],
    by_hand: &[T],
    tolerance: f64,
    loss: impl FnOnce(&Tensor) -> Result<Tensor>,
) {
    let parameters = candle_core::Var::new(parameters, device::for_images()).unwrap();
    let gradient: Vec<T> = loss(&parameters).unwrap().backward().unwrap().get(&parameters).unwrap().to_vec1().unwrap();
    for (place, (ours, expected)) in gradient.into_iter().zip(by_hand).enumerate() {
        assert!((ours.to_f64() - expected.to_f64()).abs() < tolerance, "{place}: {ours} for {expected}");
    }
}
