//! LORIS (Chang et al., Nature Cancer 5:1158, 2024), with the coefficients that its authors publish.

use immunofuse_domain::catalogue::{NLR_OR_DNLR, PRIOR_THERAPY};
use immunofuse_stats::sigmoid;

use super::Formula;
use crate::inputs::Inputs;
use crate::population::Population;

const OUTCOME: &str = "objective response (CR or PR)";
const MEANING: &str = "LORIS from 0 to 1; higher is more likely to respond. It is not a probability";
const MAX_TMB: f64 = 50.0;
const MAX_NLR: f64 = 25.0;
const MAX_AGE: f64 = 85.0;

const CANCER_TERMS: [(&str, f64); 16] = [
    ("Bladder", -0.3323),
    ("Breast", -0.3323),
    ("Colorectal", -0.102),
    ("Endometrial", -0.0079),
    ("Oesophageal", 0.55),
    ("Gastric", 0.2306),
    ("Head and neck", 0.0678),
    ("Hepatobiliary", -0.1189),
    ("Melanoma", -0.0086),
    ("Mesothelioma", 0.1255),
    ("NSCLC", 0.0008),
    ("Ovarian", -0.052),
    ("Pancreatic", -1.1169),
    ("Renal", 0.5451),
    ("Sarcoma", 0.0542),
    ("SCLC", -0.0033),
];

fn population(cancer_types: &[&str]) -> Population {
    Population {
        description: "LORIS, from Chang et al., Nature Cancer 5:1158 (2024), doi:10.1038/s43018-024-00772-7.".into(),
        cancer_types: cancer_types.iter().map(|&name| name.into()).collect(),
        gene_panels: ["IMPACT341", "IMPACT410", "IMPACT468", "IMPACT505"].map(Into::into).into(),
        ..Population::default()
    }
}

fn grouped(logit: f64, threshold: f64) -> (f64, &'static str) {
    let score = sigmoid(logit);
    (score, if score >= threshold { "high" } else { "low" })
}

pub const NSCLC: Formula = Formula {
    name: "loris-nsclc",
    version: "chang-2024",
    outcome: OUTCOME,
    meaning: MEANING,
    higher_is_better: true,
    inputs: &["tmb", PRIOR_THERAPY, "albumin_g_dl", "nlr", "pdl1_tps"],
    population: || population(&["NSCLC"]),
    evaluate: |values, _| {
        let [tmb, prior, albumin, nlr, tps] = std::array::from_fn(|input| values[input]);
        let logit =
            0.0353 * tmb.min(MAX_TMB) + 0.0111 * tps - 0.375 * prior + 0.2924 * albumin - 0.0103 * nlr.min(MAX_NLR);
        grouped(logit - 1.5593, 0.44)
    },
};

pub const PAN_CANCER: Formula = Formula {
    name: "loris-pancancer",
    inputs: &["tmb", PRIOR_THERAPY, "albumin_g_dl", "nlr", "age"],
    population: || population(&CANCER_TERMS.map(|(name, _)| name)),
    evaluate: |values, cancer_type| {
        let [tmb, prior, albumin, nlr, age] = std::array::from_fn(|input| values[input]);
        let term: f64 =
            CANCER_TERMS.iter().filter(|(name, _)| name.eq_ignore_ascii_case(cancer_type)).map(|(_, term)| term).sum();
        let logit = 0.0371 * tmb.min(MAX_TMB) - 0.8775 * prior + 0.5382 * albumin - 0.033 * nlr.min(MAX_NLR);
        grouped(logit + 0.0049 * age.min(MAX_AGE) + term - 2.0886, 0.5)
    },
    ..NSCLC
};

/// LORIS as a yardstick: the NSCLC score unless the case is of another cancer, with gaps in the blood values filled as
/// its authors filled them in other centres' cohorts.
pub fn as_comparator(inputs: &Inputs) -> Option<f64> {
    let cancer_type = inputs.case.cancer_type.as_deref().unwrap_or("NSCLC");
    CANCER_TERMS.iter().find(|(name, _)| *name == cancer_type)?;
    let formula = if cancer_type == "NSCLC" { &NSCLC } else { &PAN_CANCER };
    let value = |&name: &&str| match name {
        "nlr" => inputs.get(NLR_OR_DNLR).ok()?.or(Some(6.2)),
        "albumin_g_dl" => inputs.get(name).ok()?.or(Some(3.8)),
        _ => inputs.get(name).ok()?,
    };
    Some((formula.evaluate)(&formula.inputs.iter().map(value).collect::<Option<Vec<_>>>()?, cancer_type).0)
}
