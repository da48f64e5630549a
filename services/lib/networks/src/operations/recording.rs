//! Joins a kernel's result to Candle's graph, with a gradient of our own.

use std::sync::{Mutex, PoisonError};

use candle_core::backend::BackendStorage;
use candle_core::{CpuStorage, CudaStorage, CustomOp3, Layout, Result, Shape, Storage, Tensor, WithDType, bail};

/// A kernel's result.
pub enum Computed {
    Host(CpuStorage, Shape),
    Gpu(Tensor),
}

/// Runs a CPU kernel on the values of some tensors.
pub fn on_host<T: WithDType, const N: usize>(
    tensors: [&Tensor; N],
    shape: impl Into<Shape>,
    kernel: impl FnOnce([&[f32]; N]) -> Result<Vec<T>>,
) -> Result<Computed> {
    Ok(Computed::Host(T::to_cpu_storage_owned(with_values(tensors, kernel)?), shape.into()))
}

pub fn with_values<T, const N: usize>(tensors: [&Tensor; N], read: impl FnOnce([&[f32]; N]) -> Result<T>) -> Result<T> {
    let tensors = tensors.iter().map(|tensor| tensor.contiguous()).collect::<Result<Vec<_>>>()?;
    let (held, mut values) = (Vec::from_iter(tensors.iter().map(Tensor::storage_and_layout)), [&[][..]; N]);
    for (values, (storage, layout)) in values.iter_mut().zip(&held) {
        let Storage::Cpu(storage) = &**storage else { bail!("an operation's tensors are on different devices") };
        *values = &storage.as_slice()?[layout.start_offset()..][..layout.shape().elem_count()];
    }
    read(values)
}

/// From the inputs, the output and the pull on it, to the pull on each input.
pub trait Backward: Fn([&Tensor; 3], &Tensor, &Tensor) -> Result<[Option<Tensor>; 3]> + Send + Sync + 'static {}

impl<F: Fn([&Tensor; 3], &Tensor, &Tensor) -> Result<[Option<Tensor>; 3]> + Send + Sync + 'static> Backward for F {}

struct Recorded<B>(Mutex<Option<Computed>>, B);

impl<B> Recorded<B> {
    fn take(&self) -> Option<Computed> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl<B: Backward> CustomOp3 for Recorded<B> {
    fn name(&self) -> &'static str {
        "recorded"
    }

    fn cpu_fwd(
        &self,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let Some(Computed::Host(storage, shape)) = self.take() else { bail!("the result is not on the CPU") };
        Ok((storage, shape))
    }

    fn cuda_fwd(
        &self,
        _: &CudaStorage,
        _: &Layout,
        _: &CudaStorage,
        _: &Layout,
        _: &CudaStorage,
        _: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        let Some(Computed::Gpu(result)) = self.take() else { bail!("the result is not on the GPU") };
        let (storage, layout) = result.storage_and_layout();
        let Storage::Cuda(storage) = &*storage else { bail!("the result is not on the GPU") };
        Ok((storage.try_clone(layout)?, result.shape().clone()))
    }

    fn bwd(
        &self,
        a: &Tensor,
        b: &Tensor,
        c: &Tensor,
        output: &Tensor,
        pull: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let pulls = self.1([a, b, c], &output.detach(), pull)?;
        Ok(pulls.map(|pull| pull.map(|pull| pull.detach())).into())
    }
}

impl Computed {
    /// Outside the graph.
    pub fn tensor(self) -> Tensor {
        match self {
            Self::Host(storage, shape) => {
                Tensor::from_storage(Storage::Cpu(storage), shape, candle_core::op::BackpropOp::none(), false)
            }
            Self::Gpu(tensor) => tensor.detach(),
        }
    }

    /// An operation of fewer than three inputs repeats one, and gives the repeat no pull.
    pub fn record(self, inputs: [&Tensor; 3], backward: impl Backward) -> Result<Tensor> {
        if !inputs.iter().any(|input| input.track_op()) {
            return Ok(self.tensor());
        }
        inputs[0].apply_op3(inputs[1], inputs[2], Recorded(Mutex::new(Some(self)), backward))
    }
}

/// The pull on an input, which is not worked out for a constant.
pub fn if_learnt(input: &Tensor, pull: impl FnOnce() -> Result<Computed>) -> Result<Option<Tensor>> {
    input.track_op().then(|| pull().map(Computed::tensor)).transpose()
}
