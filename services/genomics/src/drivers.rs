//! Which alterations count as drivers. The rule is open and uses nothing from OncoKB.

use immunofuse_domain::table::{self, Row, Table};
use immunofuse_domain::{Result, refuse};

use crate::classes::Class;
use crate::genes::Gene;
use crate::hgvs;
use crate::hotspots::{self, Numbering};

/// With its grounds. Of several verdicts on one variant, the greatest holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Passenger,
    Undecided(&'static str),
    Driver(&'static str),
}

impl Verdict {
    pub const UNREADABLE: Self = Self::Undecided("has no readable protein change");

    pub fn driver_if(holds: bool, grounds: &'static str) -> Self {
        if holds { Self::Driver(grounds) } else { Self::Passenger }
    }
}

/// The column in which a laboratory or annotator gives its own verdict.
pub fn own_column(table: &Table) -> Result<Option<usize>> {
    table.column(&["oncogenic", "cbp_driver"])
}

/// The laboratory's own verdict. An empty cell leaves it to the rule.
pub fn stated(row: Row, column: Option<usize>) -> Result<Option<Verdict>> {
    let Some(text) = column.map(|column| row.raw(column)) else { return Ok(None) };
    let is_driver = match table::key(text).as_str() {
        "oncogenic" | "likely_oncogenic" | "predicted_oncogenic" | "resistance" | "putative_driver" | "driver" => true,
        "likely_neutral" | "neutral" | "inconclusive" | "unknown" | "putative_passenger" | "passenger" | "vus" => false,
        _ if table::is_missing(text) => return Ok(None),
        _ => match table::parse_flag(text) {
            Ok(flag) => flag,
            Err(_) => {
                refuse!("ONCOGENIC '{text}' is not Oncogenic, Likely Oncogenic, Likely Neutral, Unknown, yes or no")
            }
        },
    };
    Ok(Some(Verdict::driver_if(is_driver, "the file marks it oncogenic")))
}

/// A change of protein. MET exon 14 is judged apart, by place.
pub fn of_mutation(gene: Gene, class: Class, protein: Option<&str>, numbering: Numbering) -> Verdict {
    let depends_on_codon = match class {
        Class::Truncating => return Verdict::driver_if(gene.is_suppressor(), "truncates a tumour suppressor"),
        Class::Missense => !hotspots::residues(gene).is_empty(),
        Class::InFrame => !hotspots::activating_indels(gene).is_empty(),
        Class::Other => false,
    };
    if !depends_on_codon {
        return Verdict::Passenger;
    }
    let Some(change) = protein.and_then(hgvs::protein_change) else {
        return Verdict::UNREADABLE;
    };
    let is_hit = |first: u32, last: u32| match class {
        Class::Missense => hotspots::residues(gene).iter().any(|&(acid, codon)| {
            (first..=last).contains(&codon) && (codon != first || change.reference.is_none_or(|given| given == acid))
        }),
        _ => hotspots::activating_indels(gene).iter().any(|codons| first <= *codons.end() && last >= *codons.start()),
    };
    let on_long = || match hotspots::insertion(gene) {
        Some((after, extra)) if change.first > after => is_hit(change.first - extra, change.last - extra),
        _ => is_hit(change.first, change.last),
    };
    // Where the transcript is in doubt, the amino acid must vouch for the codon.
    let is_vouched = class == Class::Missense && change.reference.is_some();
    let hit = match numbering {
        Numbering::Reference => is_hit(change.first, change.last),
        Numbering::Long => on_long(),
        Numbering::Either => is_hit(change.first, change.last) || (change.reference.is_some() && on_long()),
        Numbering::Other if is_vouched && is_hit(change.first, change.last) => true,
        Numbering::Other => return Verdict::Undecided("is numbered on a transcript other than the usual one"),
    };
    Verdict::driver_if(hit, if class == Class::Missense { "a hotspot" } else { "an activating in-frame indel" })
}

/// `level` is from -2 (deep deletion) to 2 (amplification).
pub fn of_copy_number(gene: Gene, level: f64) -> Verdict {
    let amplifiable = ["EGFR", "ERBB2", "MET"].contains(&gene.symbol());
    let deleted = Verdict::driver_if(gene.is_suppressor() && level <= -1.5, "a tumour suppressor");
    Verdict::driver_if(amplifiable && level == 2.0, "an oncogene").max(deleted)
}

/// `gene` is joined to a different gene. The kinase domain survives only in the 3' partner, but not every laboratory
/// writes that one second.
pub fn of_fusion(gene: Gene, is_second: bool, in_frame: Option<bool>) -> Verdict {
    match in_frame {
        _ if !(gene.acts_by_fusion() || gene.symbol() == "BRAF") => Verdict::Passenger,
        None if !is_second => Verdict::Undecided("is not known to be in frame or to keep the kinase domain"),
        _ => Verdict::driver_if(in_frame != Some(false), "a kinase fusion"),
    }
}
