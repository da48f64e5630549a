//! Two tensors' channels side by side. Candle's own adds each pull to its input one strided value at a time.

use candle_core::{D, Device, Result, Tensor, bail};

use super::recording::{Computed, on_host};

pub fn concatenate(first: &Tensor, second: &Tensor) -> Result<Tensor> {
    let (Some((&left, places)), Some((&right, others))) = (first.dims().split_last(), second.dims().split_last())
    else {
        bail!("a scalar has no channels")
    };
    if places != others {
        bail!("{:?} and {:?} differ in more than their channels", first.shape(), second.shape());
    }
    let joined = match first.device() {
        Device::Cpu => on_host([first, second], [places, &[left + right]].concat(), |[first, second]| {
            let mut all = Vec::with_capacity(first.len() + second.len());
            for (first, second) in first.chunks(left).zip(second.chunks(right)) {
                all.extend_from_slice(first);
                all.extend_from_slice(second);
            }
            Ok(all)
        }),
        _ => Tensor::cat(&[first.detach(), second.detach()], D::Minus1)?.contiguous().map(Computed::Gpu),
    };
    joined?.record([first, second, second], move |_, _, pulls| {
        let part = |start: usize, width: usize| pulls.narrow(D::Minus1, start, width)?.contiguous();
        Ok([Some(part(0, left)?), Some(part(left, right)?), None])
    })
}
