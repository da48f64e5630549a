use immunofuse_domain::RowKey;

use super::*;

const MAF: &str =
    "Hugo_Symbol,Variant_Classification,Tumor_Sample_Barcode,HGVSp_Short,Start_Position,End_Position,FILTER\n";

fn extract(texts: &[&str], panel: Option<&str>) -> Result<Block> {
    let folder = tempfile::tempdir().unwrap();
    let save = |(place, text): (usize, &&str)| {
        let path = folder.path().join(place.to_string());
        std::fs::write(&path, text).unwrap();
        let facts = FileFacts { panel: panel.map(Into::into), ..FileFacts::default() };
        Ok(CaseFile { facts, ..CaseFile::local(kind_of(&path)?, &path) })
    };
    Genomics
        .extract(&Service::Genomics.default_recipe(), &texts.iter().enumerate().map(save).collect::<Result<Vec<_>>>()?)
}

#[test]
fn tmb_counts_nine_classes_and_a_listed_sample_without_rows_is_zero() {
    let maf = format!(
        "{MAF}TP53,Missense_Mutation,A,p.R248Q,10,10,PASS\n\
         NF1,splice region,A,,20,20,.\nNF1,Silent,A,,30,30,PASS\nNF1,Translation_Start_Site,A,,40,40,PASS\n\
         ATM,Nonsense_Mutation,A,,50,50,weak_evidence\n"
    );
    let block = extract(&[&maf, "SAMPLE_ID\tmutations\nA\tIMPACT341\nB\tMSK-IMPACT468\nC\tNA\n"], None).unwrap();
    assert_eq!([0, 1, 2].map(|row| block.value(row, "tmb")), [Some(2.0 / 0.901587), Some(0.0), None]);
    assert_eq!([0, 1, 2].map(|row| block.value(row, "egfr_driver")), [Some(0.0), Some(0.0), None]);
    assert_eq!(block.rows[1].key, RowKey::Sample { id: "B".into(), panel: Some("IMPACT468".into()) });
}

#[test]
fn a_variant_listed_per_transcript_counts_once() {
    let maf = "Hugo_Symbol,Variant_Classification,Start_Position,Transcript_ID\n\
        TP53,Missense_Mutation,10,T1\nTP53,Missense_Mutation,10,T2\nTP53,Missense_Mutation,11,T2";
    let block = extract(&[maf], Some("WES")).unwrap();
    assert_eq!(block.value(0, "nonsynonymous_count"), Some(2.0));
    assert!(block.rows[0].warnings[0].message.contains("another transcript"));
}

#[test]
fn the_driver_rule_reads_class_codon_and_place() {
    for (row, gene, expected) in [
        ("EGFR,Missense_Mutation,A,p.L858R,,,", "egfr", Some(1.0)),
        ("EGFR,Missense_Mutation,A,Leu858Arg,,,", "egfr", Some(1.0)),
        ("EGFR,In_Frame_Del,A,p.E746_A750del,,,", "egfr", Some(1.0)),
        ("EGFR,Missense_Mutation,A,p.V1097I,,,", "egfr", Some(0.0)),
        ("EGFR,Nonsense_Mutation,A,p.E746*,,,", "egfr", Some(0.0)),
        ("EGFR,Missense_Mutation,A,,,,", "egfr", None),
        ("EGFR,Missense_Mutation,A,p.L858R,,,germline_risk", "egfr", None),
        ("STK11,Frame_Shift_Del,A,p.D53fs,,,", "stk11", Some(1.0)),
        ("MET,Intron,A,,116411861,116411889,", "met", Some(1.0)),
        ("MET,Intron,A,,116411880,116411880,", "met", Some(0.0)),
        ("MET,Splice_Site,A,,116771990,116771990,", "met", Some(1.0)),
        ("ALK,Missense_Mutation,A,p.F1174L,,,", "alk", None),
    ] {
        let block = extract(&[&format!("{MAF}{row}\n")], Some("impact 468")).unwrap();
        assert_eq!(block.value(0, &format!("{gene}_driver")), expected, "{row}");
    }
}

#[test]
fn copy_number_and_fusions_add_drivers() {
    let copies = "Hugo_Symbol\tEntrez_Gene_Id\tA\tRemarks\nERBB2\t2064\t2\tFISH\nKEAP1\t9817\t-2\t\nKRAS\t3845\t-2\t\n";
    let fusions = "Sample_Id,Site1_Hugo_Symbol,Site2_Hugo_Symbol\nA,EML4,ALK\nA,RET,RET\nA,ROS1,EYS\n";
    let block = extract(&[MAF, copies, fusions], Some("IMPACT410")).unwrap();
    let flags = ["erbb2", "keap1", "kras", "alk", "ret", "ros1"].map(|gene| block.value(0, &format!("{gene}_driver")));
    assert_eq!(flags, [Some(1.0), Some(1.0), Some(0.0), Some(1.0), Some(0.0), None]);
}

#[test]
fn without_a_panel_nothing_is_guessed() {
    let block = extract(&[&format!("{MAF}KRAS,Missense_Mutation,A,p.G12C,,,\n")], None).unwrap();
    let values = ["nonsynonymous_count", "tmb", "kras_driver", "egfr_driver"].map(|column| block.value(0, column));
    assert_eq!(values, [Some(1.0), None, Some(1.0), None]);
    assert_eq!(block.rows[0].warnings[0].code, "no_panel");
}

#[test]
fn bad_files_are_refused_by_cause() {
    let maf = format!("{MAF}TP53,Missense_Mutation,A,p.R248Q,10,10,PASS\n");
    for (texts, cause) in [
        (vec![&maf[..], &maf], "two mutation files"),
        (vec![&maf, "SAMPLE_ID,mutations\nA-T01,IMPACT468\n"], "the same sample ids"),
        (vec![&maf.repeat(6)], "remove the duplicate rows"),
        (vec![&format!("{maf}KRAS,Missense_Mutation,A,p.G1")], "may be truncated"),
        (vec![&format!("{maf}KRAS,missense_variant,A,,,,\n")], "line 3: Variant_Classification 'missense_variant'"),
        (vec!["Hugo_Symbol,A\nEGFR,0.73\n"], "not a discrete call"),
        (vec!["time,analyte,value\n"], "expected a MAF"),
    ] {
        let message = extract(&texts, None).unwrap_err().message;
        assert!(message.contains(cause), "{message}");
    }
}
