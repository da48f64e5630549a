use immunofuse_domain::analyte;

use super::*;

#[test]
fn long_and_wide_tables_in_any_units_give_one_series() {
    let long = extract(
        "time,analyte,value,unit\n2024-03-20,albumin,3.5,g/dL\n2024-03-04,WBC,8,10*9/L\n2024-03-04,ANC,6,10^3/uL\n\
         2024-03-04,Lymphocytes,1.5,K/µL\n2024-03-04,1751-7,3.8,g/dL\n",
    )
    .unwrap();
    let values = ["albumin_g_dl", "nlr", "dnlr"].map(|column| long.value(0, column));
    assert_eq!((values, long.value(1, "nlr")), ([Some(3.8), Some(4.0), Some(3.0)], None));
    for wide in [
        "Date;Leukocytes [/µL];Absolute neutrophil count (×10⁹/L);Lymph (/nl);Albumin (g/L)\n04/03/2024;8000;6;1,5;38\n20/03/2024;;;;35\n",
        "time,wbc_10e9_l,neutrophils_10e9_l,lymphocytes_10e9_l,albumin,albumin_unit\n4 Mar 2024,8,6,1.5,38,g/L\n20 Mar 2024,,,,3.5,g/dl\n",
    ] {
        assert_eq!(extract(wide).unwrap(), long);
    }
}

#[test]
fn every_column_that_we_print_reads_back_as_itself() {
    for analyte in analyte::BLOOD.into_iter().chain(analyte::FINDINGS) {
        let value = analyte.possible.1;
        let block = extract(&format!("time,{}\n2024-03-04,{value}\n", analyte.column)).unwrap();
        assert_eq!(block.value(0, analyte.column), Some(value));
    }
}

#[test]
fn percentages_give_ratios_and_urea_is_not_bun() {
    let block = extract("date,time,NEUT%,LYM%,BUN (mg/dL),Creatinine (mg/dL)\n2024-03-04,08:30,75%,15,20,1\n").unwrap();
    let values = ["nlr", "dnlr", "urea_mmol_l", "creatinine_umol_l"].map(|column| block.value(0, column));
    assert_eq!(values, [Some(5.0), Some(3.0), Some(7.14), Some(88.42)]);
    assert_eq!(extract("date,Urea (mg/dL)\n2024-03-04,20\n").unwrap().value(0, "urea_mmol_l"), Some(3.33));
}

#[test]
fn every_row_has_its_fate() {
    let rows = [
        ("Sodium,140,mmol/L,,", "not a test that we use"),
        ("Albumin/globulin,1.2,,,", "not a test that we use"),
        ("ALT,<5,U/L,,", "beyond the measuring range"),
        ("AST,61 (H),U/L,,", "as reported"),
        ("Hb,4,g/dL,Entered in error,", "withdrawn"),
        ("Hb,14,g/dL,final,", "as reported"),
        ("Hb,140,g/L,final,", "repeats another"),
        ("Albumin,3.1,g/dL,preliminary,", "replaced by a later"),
        ("Albumin,3.2,g/dL,final,", "replaced by a later"),
        ("Albumin,3.3,g/dL,corrected,", "corrected"),
        ("Platelets,clumped,10*9/L,,", "not a number"),
        ("MPV,9,fL,storniert,", "has a status that we do not know"),
        ("Total protein,70 g/L,,,", "in another unit"),
        ("Creatinine,12,mg/dL,,Urine", "not from blood"),
        ("PCT,0.2,ng/mL,,", "has a unit that we cannot convert"),
        ("PD-L1 TPS,>=50%,,,", "a range"),
        ("ECOG,0/1,,,", "not a number"),
    ];
    let table: String = rows.iter().map(|(row, _)| format!("2024-03-04,{row}\n")).collect();
    let table = format!("time,analyte,value,unit,status,specimen\n{table}");
    let given = reasons(&[&table]);
    assert_eq!(given.len(), rows.len());
    given.iter().zip(rows).for_each(|(reason, (row, start))| assert!(reason.starts_with(start), "{row}: {reason}"));
    let block = extract(&table).unwrap();
    let values = ["haemoglobin_g_dl", "alt_u_l", "albumin_g_dl", "total_protein_g_dl"].map(|name| block.value(0, name));
    assert_eq!(values, [14.0, 5.0, 3.3, 7.0].map(Some));
    assert_eq!(block.rows[0].warnings[0].code, "censored");
}

#[test]
fn nothing_is_guessed() {
    for (rows, cause) in [
        ("A,2024-03-04,albumin,38,g/dL\n", "albumin 38 g/dL (expected 0.5 to 7.5 g/dL)"),
        ("A,2024-03-04,albumin,3.8,mg\n", "cannot convert: albumin 3.8 mg"),
        ("A,03/04/2024,albumin,3.8,g/dL\n", "line 2: time: '03/04/2024' could start with the day or month"),
        ("A,2024-03-04,WBC,\"8,200\",/uL\n", "decimals or thousands"),
        ("A,,albumin,3.8,g/dL\n", "no collection date"),
        ("A,2024-03-04,albumin,3.8,g/dL\nA,2024-03-04,albumin,2.9,g/dL\n", "two different results"),
        ("A,2024-03-04,albumin,3.8,g/dL\nB,2024-03-05,albumin,2.9,g/dL\n", "line 3: patient_id: is another patient's"),
        ("A,2024-03-04,WBC,8,10*9/L\nA,2024-03-04,neutrophils,70,10*9/L\n", "exceed the white cell count"),
        ("A,2024-03-04,sodium,140,mmol/L\n", "no result that we can use"),
    ] {
        let message = extract(&format!("patient_id,time,analyte,value,unit\n{rows}")).unwrap_err().message;
        assert!(message.contains(cause), "{message}");
    }
}

/// A fault that users of MIT-LCP/mimic-code reported.
#[test]
fn creatinine_with_no_unit_or_in_the_wrong_one_is_left_out() {
    let table = "time,test,value,unit\n2024-03-01,Creatinine,1.1,\n2024-03-02,Creatinine,97,mg/dL\n\
        2024-03-03,Creatinine,1.1,umol/L\n2024-03-04,Creatinine,97,umol/L\n";
    assert_eq!(results(&extract(table).unwrap(), "creatinine_umol_l"), [("2024-03-04T00:00:00".into(), 97.0)]);
    assert!(reasons(&[table])[0].contains("never guessed") && reasons(&[table])[1].contains("impossible"));
}

#[test]
fn a_code_outranks_a_name_and_a_range_gives_ldh_its_limit() {
    let table = "date,test,loinc,value,unit,reference range\n2024-03-04,Creatinine,2161-8,12,mg/dL,\n\
        2024-03-04,Laktatdehydrogenase,2532-0,5,ukat/L,2.0 - 4.0\n";
    let block = extract(table).unwrap();
    let values = ["creatinine_umol_l", "ldh_u_l", "ldh_upper_limit_u_l"].map(|column| block.value(0, column));
    assert_eq!(values, [None, Some(300.0), Some(240.0)]);
}

#[test]
fn counts_stamped_minutes_apart_give_a_ratio_and_counts_hours_apart_do_not() {
    let nlr = |later: &str| {
        let table = format!("time,ANC (10*9/L),ALC (10*9/L)\n2024-03-04 08:00,6,\n2024-03-04 {later},,2\n");
        extract(&table).unwrap().value(1, "nlr")
    };
    assert_eq!((nlr("08:05"), nlr("14:00")), (Some(3.0), None));
}

#[test]
fn a_table_of_many_patients_gives_only_the_one_asked_for() {
    let table = "ID,date,Albumin (g/dL)\nA,2024-03-04,3.8\nB,2024-03-05,2.9\n,2024-03-06,2.0\n";
    let of = |patient| Given { patient, site: None }.extract(&[table]);
    assert_eq!(results(&of(Some("B")).unwrap(), "albumin_g_dl"), [("2024-03-05T00:00:00".into(), 2.9)]);
    assert!(of(None).unwrap_err().message.contains("another patient's"));
    let one_each = "study_id,id,date,test,value,unit\nS,1,2024-03-04,Hb,13,g/dL\nS,2,2024-03-05,Hb,9,g/dL\n";
    assert!(extract(one_each).unwrap_err().message.contains("line 3: id: is another patient's"));
    assert!(of(Some("C")).unwrap_err().message.contains("nothing of patient 'C'"));
}

#[test]
fn a_site_map_names_a_tables_columns_too() {
    let given =
        Given { patient: None, site: Some(r#"{"codes": {"Leukos": "wbc (/nL)", "Eiweiß": "total protein (g/L)"}}"#) };
    let block = given.extract(&["Date;LEUKOS;Eiweiß\n04.03.2024;8,2;71\n"]).unwrap();
    assert_eq!((block.value(0, "wbc_10e9_l"), block.value(0, "total_protein_g_dl")), (Some(8.2), Some(7.1)));
}

#[test]
fn a_series_may_have_the_tests_that_we_do_not_know_in_their_latest_version() {
    let table = "time,analyte,value,unit,status,specimen\n2024-03-01,Albumin,38,g/L,,\n2024-03-01,CRP,12,mg/L,corrected,\n\
        2024-03-01,CRP,120,mg/L,,\n2024-03-02,CRP,<5,mg/L,,\n2024-03-03,CRP,7,mg/L,,\n2024-03-03,CRP,,mg/L,withdrawn,\n\
        2024-03-04,CRP,9,mg/L,,pleural fluid\n2024-03-05,CRP,haemolysed,mg/L,,\n2024-03-06,CRP,1,mg/dL,,\n";
    let recipe = Service::LabSeries.default_recipe().with(visits::OTHER_TESTS, true);
    let block = Given::default().read(&[table], |files| LabSeries.extract(&recipe, files)).unwrap();
    let values = |column: &str| Vec::from_iter(results(&block, column).into_iter().map(|(_, value)| value));
    assert_eq!(["albumin_g_dl", "crp_mg_l", "crp_mg_dl"].map(values), [&[3.8][..], &[12.0, 5.0], &[1.0]]);
    assert!(block.warnings[0].message.starts_with("3 lab item(s) left out"), "{:?}", block.warnings);
    assert!(!extract(table).unwrap().columns.concat().contains("crp"));
}
