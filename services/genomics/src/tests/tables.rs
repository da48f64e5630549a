use super::*;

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
    assert_eq!((&*key(&block, 1).id, key(&block, 1).panel.as_deref()), ("B", Some("IMPACT468")));
    let rule = "2 variant(s) in cBioPortal's nine classes over 0.901587 Mb (IMPACT341@cbioportal)";
    assert_eq!(key(&block, 0).tmb_rule.as_deref(), Some(rule));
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
        ("EGFR,Missense_Mutation,A,p.K858R,,,", "egfr", Some(0.0)),
        ("BRAF,Missense_Mutation,A,p.V640E,,,", "braf", Some(1.0)),
        ("MET,Missense_Mutation,A,p.D1028H,,,", "met", Some(1.0)),
        ("her2,In_Frame_Ins,A,p.Y772_A775dup,,,", "erbb2", Some(1.0)),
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

#[test]
fn a_panel_has_versions_and_a_conflict_spoils_only_its_own_sample() {
    let maf = format!("{MAF}TP53,Missense_Mutation,A,,,,\nTP53,Missense_Mutation,B,,,,\n");
    let block = extract(&[&maf, "SAMPLE_ID,mutations\nA,IMPACT341\nB,IMPACT468\n"], Some("impact468@MSK")).unwrap();
    assert_eq!([0, 1].map(|row| block.value(row, "panel_mb")), [None, Some(1.139294)]);
    assert!(warning(&block, "panel_conflict").is_some());
    assert!(extract(&[&maf], Some("IMPACT468@2019")).unwrap_err().message.contains("it has cbioportal and msk"));
}

#[test]
fn a_case_list_shows_who_was_sequenced() {
    let maf = format!("{MAF}TP53,Missense_Mutation,A,,,,\n");
    let block = extract(&[&maf, "stable_id: study_sequenced\ncase_list_ids: A\tB\n"], Some("WES")).unwrap();
    assert_eq!([0, 1].map(|row| block.value(row, "nonsynonymous_count")), [Some(1.0), Some(0.0)]);
}

#[test]
fn what_the_normal_carries_is_left_out_and_a_missing_normal_is_flagged() {
    let header = "Hugo_Symbol,Variant_Classification,Mutation_Status,n_ref_count,n_alt_count\n";
    let maf = format!(
        "{header}ATM,Missense_Mutation,Somatic,98,2\nATM,Missense_Mutation,GERMLINE,,\nATM,Missense_Mutation,,52,48\n\
         ATM,Silent,,,\n"
    );
    let expected = ["counted for TMB", "marked germline", "carried by the normal", "not of a class that TMB counts"];
    assert_eq!(reasons(&maf), expected);
    assert_eq!(warning(&extract(&[&maf], Some("WES")).unwrap(), "tumour_only"), None);
    let unmatched = extract(&[&format!("{header}ATM,Missense_Mutation,UNKNOWN,,\n")], Some("WES")).unwrap();
    assert!(warning(&unmatched, "tumour_only").is_some());
}

#[test]
fn the_files_own_oncogenic_column_wins() {
    let maf = "Hugo_Symbol,Variant_Classification,HGVSp_Short,ONCOGENIC\nSTK11,Missense_Mutation,p.G163V,Likely Oncogenic\n\
        EGFR,Missense_Mutation,p.L858R,Unknown\nKRAS,Missense_Mutation,p.G12C,\n";
    let block = extract(&[maf], Some("WES")).unwrap();
    assert_eq!(block.value(0, "egfr_driver"), Some(0.0));
    assert_eq!(key(&block, 0).evidence, ["KRAS p.G12C (a hotspot)", "STK11 p.G163V (the file marks it oncogenic)"]);
}

#[test]
fn exon_14_is_found_by_its_coding_position_where_there_is_no_other() {
    for (change, expected) in [
        ("c.3028+1G>A", 1.0),
        ("c.3082+2T>C", 1.0),
        ("c.2888-42_2888-14del", 1.0),
        ("c.2888-20A>G", 0.0),
        ("c.3028+9G>A", 0.0),
        ("c.2887+1G>A", 0.0),
    ] {
        let maf = format!("Hugo_Symbol,Variant_Classification,HGVSc\nMET,Intron,{change}\n");
        assert_eq!(extract(&[&maf], Some("WES")).unwrap().value(0, "met_driver"), Some(expected), "{change}");
    }
}

#[test]
fn long_copy_number_gives_what_wide_does() {
    let wide = extract(&["Hugo_Symbol,A,B\nERBB2,2,0\nSTK11,-1,-2\n"], None).unwrap();
    let long = "Sample_Id,Hugo_Symbol,Value\nA,ERBB2,AMP\nA,STK11,-1\nB,STK11,Deep Deletion\n";
    assert_eq!(extract(&[long], None).unwrap(), wide);
    assert_eq!((wide.value(0, "erbb2_driver"), wide.value(1, "stk11_driver")), (Some(1.0), Some(1.0)));
}

#[test]
fn a_file_pasted_in_twice_is_refused_however_long() {
    let rows: String = (0..20_000).map(|place| format!("TTN,Missense_Mutation,A,,{place},{place},\n")).collect();
    assert_eq!(count(&extract(&[&format!("{MAF}{rows}")], None).unwrap()), Some(20_000.0));
    assert!(extract(&[&format!("{MAF}{rows}{MAF}{rows}")], None).unwrap_err().message.contains("duplicate rows"));
}

/// A fault that users of cBioPortal/datahub reported.
#[test]
fn symbols_that_a_spreadsheet_made_dates_are_reported_and_entrez_ids_stand_in() {
    let maf = "Hugo_Symbol,Entrez_Gene_Id,Variant_Classification\n1-Mar,55016,Missense_Mutation\n\
        Sep-02,4735,Missense_Mutation\n2024-09-09 00:00:00,6794,Nonsense_Mutation\n7SK,0,RNA\n";
    let block = extract(&[maf], Some("WES")).unwrap();
    assert_eq!((count(&block), block.value(0, "stk11_driver")), (Some(3.0), Some(1.0)));
    assert!(warning(&block, "mutation_rows").unwrap().starts_with("3 variant(s) with a date for a gene symbol"));
}

/// A fault that users of cBioPortal/cbioportal reported.
#[test]
fn a_rearrangement_within_one_gene_is_not_a_fusion() {
    let fusions = "Fusion,Frame\nALK-intragenic,in frame\nRET-RET,in frame\nCD74-ROS1,in frame\n";
    let block = extract(&[MAF, fusions], Some("WES")).unwrap();
    let flags = ["alk_driver", "ret_driver", "ros1_driver"].map(|column| block.value(0, column));
    assert_eq!(flags, [Some(0.0), Some(0.0), Some(1.0)]);
}
