//! Discrete copy number as cBioPortal lays it out: a row per gene and a column per sample, from -2 to 2.

use immunofuse_domain::table::{Table, has_any};
use immunofuse_domain::{Result, refuse};

use crate::maf::GENE_COLUMNS;
use crate::{SAMPLE_COLUMNS, Samples, drivers};

const ANNOTATION_COLUMNS: [&str; 5] = ["", "entrez_gene_id", "locus_id", "gene_id", "cytoband"];
/// MSK marks a deletion within a gene as -1.5.
const LEVELS: [f64; 6] = [-2.0, -1.5, -1.0, 0.0, 1.0, 2.0];

pub fn is_header(keys: &[String]) -> bool {
    let is_another_kind = has_any(keys, &SAMPLE_COLUMNS) || has_any(keys, &["variant_classification", "chromosome"]);
    keys.len() > 1 && has_any(keys, &GENE_COLUMNS) && !is_another_kind
}

pub fn read(table: &Table, samples: &mut Samples) -> Result<()> {
    let gene = table.required(&GENE_COLUMNS)?;
    let is_remarks = |column: usize| {
        let mut filled = table.rows().filter(|row| row.text(column).is_some()).peekable();
        filled.peek().is_some() && filled.all(|row| row.number(column).is_err())
    };
    let is_annotation = |column: usize| column == gene || ANNOTATION_COLUMNS.contains(&table.keys()[column].as_str());
    let columns: Vec<usize> =
        (0..table.keys().len()).filter(|&column| !is_annotation(column) && !is_remarks(column)).collect();
    if columns.is_empty() {
        refuse!("has no column of discrete calls from -2 (deep deletion) to 2 (amplification)");
    }
    // Per column: whether it has any value, and the driver genes.
    let mut found = vec![(false, Vec::new()); columns.len()];
    table.each_row(|row| {
        let gene = drivers::gene(row.raw(gene));
        for (&column, (tested, driver_genes)) in columns.iter().zip(&mut found) {
            let Some(level) = (if row.raw(column) == "0" { Some(0.0) } else { row.number(column)? }) else { continue };
            if !LEVELS.contains(&level) {
                refuse!("{level} is not a discrete call from -2 (deep deletion) to 2 (amplification)");
            }
            *tested = true;
            driver_genes.extend(gene.filter(|&gene| drivers::is_driver_copy_number(gene, level)));
        }
        Ok(())
    })?;
    for (column, (tested, driver_genes)) in columns.into_iter().zip(found) {
        let sample = samples.entry(table.header(column).to_owned()).or_default();
        sample.copy_number_tested |= tested;
        driver_genes.into_iter().for_each(|gene| sample.drivers[gene] = true);
    }
    Ok(())
}
