//! For `benches/deep_ct.py`: prints a network's outputs and loss, and then times it.

use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;
use immunofuse_models::deep_ct::Trial;
use immunofuse_networks::device;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Reads `predict` or `train` on each line, does it once, and prints the seconds that it took.
#[derive(Parser)]
struct Arguments {
    trial: PathBuf,
    #[command(flatten)]
    device: device::Settings,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = Arguments::parse();
    device::choose(arguments.device, |note| eprintln!("{note}"))?;
    let mut trial = Trial::read(&std::fs::read(arguments.trial)?)?;
    println!("[{:?}, {}]", trial.predict()?, trial.step(false)?[0]);
    for line in std::io::stdin().lines() {
        let start = Instant::now();
        if line? == "predict" { trial.predict() } else { trial.step(false) }?;
        device::for_images().synchronize()?;
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
