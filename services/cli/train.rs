//! `immunofuse train` and `immunofuse cross-validate`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use immunofuse_domain::{Outcome, Service, Validation, canonical_cancer_type};
use immunofuse_fusion::training::{self, Dataset, Method, ModalitySpec, Settings};
use immunofuse_fusion::{Bundle, major_stage};
use serde_json::{Value, json};

use crate::cohort::Cohort;
use crate::output::{self, Format};

#[derive(Args)]
pub struct CrossValidate {
    #[command(flatten)]
    input: Cohort,
    /// dyam, or uniform for DyAM with equal weights
    #[arg(long, value_name = "M")]
    method: Method,
    /// response (CR or PR) or disease-control (also SD)
    #[arg(long, value_name = "O")]
    outcome: Outcome,
    /// Columns may hold a * or be radiomics, a CT recipe, ihc-a or ihc-g [default: the standard ones that the cohort has]
    #[arg(long = "modality", value_name = "NAME=COLUMN,...")]
    modalities: Vec<ModalitySpec>,
    /// original-107, all-1688, vanguri-2022, or a pyradiomics parameter file
    #[arg(long, value_name = "NAME|FILE")]
    ct_recipe: Option<String>,
    /// The site's optical densities of haematoxylin and DAB, as from `features stains`
    #[arg(long, value_name = "HR,HG,HB,DR,DG,DB")]
    stains: Option<String>,
    #[arg(long, value_name = "N", default_value_t = 10)]
    folds: u16,
    #[arg(long, value_name = "N", default_value_t = 10)]
    repeats: u16,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

#[derive(Args)]
pub struct Train {
    #[command(flatten)]
    validation: CrossValidate,
    /// Where to save the model
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The patients' cancer, if the cohort has no cancer_type column
    #[arg(long)]
    cancer_type: Option<String>,
    /// The patients' stages, such as III,IV, if the cohort has no stage column
    #[arg(long, value_delimiter = ',')]
    stages: Vec<String>,
    /// No patient had concurrent chemotherapy, if the cohort has no regimen column
    #[arg(long)]
    without_chemotherapy: bool,
    /// Whom the model is for, and credit for the data
    #[arg(long, default_value = "")]
    description: String,
}

impl CrossValidate {
    fn gather(&self) -> anyhow::Result<(Dataset, Settings)> {
        let ct_recipe = self.ct_recipe.as_deref().map(immunofuse_radiology::recipe).transpose()?;
        let ihc_recipe = self.stains.as_ref().map(|stains| Service::Pathology.default_recipe().with("stains", stains));
        let recipes = [(Service::Radiology, ct_recipe), (Service::Pathology, ihc_recipe)];
        let recipes = recipes.into_iter().filter_map(|(service, recipe)| Some((service, recipe?))).collect();
        let data = Dataset::gather(&self.input.read()?, self.outcome, &self.modalities, recipes, crate::extractor)?;
        data.notes.iter().for_each(|note| eprintln!("note: {note}"));
        Ok((
            data,
            Settings { method: self.method, folds: self.folds.into(), repeats: self.repeats.into(), seed: self.seed },
        ))
    }

    fn report(&self, data: &Dataset, validation: &Validation) -> io::Result<()> {
        let synthetic = data.population.synthetic;
        if self.input.format == Format::Json {
            let mut report = json!(validation);
            report["method"] = json!(self.method);
            report["outcome"] = json!(self.outcome);
            report["synthetic"] = json!(synthetic);
            report["modalities"] =
                Value::Object(data.modalities.iter().map(|(name, columns)| (name.clone(), json!(columns))).collect());
            return output::print_json(&report);
        }
        let Validation { auc, auc_sd, aucs, patients, responders, folds, seed } = validation;
        let modalities: Vec<_> =
            data.modalities.iter().map(|(name, columns)| format!("{name} ({})", columns.len())).collect();
        let spread = auc_sd.map_or(String::new(), |sd| format!(", SD {sd:.3} over repeats"));
        let lines = [
            ("Method", self.method.to_string()),
            ("Outcome", self.outcome.definition().to_owned()),
            (
                "Patients",
                format!("{patients}{}, {responders} with the outcome", if synthetic { " (synthetic)" } else { "" }),
            ),
            ("Modalities", modalities.join(", ")),
            ("Validation", format!("{folds} folds, {} repeats, seed {seed}", aucs.len())),
            ("AUC", format!("{auc:.3}{spread}")),
        ];
        lines.iter().try_for_each(|(name, value)| writeln!(io::stdout(), "{name:<12}{value}"))
    }
}

pub fn cross_validate(arguments: CrossValidate) -> anyhow::Result<()> {
    let (data, settings) = arguments.gather()?;
    Ok(arguments.report(&data, &training::cross_validate(&data, settings)?)?)
}

pub fn train(arguments: Train) -> anyhow::Result<()> {
    Bundle::check_vacant(&arguments.out)?;
    let stage = |stage: &String| {
        major_stage(stage).map(str::to_owned).with_context(|| format!("'{stage}' is not a stage from I to IV"))
    };
    let stages: Vec<String> = arguments.stages.iter().map(stage).collect::<anyhow::Result<_>>()?;
    let cancer_type = arguments.cancer_type.as_deref().map(canonical_cancer_type).transpose()?;
    let (data, settings) = arguments.validation.gather()?;

    let mut population = data.population.clone();
    population.description = arguments.description;
    population.without_chemotherapy |= arguments.without_chemotherapy;
    for (observed, stated) in
        [(&mut population.stages, stages), (&mut population.cancer_types, Vec::from_iter(cancer_type))]
    {
        observed.extend(stated);
        observed.sort();
        observed.dedup();
    }
    if population.cancer_types.is_empty() {
        eprintln!("warning: without a cancer_type column or --cancer-type, the model cannot refuse another cancer");
    }
    let bundle = training::train(&data, settings, population)?;
    bundle.write(&arguments.out)?;
    eprintln!("saved version {} in {}", bundle.version(), arguments.out.display());
    Ok(arguments.validation.report(&data, bundle.validation())?)
}
