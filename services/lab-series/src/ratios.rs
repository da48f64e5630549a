//! NLR is neutrophils over lymphocytes. Derived NLR is neutrophils over all other leukocytes (Mezquita et al. 2018).

use immunofuse_domain::analyte::{Analyte, LYMPHOCYTES, LYMPHOCYTES_PERCENT, NEUTROPHILS, NEUTROPHILS_PERCENT, WBC};

pub const COLUMNS: [&str; 2] = ["nlr", "dnlr"];
pub const INPUTS: [&Analyte; 5] = [&WBC, &NEUTROPHILS, &NEUTROPHILS_PERCENT, &LYMPHOCYTES, &LYMPHOCYTES_PERCENT];
pub const INCONSISTENT: &str = "neutrophils and lymphocytes exceed the white cell count; one may be a percentage";

/// From the [`INPUTS`], in their order. `None` if they cannot all be right.
pub fn of([wbc, neutrophils, percent, lymphocytes, lymphocyte_percent]: [Option<f64>; 5]) -> Option<[Option<f64>; 2]> {
    let counted = |count: Option<f64>, percent: Option<f64>| count.or_else(|| Some(percent? * wbc? / 100.0));
    let (neutrophils, lymphocytes) = (counted(neutrophils, percent), counted(lymphocytes, lymphocyte_percent));
    // A differential is rounded, and may be counted apart from the total.
    if wbc.is_some_and(|wbc| neutrophils.unwrap_or(0.0) + lymphocytes.unwrap_or(0.0) > 1.1 * wbc + 0.1) {
        return None;
    }
    let nlr = neutrophils.zip(lymphocytes).or(percent.zip(lymphocyte_percent));
    let dnlr =
        neutrophils.zip(wbc).or(percent.zip(Some(100.0))).map(|(neutrophils, all)| (neutrophils, all - neutrophils));
    Some([nlr, dnlr].map(|ratio| ratio.filter(|(_, below)| *below > 0.0).map(|(above, below)| above / below)))
}
