//! Dated blood results in canonical units, with NLR and dNLR. It may not depend on tokio, tonic or any other service.

mod names;
mod series;
mod tables;
mod units;

use immunofuse_domain::{Block, CaseFile, Extractor, Recipe, Result, Service};
use series::Series;

pub struct LabSeries;

fn read(files: &[CaseFile], recipe: &Recipe) -> Result<Block> {
    let mut series = Series::default();
    for file in files {
        file.read_table(tables::EXPECTED, tables::is_header, |table| {
            tables::read(table, file.facts.date, &mut series)
        })?;
    }
    series.into_block(recipe)
}

impl Extractor for LabSeries {
    fn revision(&self) -> u32 {
        1
    }

    fn inspect(&self, file: &CaseFile) -> Result<String> {
        let block = read(std::slice::from_ref(file), &Service::LabSeries.default_recipe())?;
        Ok(format!("results from {} collection time(s)", block.rows.len()))
    }

    fn extract(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block> {
        recipe.check(Service::LabSeries, &[])?;
        read(files, recipe)
    }
}

#[cfg(test)]
mod tests;
