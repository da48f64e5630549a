//! Variant Call Format, of one tumour with or without its normal.

mod annotation;
mod genotype;
mod header;
mod record;

use annotation::{Layout, pieces};
use header::{FIXED_COLUMNS, Header, Roles};
use immunofuse_domain::text::Text;
use immunofuse_domain::{Fate, Result, Warning, refuse};
use record::{Record, is_sequence};

use crate::classes::Class;
use crate::drivers::Verdict;
use crate::formats::Reading;
use crate::genes::Gene;
use crate::repeats::{Seen, Window, digest};
use crate::sample::{Call, Called, Exclusion, Sample};
use crate::somatic;

/// Annotators skip a few records, such as those on unplaced contigs.
const MAX_UNANNOTATED_PERCENT: u64 = 5;
/// Fewer records than this may lack indels, or lie in the normal alone, by chance.
const ENOUGH_TO_EXPECT_INDELS: u64 = 50;
const ENOUGH_TO_SHOW_A_SWAP: u64 = 3;

pub fn is_vcf(start: &[u8]) -> bool {
    let has = |mark: &[u8]| memchr::memmem::find(start, mark).is_some();
    start.starts_with(b"##fileformat=VCF") || has(b"#CHROM\tPOS") || has(b"\n##INFO=<ID")
}

/// SnpEff can print its log among the records. A record has a number second, however it is spaced or cut.
fn is_log(line: &str) -> bool {
    line.split('\t').count() < 5 && line.split_whitespace().nth(1).is_some_and(|second| second.parse::<u32>().is_err())
}

#[derive(Default)]
struct Counts {
    records: u64,
    with_filter: u64,
    passed: u64,
    unannotated: u64,
    with_gene: u64,
    compared: u64,
    tumour_alone: u64,
    normal_alone: u64,
}

/// The part of a VCF below its `#CHROM` line.
struct Body {
    column_line: String,
    columns: usize,
    id: String,
    header: Header,
    roles: Roles,
    sample: Sample,
    called: Called,
    window: Window,
    counts: Counts,
}

impl Body {
    fn new(mut header: Header, line: &str, wanted: Option<&str>) -> Result<Self> {
        let columns: Vec<&str> = line.trim_end().split('\t').collect();
        if columns.len() < FIXED_COLUMNS - 1 {
            refuse!("does not have the eight columns from #CHROM to INFO, separated by tabs");
        }
        let names = columns.get(FIXED_COLUMNS..).unwrap_or_default();
        let (roles, mut sample) = (header.roles(names, wanted)?, Sample::default());
        if let Some(normal) = roles.normal.filter(|_| roles.normal_is_assumed) {
            sample.warnings.push(Warning::new("assumed_normal", format!("{} is taken as the normal", names[normal])));
        }
        header.layouts.extend(Layout::standard());
        let (id, (called, window, counts)) =
            (roles.tumour.map_or("", |place| names[place]).to_owned(), Default::default());
        Ok(Self {
            column_line: line.to_owned(),
            columns: columns.len(),
            id,
            header,
            roles,
            sample,
            called,
            window,
            counts,
        })
    }

    fn take(&mut self, number: u64, line: &str, reading: &mut Reading) -> Result<()> {
        let (place, build) = (reading.place(number), self.header.build());
        let record = match Record::parse(line, self.columns, &self.roles, &self.header.layouts) {
            Ok(record) => record,
            Err(_) if is_log(line) => {
                reading.ledger.record(Fate::Dropped, "not a record", place, || line.to_owned());
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        let describe = || record.describe();
        let mut lengths =
            pieces(record.alternatives, b',').filter(|allele| is_sequence(allele)).map(str::len).peekable();
        if lengths.peek().is_none() {
            reading.ledger.record(
                Fate::Dropped,
                "no variant, or a structural one, which a fusions table takes",
                place,
                describe,
            );
            return Ok(());
        }
        for length in lengths {
            *if length == record.reference.len() { &mut self.called.substitutions } else { &mut self.called.indels } =
                true;
        }
        let (counts, passes) = (&mut self.counts, somatic::passes(record.filter));
        counts.records += 1;
        counts.with_filter += u64::from(!["", "."].contains(&record.filter));
        counts.passed += u64::from(passes);
        counts.compared += u64::from(record.is_germline.is_some());

        let mut effects = record.entries().filter_map(|entry| Some((entry, entry.effect()?))).peekable();
        let is_annotated = effects.peek().is_some();
        let telling = effects.find(|(_, (class, counts))| *counts || *class != Class::Other);
        counts.unannotated += u64::from(passes && !is_annotated);
        if telling.is_none() && !record.is_at_exon_14(build) {
            if is_annotated {
                self.sample.take(
                    Call { counts: false, verdict: None, exclusion: None },
                    reading.ledger,
                    place,
                    describe,
                );
            } else {
                let reason = if passes { "has no consequence that we can read" } else { Exclusion::Filtered.reason() };
                reading.ledger.record(Fate::Dropped, reason, place, describe);
            }
            return Ok(());
        }
        counts.with_gene += u64::from(telling.is_some_and(|(entry, _)| entry.gene_name().is_some()));

        let mut judged = record.judge(build, self.columns <= FIXED_COLUMNS + 2);
        counts.tumour_alone += u64::from(judged.in_tumour_alone == Some(true));
        counts.normal_alone += u64::from(judged.in_tumour_alone == Some(false));
        if judged.call.exclusion.is_none() {
            let variant = digest([record.contig, &record.position.to_string(), record.reference, record.alternatives]);
            if self.sample.repeats.see(&mut self.window, variant, 0) != Seen::Never {
                judged.call.exclusion = Some(Exclusion::Repeated);
            } else if judged.is_ambiguous {
                self.sample.note("counted although the annotation fits several alleles; run VEP with --allele_number");
            } else if let Some(assumed) = judged.assumed_build {
                let message = format!("the VCF names no build; one variant is in MET if it is {assumed}");
                self.sample.warnings.extend(
                    Some(Warning::new("assumed_build", message)).filter(|new| !self.sample.warnings.contains(new)),
                );
            }
        }
        let is_skipping = matches!(judged.call.verdict, Some((Gene::MET, Verdict::Driver(_))));
        let gene = if is_skipping && !is_annotated { "MET " } else { "" };
        self.sample.take(judged.call, reading.ledger, place, || format!("{gene}{}", record.describe()));
        Ok(())
    }

    fn finish(self) -> Result<(String, Sample)> {
        let Self { id, mut sample, mut called, counts, roles, .. } = self;
        if counts.normal_alone >= ENOUGH_TO_SHOW_A_SWAP && counts.normal_alone > counts.tumour_alone {
            refuse!(
                "most of its variants are in the normal's column and not in {id}'s; tumour and normal may be swapped"
            );
        }
        sample.repeats.check()?;
        sample.unannotated = 100 * counts.unannotated > MAX_UNANNOTATED_PERCENT * counts.passed;
        if counts.unannotated > 0 && !sample.unannotated {
            let message = format!("{} variant(s) left out, with no consequence that we can read", counts.unannotated);
            sample.warnings.push(Warning::new("mutation_rows", message));
        }
        if counts.records > 0 && counts.with_filter == 0 {
            let message = "every FILTER is '.', so these may be a caller's raw calls, which overstate TMB";
            sample.warnings.push(Warning::new("unfiltered", message));
        }
        sample.genes_unnamed = sample.nonsynonymous > 0 && counts.with_gene == 0;
        sample.tumour_only = !roles.had_normal && counts.compared == 0;
        called.expects_indels = counts.records >= ENOUGH_TO_EXPECT_INDELS;
        sample.called = Some(called);
        Ok((id, sample))
    }
}

pub fn read(text: Text, tumour_sample: Option<&str>, reading: &mut Reading) -> Result<()> {
    let (mut header, mut body) = (Header::default(), None::<Body>);
    text.each_line(|number, line| {
        match &mut body {
            Some(body) if !line.starts_with('#') => return body.take(number, line, reading),
            Some(body) if line.starts_with("#CHROM") && line != body.column_line => {
                refuse!("starts another VCF with other samples; give each as a file of its own")
            }
            Some(_) => {}
            None if line.starts_with("#CHROM") => {
                body = Some(Body::new(std::mem::take(&mut header), line, tumour_sample)?)
            }
            None => header.take(line),
        }
        Ok(())
    })?;
    let Some(body) = body else { refuse!("has no #CHROM line; the file may be truncated") };
    body.finish().map(|(id, sample)| *reading.samples.entry(&id) = sample)
}
