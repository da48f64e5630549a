use chrono::{NaiveDate, TimeDelta};
use rand::RngExt;

use crate::{Random, normal};

const PASSENGERS: [&str; 10] = ["TP53", "NF1", "ATM", "PTPRD", "FAT1", "KMT2D", "NOTCH1", "SMARCA4", "EPHA3", "RBM10"];

/// A stronger signal means more mutations, and less chance of losing STK11.
pub fn maf(signal: f64, sample: &str, random: &mut Random) -> Vec<u8> {
    let mut text = "Hugo_Symbol\tVariant_Classification\tTumor_Sample_Barcode\tHGVSp_Short\n".to_owned();
    let mut add = |gene: &str, class: &str, change: &str| text += &format!("{gene}\t{class}\t{sample}\tp.{change}\n");
    for number in 0..(8.0 * (0.55 * signal).exp()) as usize {
        add(
            PASSENGERS[random.random_range(0..PASSENGERS.len())],
            "Missense_Mutation",
            &format!("A{}V", 40 + 7 * number),
        );
    }
    add("NF1", "Silent", "L30L");
    if random.random_bool(0.3) {
        add("KRAS", "Missense_Mutation", "G12C");
    }
    if random.random_bool(if signal < 0.0 { 0.3 } else { 0.05 }) {
        add("STK11", "Nonsense_Mutation", "Q37*");
    }
    text.into_bytes()
}

/// Each collection is its days from the first dose, and its signal.
pub fn labs(index_date: NaiveDate, collections: &[(i64, f64)], random: &mut Random) -> Vec<u8> {
    let mut text = "time,analyte,value,unit\n".to_owned();
    for &(days, signal) in collections {
        let neutrophils = 5.0 * (-0.25 * signal + 0.1 * normal(random)).exp();
        let lymphocytes = 1.4 * (0.15 * signal + 0.1 * normal(random)).exp();
        for (analyte, value, unit) in [
            ("WBC", neutrophils + lymphocytes + 0.8, "10*9/L"),
            ("Neutrophils", neutrophils, "10*9/L"),
            ("Lymphocytes", lymphocytes, "10*9/L"),
            ("Haemoglobin", 125.0 + 12.0 * normal(random), "g/L"),
            ("Albumin", 38.0 + 2.5 * signal + 1.5 * normal(random), "g/L"),
            ("LDH", 230.0 * (-0.15 * signal + 0.1 * normal(random)).exp(), "U/L"),
            ("LDH upper limit", 250.0, "U/L"),
        ] {
            text += &format!("{},{analyte},{value:.1},{unit}\n", index_date + TimeDelta::days(days));
        }
    }
    text.into_bytes()
}
