//! VEP's CSQ and SnpEff's ANN: a list of entries, one for each allele and transcript.

use immunofuse_domain::table;
use memchr::memchr_iter;

use crate::classes::{self, Effect};
use crate::genes::Gene;

/// The ANN standard, for a file that has lost its header line.
const STANDARD_ANN: &str = "Allele|Annotation|Impact|Gene_Name|Gene_ID|Type|Feature_ID|Biotype|Rank|HGVS.c|HGVS.p";

/// The INFO key, and where each field stands in its entries.
pub struct Layout {
    pub key: String,
    is_veps: bool,
    consequence: usize,
    allele: Option<usize>,
    allele_number: Option<usize>,
    symbol: Option<usize>,
    gene_id: Option<usize>,
    transcript: Option<usize>,
    coding: Option<usize>,
    protein: Option<usize>,
    codon: Option<usize>,
    amino_acids: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    text: &'a str,
    layout: &'a Layout,
}

/// Faster than `str::split` on the long fields of a VCF.
#[inline]
pub fn pieces(text: &str, separator: u8) -> impl Iterator<Item = &str> + Clone {
    let mut start = 0;
    memchr_iter(separator, text.as_bytes())
        .chain([text.len()])
        .map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

impl Layout {
    fn of(key: &str, fields: &str) -> Option<Self> {
        let names: Vec<String> = fields.split('|').map(table::key).collect();
        let place = |known: &[&str]| names.iter().position(|name| known.contains(&name.as_str()));
        Some(Self {
            key: key.to_owned(),
            is_veps: place(&["consequence"]).is_some(),
            consequence: place(&["consequence", "annotation"])?,
            allele: place(&["allele"]),
            allele_number: place(&["allele_num"]),
            symbol: place(&["symbol", "gene_name"]),
            gene_id: place(&["gene", "gene_id"]),
            transcript: place(&["feature", "feature_id"]),
            coding: place(&["hgvsc", "hgvs_c"]),
            protein: place(&["hgvsp", "hgvs_p"]),
            codon: place(&["protein_position"]),
            amino_acids: place(&["amino_acids"]),
        })
    }

    /// From an `##INFO` line, whose description ends with the fields' names.
    pub fn declared(key: &str, line: &str) -> Option<Self> {
        let description = line.split_once("Description=\"")?.1.split('"').next()?;
        // bcftools writes other terms under the same names.
        Self::of(key, description.split_once(':')?.1).filter(|_| ["CSQ", "ANN", "vep"].contains(&key))
    }

    pub fn standard() -> Option<Self> {
        Self::of("ANN", STANDARD_ANN)
    }

    #[inline]
    pub fn entries<'a>(&'a self, value: &'a str) -> impl Iterator<Item = Entry<'a>> + Clone {
        pieces(value, b',').map(move |text| Entry { text, layout: self })
    }
}

/// Without the bases that it shares with the reference, as `vep --minimal` writes it.
pub fn minimal<'a>(reference: &'a str, allele: &'a str) -> (usize, &'a str, &'a str) {
    let start = reference.bytes().zip(allele.bytes()).take_while(|(one, other)| one == other).count();
    let (reference, allele) = (&reference[start..], &allele[start..]);
    let end = reference.bytes().rev().zip(allele.bytes().rev()).take_while(|(one, other)| one == other).count();
    (start, &reference[..reference.len() - end], &allele[..allele.len() - end])
}

impl<'a> Entry<'a> {
    #[inline]
    fn field(self, place: Option<usize>) -> Option<&'a str> {
        let (mut rest, bar) = (self.text, |text: &str| text.bytes().position(|byte| byte == b'|'));
        for _ in 0..place? {
            rest = &rest[bar(rest)? + 1..];
        }
        Some(&rest[..bar(rest).unwrap_or(rest.len())]).filter(|field| !field.is_empty())
    }

    #[inline]
    pub fn consequences(self) -> Option<&'a str> {
        self.field(Some(self.layout.consequence))
    }

    #[inline]
    pub fn effect(self) -> Option<Effect> {
        classes::of_consequences(self.consequences()?)
    }

    pub fn gene_name(self) -> Option<&'a str> {
        self.field(self.layout.symbol).or_else(|| self.field(self.layout.gene_id))
    }

    pub fn gene(self) -> Option<Gene> {
        self.field(self.layout.symbol).map_or_else(|| Gene::numbered(self.field(self.layout.gene_id)?), Gene::named)
    }

    pub fn transcript(self) -> Option<&'a str> {
        self.field(self.layout.transcript)
    }

    pub fn coding(self) -> Option<&'a str> {
        self.field(self.layout.coding)?.rsplit(':').next()
    }

    /// VEP gives HGVS only when asked, but always the codon and amino acids.
    pub fn protein(self) -> Option<String> {
        let named = self.field(self.layout.protein).and_then(|text| text.rsplit(':').next());
        named.map(str::to_owned).or_else(|| {
            let codon = self.field(self.layout.codon)?.split('/').next()?;
            let (before, after) =
                self.field(self.layout.amino_acids).and_then(|acids| acids.split_once('/')).unwrap_or_default();
            Some(format!("p.{}{codon}{after}", before.get(..1).unwrap_or_default().trim_matches('-')))
        })
    }

    /// The places of the ALT alleles that it may be about: all of them if its own allele matches none.
    pub fn alleles(self, reference: &str, alternatives: &[&str]) -> Vec<usize> {
        let all = 0..alternatives.len();
        let number =
            self.field(self.layout.allele_number).and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
        if let Some(place) = number.filter(|place| all.contains(place)) {
            return vec![place];
        }
        // SnpEff's cancer mode writes `G-C` for a somatic G where the normal has C.
        let own = self.field(self.layout.allele).and_then(|allele| allele.split('-').next()).unwrap_or("?");
        // VEP drops the first base when there is an indel and all alleles share it.
        let is_anchored = self.layout.is_veps
            && alternatives.iter().any(|allele| allele.len() != reference.len())
            && alternatives.iter().all(|allele| *allele == "*" || allele.get(..1) == reference.get(..1));
        let spellings: [&dyn Fn(&str) -> bool; 3] =
            [&|allele| is_anchored && allele.get(1..) == Some(own), &|allele| allele == own, &|allele| {
                allele.is_ascii() && minimal(reference, allele).2 == own
            }];
        let matching =
            |spelling: &dyn Fn(&str) -> bool| all.clone().filter(|&place| spelling(alternatives[place])).collect();
        spellings.into_iter().map(matching).find(|places: &Vec<usize>| !places.is_empty()).unwrap_or(all.collect())
    }
}
