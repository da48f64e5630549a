use serde_json::{Value, json};

use super::{assert_within, shared};
use crate::support::*;

#[test]
#[ignore = "needs ../shared"]
fn tmb_matches_cbioportal_for_247_samples_and_drivers_match_the_study() {
    let files = ["mutations", "cna", "sv", "gene_panel_matrix"]
        .map(|name| shared(&format!("cohorts/msk_mind/cbioportal/data_{name}.txt")));
    let ours = rows(&run(&["features", "genomics", &files[0], &files[1], &files[2], &files[3]]));
    let sample = |id: &str| ours.iter().find(|row| row["sample_id"] == id).unwrap();
    let expected = read_rows(&shared("cohorts/msk_mind/expected_tmb.tsv"));
    assert_eq!((ours.len(), expected.len()), (247, 247));
    for row in &expected {
        assert_eq!(sample(&row["SAMPLE_ID"])["nonsynonymous_count"], row["NONSYNONYMOUS"]);
        assert_within(
            number(sample(&row["SAMPLE_ID"]), "tmb"),
            number(row, "TMB_NONSYNONYMOUS_PUBLISHED"),
            1e-8,
            "tmb",
        );
    }

    let (mut marked, mut differences) = (0, Vec::new());
    for patient in read_rows(&shared("cohorts/msk_mind/patients.csv")) {
        for (column, flag) in patient.iter().filter(|(column, _)| column.ends_with("_driver")) {
            marked += usize::from(flag == "1");
            let ours = &sample(&patient["sample_id"])[column];
            differences.extend((ours != flag).then(|| format!("{column}={ours}")));
        }
    }
    // An EML4-ALK fusion and a MET exon 14 deletion that the study left unmarked, a ROS1 inversion that cannot be
    // judged, and two STK11 missense calls on which hotspots and OncoKB disagree.
    differences.sort();
    assert_eq!(
        (marked, differences.join(" ").as_str()),
        (120, "alk_driver=1 met_driver=1 ros1_driver= stk11_driver=0 stk11_driver=1")
    );
}

#[test]
#[ignore = "needs ../shared"]
fn other_peoples_mafs_are_counted_as_a_plain_parser_counts_them() {
    for (file, expected) in [("vcf2maf_grch38.maf", 20.0), ("vcf2maf_grch37.maf", 16.0), ("sparse_columns.maf", 16.0)] {
        let samples = rows(&run(&["features", "genomics", &shared(&format!("genomics/{file}")), "--panel", "WES"]));
        assert_eq!(samples.iter().map(|row| number(row, "nonsynonymous_count")).sum::<f64>(), expected, "{file}");
    }
}

fn of_file(file: &str, more: &[&str]) -> Value {
    run_json(&[&["features", "genomics", &shared(&format!("genomics/{file}")), "--panel=WES"], more].concat())
}

/// Records and tumours are from SOURCES.md, and counts from count_vcf_records.py.
#[test]
#[ignore = "needs ../shared"]
fn other_peoples_vcfs_are_counted_or_said_to_lack_consequences() {
    for (file, records, tumour, expected) in [
        ("vep_grch38_tumour_normal_hcc1395_chr1.vcf.gz", 117, "HCC1395_TUMOR_DNA", Some(37.0)),
        ("vep_grch37_multiallelic_hcc1395.vcf", 477, "H_NJ-HCC1395-HCC1395", Some(26.0)),
        ("vep_conflicting_alts.vcf", 1, "S-01", Some(1.0)),
        ("vep_grch38_mutect2_unfiltered.vcf", 87, "WES_EA_T_1", Some(14.0)),
        ("snpeff_strelka.vcf", 8, "TUMOR", Some(4.0)),
        ("snpeff_grch37_tumour_normal_multiallelic.vcf", 3, "Patient_01_Somatic", Some(2.0)),
        ("snpeff_grch37_log_line_first.vcf", 1, "Patient_01_Somatic", Some(0.0)),
        ("plain_grch37_multiallelic.vcf", 20, "TUMOR", None),
        ("plain_grch38_tumour_normal.vcf", 25, "TUMOR", None),
        ("plain_grch37_empty_info.vcf", 25, "TUMOR", None),
        ("plain_mutect1_mostly_rejected.vcf", 500, "TUMOR", None),
        ("plain_strelka.vcf", 240, "TUMOR", None),
    ] {
        let sample = of_file(file, &[])[0].take();
        assert_eq!((sample["sample_id"].as_str(), sample["nonsynonymous_count"].as_f64()), (Some(tumour), expected));
        assert_eq!(sample["warnings"].to_string().contains("annotate it with VEP"), expected.is_none(), "{file}");
        assert_eq!(of_file(file, &["--items"]).as_array().unwrap().len(), records, "{file}");
    }
    let evidence = &of_file("plain_grch37_multiallelic.vcf", &[])[0]["driver_evidence"];
    assert_eq!(*evidence, json!(["MET 7:116412043 G>C (skips exon 14)"]));
}

#[test]
#[ignore = "needs ../shared"]
fn our_hotspots_are_those_of_cancerhotspots() {
    let table = shared("genomics/cancerhotspots_lung_genes.tsv");
    assert!(refusal(&["features", "genomics", &table]).contains("not a discrete call"));
    let mut maf = "Hugo_Symbol,Variant_Classification,Tumor_Sample_Barcode,HGVSp_Short,Transcript_ID\n".to_owned();
    for row in read_rows(&table) {
        let (gene, residue) = (&row["Hugo_Symbol"], &row["Residue"]);
        // KRAS keeps only its six activating codons. X marks a splice site, and a bare number an indel.
        if !["ALK", "ROS1", "RET", "KRAS"].contains(&gene.as_str())
            && residue.starts_with(|c: char| c.is_alphabetic() && c != 'X')
        {
            maf += &format!("{gene},Missense_Mutation,{gene}_{residue},p.{residue}W,{}\n", row["Transcript_Id"]);
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let samples = rows(&run(&["features", "genomics", &save(folder.path(), "hotspots.maf", maf)]));
    let missed: Vec<_> =
        samples.iter().filter(|row| row["driver_evidence"].is_empty()).map(|row| &row["sample_id"]).collect();
    assert_eq!((samples.len(), missed), (118, Vec::new()));
}

#[test]
#[ignore = "needs ../shared"]
fn a_tumour_boards_bundle_gives_its_drivers_and_its_own_tmb() {
    let sample = run_json(&["features", "genomics", &shared("clinical/mii_tumour_board_bundle.json")])[0].take();
    let values = ["tmb", "egfr_driver", "erbb2_driver", "alk_driver", "kras_driver"].map(|name| sample[name].as_f64());
    assert_eq!(values, [Some(14.2), Some(1.0), Some(1.0), Some(1.0), None]);
}

#[test]
#[ignore = "needs ../shared"]
fn the_study_folder_scores_as_the_prepared_table_does_and_flags_the_fusion_that_its_labels_miss() {
    let from_folder = rows(&run(&["predict", &shared("cohorts/msk_mind/cbioportal")]));
    let table = shared("cohorts/msk_mind/patients.csv");
    let from_table = rows(&run(&["predict", &table, "--map=pdl1_tps=pdl1_tps_clinical", "--map=case_id=sample_id"]));
    let of = |id: &str| from_folder.iter().find(|row| row["case_id"] == id).unwrap();
    assert_eq!((from_folder.len(), from_table.len()), (247, 246));
    from_table.iter().for_each(|row| assert_eq!(of(&row["case_id"])["score"], row["score"], "{}", row["case_id"]));
    assert!(of("P-0021769-T01-IM6")["error"].contains("Cancer of Unknown Primary"));
    let fused = of("P-0012679-T01-IM5");
    assert!(fused["evidence"].contains("EML4-ALK fusion") && fused["warnings"].starts_with("ALK driver"));
}
