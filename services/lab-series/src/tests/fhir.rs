use serde_json::{Value, json};

use super::*;

pub fn observation(id: &str, loinc: &str, value: f64, unit: &str) -> Value {
    json!({"resourceType": "Observation", "id": id, "status": "final", "subject": {"reference": "Patient/7"},
        "code": {"coding": [{"system": "http://loinc.org", "code": loinc}]},
        "effectiveDateTime": "2024-03-04T08:30:00+01:00", "valueQuantity": {"value": value, "code": unit}})
}

fn albumin(id: &str, value: f64, changes: Value) -> Value {
    let mut resource = observation(id, "1751-7", value, "g/dL");
    changes.as_object().unwrap().iter().for_each(|(name, value)| resource[name] = value.clone());
    resource
}

pub fn bundle(resources: &[Value]) -> String {
    let entries: Vec<Value> = resources.iter().map(|resource| json!({"resource": resource})).collect();
    serde_json::to_string_pretty(&json!({"resourceType": "Bundle", "entry": entries})).unwrap()
}

fn report(status: &str, date: &str, result: &str) -> Value {
    json!({"resourceType": "DiagnosticReport", "status": status, "effectiveDateTime": date, "result": [{"reference": result}]})
}

/// Codes and units from LOINC and UCUM; factors from molar masses.
#[test]
fn all_29_analytes_and_the_three_findings_are_read_by_loinc_and_ucum() {
    let expected = [
        ("6690-2", 8_000.0, "/uL", "wbc_10e9_l", 8.0),
        ("751-8", 5.0, "10*3/uL", "neutrophils_10e9_l", 5.0),
        ("770-8", 0.625, "1", "neutrophils_pct", 62.5),
        ("731-0", 2.0, "/nL", "lymphocytes_10e9_l", 2.0),
        ("736-9", 25.0, "%", "lymphocytes_pct", 25.0),
        ("742-7", 600.0, "{cells}/uL", "monocytes_10e9_l", 0.6),
        ("5905-5", 7.5, "%", "monocytes_pct", 7.5),
        ("711-2", 0.3, "10*9/L", "eosinophils_10e9_l", 0.3),
        ("713-8", 3.75, "%", "eosinophils_pct", 3.75),
        ("704-7", 100.0, "/mm3", "basophils_10e9_l", 0.1),
        ("706-2", 1.25, "%", "basophils_pct", 1.25),
        ("59260-0", 8.0, "mmol/L", "haemoglobin_g_dl", 12.888),
        ("789-8", 4.5, "10*6/uL", "rbc_10e12_l", 4.5),
        ("4544-3", 0.41, "L/L", "haematocrit_pct", 41.0),
        ("786-4", 335.0, "g/L", "mchc_g_dl", 33.5),
        ("788-0", 13.0, "%", "rdw_cv_pct", 13.0),
        ("21000-5", 44.0, "fL", "rdw_sd_fl", 44.0),
        ("777-3", 250.0, "10*9.L-1", "platelets_10e9_l", 250.0),
        ("48386-7", 28.0, "%", "p_lcr_pct", 28.0),
        ("51637-7", 2.5, "mL/L", "plateletcrit_pct", 0.25),
        ("32623-1", 10.0, "fL", "mpv_fl", 10.0),
        ("32207-3", 12.0, "fL", "pdw_fl", 12.0),
        ("2885-2", 70.0, "g/L", "total_protein_g_dl", 7.0),
        ("1751-7", 38.0, "g/L", "albumin_g_dl", 3.8),
        ("2532-0", 4.0, "ukat/L", "ldh_u_l", 240.0),
        ("1742-6", 30.0, "[IU]/L", "alt_u_l", 30.0),
        ("1920-8", 25.0, "U/L", "ast_u_l", 25.0),
        ("3094-0", 20.0, "mg/dL", "urea_mmol_l", 7.14),
        ("2160-0", 1.0, "mg/dL", "creatinine_umol_l", 88.42),
        ("89247-1", 1.0, "{score}", "ecog", 1.0),
        ("83053-9", 60.0, "%", "pdl1_tps", 60.0),
        ("94076-7", 9.5, "1/1000000{Base}", "tmb", 9.5),
    ];
    let block =
        extract(&bundle(&expected.map(|(loinc, value, unit, ..)| observation(loinc, loinc, value, unit)))).unwrap();
    expected.iter().for_each(|(.., column, value)| assert_eq!(block.value(0, column), Some(*value), "{column}"));
    assert_eq!((block.value(0, "nlr"), &block.warnings[..]), (Some(2.5), &[][..]));
}

#[test]
fn a_code_binds_its_unit() {
    let urea =
        |loinc| extract(&observation("a", loinc, 20.0, "mg/dL").to_string()).map(|block| block.value(0, "urea_mmol_l"));
    assert_eq!((urea("3091-6"), urea("6299-2")), (Ok(Some(3.33)), Ok(Some(7.14))));
    for (loinc, unit) in
        [("22664-7", "mg/dL"), ("751-8", "%"), ("21000-5", "%"), ("51631-0", "%"), ("85147-7", "{score}")]
    {
        assert!(reasons(&[&observation("a", loinc, 20.0, unit).to_string()])[0].contains("cannot convert"), "{loinc}");
    }
}

/// A fault that users of opensrp/fhircore reported.
#[test]
fn either_mu_is_micro_and_a_bad_unit_fails_only_its_own_result() {
    let resources = [
        observation("a", "14682-9", 90.0, "\u{3bc}mol/L"),
        observation("b", "6690-2", 8.0, "10^3/\u{b5}L"),
        observation("c", "1751-7", 38.0, "\u{fffd}g/L"),
    ];
    let block = extract(&bundle(&resources)).unwrap();
    let values = ["creatinine_umol_l", "wbc_10e9_l", "albumin_g_dl"].map(|column| block.value(0, column));
    assert_eq!(values, [Some(90.0), Some(8.0), None]);
}

/// A fault that users of drajer-health/eCRNow reported.
#[test]
fn a_withdrawn_result_does_not_come_back_by_any_path() {
    let (good, bad) = (albumin("a", 3.8, json!({})), albumin("a", 3.8, json!({"status": "entered-in-error"})));
    let mut container = report("cancelled", "2024-03-04", "#a");
    container["contained"] = json!([good]);
    let deletion =
        json!({"resourceType": "Bundle", "entry": [{"request": {"method": "DELETE", "url": "Observation/a"}}]});
    let codeless = albumin("a", 3.8, json!({"status": "entered-in-error", "code": {"text": "removed"}}));
    for files in [
        vec![bundle(&[report("final", "2024-03-04", "Observation/a"), bad.clone()])],
        vec![bundle(&[good.clone(), report("entered-in-error", "2024-03-04", "Observation/a")])],
        vec![container.to_string()],
        vec![
            report("cancelled", "2024-03-04", "https://ehr.example/Observation/a/_history/1").to_string(),
            good.to_string(),
        ],
        vec![bad.to_string(), bundle(std::slice::from_ref(&good))],
        vec![good.to_string(), deletion.to_string()],
        vec![good.to_string(), codeless.to_string()],
    ] {
        assert_eq!(albumins(&files.iter().map(String::as_str).collect::<Vec<_>>()), [0.0; 0], "{files:?}");
    }
}

#[test]
fn a_date_may_stand_on_the_report_or_the_specimen_and_ids_may_be_reused() {
    let undated = |value| albumin("r1", value, json!({"effectiveDateTime": null}));
    let specimen = json!({"resourceType": "Specimen", "id": "s", "collection": {"collectedDateTime": "2024-03-09"}});
    let files = [
        bundle(&[undated(3.1), report("final", "2024-03-01", "Observation/r1")]),
        bundle(&[report("final", "2024-03-05", "Observation/r1"), undated(3.5)]),
        albumin("b", 3.9, json!({"effectiveDateTime": null, "specimen": {"reference": "Specimen/s"}})).to_string(),
        specimen.to_string(),
    ];
    let expected = [("2024-03-01", 3.1), ("2024-03-05", 3.5), ("2024-03-09", 3.9)];
    let block = Given::default().extract(&files).unwrap();
    assert_eq!(results(&block, "albumin_g_dl"), expected.map(|(day, value)| (format!("{day}T00:00:00"), value)));
}

#[test]
fn a_correction_may_move_the_time_and_a_month_is_not_a_date() {
    let corrected = albumin("a", 2.8, json!({"status": "corrected", "effectiveDateTime": "2024-03-03T08:30:00Z"}));
    assert_eq!(albumins(&[&corrected.to_string(), &albumin("a", 3.8, json!({})).to_string()]), [2.8]);
    assert!(reasons(&[&albumin("a", 3.8, json!({"effectiveDateTime": "2024-03"})).to_string()])[0].contains("a day"));
}

#[test]
fn a_panels_components_and_ecogs_answer_codes_are_read() {
    let panel =
        albumin("p", 0.0, json!({"code": {"text": "CBC"}, "component": [observation("", "718-7", 130.0, "g/L")]}));
    let answer = json!({"coding": [{"code": "LA9624-3"}]});
    let code = json!({"coding": [{"code": "89247-1"}]});
    let ecog = albumin("e", 0.0, json!({"code": code, "valueQuantity": null, "valueCodeableConcept": answer}));
    let block = extract(&format!("{panel}\n{ecog}\n")).unwrap();
    assert_eq!((block.value(0, "haemoglobin_g_dl"), block.value(0, "ecog")), (Some(13.0), Some(2.0)));
}

#[test]
fn patients_are_never_merged_and_one_can_be_asked_for_by_record_number() {
    let (ours, theirs) =
        (albumin("a", 3.8, json!({})), albumin("b", 2.0, json!({"subject": {"reference": "Patient/8"}})));
    let patient = json!({"resourceType": "Patient", "id": "7", "identifier": [{"value": "MRN-1"}]});
    let mixed = bundle(&[ours.clone(), theirs.clone(), patient]);
    for files in [vec![mixed.clone()], vec![ours.to_string(), theirs.to_string()]] {
        assert!(Given::default().extract(&files).unwrap_err().message.contains("another patient's"));
    }
    for id in ["7", "Patient/7", "MRN-1"] {
        let given = Given { patient: Some(id), site: None };
        let (block, found) = (given.extract(&[&mixed]).unwrap(), given.read(&[&mixed], items).unwrap());
        assert_eq!((block.value(0, "albumin_g_dl"), found.items.len(), found.totals.len()), (Some(3.8), 1, 2));
    }
}

#[test]
fn what_is_not_whole_fhir_json_is_named() {
    let whole = bundle(&[albumin("a", 3.8, json!({}))]);
    let nested = (0..10).fold(whole.clone(), |inner, _| bundle(&[serde_json::from_str(&inner).unwrap()]));
    for (text, cause) in [
        (&whole[..whole.len() - 9], "may be truncated"),
        (&format!("{}\n{{\"resourceType\":", albumin("a", 3.8, json!({}))), "line 2: is not valid JSON"),
        (r#"{"albumin": 3.8}"#, "not FHIR"),
        (r#"<Bundle xmlns="http://hl7.org/fhir"/>"#, "is XML"),
        (&nested, "deeper than the limit"),
        (&format!("{{\"a\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000)), "not valid JSON"),
    ] {
        let message = extract(text).unwrap_err().message;
        assert!(message.contains(cause), "{message}");
    }
}
