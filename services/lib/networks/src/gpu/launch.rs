//! Calls the kernels of `kernels.cu`, which all take three inputs, an output and their sizes.
#![expect(unsafe_code, reason = "CUDA's driver takes raw pointers")]

use std::ops::Range;

use candle_core::cuda::cudarc::driver::{CudaStream, DevicePtr, DeviceRepr, LaunchConfig, PushKernelArg, sys};
use candle_core::cuda::{CudaStorageSlice, WrapErr};
use candle_core::{D, DType, Device, Result, Shape, Storage, Tensor, bail};

use crate::geometry::Grid;
use crate::operations::Step;

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));
const THREADS: usize = 256;
/// What a thread loads at once, if the channels allow.
const PACK_BYTES: usize = 16;

/// As in `kernels.cu`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    /// The input's and the output's size, and the window's kernel, stride, padding and dilation.
    pub axes: [[i32; 3]; 6],
    pub channels: i32,
    pub groups: i32,
    /// The window's positions to work on, or those in each group.
    pub first: i32,
    pub positions: i32,
    pub flag: i32,
    pub step: Step,
}

// SAFETY: it is plain numbers, laid out as C would.
unsafe impl DeviceRepr for Sizes {}

impl Sizes {
    pub fn of(grid: &Grid, positions: &Range<usize>) -> Self {
        let Grid { input, output, window, channels, .. } = *grid;
        let axes = [input, output, window.kernel, window.stride, window.padding, window.dilation];
        let [channels, first, positions] = [channels, positions.start, positions.len()].map(|size| size as i32);
        Self { axes: axes.map(|axes| axes.map(|size| size as i32)), channels, first, positions, ..Self::default() }
    }

    pub fn grouped(tensor: &Tensor, groups: usize) -> Result<Self> {
        let channels = tensor.dim(D::Minus1)?;
        let positions = (tensor.elem_count() / channels / groups) as i32;
        Ok(Self { channels: channels as i32, groups: groups as i32, positions, ..Self::default() })
    }
}

/// The first GPU, with one stream for all threads. Candle's usual device has a stream for each, between which a tensor
/// cannot safely pass.
pub fn open() -> std::result::Result<Device, String> {
    let opened = || {
        let device = Device::new_cuda_with_stream(0)?;
        let (gpu, mut pool, mut keep) = (device.as_cuda_device()?, std::ptr::null_mut(), u64::MAX);
        // SAFETY: one stream orders every use of a tensor, and the pointers are to locals of the driver's types.
        unsafe {
            gpu.disable_event_tracking();
            // The pool would otherwise hand its memory back after every batch.
            sys::cuDeviceGetDefaultMemPool(&raw mut pool, gpu.cuda_stream().context().cu_device()).result().w()?;
            let threshold = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            sys::cuMemPoolSetAttribute(pool, threshold, (&raw mut keep).cast()).result().w()?;
        }
        // A GPU that is older than the build opens, but runs none of Candle's kernels.
        Tensor::new(1_f32, &device)?.exp()?.to_scalar::<f32>().map(|_| device)
    };
    opened().map_err(|error| format!("no GPU can be used: {}", error.to_string().lines().next().unwrap_or_default()))
}

fn address(tensor: &Tensor, stream: &CudaStream) -> Result<u64> {
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cuda(storage) = &*storage else { bail!("an operation's tensors are on different devices") };
    let start = match &storage.slice {
        CudaStorageSlice::F16(slice) => slice.device_ptr(stream).0,
        CudaStorageSlice::F32(slice) => slice.device_ptr(stream).0,
        CudaStorageSlice::F64(slice) => slice.device_ptr(stream).0,
        _ => bail!("no kernel takes {:?}", tensor.dtype()),
    };
    Ok(start + (layout.start_offset() * tensor.dtype().size_in_bytes()) as u64)
}

pub struct Launch<'a> {
    kernel: &'static str,
    inputs: &'a [&'a Tensor],
    sizes: Sizes,
}

impl<'a> Launch<'a> {
    pub fn new(kernel: &'static str, inputs: &'a [&'a Tensor], sizes: Sizes) -> Self {
        Self { kernel, inputs, sizes }
    }

    pub fn giving(&self, shape: impl Into<Shape>) -> Result<Tensor> {
        self.giving_as(shape, self.inputs[0].dtype())
    }

    /// With a thread for each pack of the output.
    pub fn giving_as(&self, shape: impl Into<Shape>, dtype: DType) -> Result<Tensor> {
        let inputs: Vec<Tensor> = self.inputs.iter().map(|input| input.detach().contiguous()).collect::<Result<_>>()?;
        let (device, precision, shape) = (inputs[0].device(), inputs[0].dtype(), shape.into());
        if inputs.iter().map(Tensor::elem_count).chain([shape.elem_count()]).any(|count| count > i32::MAX as usize) {
            bail!("the kernels count in 32 bits, so this batch is {}", crate::device::OUT_OF_MEMORY);
        }
        // SAFETY: every kernel writes the whole of its output.
        let (output, gpu) = (unsafe { Tensor::empty(shape, dtype, device) }?, device.as_cuda_device()?);
        let (stream, mut addresses) = (gpu.cuda_stream(), [0; 4]);
        for (place, tensor) in inputs.iter().enumerate().chain([(3, &output)]) {
            addresses[place] = address(tensor, &stream)?;
        }
        let full = PACK_BYTES / precision.size_in_bytes();
        let is_aligned = addresses.iter().all(|address| address.is_multiple_of(PACK_BYTES as u64));
        let pack = if is_aligned && (self.sizes.channels as usize).is_multiple_of(full) { full } else { 1 };
        let name = format!("{}_{}_{pack}", self.kernel, precision.as_str());
        let (function, packs) = (gpu.get_or_load_custom_func(&name, "immunofuse", PTX)?, output.elem_count() / pack);
        let (mut call, count) = (function.builder(), packs as u32);
        addresses.iter().for_each(|address| _ = call.arg(address));
        call.arg(&count).arg(&self.sizes);
        let grid_dim = (packs.div_ceil(THREADS) as u32, 1, 1);
        // SAFETY: the sizes are those of these tensors, which are freed in the order of the same stream.
        unsafe { call.launch(LaunchConfig { grid_dim, block_dim: (THREADS as u32, 1, 1), shared_mem_bytes: 0 }) }
            .w()?;
        Ok(output)
    }
}
