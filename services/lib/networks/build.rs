//! Compiles the GPU's kernels, in a build with CUDA.

use std::env;
use std::process::Command;

const KERNELS: &str = "src/gpu/kernels.cu";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed={KERNELS}");
    if env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return Ok(());
    }
    // The driver compiles this for whichever GPU it finds. Turing is the oldest that CUDA 13 knows.
    let mut nvcc = Command::new(env::var_os("NVCC").unwrap_or("nvcc".into()));
    nvcc.args(["--ptx", "-O3", "-std=c++17", "-arch=compute_75", KERNELS, "-o"]);
    match nvcc.arg(env::var("OUT_DIR")? + "/kernels.ptx").status()?.success() {
        true => Ok(()),
        false => Err("nvcc failed".into()),
    }
}
