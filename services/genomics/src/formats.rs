//! Tells what a genomics file is, and hands it to its reader.

use std::path::Path;

use immunofuse_domain::cohort::case_list;
use immunofuse_domain::table::{Opened, Row};
use immunofuse_domain::text::Text;
use immunofuse_domain::{Error, Fate, FileKind, Ledger, Place, Result, refuse};
use immunofuse_interchange::Format;

use crate::sample::{Listed, Samples};
use crate::{copy_number, fusions, maf, panel, vcf};

pub const SAMPLE_COLUMNS: [&str; 4] = ["tumor_sample_barcode", "tumour_sample_barcode", "sample_id", "sample"];

/// One file being read.
pub struct Reading<'a> {
    pub file: usize,
    pub samples: Samples,
    pub ledger: &'a mut Ledger,
}

type Reader = fn(Opened, &mut Reading) -> Result<()>;
type IsHeader = fn(&[String]) -> bool;

/// Each kind of table with what its header must have.
const TABLES: [(FileKind, &str, IsHeader, Reader); 4] = [
    (
        FileKind::Mutations,
        "a MAF with Hugo_Symbol and Variant_Classification columns, a VCF, or FHIR",
        maf::is_header,
        maf::read,
    ),
    (
        FileKind::Fusions,
        "a table with Site1_Hugo_Symbol and Site2_Hugo_Symbol, or Fusion",
        fusions::is_header,
        fusions::read,
    ),
    (FileKind::PanelMatrix, "a panel matrix with SAMPLE_ID and mutations columns", panel::is_header, panel::read),
    (
        FileKind::CopyNumber,
        "a table with Hugo_Symbol and one column per sample, or with Sample_Id and Value",
        copy_number::is_header,
        copy_number::read,
    ),
];

/// Whether this is FHIR, HL7 or a VCF, all of which are read for one patient at a time.
pub fn is_one_patients(text: &Text) -> Result<bool> {
    Ok(Format::of(text.start())? != Format::Other || vcf::is_vcf(text.start()))
}

/// Which kind of genomics file this is, by how it begins.
pub fn kind_of(path: &Path) -> Result<FileKind> {
    let kind = |keys: &[String]| TABLES.iter().find(|(_, _, is_header, _)| is_header(keys)).map(|(kind, ..)| *kind);
    let tell = || {
        let mut text = Text::open(path)?;
        if is_one_patients(&text)? {
            return Ok(FileKind::Mutations);
        } else if case_list(&mut text)?.is_some() {
            return Ok(FileKind::PanelMatrix);
        }
        let expected = "a MAF, a VCF, FHIR, or a copy-number, fusion or panel table as cBioPortal lays them out";
        let opened = Opened::new(text, expected, |keys| kind(keys).is_some())?;
        kind(opened.header().keys()).ok_or_else(|| Error::internal("the header matched no format"))
    };
    tell().map_err(|error: Error| error.at(path.display()))
}

impl Reading<'_> {
    pub fn place(&self, line: u64) -> Place {
        Place { file: self.file, unit: "line", number: line }
    }

    pub fn record(&mut self, row: Row, (fate, reason): (Fate, &'static str), describe: impl FnOnce() -> String) {
        self.ledger.record(fate, reason, self.place(row.line().into()), describe);
    }

    /// Anything but FHIR and HL7.
    pub fn read(&mut self, kind: FileKind, mut text: Text, tumour_sample: Option<&str>) -> Result<()> {
        if kind == FileKind::Mutations && vcf::is_vcf(text.start()) {
            return vcf::read(text, tumour_sample, self);
        }
        if kind == FileKind::PanelMatrix
            && let Some(ids) = case_list(&mut text)?
        {
            for (number, id) in (1..).zip(ids) {
                self.samples.entry(&id).listed = Some(Listed::Sequenced { panel: None });
                self.ledger.record(Fate::Used, "a sequenced sample", Place { unit: "id", ..self.place(number) }, || id);
            }
            return Ok(());
        }
        let Some((_, expected, is_header, read)) = TABLES.iter().find(|(known, ..)| *known == kind) else {
            refuse!("is not a genomics file");
        };
        read(Opened::new(text, expected, is_header)?, self)
    }
}
