//! `immunofuse features`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::ensure;
use clap::{Args, Subcommand};
use immunofuse_domain::{Block, BlockRow, CaseFile, FileFacts, FileKind, RowKey, Service};
use serde_json::{Map, Value, json};

use crate::ct;
use crate::output::{self, Format};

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
    Ihc {
        /// Aperio SVS, PNG, JPEG or TIFF
        slide: PathBuf,
        /// An image of the tumour, at the slide's size or scaled down
        #[arg(long, value_name = "FILE")]
        mask: Option<PathBuf>,
        /// Micrometres per pixel, if the slide does not record it
        #[arg(long, value_name = "X")]
        mpp: Option<String>,
        /// Optical densities of haematoxylin and DAB
        #[arg(long, value_name = "HR,HG,HB,DR,DG,DB")]
        stains: Option<String>,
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

fn extract(source: Source) -> anyhow::Result<Block> {
    let mut facts = FileFacts::default();
    let mut state = |name: &str, text: Option<String>| text.map_or(Ok(()), |text| facts.set(name, &text));
    let (mut setting, mut only_sample) = (None, None);
    let (service, files): (Service, Vec<(FileKind, PathBuf)>) = match source {
        Source::Ct(lesions) => return lesions.extract(),
        Source::Lungs(lungs) => return lungs.extract(),
        Source::Ihc { slide, mask, mpp, stains } => {
            state("mpp", mpp)?;
            setting = stains.map(|stains| ("stains", stains));
            (
                Service::Pathology,
                [(FileKind::IhcSlide, slide)].into_iter().chain(mask.map(|mask| (FileKind::IhcMask, mask))).collect(),
            )
        }
        Source::Genomics { files, panel, panel_mb, tumour_sample } => {
            state("panel", panel).and(state("panel_mb", panel_mb))?;
            only_sample = tumour_sample;
            let recognised = files.into_iter().map(|path| immunofuse_genomics::kind_of(&path).map(|kind| (kind, path)));
            (Service::Genomics, recognised.collect::<Result<_, _>>()?)
        }
        Source::Labs { files } => (Service::LabSeries, files.into_iter().map(|path| (FileKind::Labs, path)).collect()),
    };
    let mut recipe = service.default_recipe();
    recipe.settings.extend(setting.map(|(name, value)| (name.to_owned(), value)));
    let files: Vec<_> =
        files.iter().map(|(kind, path)| CaseFile { facts: facts.clone(), ..CaseFile::local(*kind, path) }).collect();
    let mut block = crate::extractor(service).extract(&recipe, &files)?;
    if only_sample.is_some() {
        block.rows = vec![block.sample_row(only_sample.as_deref())?.clone()];
    }
    ensure!(!block.rows.is_empty(), "the files hold nothing to report");
    Ok(block)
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
        RowKey::Sample { id, panel } => vec![("sample_id", json!(id)), ("gene_panel", json!(panel))],
        RowKey::Visit { time } => vec![("time", json!(time))],
    }
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let block = extract(arguments.source)?;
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
