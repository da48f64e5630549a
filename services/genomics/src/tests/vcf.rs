use std::io::Write;

use super::*;

pub const CSQ: &str = "##INFO=<ID=CSQ,Number=.,Type=String,Description=\"From VEP. Format: \
    Allele|Consequence|SYMBOL|Feature|HGVSp|Protein_position|Amino_acids|ALLELE_NUM\">\n";
const MISSENSE: &str = "1 100 . A G . PASS CSQ=G|missense_variant|TTN";
const L858R: &str = "CSQ=G|missense_variant|EGFR|ENST00000275493|p.Leu858Arg";

/// Spaces stand for tabs in `samples` and `records`.
pub fn vcf(meta: &str, samples: &str, records: &[&str]) -> String {
    let columns =
        format!("#CHROM POS ID REF ALT QUAL FILTER INFO {}{samples}", if samples.is_empty() { "" } else { "FORMAT " });
    let body: String = [columns.trim()].iter().chain(records).map(|line| line.replace(' ', "\t") + "\n").collect();
    format!("##fileformat=VCFv4.2\n{CSQ}{meta}{body}")
}

fn read(text: &str) -> Block {
    extract(&[text], Some("WES")).unwrap()
}

/// A fault that users of bioinfo-pf-curie/TMB reported.
#[test]
fn qual_plays_no_part_and_every_record_has_its_reason() {
    let text = vcf(
        "",
        "",
        &[
            "1 1 . A G 0 PASS CSQ=G|missense_variant|TTN",
            "1 2 . A G 9999 PASS CSQ=G|intron_variant|TTN,G|stop_gained|TTN",
            "1 3 . A G 9999 weak_evidence CSQ=G|missense_variant|TTN",
            "1 4 . A G . PASS CSQ=G|synonymous_variant|TTN",
            "1 5 . A G . PASS SS=1;CSQ=G|missense_variant|TTN",
            "1 1 . A G 0 PASS CSQ=G|missense_variant|TTN",
            "1 7 . A <NON_REF> . PASS END=9",
        ],
    );
    assert_eq!(count(&read(&text)), Some(2.0));
    let expected =
        ["counted", "counted", "failed FILTER", "not of a class", "marked germline", "the same", "no variant"];
    assert!(reasons(&text).iter().zip(expected).filter(|(reason, start)| reason.starts_with(start)).count() == 7);
}

/// A fault that users of hartwigmedical/hmftools reported.
#[test]
fn pass_and_a_dot_count_and_a_file_of_only_dots_is_flagged() {
    let unfiltered = "1 200 . A G . . CSQ=G|missense_variant|TTN";
    let (mixed, raw) = (read(&vcf("", "", &[MISSENSE, unfiltered])), read(&vcf("", "", &[unfiltered])));
    assert_eq!((count(&mixed), warning(&mixed, "unfiltered")), (Some(2.0), None));
    assert!(count(&raw) == Some(1.0) && warning(&raw, "unfiltered").is_some());
}

/// A fault that users of topgen-co-ltd/DiscussionBoard reported.
#[test]
fn a_hotspot_that_failed_filter_is_reported_and_its_gene_is_not_wild_type() {
    let block = read(&vcf("", "", &[&format!("chr7 55191822 . T G . clustered_events {L858R}")]));
    assert_eq!((count(&block), block.value(0, "egfr_driver")), (Some(0.0), None));
    let expected = "EGFR p.Leu858Arg at chr7:55191822 T>G would be a driver, but failed FILTER";
    assert!(warning(&block, "undecided_driver").unwrap().starts_with(expected));
}

/// A fault that users of d3b-center/OpenPedCan-analysis reported.
#[test]
fn the_tumour_is_chosen_by_header_or_name_and_never_by_order() {
    let pair = |meta: &str, samples: &str, [first, second]: [&str; 2]| {
        let records =
            [1, 2, 3].map(|place| format!("1 {place} . A G . PASS CSQ=G|missense_variant|TTN GT:AD {first} {second}"));
        vcf(meta, samples, &records.each_ref().map(String::as_str))
    };
    let (tumour, normal) = ("0/1:60,40", "0/0:99,1");
    for (meta, samples, columns, id) in [
        ("", "TUMOR NORMAL", [tumour, normal], "TUMOR"),
        ("", "P7N P7T", [normal, tumour], "P7T"),
        ("", "TCGA-05-4417-10A TCGA-05-4417-01A", [normal, tumour], "TCGA-05-4417-01A"),
        ("##normal_sample=a\n##tumor_sample=b\n", "a b", [normal, tumour], "b"),
        ("##PEDIGREE=<Derived=a,Original=b>\n", "a b", [tumour, normal], "a"),
    ] {
        let block = read(&pair(meta, samples, columns));
        assert_eq!((&*key(&block, 0).id, count(&block), warning(&block, "tumour_only")), (id, Some(3.0), None));
    }
    let unnamed = pair("", "a b", [normal, tumour]);
    assert!(extract(&[&unnamed], None).unwrap_err().message.contains("name it in tumour_sample"));
    assert_eq!(count(&extract_with(&[&unnamed], &[("tumour_sample", "b")]).unwrap()), Some(3.0));
    for swapped in [[normal, tumour], ["0/1:99,1", "0/0:60,40"]] {
        assert!(extract(&[&pair("", "TUMOR NORMAL", swapped)], None).unwrap_err().message.contains("may be swapped"));
    }
}

/// A fault that users of macarthur-lab/gnomad_browser reported.
#[test]
fn an_annotation_is_matched_to_its_allele_and_doubt_is_flagged() {
    // The normal carries the first ALT, and the tumour alone the second.
    let counted = |alleles: &str, entries: &str| {
        let block = read(&vcf("", "NORMAL TUMOR", &[&format!("1 9 . {alleles} . PASS CSQ={entries} GT 0/1 1/2")]));
        (count(&block).unwrap(), warning(&block, "mutation_rows").is_some_and(|text| text.contains("--allele_number")))
    };
    assert_eq!(counted("A C,G", "C|missense_variant,G|synonymous_variant"), (0.0, false));
    assert_eq!(counted("A C,G", "C|synonymous_variant,G|missense_variant"), (1.0, false));
    // VEP drops the shared first base, so its `C` is the ALT `CC`, and not the ALT `C`.
    assert_eq!(counted("CA C,CC", "-|frameshift_variant,C|synonymous_variant"), (0.0, false));
    assert_eq!(counted("CA C,CC", "-|intron_variant,C|missense_variant"), (1.0, false));
    // With --minimal both deletions are `-`.
    assert_eq!(counted("CAAA CAA,C", "-|frameshift_variant||||||1,-|intron_variant||||||2"), (0.0, false));
    assert_eq!(counted("CAAA CAA,CA", "-|frameshift_variant,-|intron_variant"), (1.0, true));
}

/// A fault that users of TrinityCTAT/CTAT-SPLICING reported.
#[test]
fn exon_14_is_found_on_either_build_with_or_without_chr() {
    let (old, new) = ("##contig=<ID=7,length=159138663>\n", "##reference=file:///ref/Homo_sapiens_assembly38.fasta\n");
    for (meta, record, expected) in [
        (old, "7 116412044 . G A", Some(1.0)),
        (old, "chr7 116411880 . TTCTCTCTG T", Some(1.0)),
        (new, "chr7 116771990 . G A", Some(1.0)),
        (new, "7 116771848 . G A", Some(1.0)),
        (new, "7 116412044 . G A", None),
        (old, "7 116411880 . T C", None),
        (old, "17 116412044 . G A", None),
    ] {
        assert_eq!(read(&vcf(meta, "", &[&format!("{record} . PASS .")])).value(0, "met_driver"), expected, "{record}");
    }
}

#[test]
fn the_usual_transcript_speaks_for_a_gene() {
    for (entries, expected) in [
        (
            "G|missense_variant|EGFR|ENST00000455089||813|L/R,G|missense_variant|EGFR|ENST00000275493||858|L/R",
            Some(1.0),
        ),
        (
            "G|missense_variant|EGFR|ENST00000455089||858|L/R,G|missense_variant|EGFR|ENST00000275493||903|L/R",
            Some(0.0),
        ),
        ("G|missense_variant|EGFR|ENST00000455089||813|L/R", None),
        ("G|inframe_deletion|EGFR|NM_005228.5||745-750/1210|KELREA/K", Some(1.0)),
    ] {
        let block = read(&vcf("", "", &[&format!("7 9 . T G . PASS CSQ={entries}")]));
        assert_eq!((count(&block), block.value(0, "egfr_driver")), (Some(1.0), expected), "{entries}");
    }
}

#[test]
fn no_records_is_zero_and_no_consequences_is_no_tmb() {
    assert_eq!(read(&vcf("", "TUMOR NORMAL", &[])).value(0, "tmb"), Some(0.0));
    for info in [".", "EFF=NON_SYNONYMOUS_CODING(MODERATE)", "CSQ=G|NON_SYNONYMOUS_CODING|TTN"] {
        let block = read(&vcf("", "", &[MISSENSE, &format!("1 2 . A G . PASS {info}")]));
        assert_eq!(block.rows[0].values, [None; 14]);
        assert!(warning(&block, "unannotated").unwrap().contains("annotate it with VEP"));
    }
}

#[test]
fn a_callers_two_files_add_up_but_two_callers_do_not() {
    let (snvs, indels) = (vcf("", "", &[MISSENSE]), vcf("", "", &["1 9 . AT A . PASS CSQ=-|frameshift_variant|TTN"]));
    let block = extract(&[&snvs, &indels, "Hugo_Symbol,P1\nMET,2\n"], Some("WES")).unwrap();
    assert_eq!((&*key(&block, 0).id, count(&block), block.value(0, "met_driver")), ("P1", Some(2.0), Some(1.0)));
    assert!(warning(&block, "tumour_only").is_some());
    assert!(extract(&[&snvs, &snvs], None).unwrap_err().message.contains("two mutation files"));
}

#[test]
fn a_cut_file_is_refused() {
    let whole = vcf("", "TUMOR", &[&format!("{MISSENSE} GT 0/1")]);
    let mut block = flate2::GzBuilder::new().extra(*b"BC\x02\0\0\0").write(Vec::new(), flate2::Compression::fast());
    block.write_all(whole.as_bytes()).unwrap();
    for cut in [&whole.as_bytes()[..whole.len() - 12], &whole.as_bytes()[..60], &block.finish().unwrap()] {
        let message = with_files(&[cut], &FileFacts::default(), items).unwrap_err().message;
        assert!(message.contains("may be truncated"), "{message}");
    }
}
