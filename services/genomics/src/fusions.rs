//! Structural variants as cBioPortal lays them out, or its older table with a `Fusion` column such as `EML4-ALK`.

use immunofuse_domain::Result;
use immunofuse_domain::catalogue::DRIVER_GENES;
use immunofuse_domain::table::{self, Table, has_any};

use crate::{SAMPLE_COLUMNS, Samples, drivers};

const FIRST_GENE: [&str; 2] = ["site1_hugo_symbol", "gene1"];
const SECOND_GENE: [&str; 2] = ["site2_hugo_symbol", "gene2"];

pub fn is_header(keys: &[String]) -> bool {
    (has_any(keys, &FIRST_GENE) && has_any(keys, &SECOND_GENE)) || has_any(keys, &["fusion"])
}

pub fn read(table: &Table, samples: &mut Samples) -> Result<()> {
    let (id, first, second) = (table.column(&SAMPLE_COLUMNS)?, table.column(&FIRST_GENE)?, table.column(&SECOND_GENE)?);
    let (name, status) = (table.column(&["fusion"])?, table.column(&["sv_status"])?);
    let (frame, comments) = (table.column(&["site2_effect_on_frame", "frame"])?, table.column(&["comments"])?);
    table.each_row(|row| {
        let sample = samples.entry(id.map_or("", |id| row.raw(id)).to_owned()).or_default();
        let words = |column| table::key(row.text(column).unwrap_or_default());
        let mut named = row.text(name).unwrap_or_default().split(['-', ':', ' ']).filter(|word| !word.is_empty());
        let genes = [first, second].map(|column| row.text(column).or_else(|| named.next()).unwrap_or_default());
        if words(status) == "germline" {
            return Ok(());
        }
        let has_partner =
            !genes[0].eq_ignore_ascii_case(genes[1]) && !genes.iter().any(|gene| ["", "intragenic"].contains(gene));
        for (site, gene) in genes.into_iter().enumerate().filter_map(|(site, gene)| Some((site, drivers::gene(gene)?)))
        {
            let (symbol, frame) = (DRIVER_GENES[gene], words(frame));
            let is_kinase_fusion = has_partner && (drivers::acts_by_fusion(gene) || symbol == "BRAF");
            if symbol == "MET" && words(comments).contains("exon_14_skipping") && !words(comments).contains("negative")
            {
                sample.drivers[gene] = true;
            } else if !is_kinase_fusion || frame.contains("out_of_frame") || frame.contains("frameshift") {
                continue;
            } else if site == 1 || frame.replace('_', "") == "inframe" {
                sample.drivers[gene] = true;
            } else {
                // The kinase domain survives only in the 3' partner, but not every laboratory writes that one second.
                sample.leave_undecided(gene, "is rearranged, as the first partner and with no known frame");
            }
        }
        Ok(())
    })
}
