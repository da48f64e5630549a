//! `immunofuse features`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use immunofuse_domain::{Attachment, Block, BlockRow, CaseFile, FileKind, Recipe, RowKey};
use serde_json::{Map, Value, json};

use crate::output::{self, Format};
use crate::{ct, results, slides};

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
    Genomics(results::Genomics),
    /// One patient's blood results by collection time, with ECOG, PD-L1 and TMB
    Labs(results::Labs),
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

fn extract(source: Source) -> anyhow::Result<Block> {
    match source {
        Source::Ct(lesions) => lesions.extract(),
        Source::Lungs(lungs) => lungs.extract(),
        Source::Ihc(slide) => slide.extract(),
        Source::He(slide) => slide.extract(),
        Source::Stains(slides) => slides.extract(),
        Source::Layers { annotations } => slides::layers(&annotations),
        Source::Genomics(files) => files.extract(),
        Source::Labs(files) => files.extract(),
    }
}

fn key_cells(key: &RowKey, block: &Block, has_dates: bool) -> Vec<(&'static str, Value)> {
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
        RowKey::Sample(sample) => {
            let date = has_dates.then(|| ("known_by", json!(sample.date)));
            [("sample_id", json!(sample.id)), ("gene_panel", json!(sample.panel))].into_iter().chain(date).collect()
        }
        RowKey::Visit { time } => vec![("time", json!(time.map(|time| time.to_string())))],
    }
}

/// Long text, which stands after the numbers.
fn note_cells(key: &RowKey) -> Vec<(&'static str, Value)> {
    match key {
        RowKey::Sample(sample) => {
            vec![("tmb_rule", json!(sample.tmb_rule)), ("driver_evidence", json!(sample.evidence))]
        }
        _ => Vec::new(),
    }
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let block = match arguments.source {
        Source::Genomics(files) if files.reading.items => return files.print_items(arguments.format),
        Source::Labs(files) if files.reading.items => return files.print_items(arguments.format),
        source => extract(source)?,
    };
    let mut counts = BTreeMap::<&str, usize>::new();
    for warning in block.warnings.iter().chain(block.rows.iter().flat_map(|row| &row.warnings)) {
        *counts.entry(&warning.message).or_default() += 1;
    }
    for (message, count) in counts {
        eprintln!("warning: {message}{}", if count > 1 { format!(" ({count} rows)") } else { String::new() });
    }
    ensure!(!block.rows.is_empty(), "the files hold nothing to report");

    let names = |cells: Vec<(&'static str, Value)>| cells.into_iter().map(|(name, _)| name.to_owned());
    let values = |cells: Vec<(&'static str, Value)>| cells.into_iter().map(|(_, value)| value);
    let first = &block.rows[0].key;
    let has_dates = block.rows.iter().any(|row| matches!(&row.key, RowKey::Sample(sample) if sample.date.is_some()));
    let header: Vec<String> = names(key_cells(first, &block, has_dates))
        .chain(block.columns.iter().cloned())
        .chain(names(note_cells(first)))
        .collect();
    let cells = |row: &BlockRow| -> Vec<Value> {
        let numbers = row.values.iter().map(|value| json!(value));
        values(key_cells(&row.key, &block, has_dates)).chain(numbers).chain(values(note_cells(&row.key))).collect()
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
