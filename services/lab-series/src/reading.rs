//! One result as a number in its canonical unit, or the reason that it is not.

use immunofuse_domain::Clinical;
use immunofuse_domain::analyte::{Analyte, ECOG, FINDINGS, LDH, LDH_UPPER_LIMIT, PDL1_TPS, Test};
use immunofuse_interchange::{Censored, Concept, NOT_A_NUMBER, Observation, Quantity, RANGE, Value};

pub const IMPOSSIBLE: &str = "impossible or ambiguous; check the value and its unit";

/// LOINC's answers and SNOMED CT's findings for ECOG 0 to 4.
const ECOG_GRADES: [[&str; 2]; 5] = [
    ["LA9622-7", "425389002"],
    ["LA9623-5", "422512005"],
    ["LA9624-3", "422894000"],
    ["LA9625-0", "423053003"],
    ["LA9626-8", "423237006"],
];

#[derive(Clone, Copy)]
pub struct Reading {
    pub analyte: &'static Analyte,
    pub value: f64,
    pub factor: f64,
    /// The value is the limit that the true one lies beyond.
    pub is_censored: bool,
    /// For LDH.
    pub upper_limit: Option<f64>,
}

/// Rounded, so that 38 g/L is the very same number as 3.8 g/dL.
fn converted(number: f64, factor: f64) -> f64 {
    (number * factor * 1e9).round() / 1e9
}

/// What a result is of, even if it has no usable value.
pub fn analyte_of(observation: &Observation<Test>) -> &'static Analyte {
    let test = &observation.test;
    let measure = if let Value::Quantity(quantity) = &observation.value { quantity.measure(test) } else { None };
    measure.or_else(|| test.in_unit(None)).map_or(test.usual(), |(analyte, _)| analyte)
}

fn ecog_grade(answer: &Concept) -> Option<Quantity> {
    let is_grade = |grade: &usize| answer.has_any(&ECOG_GRADES[*grade]) || answer.has_any(&[&grade.to_string()]);
    (0..ECOG_GRADES.len()).find(is_grade).map(|grade| Quantity {
        number: grade as f64,
        censored: None,
        units: [None, None],
    })
}

pub fn read(observation: &Observation<Test>) -> Result<Reading, &'static str> {
    let test = &observation.test;
    let grade;
    let quantity = match &observation.value {
        Value::Quantity(quantity) => quantity,
        Value::Concept(answer) => {
            grade = ecog_grade(answer).filter(|_| *test.usual() == ECOG);
            grade.as_ref().ok_or(NOT_A_NUMBER)?
        }
        Value::Absent => return Err("has no value"),
        Value::Unusable(reason, _) => return Err(reason),
    };
    let (analyte, factor) = quantity.measure(test).ok_or(match (&quantity.units, &test.unit) {
        ([None, None], None) => "has no unit, and units are never guessed",
        _ => "has a unit that we cannot convert",
    })?;
    let (value, is_censored) = match (converted(quantity.number, factor), quantity.censored) {
        // Pathologists report a negative stain as "<1%". Any other bound on a score is a category, such as ">=50%".
        (1.0, Some(Censored::Below)) if *analyte == PDL1_TPS => (0.0, false),
        (_, Some(_)) if FINDINGS.contains(&analyte) => return Err(RANGE),
        (value, censored) => (value, censored.is_some()),
    };
    Clinical::check_number(analyte.column, value).map_err(|_| IMPOSSIBLE)?;
    let limit =
        observation.details.as_ref().and_then(|details| details.upper_limit.as_ref()).filter(|_| *analyte == LDH);
    let upper_limit = limit.and_then(|limit| {
        let factor = if limit.units == [None, None] { factor } else { limit.measure(test)?.1 };
        LDH_UPPER_LIMIT.check(converted(limit.number, factor)).ok()
    });
    Ok(Reading { analyte, value, factor, is_censored, upper_limit })
}
