use super::Formula;
use crate::population::Population;

/// A point each for a dNLR over 3 and an LDH over the laboratory's upper limit.
pub const LIPI: Formula = Formula {
    name: "lipi",
    version: "mezquita-2018",
    outcome: "prognosis on a checkpoint inhibitor",
    meaning: "LIPI points from 0 to 2; higher is a worse prognosis",
    higher_is_better: false,
    inputs: &["dnlr", "ldh_u_l", "ldh_upper_limit_u_l"],
    population: || Population {
        description: "The Lung Immune Prognostic Index for advanced NSCLC, from Mezquita et al., JAMA Oncology (2018)."
            .into(),
        cancer_types: vec!["NSCLC".into()],
        stages: vec!["III".into(), "IV".into()],
        ..Population::default()
    },
    evaluate: |values, _| {
        let [dnlr, ldh, upper_limit] = std::array::from_fn(|input| values[input]);
        let points = u8::from(dnlr > 3.0) + u8::from(ldh > upper_limit);
        (points.into(), ["good", "intermediate", "poor"][usize::from(points)])
    },
};
