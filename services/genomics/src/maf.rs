//! Mutation Annotation Format.

use immunofuse_domain::Result;
use immunofuse_domain::table::{Opened, Row, Table, has_any};

use crate::classes::{self, Class};
use crate::drivers::{self, Verdict};
use crate::exon_14::{self, Build};
use crate::formats::{Reading, SAMPLE_COLUMNS};
use crate::genes::{self, ENTREZ_COLUMNS, Gene, SYMBOL_COLUMNS};
use crate::hotspots::Numbering;
use crate::repeats::{self, Seen, Window, digest};
use crate::sample::{Call, Called, Exclusion};
use crate::somatic::{self, Reads};

pub fn is_header(keys: &[String]) -> bool {
    (has_any(keys, &SYMBOL_COLUMNS) || has_any(keys, &ENTREZ_COLUMNS)) && has_any(keys, &["variant_classification"])
}

struct Columns {
    symbol: Option<usize>,
    entrez: Option<usize>,
    class: usize,
    sample: Option<usize>,
    status: Option<usize>,
    filter: Option<usize>,
    oncogenic: Option<usize>,
    protein: [Option<usize>; 5],
    coding: Option<usize>,
    transcript: Option<usize>,
    build: Option<usize>,
    chromosome: Option<usize>,
    start: Option<usize>,
    end: Option<usize>,
    reference: Option<usize>,
    tumour_allele: Option<usize>,
    normal: Option<usize>,
    normal_alleles: [Option<usize>; 2],
    /// Reads of the variant, of the reference, and in all.
    normal_reads: [Option<usize>; 3],
}

impl Columns {
    fn find(table: &Table) -> Result<Self> {
        let column = |name: &str| table.column(&[name]);
        Ok(Self {
            symbol: table.column(&SYMBOL_COLUMNS)?,
            entrez: table.column(&ENTREZ_COLUMNS)?,
            class: table.required(&["variant_classification"])?,
            sample: table.column(&SAMPLE_COLUMNS)?,
            status: column("mutation_status")?,
            filter: column("filter")?,
            oncogenic: drivers::own_column(table)?,
            protein: [
                column("hgvsp_short")?,
                column("protein_change")?,
                column("amino_acid_change")?,
                column("hgvsp")?,
                column("protein_position")?,
            ],
            coding: table.column(&["hgvsc", "cdna_change"])?,
            transcript: table.column(&["transcript_id", "annotation_transcript"])?,
            build: column("ncbi_build")?,
            chromosome: column("chromosome")?,
            start: column("start_position")?,
            end: column("end_position")?,
            reference: column("reference_allele")?,
            tumour_allele: column("tumor_seq_allele2")?,
            normal: column("matched_norm_sample_barcode")?,
            normal_alleles: [column("match_norm_seq_allele1")?, column("match_norm_seq_allele2")?],
            normal_reads: [column("n_alt_count")?, column("n_ref_count")?, column("n_depth")?],
        })
    }

    fn protein<'a>(&self, row: Row<'a>) -> Option<&'a str> {
        self.protein.iter().find_map(|&column| row.text(column))
    }

    fn describe(&self, row: Row) -> String {
        let gene = Gene::of_row(row, self.symbol, self.entrez).map(Gene::symbol).or(row.text(self.symbol));
        let change = self.protein(row).or(row.text(self.coding)).unwrap_or(row.raw(self.class));
        format!("{} {change}", gene.or(row.text(self.entrez)).unwrap_or("no gene"))
    }

    fn judge(&self, row: Row, gene: Gene, class: Class) -> Result<Verdict> {
        if let Some(stated) = drivers::stated(row, self.oncogenic)? {
            return Ok(stated);
        }
        let (protein, coding) = (self.protein(row), row.text(self.coding));
        let numbering = Numbering::of(row.text(self.transcript));
        let skips_exon = gene == Gene::MET
            && match row.number(self.start)?.map(|start| start as i64) {
                Some(start) => {
                    let end = row.number(self.end)?.map_or(start, |end| end as i64);
                    let has_gap =
                        [self.reference, self.tumour_allele].iter().flatten().any(|&allele| row.raw(allele) == "-");
                    let is_indel = end > start || has_gap || coding.is_some_and(exon_14::is_indel);
                    exon_14::by_place(row.text(self.build).and_then(Build::named), (start, end), is_indel).is_some()
                }
                None => exon_14::by_name(coding, protein, numbering),
            };
        Ok(if skips_exon {
            Verdict::Driver(exon_14::EVIDENCE)
        } else {
            drivers::of_mutation(gene, class, protein, numbering)
        })
    }

    fn is_in_normal(&self, row: Row) -> bool {
        let count = |column: usize| somatic::read_count(row.raw(self.normal_reads[column]?));
        let reads = count(0).filter(|&variant| variant > 0).and_then(|variant| {
            Some(Reads { variant, all: count(1).map(|reference| reference + variant).or_else(|| count(2))? })
        });
        let is_tumours =
            |allele: &str| Some(allele) == row.text(self.tumour_allele) && Some(allele) != row.text(self.reference);
        let [one, other] = self.normal_alleles;
        reads.is_some_and(Reads::is_inherited)
            || row.text(one).is_some_and(is_tumours)
            || row.text(other).is_some_and(is_tumours)
    }

    fn exclusion(&self, row: Row) -> Option<Exclusion> {
        if row.text(self.status).is_some_and(somatic::means_germline) {
            Some(Exclusion::Germline)
        } else if !row.text(self.filter).is_none_or(somatic::passes) {
            Some(Exclusion::Filtered)
        } else {
            self.is_in_normal(row).then_some(Exclusion::InNormal)
        }
    }

    /// MSK marks each call of a sample without its own normal as UNKNOWN, and compares it with a pool.
    fn lacks_normal(&self, row: Row) -> bool {
        let lower = |column: Option<usize>| column.map_or(String::new(), |column| row.raw(column).to_lowercase());
        let (status, normal) = (lower(self.status), lower(self.normal));
        status == "unknown"
            || ["unmatched", "pool", "tumor_only", "tumour_only"]
                .iter()
                .any(|word| status.contains(word) || normal.contains(word))
    }
}

pub fn read(opened: Opened, reading: &mut Reading) -> Result<()> {
    let (columns, mut window) = (Columns::find(opened.header())?, Window::default());
    opened.stream(|row| {
        let (id, place) = (columns.sample.map_or("", |id| row.raw(id)), reading.place(row.line().into()));
        let sample = reading.samples.entry(id);
        if sample.called.is_none() {
            sample.repeats.salt = digest([id]);
            sample.called = Some(Called { substitutions: true, indels: true, ..Called::default() });
            sample.tumour_only = columns.lacks_normal(row);
        }
        let (class, counts) = classes::of_maf(row.raw(columns.class))?;
        let (symbol, gene) = (row.text(columns.symbol), Gene::of_row(row, columns.symbol, columns.entrez));
        if symbol.is_some_and(genes::is_date) {
            sample.note(genes::DATE_FOR_SYMBOL);
        }
        let verdict = gene.map(|gene| columns.judge(row, gene, class).map(|verdict| (gene, verdict))).transpose()?;
        let mut exclusion = (counts || gene.is_some()).then(|| columns.exclusion(row)).flatten();
        if let Some(start) = row.text(columns.start).filter(|_| counts && exclusion.is_none()) {
            let cell = |column: Option<usize>| row.raw(column.unwrap_or(usize::MAX));
            let gene_or_contig = symbol.unwrap_or_else(|| cell(columns.chromosome));
            let change = [gene_or_contig, start, cell(columns.reference), cell(columns.tumour_allele)];
            match sample.repeats.see(&mut window, digest(change), digest([cell(columns.transcript)])) {
                Seen::OnAnotherTranscript => exclusion = Some(Exclusion::Repeated),
                // cBioPortal lists a CDKN2A variant up to three times, and its published TMB counts every row.
                Seen::Already => {
                    sample.repeats.counted += 1;
                    sample.note("counted although repeated, as cBioPortal counts them");
                }
                Seen::Never if row.text(columns.filter).is_some_and(|tags| tags.contains(somatic::COMMON)) => {
                    sample.note("counted although common in the population");
                }
                Seen::Never => {}
            }
        }
        sample.take(Call { counts, verdict, exclusion }, reading.ledger, place, || columns.describe(row));
        Ok(())
    })?;
    let each = || reading.samples.all.iter().map(|(_, sample)| &sample.repeats);
    repeats::check(each().map(|one| one.counted).sum(), each().map(|one| one.distinct).sum())?;
    reading.samples.all.iter().try_for_each(|(id, sample)| sample.repeats.check().map_err(|error| error.at(id)))
}
