//! `cross-validate`, `study`, `train`, `evaluate` and `recalibrate`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{Args, Subcommand};
use immunofuse_domain::analysis::{Breakdown, Design, Purpose, Task};
use immunofuse_domain::dated::assessments;
use immunofuse_domain::{DEFAULT_MODEL, Outcome};
use immunofuse_fusion::local::Extract;
use immunofuse_fusion::{Model, ModelFiles, analysis};

use crate::cohort::Cohort;
use crate::output::{self, Format};

#[derive(Args)]
pub struct Shared {
    #[command(flatten)]
    input: Cohort,
    /// Also save report.html, with plots, and report.json here
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
}

#[derive(Subcommand)]
pub enum Analysis {
    /// Compare every modality and combination with PD-L1, TMB and LORIS, as an HTML report
    Study {
        #[command(flatten)]
        input: Cohort,
        #[command(flatten)]
        design: Design,
        #[command(flatten)]
        breakdown: Breakdown,
        /// Where to save report.html and report.json
        #[arg(long, alias = "report", value_name = "DIR", default_value = "study")]
        out: PathBuf,
    },
    /// Estimate how well a method would do, by repeated cross-validation
    CrossValidate {
        #[command(flatten)]
        shared: Shared,
        #[command(flatten)]
        design: Design,
        #[command(flatten)]
        breakdown: Breakdown,
    },
    /// Train, calibrate and save a model
    Train {
        #[command(flatten)]
        shared: Shared,
        #[command(flatten)]
        design: Design,
        #[command(flatten)]
        purpose: Purpose,
        /// Where to save the model
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Test a locked model on a cohort that it has not seen
    Evaluate {
        #[command(flatten)]
        shared: Shared,
        /// A built-in model's name, or a trained model's folder
        #[arg(long, value_name = "NAME|DIR", default_value = DEFAULT_MODEL)]
        model: String,
        /// response, disease-control, pfs or os [default: the model's own]
        #[arg(long, value_name = "O")]
        outcome: Option<Outcome>,
        #[command(flatten)]
        breakdown: Breakdown,
    },
    /// Make a new version of a model, whose probabilities and curves fit a site's cohort
    Recalibrate {
        #[command(flatten)]
        shared: Shared,
        /// nsclc, or a trained model's folder
        #[arg(long, value_name = "NAME|DIR", default_value = DEFAULT_MODEL)]
        model: String,
        /// Where to save the new version
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
}

impl Analysis {
    /// With the folder for the model that it makes.
    fn task(self) -> (Task, Shared, Option<PathBuf>) {
        let name = |folder: &Path| folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        match self {
            Self::Study { input, design, breakdown, out } => {
                (Task::Study { design, breakdown }, Shared { input, report: Some(out) }, None)
            }
            Self::CrossValidate { shared, design, breakdown } => {
                (Task::CrossValidate { design, breakdown }, shared, None)
            }
            Self::Train { shared, design, purpose, out } => {
                (Task::Train { name: name(&out), design, purpose }, shared, Some(out))
            }
            Self::Evaluate { shared, model, outcome, breakdown } => {
                (Task::Evaluate { model, outcome, breakdown }, shared, None)
            }
            Self::Recalibrate { shared, model, out } => {
                (Task::Recalibrate { model, name: name(&out) }, shared, Some(out))
            }
        }
    }
}

pub fn run(arguments: Analysis) -> anyhow::Result<()> {
    let (task, Shared { input, report: folder }, out) = arguments.task();
    let unwritable = |path: &Path| format!("{} cannot be written", path.display());
    analysis::check(&task)?;
    out.as_deref().map(ModelFiles::check_vacant).transpose()?;
    let (model, (mut members, notes)) = (task.model().map(Model::open).transpose()?, input.read()?);
    assessments::load(&mut members);
    // Before the work, which may be long.
    folder.iter().try_for_each(|folder| std::fs::create_dir_all(folder).with_context(|| unwritable(folder)))?;
    let extract: Extract = &|service, recipe, cases| input.extract(service, recipe, cases);
    let (images, ct_recipe) = (&input.images(None), immunofuse_radiology::recipe);
    let cohort =
        immunofuse_fusion::Cohort { members: &members, notes, extract, images, ct_recipe, cancel: Default::default() };
    let analysis::Finished { report, bundle } =
        crate::progress::during(|| analysis::run(&task, &cohort, model.as_ref()))?;

    report.notes.iter().for_each(|note| eprintln!("note: {note}"));
    if let Some((bundle, out)) = bundle.zip(out) {
        bundle.files().write(&out)?;
        eprintln!("saved version {} in {}", bundle.version(), out.display());
    }
    if let Some(folder) = folder {
        for (name, contents) in
            [("report.json", serde_json::to_string_pretty(&report)?), ("report.html", report.document().html())]
        {
            std::fs::write(folder.join(name), contents).with_context(|| unwritable(&folder.join(name)))?;
            eprintln!("saved {}", folder.join(name).display());
        }
    }
    Ok(match input.format {
        Format::Json => output::print_json(&report),
        Format::Text => io::stdout().write_all(report.document().text().as_bytes()),
    }?)
}
