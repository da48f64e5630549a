//! Discrete copy number from -2 to 2 as cBioPortal lays it out: a row per gene and a column per sample, or a row per
//! gene and sample.

use immunofuse_domain::table::{self, Opened, Row, has_any};
use immunofuse_domain::{Fate, Result, Warning, refuse};

use crate::drivers;
use crate::formats::{Reading, SAMPLE_COLUMNS};
use crate::genes::{self, ENTREZ_COLUMNS, Gene, SYMBOL_COLUMNS};
use crate::sample::NO_DRIVER;

const VALUE_COLUMNS: [&str; 4] = ["value", "alteration", "copy_number_alteration", "cna"];
const ANNOTATION_COLUMNS: [&str; 3] = ["", "gene_id", "cytoband"];
/// MSK marks a deletion within a gene as -1.5.
const LEVELS: [f64; 6] = [-2.0, -1.5, -1.0, 0.0, 1.0, 2.0];

pub fn is_header(keys: &[String]) -> bool {
    let names_genes = has_any(keys, &SYMBOL_COLUMNS) || has_any(keys, &ENTREZ_COLUMNS);
    let is_long = has_any(keys, &SAMPLE_COLUMNS) && has_any(keys, &VALUE_COLUMNS);
    let is_wide = keys.len() > 1 && !has_any(keys, &SAMPLE_COLUMNS) && !has_any(keys, &["chromosome"]);
    names_genes && (is_long || is_wide) && !has_any(keys, &["variant_classification"])
}

fn level(row: Row, column: usize) -> Result<Option<f64>> {
    let level = match row.raw(column) {
        "0" => return Ok(Some(0.0)),
        word if word.starts_with(char::is_alphabetic) => match table::key(word).as_str() {
            "amp" | "amplification" => Some(2.0),
            "gain" => Some(1.0),
            "diploid" => Some(0.0),
            "hetloss" | "shallow_deletion" => Some(-1.0),
            "homdel" | "deep_deletion" | "deepdel" => Some(-2.0),
            _ => row.number(column)?,
        },
        _ => row.number(column)?,
    };
    match level {
        Some(level) if !LEVELS.contains(&level) => {
            refuse!("{level} is not a discrete call from -2 (deep deletion) to 2 (amplification)")
        }
        level => Ok(level),
    }
}

pub fn describe(gene: Gene, level: f64) -> String {
    let change = if level == 2.0 {
        "amplification"
    } else if level <= -1.5 {
        "deep deletion"
    } else {
        "copy number"
    };
    format!("{} {change}", gene.symbol())
}

pub fn read(opened: Opened, reading: &mut Reading) -> Result<()> {
    let table = opened.whole()?;
    let (symbol, entrez) = (table.column(&SYMBOL_COLUMNS)?, table.column(&ENTREZ_COLUMNS)?);
    let id = table.column(&SAMPLE_COLUMNS)?;
    let oncogenic = drivers::own_column(&table)?.filter(|_| id.is_some());
    let is_remarks = |column: usize| {
        let mut filled = table.rows().filter(|row| row.text(column).is_some()).peekable();
        filled.peek().is_some() && filled.all(|row| row.number(column).is_err() && level(row, column).is_err())
    };
    let is_annotation = |column: usize| {
        [symbol, entrez].contains(&Some(column)) || ANNOTATION_COLUMNS.contains(&table.keys()[column].as_str())
    };
    let columns: Vec<usize> = match id {
        Some(_) => vec![table.required(&VALUE_COLUMNS)?],
        None => (0..table.keys().len()).filter(|&column| !is_annotation(column) && !is_remarks(column)).collect(),
    };
    if columns.is_empty() {
        refuse!("has no column of discrete calls from -2 (deep deletion) to 2 (amplification)");
    }
    let (mut tested, mut dates) = (vec![false; columns.len()], 0);
    table.each_row(|row| {
        let (gene, mut fate) = (Gene::of_row(row, symbol, entrez), (Fate::Dropped, NO_DRIVER));
        dates += usize::from(row.text(symbol).is_some_and(genes::is_date));
        for (&column, tested) in columns.iter().zip(&mut tested) {
            let Some(level) = level(row, column)? else { continue };
            *tested = true;
            if gene.is_some() || id.is_some() {
                let sample = reading.samples.entry(id.map_or(table.header(column), |id| row.raw(id)));
                sample.copy_number_tested = true;
                let Some(gene) = gene else { continue };
                let verdict = drivers::stated(row, oncogenic)?.unwrap_or(drivers::of_copy_number(gene, level));
                sample.find(gene, verdict, || describe(gene, level));
                fate = (Fate::Used, "copy number of a gene that we flag");
            }
        }
        reading.record(row, fate, || row.text(symbol).or(row.text(entrez)).unwrap_or_default().to_owned());
        Ok(())
    })?;
    for (column, tested) in columns.into_iter().zip(tested).filter(|_| id.is_none()) {
        reading.samples.entry(table.header(column)).copy_number_tested |= tested;
    }
    for (_, sample) in reading.samples.all.iter_mut().filter(|_| dates > 0) {
        let message = format!("{dates} row(s) of copy number {}", genes::DATE_FOR_SYMBOL);
        sample.warnings.push(Warning::new("mutation_rows", message));
    }
    Ok(())
}
