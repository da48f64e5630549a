//! Mutation Annotation Format.

use std::collections::HashMap;

use immunofuse_domain::table::{Row, Table, has_any};
use immunofuse_domain::{Result, refuse};

use crate::drivers::{self, Class, Gene, Mutation};
use crate::{SAMPLE_COLUMNS, Samples};

pub const GENE_COLUMNS: [&str; 3] = ["hugo_symbol", "gene_symbol", "gene"];

/// vcf2maf adds the second to calls that passed their caller, as a remark.
const PASSED: [&str; 2] = ["PASS", "common_variant"];
const MAX_INCIDENTAL_REPEATS: usize = 4;

/// Each class, and whether it is one of the nine that cBioPortal counts for TMB.
const CLASSES: [(&str, Class, bool); 23] = [
    ("Missense_Mutation", Class::Missense, true),
    ("Nonsense_Mutation", Class::Truncating, true),
    ("Nonstop_Mutation", Class::Other, true),
    ("Frame_Shift_Del", Class::Truncating, true),
    ("Frame_Shift_Ins", Class::Truncating, true),
    ("In_Frame_Del", Class::InFrame, true),
    ("In_Frame_Ins", Class::InFrame, true),
    ("Splice_Site", Class::Truncating, true),
    ("Splice_Region", Class::Other, true),
    ("Translation_Start_Site", Class::Truncating, false),
    ("Start_Codon_SNP", Class::Truncating, false),
    ("Silent", Class::Other, false),
    ("Intron", Class::Other, false),
    ("3'UTR", Class::Other, false),
    ("5'UTR", Class::Other, false),
    ("3'Flank", Class::Other, false),
    ("5'Flank", Class::Other, false),
    ("IGR", Class::Other, false),
    ("RNA", Class::Other, false),
    ("lincRNA", Class::Other, false),
    ("Targeted_Region", Class::Other, false),
    ("De_novo_Start_InFrame", Class::Other, false),
    ("De_novo_Start_OutOfFrame", Class::Other, false),
];

pub fn is_header(keys: &[String]) -> bool {
    has_any(keys, &GENE_COLUMNS) && has_any(keys, &["variant_classification"])
}

/// A class that we do not know is refused, because leaving it out would lower TMB without a trace.
fn classify(text: &str) -> Result<(Class, bool)> {
    let letters =
        |text: &str| text.bytes().filter(u8::is_ascii_alphanumeric).map(|b| b.to_ascii_lowercase()).collect::<Vec<_>>();
    let exact = CLASSES.iter().find(|(name, ..)| *name == text);
    match exact.or_else(|| CLASSES.iter().find(|(name, ..)| letters(name) == letters(text))) {
        Some(&(_, class, counts)) => Ok((class, counts)),
        None => refuse!(
            "Variant_Classification '{text}' is not a MAF class such as Missense_Mutation; convert with vcf2maf"
        ),
    }
}

struct Columns {
    gene: usize,
    class: usize,
    sample: Option<usize>,
    status: Option<usize>,
    filter: Option<usize>,
    protein: Option<usize>,
    coding: Option<usize>,
    transcript: Option<usize>,
    build: Option<usize>,
    start: Option<usize>,
    end: Option<usize>,
    /// With gene, start and end, these tell one variant from another.
    chromosome_and_alleles: [Option<usize>; 3],
}

impl Columns {
    fn find(table: &Table) -> Result<Self> {
        let column = |name: &str| table.column(&[name]);
        Ok(Self {
            gene: table.required(&GENE_COLUMNS)?,
            class: table.required(&["variant_classification"])?,
            sample: table.column(&SAMPLE_COLUMNS)?,
            status: column("mutation_status")?,
            filter: column("filter")?,
            protein: table.column(&["hgvsp_short", "protein_change", "amino_acid_change", "hgvsp"])?,
            coding: column("hgvsc")?,
            transcript: column("transcript_id")?,
            build: column("ncbi_build")?,
            start: column("start_position")?,
            end: column("end_position")?,
            chromosome_and_alleles: [column("chromosome")?, column("reference_allele")?, column("tumor_seq_allele2")?],
        })
    }

    /// For a row in a driver gene: the gene, and whether the mutation is a driver if that can be told.
    fn judge(&self, row: Row, class: Class) -> Result<Option<(Gene, Option<bool>)>> {
        let Some(gene) = drivers::gene(row.raw(self.gene)) else { return Ok(None) };
        let mutation = Mutation {
            class,
            protein: row.text(self.protein),
            coding: row.text(self.coding),
            transcript: row.text(self.transcript),
            build: row.text(self.build),
            span: row.number(self.start)?.zip(row.number(self.end)?).map(|(start, end)| (start as u64, end as u64)),
        };
        Ok(Some((gene, drivers::is_driver(gene, &mutation))))
    }

    /// `None` if the row has no place.
    fn variant<'a>(&self, row: Row<'a>) -> Option<Variant<'a>> {
        let [chromosome, reference, tumour] = self.chromosome_and_alleles;
        let columns = [self.sample, Some(self.gene), chromosome, self.start, self.end, reference, tumour];
        row.text(self.start).map(|_| columns.map(|column| row.text(column)))
    }
}

type Variant<'a> = [Option<&'a str>; 7];

pub fn read(table: &Table, samples: &mut Samples) -> Result<()> {
    let columns = Columns::find(table)?;
    let (mut transcripts, mut repeats) = (HashMap::new(), 0);
    table.each_row(|row| {
        let sample = samples.entry(columns.sample.map_or("", |id| row.raw(id)).to_owned()).or_default();
        let (class, counts) = classify(row.raw(columns.class))?;
        let (driver, filter) = (columns.judge(row, class)?, row.text(columns.filter).unwrap_or(PASSED[0]));
        sample.new_rows += 1;
        if row.text(columns.status).is_some_and(|status| status.eq_ignore_ascii_case("germline")) {
            sample.note("left out as germline");
            return Ok(());
        }
        let passed = filter.split([';', ',']).all(|tag| PASSED.iter().any(|passed| tag.eq_ignore_ascii_case(passed)));
        match driver {
            Some((gene, Some(true))) if passed => sample.drivers[gene] = true,
            Some((gene, Some(true))) => sample.leave_undecided(gene, "has a driver mutation that failed FILTER"),
            Some((gene, None)) if passed => {
                sample.leave_undecided(gene, "has a mutation with no readable protein change")
            }
            _ => {}
        }
        if !passed {
            sample.note("left out for failing FILTER");
        } else if counts {
            let transcript = row.text(columns.transcript);
            let first_seen =
                |variant| (transcripts.contains_key(&variant), *transcripts.entry(variant).or_insert(transcript));
            match columns.variant(row).map(first_seen) {
                Some((_, first)) if first != transcript => {
                    sample.note("left out as the same variant on another transcript");
                    return Ok(());
                }
                // cBioPortal lists a CDKN2A variant up to three times, and its published TMB counts every row.
                Some((true, _)) => {
                    repeats += 1;
                    sample.note("counted although repeated, as cBioPortal counts them");
                }
                _ if filter.contains(PASSED[1]) => sample.note("counted although common in the population"),
                _ => {}
            }
            sample.nonsynonymous += 1;
        }
        Ok(())
    })?;
    if repeats > MAX_INCIDENTAL_REPEATS.max(transcripts.len() / 4) {
        refuse!("repeats {repeats} of its mutations, which would overstate TMB; remove the duplicate rows");
    }
    Ok(())
}
