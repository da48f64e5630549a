use serde_json::{Value, json};

use super::*;

fn coded(code: &str) -> Value {
    json!({"coding": [{"code": code}]})
}

fn variant(id: &str, date: &str, parts: &[(&str, &str)]) -> Value {
    let parts: Vec<Value> =
        parts.iter().map(|(code, value)| json!({"code": coded(code), "valueCodeableConcept": coded(value)})).collect();
    json!({"resourceType": "Observation", "id": id, "status": "final", "code": coded("69548-6"), "effectiveDateTime": date,
        "valueCodeableConcept": coded("LA9633-4"), "component": parts})
}

fn tmb(value: f64, unit: &str) -> String {
    let quantity = json!({"value": value, "code": unit});
    json!({"resourceType": "Observation", "code": coded("94076-7"), "valueQuantity": quantity, "method": {"text": "F1CDx"}}).to_string()
}

#[test]
fn a_report_shows_drivers_but_no_wild_type() {
    let mut absent = variant("d", "2024-01-05", &[("48018-6", "HGNC:1097"), ("48005-3", "p.V600E")]);
    absent["valueCodeableConcept"] = coded("LA9634-2");
    let report = json!([
        variant("a", "2024-01-05", &[("48018-6", "HGNC:6407"), ("48005-3", "NP_004976.2:p.(Gly12Cys)")]),
        variant("b", "2024-01-05", &[("48018-6", "MET"), ("48004-6", "NM_000245.4:c.3028+1G>T")]),
        variant("c", "2024-01-05", &[("48018-6", "STK11"), ("48005-3", "p.Gln37Ter"), ("48002-0", "LA6683-2")]),
        absent,
    ]);
    let block = extract(&[&report.to_string()], Some("IMPACT468")).unwrap();
    assert_eq!(key(&block, 0).evidence, ["KRAS p.(Gly12Cys) (a hotspot)", "MET c.3028+1G>T (skips exon 14)"]);
    assert_eq!(block.rows[0].values.iter().flatten().count(), 2);
}

#[test]
fn a_later_biopsy_has_a_row_of_its_own_and_a_retraction_removes_it() {
    let first = variant("a", "2024-01-05", &[("48018-6", "KRAS"), ("48005-3", "p.G12C")]).to_string();
    let mut later = variant("b", "2024-09-01", &[("48018-6", "EGFR"), ("48005-3", "p.L858R")]);
    let both = format!("{first}\n{later}\n");
    let block = extract(&[&both], None).unwrap();
    assert_eq!(
        [0, 1].map(|row| (block.value(row, "kras_driver"), block.value(row, "egfr_driver"))),
        [(Some(1.0), None), (Some(1.0), Some(1.0))]
    );
    later["status"] = json!("entered-in-error");
    assert_eq!(extract(&[&later.to_string(), &both], None).unwrap().rows, block.rows[..1]);
}

#[test]
fn a_laboratorys_own_tmb_comes_with_its_assay_and_wins() {
    let maf = format!("{MAF}TP53,Missense_Mutation,A,,,,\n");
    for unit in ["1/1000000", "1/1000000{Base}", "{Mutations}/1000000{Base}", "mut/Mb"] {
        let block = extract(&[&maf, &tmb(12.6, unit)], Some("WES")).unwrap();
        assert_eq!(
            (block.value(0, "tmb"), count(&block), block.value(0, "egfr_driver")),
            (Some(12.6), None, Some(0.0))
        );
        assert_eq!(key(&block, 0).panel.as_deref(), Some("F1CDx"));
    }
    for doubtful in [tmb(12.6, "%"), tmb(-1.0, "/Mb"), format!("{}\n{}", tmb(3.0, "/Mb"), tmb(30.0, "/Mb"))] {
        let block = extract(&[&doubtful], None).unwrap();
        assert!(block.value(0, "tmb").is_none() && warning(&block, "dropped").is_some(), "{doubtful}");
    }
}
