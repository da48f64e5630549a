//! MET loses exon 14 through its splice sites, or by an indel in the 30 bases before it. Such variants are classed as
//! anything from Intron to Missense, so their place decides.

use crate::hgvs;
use crate::hotspots::Numbering;

pub const EVIDENCE: &str = "skips exon 14";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Build {
    Grch37,
    Grch38,
}

/// The exon on chromosome 7. The gene's two positions do not overlap, so a place in MET implies its build.
const EXON: [(Build, i64, i64); 2] =
    [(Build::Grch37, 116_411_903, 116_412_043), (Build::Grch38, 116_771_849, 116_771_989)];
/// The same on NM_000245, and how much further on it lies in the long transcript.
const CODING: (i64, i64) = (2_888, 3_028);
const LONG_SHIFT: i64 = 54;

impl std::fmt::Display for Build {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(["GRCh37", "GRCh38"][*self as usize])
    }
}

impl Build {
    /// From an assembly's or a reference file's name.
    pub fn named(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        let has_any = |names: &[&str]| names.iter().any(|name| text.contains(name));
        let is_37 = has_any(&["grch37", "hg19", "b37", "hs37", "v37", "assembly19"]) || ["37", "19"].contains(&&*text);
        match (is_37, has_any(&["grch38", "hg38", "b38", "hs38", "assembly38"]) || text == "38") {
            (true, false) => Some(Self::Grch37),
            (false, true) => Some(Self::Grch38),
            _ => None,
        }
    }
}

fn breaks((first, last): (i64, i64), (start, end): (i64, i64), is_indel: bool) -> bool {
    let touches = |from: i64, to: i64| start <= to && end >= from;
    touches(first - 2, first - 1) || touches(last, last + 3) || (is_indel && touches(first - 30, first - 1))
}

/// The build on which a change from one base of chromosome 7 to another skips the exon.
pub fn by_place(build: Option<Build>, span: (i64, i64), is_indel: bool) -> Option<Build> {
    let mut possible = EXON.into_iter().filter(|(known, ..)| build.is_none_or(|build| build == *known));
    possible.find(|&(_, first, last)| breaks((first, last), span, is_indel)).map(|(build, ..)| build)
}

pub fn is_indel(coding: &str) -> bool {
    ["del", "dup", "ins"].iter().any(|mark| coding.contains(mark))
}

/// For a variant of MET that has no place on the chromosome.
pub fn by_name(coding: Option<&str>, protein: Option<&str>, numbering: Numbering) -> bool {
    let by_coding =
        coding.and_then(|text| Some((hgvs::coding_span(text)?, is_indel(text)))).is_some_and(|(ends, is_indel)| {
            let is_intronic = ends.iter().any(|(_, distance)| *distance != 0);
            let with_shift = |shift: i64| {
                // Any base of another exon is a whole intron away.
                let [start, end] = ends.map(|(base, distance)| match base - shift {
                    base if base < CODING.0 => i64::MIN,
                    base if base > CODING.1 => i64::MAX,
                    base => base + distance,
                });
                breaks(CODING, (start, end), is_indel)
            };
            match numbering {
                Numbering::Reference => with_shift(0),
                Numbering::Long => with_shift(LONG_SHIFT),
                Numbering::Either => with_shift(0) || (is_intronic && with_shift(LONG_SHIFT)),
                Numbering::Other => false,
            }
        });
    let names = ["963_splice", "1010_splice", "981_splice", "1028_splice"];
    by_coding || protein.is_some_and(|text| names.iter().any(|name| text.ends_with(name)))
}
