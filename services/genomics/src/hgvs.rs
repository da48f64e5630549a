//! The little of HGVS notation that the driver rule needs.

use crate::classes::Class;

const AMINO_ACIDS: &str =
    "AlaA ArgR AsnN AspD CysC GlnQ GluE GlyG HisH IleI LeuL LysK MetM PheF ProP SerS ThrT TrpW TyrY ValV";

pub struct ProteinChange {
    /// The amino acid at `first`, where it is given.
    pub reference: Option<char>,
    pub first: u32,
    pub last: u32,
}

/// Without its sequence's id and its `p.` or `c.`.
pub fn bare(text: &str) -> &str {
    let change = text.rsplit(':').next().unwrap_or(text).trim();
    change.strip_prefix("p.").or_else(|| change.strip_prefix("c.")).unwrap_or(change).trim_matches(['(', ')'])
}

/// The first number in a text, between what stands before and after it.
fn number_in(text: &str) -> Option<(&str, u32, &str)> {
    let (before, rest) = text.split_at(text.find(|c: char| c.is_ascii_digit())?);
    let (digits, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    Some((before, digits.parse().ok()?, after))
}

/// Reads `p.L858R`, `Leu858Arg`, `p.E746_A750del` or a bare `746-750`.
pub fn protein_change(text: &str) -> Option<ProteinChange> {
    let (letters, first, rest) = number_in(bare(text))?;
    let reference = match letters.len() {
        1 => letters.chars().next().map(|letter| letter.to_ascii_uppercase()),
        _ => AMINO_ACIDS
            .split(' ')
            .find(|known| known[..3].eq_ignore_ascii_case(letters))
            .and_then(|known| known.chars().last()),
    };
    let last = rest.strip_prefix(['_', '-']).and_then(number_in).map_or(first, |(_, last, _)| last.max(first));
    Some(ProteinChange { reference, first, last })
}

/// For a report that gives no class.
pub fn class_of(protein: &str) -> Option<Class> {
    let (_, codon, rest) = number_in(bare(protein))?;
    let has_any = |marks: &[&str]| marks.iter().any(|mark| rest.contains(mark));
    Some(match rest {
        _ if has_any(&["=", "%3D", "ext"]) => Class::Other,
        _ if has_any(&["fs", "*", "Ter", "X", "splice"]) || codon == 1 => Class::Truncating,
        _ if has_any(&["del", "ins", "dup"]) => Class::InFrame,
        "" | "?" => return None,
        _ if bare(protein).starts_with(rest) => Class::Other,
        _ => Class::Missense,
    })
}

/// The ends of `c.3028+1G>A` or `c.2888-42_2888-14del`: each a coding base, and a distance from it into the intron.
pub fn coding_span(text: &str) -> Option<[(i64, i64); 2]> {
    let end = |text: &str| {
        let ("", base, rest) = number_in(text)? else { return None };
        let distance = match number_in(rest) {
            Some(("+", distance, _)) => i64::from(distance),
            Some(("-", distance, _)) => -i64::from(distance),
            _ => 0,
        };
        Some((i64::from(base), distance))
    };
    let (first, last) = bare(text).split_once('_').unwrap_or((bare(text), bare(text)));
    Some([end(first)?, end(last)?])
}
