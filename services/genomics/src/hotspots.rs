//! Where in each gene a change of protein drives a tumour, and on which transcripts that is numbered.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use crate::genes::Gene;

/// Residues that recur across tumours according to cancerhotspots.org (Chang et al. 2016 and 2018; ODbL). KRAS keeps
/// its six activating codons. ALK, ROS1 and RET drive by fusion.
fn listed(gene: Gene) -> &'static str {
    match gene.symbol() {
        "EGFR" => {
            "L62 R108 R222 R252 T263 A289 H304 T363 P596 G598 E709 G719 L747 A750 K754 A755 S768 R776 T790 C797 L833 \
             V834 L838 L858 L861"
        }
        "ERBB2" => "R103 R138 D277 A293 S310 V659 G660 R678 V697 T733 L755 I767 D769 G776 V777 V842 T862 L869",
        "BRAF" => "G464 G466 G469 L485 N581 D594 F595 G596 L597 V600 K601",
        "MET" => "T222 Y1003 D1010 V1070 H1094 F1200 D1228 Y1230 M1250",
        "KRAS" => "G12 G13 A59 Q61 K117 A146",
        "STK11" => "K84 E165 H174 P179 N181 D194 G196 S216 Q220 P221 E223 D237 W239 G242 G251 R297 R304 W308",
        "KEAP1" => {
            "R71 M110 V155 M161 G186 R234 D236 R260 V271 R272 H274 P278 H311 R320 G332 G333 R362 G364 R413 G417 D422 \
             R470 G480 E488 G509 R601 G603"
        }
        "ARID1A" => "R693 Q1142 R1276 R1335 R1461 R1721 R1722 R1989 G2087 R2158",
        _ => "",
    }
}

/// Each with its amino acid.
pub fn residues(gene: Gene) -> &'static [(char, u32)] {
    static PARSED: LazyLock<Vec<Vec<(char, u32)>>> = LazyLock::new(|| {
        let parse = |residue: &str| Some((residue.chars().next()?, residue[1..].parse().ok()?));
        Gene::all().map(|gene| listed(gene).split(' ').filter_map(parse).collect()).collect()
    });
    &PARSED[gene.0]
}

/// Codons where an in-frame insertion or deletion activates the kinase.
#[expect(clippy::single_range_in_vec_init, reason = "each gene has a list of stretches")]
pub fn activating_indels(gene: Gene) -> &'static [RangeInclusive<u32>] {
    match gene.symbol() {
        "EGFR" => &[709..=710, 729..=823],
        "ERBB2" => &[770..=831],
        "BRAF" => &[486..=494, 592..=604],
        _ => &[],
    }
}

/// How a transcript's codons relate to those above.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Numbering {
    Reference,
    /// With the codons of [`insertion`].
    Long,
    /// One of those two: the file does not say, or the id has meant both.
    Either,
    Other,
}

#[rustfmt::skip]
const REFERENCE: [&str; 20] = [
    "ENST00000275493", "NM_005228", "ENST00000269571", "NM_004448", "ENST00000646891", "NM_004333",
    "ENST00000397752", "NM_000245", "ENST00000256078", "ENST00000311936", "NM_004985", "NM_033360",
    "ENST00000326873", "NM_000455", "ENST00000171111", "ENST00000393623", "NM_203500", "NM_012289",
    "ENST00000324856", "NM_006015",
];
const LONG: [&str; 4] = ["ENST00000318493", "NM_001127500", "ENST00000644969", "NM_001374258"];
/// Ensembl lengthened this BRAF transcript between releases.
const CHANGED: &str = "ENST00000288602";

impl Numbering {
    pub fn of(transcript: Option<&str>) -> Self {
        match transcript.and_then(|id| id.split(['.', ',']).next()) {
            Some(id) if REFERENCE.contains(&id) => Self::Reference,
            Some(id) if LONG.contains(&id) => Self::Long,
            Some(id) if id != CHANGED && ["ENST", "NM_", "XM_"].iter().any(|start| id.starts_with(start)) => {
                Self::Other
            }
            _ => Self::Either,
        }
    }
}

/// The codon after which a gene's long transcript has more, and how many.
pub fn insertion(gene: Gene) -> Option<(u32, u32)> {
    match gene.symbol() {
        "MET" => Some((755, 18)),
        "BRAF" => Some((392, 40)),
        _ => None,
    }
}
