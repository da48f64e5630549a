//! `immunofuse predict`.

use std::path::PathBuf;

use anyhow::{bail, ensure};
use clap::Args;
use immunofuse_domain::catalogue::{DEEP_CT_SCORE, HE_SCORE};
use immunofuse_domain::dated::assessments;
use immunofuse_domain::{AsOf, DEFAULT_MODEL, Outcome, Prediction};
use immunofuse_fusion::{Model, local};
use serde::Serialize;
use serde_json::{Value, json};

use crate::cohort::Cohort;
use crate::output::{self, Format};

/// Where CSV gives a survival curve. JSON has all of it.
const LANDMARK_MONTHS: [f64; 3] = [6.0, 12.0, 24.0];

#[derive(Args)]
pub struct Predict {
    #[command(flatten)]
    input: Cohort,
    /// nsclc, loris-nsclc, loris-pancancer, lipi, or a trained model's folder
    #[arg(long, value_name = "NAME|DIR", default_value = DEFAULT_MODEL)]
    model: String,
    /// Use nothing dated later, for the cases with no as_of of their own [default: each case's index_date]
    #[arg(long, value_name = "DATE|latest")]
    as_of: Option<AsOf>,
    /// For simta or recurrent, a row per case and date: the risk over time, and each visit's weight
    #[arg(long)]
    timeline: bool,
    /// Save each H&E slide's heat map here, with class activation maps of its lowest and highest tile, and each
    /// CT's attention map
    #[arg(long, value_name = "DIR")]
    maps: Option<PathBuf>,
}

#[derive(Serialize)]
struct Scored<'a> {
    case_id: &'a str,
    #[serde(flatten)]
    prediction: Option<&'a Prediction>,
    error: Option<&'a str>,
}

impl Scored<'_> {
    const FIRST_COLUMNS: [&'static str; 7] =
        ["case_id", "score", "response_probability", "probability_low", "probability_high", "risk", "group"];
    const LAST_COLUMNS: [&'static str; 8] =
        ["as_of", "outcome", "model", "model_version", "evidence", "unused", "warnings", "error"];

    fn cells(&self, curves: &[Outcome], model: &Model, width: usize) -> Vec<Value> {
        let mut cells = vec![json!(self.case_id)];
        if let Some(prediction) = self.prediction {
            let interval = prediction.probability_interval;
            let (low, high) = (interval.map(|interval| interval.low), interval.map(|interval| interval.high));
            cells.extend(
                [Some(prediction.score), prediction.response_probability, low, high, prediction.risk].map(Value::from),
            );
            cells.push(json!(prediction.group));
            for outcome in curves {
                let curve = prediction.curve(*outcome);
                cells.push(curve.and_then(|curve| curve.median_months).into());
                cells.extend(LANDMARK_MONTHS.map(|months| Value::from(curve.and_then(|curve| curve.at(months)))));
            }
            cells.extend(
                prediction.modalities.iter().flat_map(|modality| [modality.risk, modality.attention]).map(Value::from),
            );
            if model.reads_he() {
                let maps = Vec::from_iter(prediction.slides.iter().filter_map(|slide| slide.pictures.get("heat_map")));
                cells.extend([json!(prediction.inputs.get(HE_SCORE)), json!(maps)]);
            }
            if model.reads_chest() {
                let chest = prediction.chest.as_ref();
                cells.extend([json!(chest.map(|it| it.score)), json!(chest.map(|it| &it.attention_map))]);
            }
            cells.push(json!(prediction.as_of));
            cells.extend(
                [
                    &prediction.outcome,
                    &prediction.model,
                    &prediction.model_version,
                    &prediction.evidence.join("; "),
                    &prediction.unused.join("; "),
                    &output::warnings(prediction),
                ]
                .map(|text| json!(text)),
            );
        }
        cells.resize(width - 1, Value::Null);
        cells.push(json!(self.error));
        cells
    }
}

pub fn predict(arguments: Predict) -> anyhow::Result<()> {
    let (model, (mut members, notes)) = (Model::open(&arguments.model)?, arguments.input.read()?);
    ensure!(model.has_timeline() || !arguments.timeline, "only a simta or recurrent model has a timeline");
    members.iter_mut().flat_map(|member| &mut member.case).for_each(|case| case.as_of = case.as_of.or(arguments.as_of));
    if model.has_timeline() {
        assessments::load(&mut members);
    }
    notes.iter().for_each(|note| eprintln!("note: {note}"));
    let has_maps = model.reads_he() || model.reads_chest();
    ensure!(has_maps || arguments.maps.is_none(), "only a model that reads H&E slides or the whole chest has maps");
    let extract: local::Extract = &|service, recipe, cases| arguments.input.extract(service, recipe, cases);
    let results = local::predict(&model, &members, extract, &arguments.input.images(arguments.maps.clone()));
    let curves: Vec<Outcome> = model.outcomes().into_iter().filter(|outcome| outcome.is_timed()).collect();
    let rows = members.iter().zip(&results).map(|(member, result)| Scored {
        case_id: &member.case_id,
        prediction: result.as_ref().ok(),
        error: result.as_ref().err().map(|error| error.message.as_str()),
    });
    let per_modality =
        model.modality_names().into_iter().flat_map(|name| [format!("{name}_risk"), format!("{name}_attention")]);
    let per_curve = curves.iter().flat_map(|outcome| {
        [format!("{outcome}_median_months")]
            .into_iter()
            .chain(LANDMARK_MONTHS.map(|months| format!("{outcome}_at_{months}_months")))
    });
    let header: Vec<String> = Scored::FIRST_COLUMNS
        .map(Into::into)
        .into_iter()
        .chain(per_curve)
        .chain(per_modality)
        .chain([HE_SCORE, "heat_maps"].map(Into::into).into_iter().filter(|_| model.reads_he()))
        .chain([DEEP_CT_SCORE, "attention_map"].map(Into::into).into_iter().filter(|_| model.reads_chest()))
        .chain(Scored::LAST_COLUMNS.map(Into::into))
        .collect();
    match arguments.input.format {
        Format::Text if arguments.timeline => crate::timeline::print(&model, &members, &results)?,
        Format::Text => output::print_csv(&header, rows.map(|row| row.cells(&curves, &model, header.len())))?,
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
