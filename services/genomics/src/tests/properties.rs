use rand::prelude::*;
use rand_chacha::ChaCha8Rng;

use super::vcf::vcf;
use super::*;

/// A consequence, its MAF class, and whether cBioPortal counts that.
const EFFECTS: [(&str, &str, bool); 6] = [
    ("missense_variant", "Missense_Mutation", true),
    ("stop_gained&NMD_transcript_variant", "Nonsense_Mutation", true),
    ("splice_region_variant&intron_variant", "Splice_Region", true),
    ("start_lost", "Translation_Start_Site", false),
    ("synonymous_variant", "Silent", false),
    ("intron_variant", "Intron", false),
];

/// One tumour's calls as a VCF laid out at random and as a MAF, and how many of them count.
fn tumour(random: &mut ChaCha8Rng) -> (String, String, f64) {
    let (prefix, normal_first) = (*["", "chr"].choose(random).unwrap(), random.random());
    let (mut records, mut maf, mut expected) = (Vec::new(), format!("{MAF}TTN,Silent,TUMOR,,,,\n"), 0.0);
    for position in 1..random.random_range(1..40) {
        let (term, class, counts) = *EFFECTS.choose(random).unwrap();
        let (gene, filter) =
            (["TTN", "STK11", "KEAP1"].choose(random).unwrap(), ["PASS", "PASS", "weak"].choose(random).unwrap());
        // An inherited allele beside it must change nothing.
        let (alleles, mut columns) =
            *[("G", ["0/1", "0/0"]), ("C,G", ["1/2", "0/1"]), ("G,C", ["1/2", "0/2"])].choose(random).unwrap();
        let mut entries = vec![format!("G|{term}|{gene}|||9"), "G|upstream_gene_variant|TTN".to_owned()];
        entries.extend(alleles.contains('C').then(|| "C|stop_gained|TTN".to_owned()));
        entries.shuffle(random);
        columns.rotate_left(usize::from(normal_first));
        let [first, second] = columns;
        records.push(format!(
            "{prefix}2 {position} . A {alleles} . {filter} DP=9;CSQ={} GT {first} {second}",
            entries.join(",")
        ));
        maf += &format!("{gene},{class},TUMOR,9,{position},{position},{filter}\n");
        expected += f64::from(counts && *filter == "PASS");
    }
    records.shuffle(random);
    let records: Vec<&str> = records.iter().map(String::as_str).collect();
    (vcf("", if normal_first { "NORMAL TUMOR" } else { "TUMOR NORMAL" }, &records), maf, expected)
}

#[test]
fn a_vcf_gives_what_the_maf_of_its_calls_gives() {
    let mut random = ChaCha8Rng::seed_from_u64(5);
    for _ in 0..200 {
        let (vcf, maf, expected) = tumour(&mut random);
        let [from_vcf, from_maf] = [&vcf, &maf].map(|text| extract(&[text], Some("WES")).unwrap());
        assert_eq!((count(&from_vcf), &from_vcf.rows[0].values), (Some(expected), &from_maf.rows[0].values), "{vcf}");
        assert_eq!(reasons(&vcf).len(), vcf.lines().filter(|line| !line.starts_with('#')).count());
    }
}

#[test]
fn a_damaged_file_is_read_or_refused_and_never_crashes() {
    const SCRAPS: [&str; 14] =
        ["\t", ",", "|", "\n", "é", "-", "_", "/", "", "4294967295", "7\t116412044", "EGFR", "MET", "p.M1_é9del"];
    let (mut random, mut refused) = (ChaCha8Rng::seed_from_u64(6), 0);
    for _ in 0..3_000 {
        let (vcf, maf, _) = tumour(&mut random);
        let mut text = if random.random() { vcf } else { maf };
        for _ in 0..random.random_range(1..6) {
            let start = text.floor_char_boundary(random.random_range(0..=text.len()));
            text.replace_range(
                start..text.floor_char_boundary(start + random.random_range(0..6)),
                SCRAPS.choose(&mut random).unwrap(),
            );
        }
        if let Err(error) = with_files(&[text.as_bytes()], &FileFacts::default(), items) {
            assert_eq!(error.kind, immunofuse_domain::ErrorKind::Invalid);
            refused += 1;
        }
    }
    assert!((300..2_900).contains(&refused), "{refused}");
}
