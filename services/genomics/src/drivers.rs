//! Which alterations count as drivers. The rule is open and uses nothing from OncoKB.

use std::ops::RangeInclusive;

use immunofuse_domain::catalogue::DRIVER_GENES;

/// A place in [`DRIVER_GENES`].
pub type Gene = usize;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Class {
    Missense,
    InFrame,
    Truncating,
    Other,
}

pub struct Mutation<'a> {
    pub class: Class,
    /// HGVS, such as `p.L858R` and `c.3028+1G>A`.
    pub protein: Option<&'a str>,
    pub coding: Option<&'a str>,
    pub transcript: Option<&'a str>,
    pub build: Option<&'a str>,
    /// First and last base on the chromosome.
    pub span: Option<(u64, u64)>,
}

/// Residues that recur across tumours according to cancerhotspots.org (Chang et al. 2016 and 2018; ODbL), numbered on
/// the transcripts that MSK reports. KRAS keeps its six activating codons. ALK, ROS1 and RET drive by fusion.
fn hotspots(gene: &str) -> &'static [u32] {
    match gene {
        "EGFR" => &[
            62, 108, 222, 252, 263, 289, 304, 363, 596, 598, 709, 719, 747, 750, 754, 755, 768, 776, 790, 797, 833,
            834, 838, 858, 861,
        ],
        "ERBB2" => &[103, 138, 277, 293, 310, 659, 660, 678, 697, 733, 755, 767, 769, 776, 777, 842, 862, 869],
        "BRAF" => &[464, 466, 469, 485, 581, 594, 595, 596, 597, 600, 601],
        "MET" => &[222, 1003, 1010, 1070, 1094, 1200, 1228, 1230, 1250],
        "KRAS" => &[12, 13, 59, 61, 117, 146],
        "STK11" => &[84, 165, 174, 179, 181, 194, 196, 216, 220, 221, 223, 237, 239, 242, 251, 297, 304, 308],
        "KEAP1" => &[
            71, 110, 155, 161, 186, 234, 236, 260, 271, 272, 274, 278, 311, 320, 332, 333, 362, 364, 413, 417, 422,
            470, 480, 488, 509, 601, 603,
        ],
        "ARID1A" => &[693, 1142, 1276, 1335, 1461, 1721, 1722, 1989, 2087, 2158],
        _ => &[],
    }
}

/// Codons where an in-frame insertion or deletion activates the kinase.
fn activating_indels(gene: &str) -> &'static [RangeInclusive<u32>] {
    match gene {
        "EGFR" => &[709..=710, 729..=823],
        "ERBB2" => &[770..=831],
        "BRAF" => &[486..=494, 592..=604],
        _ => &[],
    }
}

/// MET's long transcript has 18 more codons before exon 11 than the one that the hotspots are numbered on.
const LONG_MET_TRANSCRIPTS: [&str; 2] = ["ENST00000318493", "NM_001127500"];
const LONG_MET_EXTRA_CODONS: u32 = 18;
/// MET exon 14 on GRCh37 and GRCh38. The gene's two positions do not overlap, so a place implies its build.
const MET_EXON_14: [(&[&str], u64, u64); 2] =
    [(&["37", "19"], 116_411_903, 116_412_043), (&["38"], 116_771_849, 116_771_989)];

pub fn gene(symbol: &str) -> Option<Gene> {
    let symbol = if symbol.eq_ignore_ascii_case("HER2") { "ERBB2" } else { symbol };
    DRIVER_GENES.iter().position(|gene| gene.eq_ignore_ascii_case(symbol))
}

fn is_suppressor(gene: Gene) -> bool {
    ["STK11", "KEAP1", "ARID1A"].contains(&DRIVER_GENES[gene])
}

/// Genes that a MAF alone cannot show to be normal.
pub fn acts_by_fusion(gene: Gene) -> bool {
    ["ALK", "ROS1", "RET"].contains(&DRIVER_GENES[gene])
}

pub fn is_driver_copy_number(gene: Gene, level: f64) -> bool {
    let amplifiable = ["EGFR", "ERBB2", "MET"].contains(&DRIVER_GENES[gene]);
    (amplifiable && level == 2.0) || (is_suppressor(gene) && level <= -1.5)
}

/// The first and last codon of `p.L858R`, `Leu858Arg` or `p.E746_A750del`.
fn codons(protein: &str) -> Option<(u32, u32)> {
    let change = protein.rsplit(':').next()?;
    let first_number =
        |text: &str| text.split(|c: char| !c.is_ascii_digit()).find(|part| !part.is_empty())?.parse().ok();
    let first = first_number(change)?;
    Some((first, change.split_once('_').and_then(|(_, rest)| first_number(rest)).unwrap_or(first)))
}

/// Exon 14 is lost through its splice sites, or by an indel in the 30 bases before it. Such variants are classed as
/// anything from Intron to Missense, so their place decides.
fn skips_met_exon_14(mutation: &Mutation) -> bool {
    let on_build = |names: &[&str]| mutation.build.is_none_or(|build| names.iter().any(|name| build.ends_with(name)));
    let by_place = mutation.span.is_some_and(|(start, end)| {
        let touches = |from: u64, to: u64| start <= to && end >= from;
        let is_indel =
            end > start || mutation.coding.is_some_and(|coding| coding.contains("del") || coding.contains("dup"));
        MET_EXON_14.iter().filter(|(names, ..)| on_build(names)).any(|&(_, first, last)| {
            touches(first - 2, first - 1) || touches(last, last + 3) || (is_indel && touches(first - 30, first - 1))
        })
    });
    let by_name = ["963_splice", "1010_splice", "981_splice", "1028_splice"];
    by_place
        || (mutation.span.is_none()
            && mutation.protein.is_some_and(|text| by_name.iter().any(|name| text.ends_with(name))))
}

/// `None` if the verdict depends on a protein change that the row lacks.
pub fn is_driver(gene: Gene, mutation: &Mutation) -> Option<bool> {
    let symbol = DRIVER_GENES[gene];
    if symbol == "MET" && skips_met_exon_14(mutation) {
        return Some(true);
    }
    let on_long_met =
        mutation.transcript.is_some_and(|id| LONG_MET_TRANSCRIPTS.iter().any(|long| id.starts_with(long)));
    let renumber = |codon: u32| if on_long_met && codon > 773 { codon - LONG_MET_EXTRA_CODONS } else { codon };
    let changed = || mutation.protein.and_then(codons).map(|(first, last)| (renumber(first), renumber(last)));
    match mutation.class {
        Class::Truncating => Some(is_suppressor(gene)),
        Class::Missense if !hotspots(symbol).is_empty() => {
            changed().map(|(first, last)| hotspots(symbol).iter().any(|codon| (first..=last).contains(codon)))
        }
        Class::InFrame if !activating_indels(symbol).is_empty() => changed().map(|(first, last)| {
            activating_indels(symbol).iter().any(|codons| first <= *codons.end() && last >= *codons.start())
        }),
        _ => Some(false),
    }
}
