//! The tests that immunofuse knows. Clinical facts and lab series share these columns and limits.

mod names;
mod units;

pub use names::Test;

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
    /// Its column without the unit.
    pub fn name(&self) -> &'static str {
        let units = ["_10e9_l", "_10e12_l", "_pct", "_g_dl", "_fl", "_u_l", "_mmol_l", "_umol_l"];
        units.iter().find_map(|unit| self.column.strip_suffix(unit)).unwrap_or(self.column)
    }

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
pub const RBC: Analyte = analyte("rbc_10e12_l", "10^12/L", 0.5, 10.0);
pub const HAEMATOCRIT: Analyte = analyte("haematocrit_pct", "%", 5.0, 80.0);
pub const MCHC: Analyte = analyte("mchc_g_dl", "g/dL", 18.0, 50.0);
pub const RDW_CV: Analyte = analyte("rdw_cv_pct", "%", 8.0, 45.0);
pub const RDW_SD: Analyte = analyte("rdw_sd_fl", "fL", 20.0, 150.0);
pub const P_LCR: Analyte = analyte("p_lcr_pct", "%", 1.0, 90.0);
pub const PLATELETCRIT: Analyte = analyte("plateletcrit_pct", "%", 0.0, 3.0);
pub const MPV: Analyte = analyte("mpv_fl", "fL", 3.0, 25.0);
pub const PDW: Analyte = analyte("pdw_fl", "fL", 4.0, 40.0);
pub const PLATELETS: Analyte = analyte("platelets_10e9_l", "10^9/L", 0.0, 3_000.0);
pub const TOTAL_PROTEIN: Analyte = analyte("total_protein_g_dl", "g/dL", 1.5, 16.0);
pub const ALBUMIN: Analyte = analyte("albumin_g_dl", "g/dL", 0.5, 7.5);
pub const LDH: Analyte = analyte("ldh_u_l", "U/L", 20.0, 50_000.0);
pub const LDH_UPPER_LIMIT: Analyte = analyte("ldh_upper_limit_u_l", "U/L", 100.0, 1_000.0);
pub const ALT: Analyte = analyte("alt_u_l", "U/L", 0.0, 30_000.0);
pub const AST: Analyte = analyte("ast_u_l", "U/L", 0.0, 30_000.0);
pub const UREA: Analyte = analyte("urea_mmol_l", "mmol/L", 0.1, 120.0);
pub const CREATININE: Analyte = analyte("creatinine_umol_l", "umol/L", 8.0, 3_500.0);

/// ECOG 5 is dead.
pub const ECOG: Analyte = analyte("ecog", "points", 0.0, 4.0);
pub const PDL1_TPS: Analyte = analyte("pdl1_tps", "%", 0.0, 100.0);
pub const TMB: Analyte = analyte("tmb", "mutations per Mb", 0.0, 2_000.0);

/// Results that are not from blood, and outlast it.
pub const FINDINGS: [&Analyte; 3] = [&ECOG, &PDL1_TPS, &TMB];

/// In the order of a lab series' columns: the 29 of Yang 2021, and LDH's upper limit.
pub const BLOOD: [&Analyte; 30] = [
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
    &RBC,
    &HAEMATOCRIT,
    &MCHC,
    &RDW_CV,
    &RDW_SD,
    &PLATELETS,
    &P_LCR,
    &PLATELETCRIT,
    &MPV,
    &PDW,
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
    BLOOD.into_iter().chain(FINDINGS).find(|analyte| analyte.column == column)
}
