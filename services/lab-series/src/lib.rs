//! Dated blood results in canonical units, with NLR and dNLR, and ECOG, PD-L1 and TMB; and a user's own dated
//! variables. It may not depend on tokio, tonic or any other service.

mod choice;
mod codes;
mod others;
mod ratios;
mod reading;
mod series;
mod tables;

use std::sync::Arc;

use codes::Codes;
use immunofuse_domain::dated::visits;
use immunofuse_domain::envelope::Envelope;
use immunofuse_domain::text::Text;
use immunofuse_domain::{Block, CaseFile, Extractor, FileKind, Inspection, Ledger, Recipe, Result, Service, refuse};
use immunofuse_interchange::Intake;
use others::OtherTests;
use series::Series;

pub struct LabSeries;

/// A series for each case. Their files are the same but for `patient`.
fn read(cases: &[&[CaseFile]], listed_per_reason: u64, others: &mut [OtherTests]) -> Result<Vec<Series>> {
    let mut intake = Intake::new(cases.len(), listed_per_reason);
    for (place, file) in cases[0].iter().enumerate() {
        file.read(|path| {
            let codes = Codes::of(file.site.as_deref())?;
            match intake.read(cases, place, Text::open(path)?, &|code| codes.coded(code))? {
                Some(text) => tables::read(text, place, &codes, &mut intake, others),
                None => Ok(()),
            }
        })?;
    }
    Ok(intake.finish().into_iter().zip(cases).map(|(pile, files)| Series::new(pile, files)).collect())
}

fn read_one(files: &[CaseFile], listed_per_reason: u64) -> Result<Series> {
    Ok(read(&[files], listed_per_reason, &mut [])?.swap_remove(0))
}

/// What became of every item of one patient's files.
pub fn items(files: &[CaseFile]) -> Result<Inspection> {
    read_one(files, u64::MAX).map(Series::into_inspection)
}

fn blocks(recipe: &Recipe, cases: &[&[CaseFile]]) -> Result<Vec<Result<Block>>> {
    match cases[0] {
        [CaseFile { kind: FileKind::Visits, .. }] => visits::read(&Vec::from_iter(cases.iter().map(|files| &files[0]))),
        files if files.iter().any(|file| file.kind == FileKind::Visits) => refuse!("visits are read a file at a time"),
        _ => {
            recipe.check(Service::LabSeries, &[visits::OTHER_TESTS])?;
            let wanted = if recipe.setting(visits::OTHER_TESTS, false)? { cases.len() } else { 0 };
            let mut others = vec![OtherTests::default(); wanted];
            let all = read(cases, 0, &mut others)?.into_iter();
            let others = others.into_iter().chain(std::iter::repeat_with(OtherTests::default));
            Ok(all.zip(others).map(|(series, others)| others.join(series.into_block(recipe)?)).collect())
        }
    }
}

impl Extractor for LabSeries {
    fn revision(&self) -> u32 {
        3
    }

    fn inspect(&self, file: &CaseFile) -> Result<Inspection> {
        if file.kind == FileKind::Visits {
            let Block { rows, columns, warnings, .. } = visits::read(&[file])?.swap_remove(0)?;
            let notes: String = warnings.iter().map(|warning| format!("; {}", warning.message)).collect();
            return Ok(format!("{} dated row(s) of {} variable(s){notes}", rows.len(), columns.len()).into());
        }
        let series = read_one(std::slice::from_ref(file), Ledger::LISTED_OVER_HTTP)?;
        series.check_not_empty().map(|()| series.into_inspection())
    }

    fn envelope(&self, file: &CaseFile) -> Result<Envelope> {
        let codes = Codes::of(file.site.as_deref())?;
        immunofuse_interchange::envelope(file, &|code| codes.coded(code))
    }

    fn extract(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
        blocks(recipe, &[files])?.swap_remove(0)
    }

    fn extract_shared(&self, recipe: &Recipe, cases: &[&[CaseFile]]) -> Vec<Result<Arc<Block>>> {
        match blocks(recipe, cases) {
            Ok(blocks) => blocks.into_iter().map(|block| block.map(Arc::new)).collect(),
            Err(error) => vec![Err(error); cases.len()],
        }
    }
}

#[cfg(test)]
mod tests;
