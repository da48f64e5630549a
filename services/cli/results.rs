//! `immunofuse features genomics` and `immunofuse features labs`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use immunofuse_domain::{Block, CaseFile, FileKind, Inspection, Service, SiteMap};
use serde_json::{Map, Value, json};

use crate::features::file_with;
use crate::output::{self, Format};

#[derive(Args)]
pub struct Reading {
    /// This patient of a file that holds many. Separate a patient's several ids with ;
    #[arg(long, value_name = "ID")]
    patient: Option<String>,
    /// The site's local codes and time zone, as YAML or JSON
    #[arg(long, value_name = "FILE")]
    site_map: Option<PathBuf>,
    /// Instead of features, list each item as used, converted or dropped
    #[arg(long)]
    pub items: bool,
}

#[derive(Args)]
pub struct Genomics {
    /// MAF, VCF or FHIR, and any copy-number, fusion and panel tables, in any order
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// IMPACT341, IMPACT410, IMPACT468, IMPACT505 or WES, or the assay of a laboratory's own TMB
    #[arg(long, value_name = "NAME[@VERSION]")]
    panel: Option<String>,
    /// The coding size of any other panel
    #[arg(long, value_name = "X")]
    panel_mb: Option<String>,
    /// Only this sample; in a VCF, the tumour's column
    #[arg(long, alias = "tumor-sample", value_name = "NAME")]
    tumour_sample: Option<String>,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct Labs {
    /// FHIR, HL7 v2, or long or wide tables
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// When the results that have no date were collected
    #[arg(long)]
    date: Option<String>,
    #[command(flatten)]
    pub reading: Reading,
}

impl Reading {
    fn files(
        &self,
        paths: &[PathBuf],
        file: impl Fn(&Path) -> anyhow::Result<CaseFile>,
    ) -> anyhow::Result<Vec<CaseFile>> {
        let site = self.site_map.as_deref().map(SiteMap::read).transpose()?.map(Arc::new);
        let at_site = |path: &PathBuf| {
            let mut file = CaseFile { site: site.clone(), ..file(path)? };
            self.patient.iter().try_for_each(|patient| file.facts.set("patient", patient))?;
            Ok(file)
        };
        paths.iter().map(at_site).collect()
    }
}

fn extract(service: Service, files: &[CaseFile]) -> anyhow::Result<Block> {
    Ok(crate::extractor(service).extract(&service.default_recipe(), files)?)
}

fn print_items(files: &[CaseFile], found: &Inspection, format: Format) -> anyhow::Result<()> {
    let header = ["file", "place", "item", "fate", "reason"].map(str::to_owned);
    let rows = found.items.iter().map(|one| {
        [&files[one.file].name, &one.place, &one.item, one.fate.name(), &one.reason].map(|text| json!(text)).to_vec()
    });
    let object = |cells: Vec<Value>| header.iter().cloned().zip(cells).collect::<Map<_, _>>();
    eprintln!("{}", found.summary);
    match format {
        Format::Text => Ok(output::print_csv(&header, rows)?),
        Format::Json => Ok(output::print_json(&rows.map(object).collect::<Vec<_>>())?),
    }
}

impl Genomics {
    fn files(&self) -> anyhow::Result<Vec<CaseFile>> {
        let facts = [
            ("panel", self.panel.clone()),
            ("panel_mb", self.panel_mb.clone()),
            ("tumour_sample", self.tumour_sample.clone()),
        ];
        self.reading.files(&self.files, |path| file_with(immunofuse_genomics::kind_of(path)?, path, facts.clone()))
    }

    pub fn extract(self) -> anyhow::Result<Block> {
        let mut block = extract(Service::Genomics, &self.files()?)?;
        if self.tumour_sample.is_some() {
            block.rows = block.sample_rows(self.tumour_sample.as_deref())?.to_vec();
        }
        Ok(block)
    }

    pub fn print_items(self, format: Format) -> anyhow::Result<()> {
        let files = self.files()?;
        print_items(&files, &immunofuse_genomics::items(&files)?, format)
    }
}

impl Labs {
    fn files(&self) -> anyhow::Result<Vec<CaseFile>> {
        self.reading.files(&self.files, |path| file_with(FileKind::Labs, path, [("date", self.date.clone())]))
    }

    pub fn extract(self) -> anyhow::Result<Block> {
        extract(Service::LabSeries, &self.files()?)
    }

    pub fn print_items(self, format: Format) -> anyhow::Result<()> {
        let files = self.files()?;
        print_items(&files, &immunofuse_lab_series::items(&files)?, format)
    }
}
