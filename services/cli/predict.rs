//! `immunofuse predict`.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use clap::Args;
use immunofuse_domain::dated::assessments;
use immunofuse_domain::scores::{Columns, Scored};
use immunofuse_domain::{AsOf, DEFAULT_MODEL};
use immunofuse_fusion::{Model, local};

use crate::cohort::Cohort;
use crate::output::{self, Format};
use crate::{progress, reports};
use immunofuse_runtime::create_private_folder;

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
    /// Save a one-page report of each case here, as HTML
    #[arg(long, value_name = "DIR")]
    report: Option<PathBuf>,
}

pub fn predict(arguments: Predict) -> anyhow::Result<()> {
    let (model, (mut members, notes)) = (Model::open(&arguments.model)?, arguments.input.read()?);
    ensure!(model.has_timeline() || !arguments.timeline, "only a simta or recurrent model has a timeline");
    members.iter_mut().flat_map(|member| &mut member.case).for_each(|case| case.as_of = case.as_of.or(arguments.as_of));
    if model.has_timeline() {
        assessments::load(&mut members);
    }
    notes.iter().for_each(|note| eprintln!("note: {note}"));
    let has_maps = model.card.reads_he() || model.card.reads_chest();
    ensure!(has_maps || arguments.maps.is_none(), "only a model that reads H&E slides or the whole chest has maps");
    let extract: local::Extract = &|service, recipe, cases| arguments.input.extract(service, recipe, cases);
    if let Some(folder) = &arguments.report {
        create_private_folder(folder).with_context(|| format!("{} cannot be written", folder.display()))?;
    }
    let images = arguments.input.images(arguments.maps.clone().or(arguments.report.clone()));
    let results = progress::during(|| local::predict(&model, &members, extract, &images));
    if let Some(folder) = &arguments.report {
        progress::during(|| reports::write(folder, &model, &members, &results, &images))?;
        eprintln!("saved {} report(s) in {}", members.len(), folder.display());
    }
    let rows = members.iter().zip(&results).map(|(member, result)| Scored {
        case_id: &member.case_id,
        prediction: result.as_ref().ok(),
        error: result.as_ref().err().map(|error| error.message.as_str()),
    });
    match arguments.input.format {
        Format::Text if arguments.timeline => crate::timeline::print(&model, &members, &results)?,
        Format::Text => {
            let columns = Columns::of(&model.card);
            output::print_csv(&columns.header, rows.map(|row| columns.cells(&row)))?;
        }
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
