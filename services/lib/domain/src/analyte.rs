//! The blood tests that immunofuse knows. Clinical facts and lab series share these columns and limits.

use crate::{Result, refuse};

#[derive(Debug, PartialEq)]
pub struct Analyte {
    /// Its name with its canonical unit.
    pub column: &'static str,
    pub unit: &'static str,
    /// Wider than any living patient, so that only a wrong unit or a slip falls outside.
    pub possible: (f64, f64),
}

impl Analyte {
    pub fn check(&self, value: f64) -> Result<f64> {
        let (low, high) = self.possible;
        if !(low..=high).contains(&value) {
            let unit = self.unit;
            refuse!("{value} {unit} is impossible; expected {low} to {high} {unit}. Check the value and its unit");
        }
        Ok(value)
    }
}

const fn analyte(column: &'static str, unit: &'static str, low: f64, high: f64) -> Analyte {
    Analyte { column, unit, possible: (low, high) }
}

pub const WBC: Analyte = analyte("wbc_10e9_l", "10^9/L", 0.0, 500.0);
pub const NEUTROPHILS: Analyte = analyte("neutrophils_10e9_l", "10^9/L", 0.0, 300.0);
pub const NEUTROPHILS_PERCENT: Analyte = analyte("neutrophils_pct", "%", 0.0, 100.0);
pub const LYMPHOCYTES: Analyte = analyte("lymphocytes_10e9_l", "10^9/L", 0.0, 300.0);
pub const LYMPHOCYTES_PERCENT: Analyte = analyte("lymphocytes_pct", "%", 0.0, 100.0);
pub const MONOCYTES: Analyte = analyte("monocytes_10e9_l", "10^9/L", 0.0, 50.0);
pub const MONOCYTES_PERCENT: Analyte = analyte("monocytes_pct", "%", 0.0, 100.0);
pub const EOSINOPHILS: Analyte = analyte("eosinophils_10e9_l", "10^9/L", 0.0, 80.0);
pub const EOSINOPHILS_PERCENT: Analyte = analyte("eosinophils_pct", "%", 0.0, 100.0);
pub const BASOPHILS: Analyte = analyte("basophils_10e9_l", "10^9/L", 0.0, 20.0);
pub const BASOPHILS_PERCENT: Analyte = analyte("basophils_pct", "%", 0.0, 100.0);
pub const HAEMOGLOBIN: Analyte = analyte("haemoglobin_g_dl", "g/dL", 2.0, 26.0);
pub const PLATELETS: Analyte = analyte("platelets_10e9_l", "10^9/L", 0.0, 3_000.0);
pub const TOTAL_PROTEIN: Analyte = analyte("total_protein_g_dl", "g/dL", 1.5, 16.0);
pub const ALBUMIN: Analyte = analyte("albumin_g_dl", "g/dL", 0.5, 7.5);
pub const LDH: Analyte = analyte("ldh_u_l", "U/L", 20.0, 50_000.0);
pub const LDH_UPPER_LIMIT: Analyte = analyte("ldh_upper_limit_u_l", "U/L", 100.0, 1_000.0);
pub const ALT: Analyte = analyte("alt_u_l", "U/L", 0.0, 30_000.0);
pub const AST: Analyte = analyte("ast_u_l", "U/L", 0.0, 30_000.0);
pub const UREA: Analyte = analyte("urea_mmol_l", "mmol/L", 0.1, 120.0);
pub const CREATININE: Analyte = analyte("creatinine_umol_l", "umol/L", 8.0, 3_500.0);

/// In the order of a lab series' columns.
pub const ALL: [&Analyte; 21] = [
    &WBC,
    &NEUTROPHILS,
    &NEUTROPHILS_PERCENT,
    &LYMPHOCYTES,
    &LYMPHOCYTES_PERCENT,
    &MONOCYTES,
    &MONOCYTES_PERCENT,
    &EOSINOPHILS,
    &EOSINOPHILS_PERCENT,
    &BASOPHILS,
    &BASOPHILS_PERCENT,
    &HAEMOGLOBIN,
    &PLATELETS,
    &TOTAL_PROTEIN,
    &ALBUMIN,
    &LDH,
    &LDH_UPPER_LIMIT,
    &ALT,
    &AST,
    &UREA,
    &CREATININE,
];

pub fn by_column(column: &str) -> Option<&'static Analyte> {
    ALL.into_iter().find(|analyte| analyte.column == column)
}
