//! What a variant does to the protein, and whether TMB counts it.

use immunofuse_domain::{Result, refuse};

pub const COUNTING_RULE: &str = "cBioPortal's nine classes";

/// In order of severity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Other,
    Missense,
    InFrame,
    Truncating,
}

/// A class, and whether it is one of the nine that cBioPortal counts.
pub type Effect = (Class, bool);

#[rustfmt::skip]
const MAF_CLASSES: [(Effect, &[&str]); 6] = [
    ((Class::Missense, true), &["Missense_Mutation"]),
    ((Class::Other, false), &[
        "Silent", "Intron", "3'UTR", "5'UTR", "3'Flank", "5'Flank", "IGR", "RNA", "lincRNA", "Targeted_Region",
        "De_novo_Start_InFrame", "De_novo_Start_OutOfFrame",
    ]),
    ((Class::Truncating, true), &["Nonsense_Mutation", "Frame_Shift_Del", "Frame_Shift_Ins", "Splice_Site"]),
    ((Class::InFrame, true), &["In_Frame_Del", "In_Frame_Ins"]),
    ((Class::Other, true), &["Splice_Region", "Nonstop_Mutation"]),
    ((Class::Truncating, false), &["Translation_Start_Site", "Start_Codon_SNP", "Start_Codon_Del", "Start_Codon_Ins"]),
];

/// A class that we do not know is refused, because leaving it out would lower TMB without a trace.
#[inline]
pub fn of_maf(text: &str) -> Result<Effect> {
    fn letters(text: &str) -> impl Iterator<Item = u8> {
        text.bytes().filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase())
    }
    let exact = MAF_CLASSES.iter().find(|(_, names)| names.contains(&text));
    match exact
        .or_else(|| MAF_CLASSES.iter().find(|(_, names)| names.iter().any(|name| letters(name).eq(letters(text)))))
    {
        Some((effect, _)) => Ok(*effect),
        None => refuse!(
            "Variant_Classification '{text}' is not a MAF class such as Missense_Mutation; convert with vcf2maf"
        ),
    }
}

/// A Sequence Ontology term in the MAF class that vcf2maf gives it.
#[inline]
fn of_term(term: &[u8]) -> Option<Effect> {
    Some(match term {
        b"missense_variant" | b"coding_sequence_variant" | b"rare_amino_acid_variant" => (Class::Missense, true),
        b"stop_gained" | b"frameshift_variant" | b"splice_acceptor_variant" | b"splice_donor_variant" => {
            (Class::Truncating, true)
        }
        b"transcript_ablation" | b"exon_loss_variant" => (Class::Truncating, true),
        b"start_lost" => (Class::Truncating, false),
        // VEP 105 split the last two off from the splice region.
        b"stop_lost" | b"splice_region_variant" | b"splice_donor_5th_base_variant" | b"splice_donor_region_variant" => {
            (Class::Other, true)
        }
        b"protein_altering_variant" => (Class::InFrame, true),
        _ if term.ends_with(b"inframe_insertion") || term.ends_with(b"inframe_deletion") => (Class::InFrame, true),
        b"intergenic_region" | b"sequence_feature" | b"protein_protein_contact" => (Class::Other, false),
        _ if term.ends_with(b"_variant") || term.ends_with(b"_ablation") => (Class::Other, false),
        _ => return None,
    })
}

/// The worst of terms joined by `&`. `None` if none is a term that we know.
#[inline]
pub fn of_consequences(terms: &str) -> Option<Effect> {
    let known = terms.as_bytes().split(|&byte| byte == b'&').filter_map(of_term);
    known.reduce(|(worst, any_counts), (class, counts)| (worst.max(class), any_counts || counts))
}
