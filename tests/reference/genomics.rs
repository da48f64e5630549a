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
