//! The GPU's kernels in a build without CUDA, where no tensor can be on a GPU.

use candle_core::Error::NotCompiledWithCudaSupport;
use candle_core::{Device, Result, Tensor};

use crate::geometry::Grid;
use crate::operations::{Pooling, Step};

pub fn open() -> std::result::Result<Device, String> {
    Err("this build has no CUDA; scripts/build-cuda makes one that has".into())
}

macro_rules! absent {
    ($($name:ident($($argument:ty),*);)*) => {
        $(pub fn $name($(_: $argument),*) -> Result<Tensor> {
            Err(NotCompiledWithCudaSupport)
        })*
    };
}

absent! {
    convolve(&Tensor, &Tensor, &Grid);
    spread(&Tensor, &Tensor, &Grid);
    correlate(&Tensor, &Tensor, &Grid);
    pool(&Tensor, &Grid, Pooling);
    unpool([&Tensor; 3], &Grid, Pooling);
    affine(&Tensor, &Tensor, Option<&Tensor>, bool);
    sums(&Tensor, &Tensor, usize);
    gate(&Tensor, &Tensor);
    adam([&Tensor; 3], Step);
}
