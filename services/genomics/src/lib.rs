//! Tumour mutational burden and driver flags from a MAF, copy number and fusions. It may not depend on tokio, tonic
//! or any other service.

mod copy_number;
mod drivers;
mod fusions;
mod maf;
mod panel;
mod sample;

use std::collections::BTreeMap;
use std::path::Path;

use immunofuse_domain::catalogue::{DRIVER_GENES, driver_column};
use immunofuse_domain::table::Table;
use immunofuse_domain::{Block, CaseFile, Error, Extractor, FileFacts, FileKind, Recipe, Result, Service, refuse};
use sample::Sample;

/// By sample id.
type Samples = BTreeMap<String, Sample>;
type Reader = fn(&Table, &mut Samples) -> Result<()>;
type IsHeader = fn(&[String]) -> bool;

/// Each kind of file with what its header must have.
const FORMATS: [(FileKind, &str, IsHeader, Reader); 4] = [
    (FileKind::Mutations, "a MAF with Hugo_Symbol and Variant_Classification columns", maf::is_header, maf::read),
    (
        FileKind::Fusions,
        "a table with Site1_Hugo_Symbol and Site2_Hugo_Symbol, or Fusion",
        fusions::is_header,
        fusions::read,
    ),
    (FileKind::PanelMatrix, "a panel matrix with SAMPLE_ID and mutations columns", panel::is_header, panel::read),
    (
        FileKind::CopyNumber,
        "a table with Hugo_Symbol and one column per sample",
        copy_number::is_header,
        copy_number::read,
    ),
];

const SAMPLE_COLUMNS: [&str; 4] = ["tumor_sample_barcode", "tumour_sample_barcode", "sample_id", "sample"];

/// Which kind of genomics file this is, by its header.
pub fn kind_of(path: &Path) -> Result<FileKind> {
    let kind = |keys: &[String]| FORMATS.iter().find(|(_, _, is_header, _)| is_header(keys)).map(|(kind, ..)| *kind);
    let expected = "a MAF, or a copy-number, fusion or panel table as cBioPortal lays them out";
    let table = Table::read(path, expected, |keys| kind(keys).is_some()).map_err(|error| error.at(path.display()))?;
    kind(table.keys()).ok_or_else(|| Error::internal("the header matched no format"))
}

fn read_into(samples: &mut Samples, file: &CaseFile) -> Result<()> {
    let Some((_, expected, is_header, read)) = FORMATS.iter().find(|(kind, ..)| *kind == file.kind) else {
        refuse!("{file} is not a genomics file");
    };
    file.read_table(expected, is_header, |table| read(table, samples))
}

/// A fact that may be stated on any of the files, so long as they agree.
fn agreed<T: PartialEq>(files: &[CaseFile], name: &str, fact: fn(&FileFacts) -> Option<T>) -> Result<Option<T>> {
    let mut stated = files.iter().filter_map(|file| fact(&file.facts));
    match stated.next() {
        Some(first) if stated.any(|other| other != first) => refuse!("the genomics files disagree on {name}"),
        first => Ok(first),
    }
}

pub struct Genomics;

impl Extractor for Genomics {
    fn revision(&self) -> u32 {
        1
    }

    fn inspect(&self, file: &CaseFile) -> Result<String> {
        let mut samples = Samples::new();
        read_into(&mut samples, file)?;
        Ok(format!("{} of {} sample(s)", file.kind, samples.len()))
    }

    fn extract(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
        recipe.check(Service::Genomics, &[])?;
        let mut samples = Samples::new();
        for (place, file) in files.iter().enumerate() {
            read_into(&mut samples, file)?;
            samples.values_mut().try_for_each(|sample| sample.finish_file(place))?;
        }
        let given = |kind: FileKind| files.iter().any(|file| file.kind == kind);
        let stated = panel::Stated {
            name: agreed(files, "panel", |facts| facts.panel.as_deref().map(panel::canonical_name))?,
            megabases: agreed(files, "panel_mb", |facts| facts.panel_mb)?,
        };
        // A MAF with a header and no rows is one tumour with no mutations.
        if samples.is_empty() {
            samples.insert(String::new(), Sample::default());
        }
        if samples.len() > 1 && samples.contains_key("") {
            refuse!("some rows name no sample while others do; give every file a Tumor_Sample_Barcode column");
        }
        // Otherwise a MAF that spells its samples differently would give every listed sample a TMB of 0.
        let mut mutated = samples.values().filter(|sample| sample.has_rows()).peekable();
        if given(FileKind::PanelMatrix)
            && mutated.peek().is_some()
            && mutated.all(|sample| sample.listed_panel.is_none())
        {
            refuse!("no sample of the MAF is in the panel matrix; the two must use the same sample ids");
        }
        let tested = sample::Tested {
            mutations: given(FileKind::Mutations),
            fusions: given(FileKind::Fusions),
            only_sample: samples.len() == 1,
        };
        let counts = ["nonsynonymous_count", "panel_mb", "tmb"].map(str::to_owned);
        Ok(Block {
            attachments: Vec::new(),
            recipe: recipe.clone(),
            columns: counts.into_iter().chain(DRIVER_GENES.map(driver_column)).collect(),
            rows: samples
                .into_iter()
                .map(|(id, sample)| sample.into_row(id, &stated, &tested))
                .collect::<Result<_>>()?,
            warnings: Vec::new(),
        })
    }
}

#[cfg(test)]
mod tests;
