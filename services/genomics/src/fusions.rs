//! Structural variants as cBioPortal lays them out, or its older table with a `Fusion` column such as `EML4-ALK`.

use immunofuse_domain::table::{self, Opened, has_any};
use immunofuse_domain::{Fate, Result};

use crate::drivers::{self, Verdict};
use crate::exon_14;
use crate::formats::{Reading, SAMPLE_COLUMNS};
use crate::genes::Gene;
use crate::sample::{Exclusion, NO_DRIVER};

const FIRST_GENE: [&str; 2] = ["site1_hugo_symbol", "gene1"];
const SECOND_GENE: [&str; 2] = ["site2_hugo_symbol", "gene2"];

pub fn is_header(keys: &[String]) -> bool {
    (has_any(keys, &FIRST_GENE) && has_any(keys, &SECOND_GENE)) || has_any(keys, &["fusion"])
}

pub fn read(opened: Opened, reading: &mut Reading) -> Result<()> {
    let table = opened.header();
    let (id, first, second) = (table.column(&SAMPLE_COLUMNS)?, table.column(&FIRST_GENE)?, table.column(&SECOND_GENE)?);
    let (name, status) = (table.column(&["fusion"])?, table.column(&["sv_status"])?);
    let (frame, comments) = (table.column(&["site2_effect_on_frame", "frame"])?, table.column(&["comments"])?);
    let oncogenic = drivers::own_column(table)?;
    opened.stream(|row| {
        let sample = reading.samples.entry(id.map_or("", |id| row.raw(id)));
        let words = |column| table::key(row.text(column).unwrap_or_default());
        let mut named = row.text(name).unwrap_or_default().split(['-', ':', ' ']).filter(|word| !word.is_empty());
        let symbols = [first, second].map(|column| row.text(column).or_else(|| named.next()).unwrap_or_default());
        let is_gene =
            |symbol: &&str| !["", "intragenic", "intergenic"].iter().any(|word| symbol.eq_ignore_ascii_case(word));
        let has_partner = !symbols[0].eq_ignore_ascii_case(symbols[1]) && symbols.iter().all(is_gene);
        let describe = || match has_partner {
            true => format!("{}-{} fusion", symbols[0], symbols[1]),
            false => format!("{} rearrangement", symbols.into_iter().find(is_gene).unwrap_or_default()),
        };
        let in_frame = match words(frame).replace('_', "").as_str() {
            "inframe" => Some(true),
            other => (other.contains("outofframe") || other.contains("frameshift")).then_some(false),
        };
        let is_germline = words(status) == "germline";
        let mut fate = (Fate::Dropped, if is_germline { Exclusion::Germline.reason() } else { NO_DRIVER });
        for (site, symbol) in symbols.into_iter().enumerate().filter(|_| !is_germline) {
            let Some(gene) = Gene::named(symbol) else { continue };
            let comments = words(comments);
            let verdict = match drivers::stated(row, oncogenic)? {
                Some(stated) => stated,
                None if gene == Gene::MET
                    && comments.contains("exon_14_skipping")
                    && !comments.contains("negative") =>
                {
                    Verdict::Driver(exon_14::EVIDENCE)
                }
                None if has_partner => drivers::of_fusion(gene, site == 1, in_frame),
                None => Verdict::Passenger,
            };
            fate = fate.min(sample.find(gene, verdict, describe));
        }
        reading.record(row, fate, describe);
        Ok(())
    })
}
