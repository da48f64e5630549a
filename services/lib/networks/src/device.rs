//! Where this process computes. It is chosen once, at the start.

use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

use candle_core::Device;
use clap::{Args, ValueEnum};
use immunofuse_domain::{Error, Result};

/// In the driver's error, and in ours for a batch that is too large to index.
pub(crate) const OUT_OF_MEMORY: &str = "CUDA_ERROR_OUT_OF_MEMORY";
/// Longer than a batch takes, or the allocator would hand its memory back to the kernel and fault it in again for the next.
const KEEP_FREED_MS: std::ffi::c_long = 30_000;
/// Likewise, larger than any activation. A larger block is handed back at once.
const KEEP_FREED_KIB: std::ffi::c_long = 4 << 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Choice {
    /// A GPU for image networks if there is one. The small models are quicker on the CPU, and stay there
    #[default]
    Auto,
    Cpu,
    /// A GPU for every network, or else an error
    Cuda,
}

#[derive(Debug, Clone, Copy, Default, Args)]
pub struct Settings {
    /// Where networks train and predict
    #[arg(long, global = true, value_enum, default_value_t, env = "IMMUNOFUSE_DEVICE", ignore_case = true)]
    pub device: Choice,
    /// Never run an encoder in half precision on a GPU
    #[arg(long, global = true, env = "IMMUNOFUSE_FULL_PRECISION")]
    pub full_precision: bool,
}

/// With how to tell the user of a fallback.
type Chosen = (Settings, fn(&str));

static CHOSEN: OnceLock<Chosen> = OnceLock::new();
static GPU: LazyLock<std::result::Result<Device, String>> = LazyLock::new(crate::gpu::open);

pub(crate) fn settings() -> Settings {
    CHOSEN.get().map(|(settings, _)| *settings).unwrap_or_default()
}

pub(crate) fn say(note: &str) {
    CHOSEN.get().iter().for_each(|(_, say)| say(note));
}

/// With `auto` the GPU is not looked for until an image network needs it, since that takes a second.
pub fn choose(settings: Settings, say: fn(&str)) -> Result<()> {
    CHOSEN.get_or_init(|| (settings, say));
    match settings.device {
        Choice::Cuda => GPU.as_ref().map(drop).map_err(|cause| Error::invalid(format!("--device cuda: {cause}"))),
        _ => Ok(()),
    }
}

pub fn for_images() -> &'static Device {
    static DEVICE: LazyLock<Device> = LazyLock::new(|| {
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, KEEP_FREED_MS);
        mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_immediate_size, KEEP_FREED_KIB);
        match settings().device {
            Choice::Cpu => Device::Cpu,
            _ => GPU.clone().inspect_err(|cause| say(&format!("computing on the CPU: {cause}"))).unwrap_or(Device::Cpu),
        }
    });
    &DEVICE
}

/// The GPU, if even the models of a few hundred weights are to use it.
pub fn for_small_models() -> Option<&'static Device> {
    (settings().device == Choice::Cuda).then(for_images)
}

/// Threads take turns at a GPU, so that one's batch cannot use up another's memory. `work` must not wait on rayon.
pub fn in_turn<T>(device: &Device, work: impl FnOnce() -> T) -> T {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = device.is_cuda().then(|| TURN.lock().unwrap_or_else(PoisonError::into_inner));
    work()
}

fn is_out_of_memory(error: &candle_core::Error) -> bool {
    [OUT_OF_MEMORY, "CUBLAS_STATUS_ALLOC_FAILED"].iter().any(|code| error.to_string().contains(code))
}

pub fn failed(error: candle_core::Error) -> Error {
    match is_out_of_memory(&error) {
        true => Error::unavailable("the GPU is out of memory even for one item; free some, or use --device cpu"),
        false => Error::internal(format!("a network failed: {}", error.to_string().lines().next().unwrap_or_default())),
    }
}

/// Works through items, at most `batch` at a time. Out of GPU memory halves `batch`, and the same items are tried again.
pub fn in_batches<I>(
    mut items: &[I],
    batch: &mut usize,
    mut work: impl FnMut(&[I]) -> candle_core::Result<()>,
) -> Result<()> {
    while let count @ 1.. = items.len().min(*batch) {
        match work(&items[..count]) {
            Ok(()) => items = &items[count..],
            Err(error) if count > 1 && is_out_of_memory(&error) => {
                *batch = count / 2;
                say(&format!("the GPU is out of memory; trying batches of {batch}"));
            }
            Err(error) => return Err(failed(error)),
        }
    }
    Ok(())
}
