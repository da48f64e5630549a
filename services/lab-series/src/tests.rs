use immunofuse_domain::{FileKind, analyte};

use super::*;

fn extract(text: &str) -> Result<Block> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    LabSeries.extract(&Service::LabSeries.default_recipe(), &[CaseFile::local(FileKind::Labs, file.path())])
}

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
    for analyte in analyte::ALL {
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
fn what_is_left_out_is_reported() {
    let block = extract(
        "time,analyte,value,unit,status\n2024-03-04,Sodium,140,mmol/L,\n2024-03-04,ALT,<5,U/L,\n\
         2024-03-04,Albumin/globulin,1.2,,\n2024-03-04,Hb,4,g/dL,Entered in error\n2024-03-04,Hb,14,g/dL,final\n",
    )
    .unwrap();
    assert_eq!((block.value(0, "haemoglobin_g_dl"), block.value(0, "alt_u_l")), (Some(14.0), None));
    assert_eq!(block.warnings.len(), 3);
    assert!(block.warnings[1].message.ends_with("Albumin/globulin, Sodium"));
}

#[test]
fn nothing_is_guessed() {
    for (rows, cause) in [
        ("A,2024-03-04,albumin,38,g/dL\n", "line 2: albumin_g_dl: 38 g/dL is impossible"),
        ("A,2024-03-04,albumin,3.8,\n", "has no unit"),
        ("A,2024-03-04,albumin,3.8,mg\n", "the unit 'mg'"),
        ("A,03/04/2024,albumin,3.8,g/dL\n", "day or month"),
        ("A,,albumin,3.8,g/dL\n", "no collection date"),
        ("A,2024-03-04,albumin,3.8,g/dL\nA,2024-03-04,albumin,2.9,g/dL\n", "both 3.8 and 2.9"),
        ("A,2024-03-04,albumin,3.8,g/dL\nB,2024-03-05,albumin,2.9,g/dL\n", "another patient"),
        ("A,2024-03-04,WBC,8,10*9/L\nA,2024-03-04,neutrophils,70,10*9/L\n", "exceed the white cell count"),
        ("A,2024-03-04,sodium,140,mmol/L\n", "no result that we can use"),
    ] {
        let message = extract(&format!("patient_id,time,analyte,value,unit\n{rows}")).unwrap_err().message;
        assert!(message.contains(cause), "{message}");
    }
}
