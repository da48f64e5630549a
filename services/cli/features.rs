//! `immunofuse features`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use immunofuse_domain::{Attachment, Block, BlockRow, CaseFile, FileKind, Recipe, RowKey, Service};
use serde_json::{Map, Value, json};

use crate::output::{self, Format};
use crate::{ct, slides};

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    source: Source,
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

#[derive(Subcommand)]
enum Source {
    /// Radiomics of each lesion in a CT
    Ct(ct::Lesions),
    /// Volume, density and radiomics of both lungs, found without a mask
    Lungs(ct::Lungs),
    /// DAB texture of a PD-L1 slide
    Ihc(slides::Ihc),
    /// Normalised tiles of an H&E slide, and their nuclei
    He(slides::He),
    /// A site's haematoxylin and DAB vectors, for --stains
    Stains(slides::Stains),
    /// The layers of an annotation file, and their areas
    Layers {
        /// HALO, ImageScope or QuPath
        annotations: PathBuf,
    },
    /// TMB and driver flags of each sample
    Genomics {
        /// A MAF, and any copy-number, fusion and panel tables, in any order
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// IMPACT341, IMPACT410, IMPACT468, IMPACT505 or WES
        #[arg(long, value_name = "NAME")]
        panel: Option<String>,
        /// The coding size of any other panel
        #[arg(long, value_name = "X")]
        panel_mb: Option<String>,
        /// Only this sample
        #[arg(long, alias = "tumor-sample", value_name = "NAME")]
        tumour_sample: Option<String>,
    },
    /// One patient's blood results by collection time
    Labs {
        /// Long or wide tables
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
}

type Options<const N: usize> = [(&'static str, Option<String>); N];

pub fn file_with<const N: usize>(kind: FileKind, path: &Path, facts: Options<N>) -> anyhow::Result<CaseFile> {
    let mut file = CaseFile::local(kind, path);
    facts.into_iter().try_for_each(|(name, text)| text.map_or(Ok(()), |text| file.facts.set(name, &text)))?;
    Ok(file)
}

pub fn with_settings<const N: usize>(mut recipe: Recipe, settings: Options<N>) -> Recipe {
    recipe.settings.extend(settings.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text?))));
    recipe
}

pub fn save(attachment: &Attachment, folder: Option<&Path>) -> anyhow::Result<()> {
    let folder = folder.context("an attachment was not asked for")?;
    let saved = fs::create_dir_all(folder).and_then(|()| fs::write(folder.join(&attachment.name), &attachment.bytes));
    saved.with_context(|| format!("cannot write in {}", folder.display()))
}

fn of_tables(service: Service, files: &[CaseFile]) -> anyhow::Result<Block> {
    Ok(crate::extractor(service).extract(&service.default_recipe(), files)?)
}

fn extract(source: Source) -> anyhow::Result<Block> {
    match source {
        Source::Ct(lesions) => lesions.extract(),
        Source::Lungs(lungs) => lungs.extract(),
        Source::Ihc(slide) => slide.extract(),
        Source::He(slide) => slide.extract(),
        Source::Stains(slides) => slides.extract(),
        Source::Layers { annotations } => slides::layers(&annotations),
        Source::Genomics { files, panel, panel_mb, tumour_sample } => {
            let facts = [("panel", panel), ("panel_mb", panel_mb)];
            let recognised =
                files.iter().map(|path| file_with(immunofuse_genomics::kind_of(path)?, path, facts.clone()));
            let mut block = of_tables(Service::Genomics, &recognised.collect::<anyhow::Result<Vec<_>>>()?)?;
            if tumour_sample.is_some() {
                block.rows = vec![block.sample_row(tumour_sample.as_deref())?.clone()];
            }
            Ok(block)
        }
        Source::Labs { files } => of_tables(
            Service::LabSeries,
            &files.iter().map(|path| CaseFile::local(FileKind::Labs, path)).collect::<Vec<_>>(),
        ),
    }
}

fn key_cells(key: &RowKey, block: &Block) -> Vec<(&'static str, Value)> {
    match key {
        RowKey::Whole => Vec::new(),
        RowKey::Lesion { label, name, site, perturbation } => {
            let lesion =
                [("label", json!(label)), ("name", json!(name)), ("site", json!(site.map(|site| site.to_string())))];
            let is_perturbed = block.recipe.settings.contains_key("perturbations");
            lesion.into_iter().chain(is_perturbed.then(|| ("perturbation", json!(perturbation)))).collect()
        }
        RowKey::Tile { x, y, label } => vec![("x", json!(x)), ("y", json!(y)), ("label", json!(label))],
        RowKey::Layer { name } => vec![("layer", json!(name))],
        RowKey::Sample { id, panel } => vec![("sample_id", json!(id)), ("gene_panel", json!(panel))],
        RowKey::Visit { time } => vec![("time", json!(time))],
    }
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let block = extract(arguments.source)?;
    ensure!(!block.rows.is_empty(), "the files hold nothing to report");
    let mut counts = BTreeMap::<&str, usize>::new();
    for warning in block.warnings.iter().chain(block.rows.iter().flat_map(|row| &row.warnings)) {
        *counts.entry(&warning.message).or_default() += 1;
    }
    for (message, count) in counts {
        eprintln!("warning: {message}{}", if count > 1 { format!(" ({count} rows)") } else { String::new() });
    }

    let keys = key_cells(&block.rows[0].key, &block).into_iter().map(|(name, _)| name.to_owned());
    let header: Vec<String> = keys.chain(block.columns.iter().cloned()).collect();
    let cells = |row: &BlockRow| -> Vec<Value> {
        key_cells(&row.key, &block)
            .into_iter()
            .map(|(_, value)| value)
            .chain(row.values.iter().map(|value| json!(value)))
            .collect()
    };
    let object = |row: &BlockRow| -> Map<String, Value> {
        let warnings = json!(block.warnings.iter().chain(&row.warnings).collect::<Vec<_>>());
        header.iter().cloned().zip(cells(row)).chain([("warnings".to_owned(), warnings)]).collect()
    };
    match arguments.format {
        Format::Text => output::print_csv(&header, block.rows.iter().map(cells))?,
        Format::Json => output::print_json(&block.rows.iter().map(object).collect::<Vec<_>>())?,
    }
    Ok(())
}
