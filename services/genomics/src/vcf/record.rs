//! One line of a VCF as a call in the tumour.

use immunofuse_domain::{Result, refuse};

use super::annotation::{Entry, Layout, minimal, pieces};
use super::genotype::Support;
use super::header::{FIXED_COLUMNS, Roles, is_chromosome_7};
use crate::classes::Class;
use crate::drivers::{self, Verdict};
use crate::exon_14::{self, Build};
use crate::genes::Gene;
use crate::hotspots::Numbering;
use crate::sample::{Call, Exclusion};
use crate::somatic;

/// Far above a repeat's worth of indels.
const MAX_ALLELES: usize = 200;

pub struct Record<'a> {
    pub contig: &'a str,
    pub position: i64,
    pub reference: &'a str,
    pub alternatives: &'a str,
    pub filter: &'a str,
    format: &'a str,
    tumour: Option<&'a str>,
    normal: Option<&'a str>,
    annotation: Option<(&'a Layout, &'a str)>,
    /// From a caller that compared the tumour with a normal.
    pub is_germline: Option<bool>,
}

/// A call, and what else its record showed.
pub struct Judged {
    pub call: Call,
    pub is_ambiguous: bool,
    pub assumed_build: Option<Build>,
    /// Whether the tumour's column has the variant and the normal's lacks it, or the reverse.
    pub in_tumour_alone: Option<bool>,
}

/// `*`, `<NON_REF>`, `<DEL>` and breakends are not.
pub fn is_sequence(allele: &str) -> bool {
    !allele.is_empty() && allele.bytes().all(|byte| byte.is_ascii_alphabetic())
}

impl<'a> Record<'a> {
    #[inline]
    pub fn parse(line: &'a str, columns: usize, roles: &Roles, layouts: &'a [Layout]) -> Result<Self> {
        let (mut fixed, mut tumour, mut normal, mut count) = ([""; FIXED_COLUMNS], None, None, 0_usize);
        for field in pieces(line, b'\t') {
            match count.checked_sub(FIXED_COLUMNS) {
                None => fixed[count] = field,
                sample if sample == roles.tumour => tumour = Some(field),
                sample if sample == roles.normal => normal = Some(field),
                _ => {}
            }
            count += usize::from(count < columns || !field.is_empty());
        }
        if count != columns {
            refuse!("has {count} columns where the header has {columns}; the file may be truncated");
        }
        let [contig, position, _, reference, alternatives, _, filter, info, format] = fixed;
        let Ok(position) = position.parse::<u32>().map(i64::from) else {
            refuse!("POS '{position}' is not a position")
        };
        if !is_sequence(reference) {
            refuse!("REF '{reference}' is not a sequence of bases");
        }
        if alternatives.len() > MAX_ALLELES && pieces(alternatives, b',').count() > MAX_ALLELES {
            refuse!("has more than the limit of {MAX_ALLELES} alleles");
        }
        let (mut annotation, mut is_germline) = (None::<(usize, &str)>, None);
        for pair in pieces(info, b';') {
            let end = pair.bytes().position(|byte| byte == b'=').unwrap_or(pair.len());
            let (key, value) = (&pair[..end], pair.get(end + 1..).unwrap_or_default());
            // Strelka's, VarScan's and VarDict's.
            let verdict = match key {
                "NT" => Some(["het", "hom"].contains(&value)),
                "SS" => Some(["1", "3"].contains(&value) || somatic::means_germline(value)),
                "STATUS" => somatic::means_germline(value).then_some(true),
                "SOMATIC" | "GERMLINE" => Some(key == "GERMLINE"),
                _ => {
                    let found = layouts.iter().position(|layout| layout.key == key).map(|place| (place, value));
                    annotation = annotation.into_iter().chain(found).min_by_key(|(place, _)| *place);
                    None
                }
            };
            is_germline = is_germline.max(verdict);
        }
        let annotation = annotation.map(|(place, value)| (&layouts[place], value));
        Ok(Self { contig, position, reference, alternatives, filter, format, tumour, normal, annotation, is_germline })
    }

    #[inline]
    pub fn entries(&self) -> impl Iterator<Item = Entry<'a>> + Clone + use<'a> {
        self.annotation.into_iter().flat_map(|(layout, value)| layout.entries(value))
    }

    pub fn describe(&self) -> String {
        let place = format!("{}:{} {}>{}", self.contig, self.position, self.reference, self.alternatives);
        let rank = |entry: &Entry| {
            let numbering = Numbering::of(entry.transcript());
            (entry.gene().is_some() && numbering != Numbering::Other, numbering == Numbering::Reference, entry.effect())
        };
        let best = self.entries().reduce(|best, entry| if rank(&entry) > rank(&best) { entry } else { best });
        let named = best.and_then(|entry| {
            let change = entry.protein().or_else(|| entry.coding().or(entry.consequences()).map(str::to_owned))?;
            Some(format!("{} {change} at ", entry.gene_name()?))
        });
        named.unwrap_or_default() + &place
    }

    /// The build on which an allele skips MET's exon 14.
    fn skips_exon_14(&self, allele: &str, build: Option<Build>) -> Option<Build> {
        if !is_chromosome_7(self.contig) || !is_sequence(allele) {
            return None;
        }
        let (shared, lost, gained) = minimal(self.reference, allele);
        let start = self.position + shared as i64;
        let span = if lost.is_empty() { (start - 1, start) } else { (start, start + lost.len() as i64 - 1) };
        let found = exon_14::by_place(build, span, lost.len() != gained.len())?;
        let may_be_met = self.annotation.is_none() || self.entries().any(|entry| entry.gene() == Some(Gene::MET));
        (build.is_some() || may_be_met).then_some(found)
    }

    pub fn is_at_exon_14(&self, build: Option<Build>) -> bool {
        is_chromosome_7(self.contig)
            && pieces(self.alternatives, b',').any(|allele| self.skips_exon_14(allele, build).is_some())
    }

    /// The verdict on a driver gene. Its usual transcripts speak for it where the annotation has them.
    fn verdict(entries: impl Iterator<Item = Entry<'a>> + Clone) -> Option<(Gene, Verdict)> {
        let changes_protein = |entry: &Entry| entry.effect().is_some_and(|(class, _)| class != Class::Other);
        let gene = entries.clone().filter(changes_protein).find_map(Entry::gene)?;
        let ours =
            entries.filter(|entry| entry.gene() == Some(gene)).map(|entry| (entry, Numbering::of(entry.transcript())));
        let has_usual = ours.clone().any(|(_, numbering)| numbering != Numbering::Other);
        let verdicts = ours.filter(|(_, numbering)| !has_usual || *numbering != Numbering::Other).filter_map(
            |(entry, numbering)| {
                Some(drivers::of_mutation(gene, entry.effect()?.0, entry.protein().as_deref(), numbering))
            },
        );
        verdicts.max().map(|verdict| (gene, verdict))
    }

    /// A record counts once, if any transcript of any allele that is the tumour's own has a class that counts.
    pub fn judge(&self, build: Option<Build>, is_one_tumours: bool) -> Judged {
        let alleles: Vec<&str> = pieces(self.alternatives, b',').collect();
        let support = |column: Option<&str>, place: usize| {
            column.map_or(Support::default(), |column| Support::of(self.format, column, place + 1, alleles.len() + 1))
        };
        let supports: Vec<_> =
            (0..alleles.len()).map(|place| (support(self.tumour, place), support(self.normal, place))).collect();
        let exclusion = |place: usize| match supports[place] {
            _ if self.is_germline == Some(true) => Some(Exclusion::Germline),
            (_, normal) if normal.is_inherited() => Some(Exclusion::InNormal),
            (tumour, _) if !tumour.is_in_tumour(is_one_tumours) || !is_sequence(alleles[place]) => {
                Some(Exclusion::NotInTumour)
            }
            _ => (!somatic::passes(self.filter)).then_some(Exclusion::Filtered),
        };
        let placed: Vec<(Entry, Vec<usize>)> = match alleles.len() {
            1 => Vec::new(),
            _ => self.entries().map(|entry| (entry, entry.alleles(self.reference, &alleles))).collect(),
        };
        let judge_allele = |place: usize| {
            let own = placed.iter().filter(move |(_, places)| places.contains(&place));
            let entries = self.entries().filter(|_| alleles.len() == 1).chain(own.clone().map(|(entry, _)| *entry));
            let counts = |entry: Entry| entry.effect().is_some_and(|(_, counts)| counts);
            let is_ambiguous = own.clone().any(|(entry, places)| {
                counts(*entry) && places.iter().any(|&other| exclusion(other) != exclusion(place))
            });
            let skipping = self.skips_exon_14(alleles[place], build);
            let verdict = match Self::verdict(entries.clone()) {
                _ if skipping.is_some() => Some((Gene::MET, Verdict::Driver(exon_14::EVIDENCE))),
                Some((gene, Verdict::Driver(_))) if is_ambiguous => {
                    Some((gene, Verdict::Undecided("may be another allele's annotation")))
                }
                verdict => verdict,
            };
            let (tumour, normal) = supports[place];
            let is_reversed = normal.is_inherited() && tumour.is_plainly_absent();
            Judged {
                call: Call { counts: entries.clone().any(counts), verdict, exclusion: exclusion(place) },
                is_ambiguous,
                assumed_build: skipping.filter(|_| build.is_none()),
                in_tumour_alone: if is_reversed { Some(false) } else { exclusion(place).is_none().then_some(true) },
            }
        };
        let weight = |Judged { call, .. }: &Judged| {
            let verdict = call.verdict.map_or(Verdict::Passenger, |(_, verdict)| verdict);
            (call.counts || verdict != Verdict::Passenger, call.exclusion.is_none(), verdict, call.counts)
        };
        (1..alleles.len())
            .map(judge_allele)
            .fold(judge_allele(0), |best, next| if weight(&next) > weight(&best) { next } else { best })
    }
}
