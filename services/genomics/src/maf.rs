//! Mutation Annotation Format.

use immunofuse_domain::catalogue::DRIVER_GENES;
use immunofuse_domain::table::{Row, Table};
use immunofuse_domain::{Result, Warning, refuse};

use crate::drivers::{self, Class, Mutation};
use crate::{SAMPLE_COLUMNS, Samples, has_any};

pub const GENE_COLUMNS: [&str; 3] = ["hugo_symbol", "gene_symbol", "gene"];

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

pub fn read(table: &Table, samples: &mut Samples) -> Result<()> {
    let (gene, class) = (table.required(&GENE_COLUMNS)?, table.required(&["variant_classification"])?);
    let (id, status, filter) =
        (table.column(&SAMPLE_COLUMNS)?, table.column(&["mutation_status"])?, table.column(&["filter"])?);
    let protein = table.column(&["hgvsp_short", "protein_change", "amino_acid_change", "hgvsp"])?;
    let (build, chromosome) = (table.column(&["ncbi_build"])?, table.column(&["chromosome"])?);
    let (start, end) = (table.column(&["start_position"])?, table.column(&["end_position"])?);
    let alleles = [table.column(&["reference_allele"])?, table.column(&["tumor_seq_allele2"])?];
    let (coding, transcript) = (table.column(&["hgvsc"])?, table.column(&["transcript_id"])?);

    let judge = |row: Row, gene, class| -> Result<Option<bool>> {
        let span = row.number(start)?.zip(row.number(end)?).map(|(start, end)| (start as u64, end as u64));
        let mutation = Mutation {
            class,
            protein: row.text(protein),
            coding: row.text(coding),
            transcript: row.text(transcript),
            build: row.text(build),
            span,
        };
        Ok(drivers::is_driver(gene, &mutation))
    };
    table.each_row(|row| {
        let sample = samples.entry(id.map_or("", |id| row.raw(id)).to_owned()).or_default();
        let (class, counts) = classify(row.raw(class))?;
        let driver = drivers::gene(row.raw(gene))
            .map(|gene| judge(row, gene, class).map(|verdict| (gene, verdict)))
            .transpose()?;
        // cBioPortal lists a CDKN2A variant for each of the gene's products, and its published TMB counts every row.
        let place = row.text(start).filter(|_| !row.raw(gene).starts_with("CDKN2A")).map(|_| {
            [chromosome, start, end, alleles[0], alleles[1]]
                .map(|column| column.map_or("", |column| row.raw(column)))
                .join(" ")
        });
        sample.new_rows += 1;
        if row.text(status).is_some_and(|status| status.eq_ignore_ascii_case("germline")) {
            sample.germline += 1;
        } else if row.text(filter).is_some_and(|filter| !filter.eq_ignore_ascii_case("pass")) {
            sample.filtered += 1;
            if let Some((gene, Some(true))) = driver {
                let message = format!("a driver mutation in {} failed FILTER and was not counted", DRIVER_GENES[gene]);
                sample.warnings.push(Warning::new("filtered_driver", message));
                sample.undecided[gene] = true;
            }
        } else {
            match driver {
                Some((gene, Some(verdict))) => sample.drivers[gene] |= verdict,
                Some((gene, None)) => {
                    let message = format!("a mutation in {} has no readable protein change", DRIVER_GENES[gene]);
                    sample.warnings.push(Warning::new("undecided_driver", message));
                    sample.undecided[gene] = true;
                }
                None => {}
            }
            // A variant listed once per transcript is one mutation.
            match counts && place.is_some_and(|place| !sample.seen.insert(place)) {
                true => sample.repeated += 1,
                false => sample.nonsynonymous += u32::from(counts),
            }
        }
        Ok(())
    })
}
