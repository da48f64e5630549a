//! For `benches/encoders.py`: times an encoder on raw images, and writes their embeddings.

use std::io::{BufRead, Write};
use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;
use immunofuse_networks::device;
use immunofuse_networks::encoders::{self, Asker};
use immunofuse_networks::operations::Adam;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Reads `embed` or `train` on each line, does it once, and prints the seconds that it took.
#[derive(Parser)]
struct Arguments {
    encoder: String,
    /// RGB bytes of images of the encoder's size
    images: PathBuf,
    /// For single-precision numbers
    embeddings: PathBuf,
    #[command(flatten)]
    device: device::Settings,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = Arguments::parse();
    device::choose(arguments.device, |note| eprintln!("{note}"))?;
    let (encoder, bytes) = (encoders::open(&arguments.encoder, Asker::Operator)?, std::fs::read(arguments.images)?);
    let images = Vec::from_iter(bytes.chunks(3 * encoder.card.side.pow(2)));
    std::fs::write(
        arguments.embeddings,
        Vec::from_iter(encoder.embed(&images)?.into_iter().flat_map(f32::to_le_bytes)),
    )?;
    let trainee = encoder.trainee()?;
    let mut adam = Adam::new(trainee.variables()?.into_iter().map(|(_, variable)| variable), 0.01)?;
    println!("{}", encoder.arithmetic());
    for line in std::io::stdin().lock().lines() {
        let start = Instant::now();
        match line?.as_str() {
            "embed" => drop(encoder.embed(&images)?),
            _ => adam.step(&trainee.embeddings(&images)?.sqr()?.mean_all()?.backward()?, 1e-6)?,
        }
        trainee.device().synchronize()?;
        println!("{}", start.elapsed().as_secs_f64());
        std::io::stdout().flush()?;
    }
    Ok(())
}
