//! The `immunofuse` binary: arguments and wiring only.

mod analysis;
mod cohort;
mod ct;
mod example;
mod features;
mod image_access;
mod output;
mod predict;
mod progress;
mod reports;
mod results;
mod serve;
mod slides;
mod tile_folder;
mod tiles;
mod timeline;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Parser, Subcommand};
use immunofuse_domain::{Extractor, RESEARCH_NOTICE, Service};
use immunofuse_networks::device;
use immunofuse_synthetic::{write_chest_cohort, write_cohort, write_he_cohort};

/// Candle allocates for every operation, and glibc hands that memory back to the kernel between training steps.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Predicts response to immune checkpoint inhibitors from CT, slides, sequencing, blood tests and clinical facts.
#[derive(Parser)]
#[command(version, after_help = RESEARCH_NOTICE)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Threads for computing [default: one per core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    #[command(flatten)]
    device: device::Settings,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway, fusion and the four feature services in one process
    Serve(serve::Options),
    /// Run one service alone
    Service {
        name: serve::Name,
        #[command(flatten)]
        options: serve::Options,
    },
    /// Compute features from files
    Features(features::Arguments),
    /// Score each patient of a cohort table
    Predict(predict::Predict),
    #[command(flatten)]
    Analysis(Box<analysis::Analysis>),
    /// Train a classifier of image tiles, or apply one
    #[command(subcommand)]
    Tiles(tiles::Tiles),
    /// Manage the models that a server offers
    #[command(subcommand)]
    Models(serve::Models),
    /// Write a synthetic cohort with every kind of file, for a first try
    Synthesize {
        /// A new or empty folder
        dir: PathBuf,
        #[arg(long, default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..=100_000))]
        patients: u32,
        #[arg(long, default_value_t = 0)]
        seed: u64,
        /// Follow each patient through treatment: labs, assessments, and dated scans in files.csv
        #[arg(long)]
        serial: bool,
        /// Write a melanoma cohort with H&E slides instead, and some of them annotated in annotated.csv
        #[arg(long, conflicts_with = "serial")]
        he: bool,
        /// Write a cohort with whole chest CTs instead, for Deep-CT
        #[arg(long, conflicts_with_all = ["serial", "he"])]
        chest: bool,
    },
}

fn extractor(service: Service) -> Arc<dyn Extractor> {
    match service {
        Service::Radiology => Arc::new(immunofuse_radiology::Radiology),
        Service::Pathology => Arc::new(immunofuse_pathology::Pathology::default()),
        Service::Genomics => Arc::new(immunofuse_genomics::Genomics),
        Service::LabSeries => Arc::new(immunofuse_lab_series::LabSeries),
    }
}

/// rayon and Candle each have a pool of threads, and both size it from this variable.
#[expect(unsafe_code, reason = "Candle takes its number of threads only from the environment")]
fn set_threads(requested: Option<u16>) {
    let threads = requested.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
    // SAFETY: no other thread has started.
    unsafe { std::env::set_var("RAYON_NUM_THREADS", threads.to_string()) };
}

fn run(arguments: Arguments) -> anyhow::Result<()> {
    set_threads(arguments.threads);
    device::choose(arguments.device, |note| progress::note(format_args!("{note}")))?;
    match arguments.command {
        Command::Serve(options) => serve::block_on("serve", serve::everything(options)),
        Command::Service { name, options } => serve::block_on(&name.text(), serve::one(name, options)),
        Command::Features(arguments) => features::run(arguments),
        Command::Predict(arguments) => predict::predict(arguments),
        Command::Analysis(arguments) => analysis::run(*arguments),
        Command::Tiles(command) => tiles::run(command),
        Command::Models(command) => serve::block_on("models", serve::models(command)),
        Command::Synthesize { dir, patients, seed, serial, he, chest } => {
            let patients = patients as usize;
            example::synthesize(&dir, || match (he, chest) {
                (true, _) => write_he_cohort(&dir, patients, seed),
                (_, true) => write_chest_cohort(&dir, patients, seed),
                _ => write_cohort(&dir, patients, seed, serial).map(drop),
            })
        }
    }
}

fn main() -> ExitCode {
    let is_closed_pipe = |error: &std::io::Error| error.kind() == std::io::ErrorKind::BrokenPipe;
    match run(Arguments::parse()) {
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
