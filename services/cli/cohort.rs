//! The commands that read a cohort table: `predict`, `train` and `cross-validate`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::Args;
use immunofuse_domain::cohort::{self, Member, Rename};
use immunofuse_domain::{DEFAULT_MODEL, Outcome, Prediction, Validation, canonical_cancer_type};
use immunofuse_fusion::training::{self, Dataset, Method, ModalitySpec, Settings};
use immunofuse_fusion::{Bundle, Model, local, major_stage};
use serde::Serialize;
use serde_json::{Value, json};

use crate::output::{self, Format};

#[derive(Args)]
struct Cohort {
    /// CSV, TSV or xlsx, with one row per patient
    cohort: PathBuf,
    /// Read their column under our name
    #[arg(long = "map", value_name = "OURS=THEIRS")]
    renames: Vec<Rename>,
    /// A table of further files, with case_id, kind and path
    #[arg(long, value_name = "TABLE")]
    files: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Args)]
pub struct Predict {
    #[command(flatten)]
    input: Cohort,
    /// nsclc, loris-nsclc, loris-pancancer, lipi, or a trained model's folder
    #[arg(long, value_name = "NAME|DIR", default_value = DEFAULT_MODEL)]
    model: String,
}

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
    /// Columns may hold a * or be original-107, ihc-a or ihc-g [default: the standard ones that the cohort has]
    #[arg(long = "modality", value_name = "NAME=COLUMN,...")]
    modalities: Vec<ModalitySpec>,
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

impl Cohort {
    fn read(&self) -> immunofuse_domain::Result<Vec<Member>> {
        cohort::read(&self.cohort, &self.renames, self.files.as_deref())
    }
}

#[derive(Serialize)]
struct Scored<'a> {
    case_id: &'a str,
    #[serde(flatten)]
    prediction: Option<&'a Prediction>,
    error: Option<&'a str>,
}

impl Scored<'_> {
    const FIRST_COLUMNS: [&'static str; 6] =
        ["case_id", "score", "response_probability", "probability_low", "probability_high", "group"];
    const LAST_COLUMNS: [&'static str; 5] = ["model", "model_version", "unused", "warnings", "error"];

    fn cells(&self, width: usize) -> Vec<Value> {
        let mut cells = vec![json!(self.case_id)];
        if let Some(prediction) = self.prediction {
            let interval = prediction.probability_interval;
            let (low, high) = (interval.map(|interval| interval.low), interval.map(|interval| interval.high));
            cells.extend([Some(prediction.score), prediction.response_probability, low, high].map(Value::from));
            cells.push(json!(prediction.group));
            cells.extend(
                prediction.modalities.iter().flat_map(|modality| [modality.risk, modality.attention]).map(Value::from),
            );
            let warnings: Vec<&str> = prediction.warnings.iter().map(|warning| warning.message.as_str()).collect();
            cells.extend(
                [&prediction.model, &prediction.model_version, &prediction.unused.join("; "), &warnings.join(" | ")]
                    .map(|text| json!(text)),
            );
        }
        cells.resize(width - 1, Value::Null);
        cells.push(json!(self.error));
        cells
    }
}

pub fn predict(arguments: Predict) -> anyhow::Result<()> {
    let (model, members) = (Model::open(&arguments.model)?, arguments.input.read()?);
    let results = local::predict(&model, &members, crate::extractor);
    let rows = members.iter().zip(&results).map(|(member, result)| Scored {
        case_id: &member.case_id,
        prediction: result.as_ref().ok(),
        error: result.as_ref().err().map(|error| error.message.as_str()),
    });
    let per_modality =
        model.modality_names().into_iter().flat_map(|name| [format!("{name}_risk"), format!("{name}_attention")]);
    let header: Vec<String> = Scored::FIRST_COLUMNS
        .map(Into::into)
        .into_iter()
        .chain(per_modality)
        .chain(Scored::LAST_COLUMNS.map(Into::into))
        .collect();
    match arguments.input.format {
        Format::Text => output::print_csv(&header, rows.map(|row| row.cells(header.len())))?,
        Format::Json => output::print_json(&rows.collect::<Vec<_>>())?,
    }
    let errors: Vec<_> = members
        .iter()
        .zip(&results)
        .filter_map(|(member, result)| Some((member.line, result.as_ref().err()?)))
        .collect();
    match errors.first() {
        Some((line, error)) if errors.len() == members.len() => bail!("no case could be scored; line {line}: {error}"),
        Some((line, error)) => eprintln!(
            "warning: {} of {} cases were not scored; the first is line {line}: {error}",
            errors.len(),
            members.len()
        ),
        None => {}
    }
    Ok(())
}

impl CrossValidate {
    fn gather(&self) -> anyhow::Result<(Dataset, Settings)> {
        let data = Dataset::gather(&self.input.read()?, self.outcome, &self.modalities, crate::extractor)?;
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
