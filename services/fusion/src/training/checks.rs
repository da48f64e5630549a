//! What would make a result look better than it is, or leave a fit without an answer.

use std::ops::Range;

use immunofuse_domain::{Result, refuse};
use immunofuse_stats::regression::Regression;
use immunofuse_stats::{Followed, Matrix, Outcomes, pick};

use super::fit::Fit;
use super::part::Part;
use super::patients::{MIN_EVIDENCE, Patients, Sample};
use crate::column::{Column, Source};
use crate::messages::listed;

/// With fewer, one of several features could match an outcome by chance.
const MIN_TO_JUDGE: usize = 16;
/// Beyond this many columns, dependence is expected and is not looked for.
const MAX_EXAMINED: usize = 100;

/// Whether a column ranks the outcomes without fault, one way or the other. Rounding may spoil a pair in a thousand.
fn separates(values: &[f64], outcomes: &Outcomes) -> bool {
    let faultless = |count: usize| {
        let (values, outcomes) = (&values[..count], outcomes.pick(&Vec::from_iter(0..count)));
        outcomes.ranking(values).is_none_or(|ranking| (ranking.value - 0.5).abs() >= 0.499)
    };
    // Nearly every column fails within its first rows, which spares sorting the rest.
    let early = values.len().min(2 * MIN_TO_JUDGE);
    values.len() >= MIN_TO_JUDGE && faultless(early) && outcomes.evidence() >= MIN_EVIDENCE && faultless(values.len())
}

fn refuse_outcomes(part: &Part, name: &str, sample: &Sample, separating: &mut Vec<String>) -> Result<()> {
    // Of a series, the baseline visit.
    let most = if part.source == Source::Visits { 1 } else { usize::MAX };
    let (rows, places): (Vec<usize>, Vec<usize>) = (sample.cases.iter().enumerate())
        .flat_map(|(place, &case)| part.raw.known_by(case, 0).rev().take(most).map(move |row| (row, place)))
        .unzip();
    let is_timed = matches!(sample.outcomes, Outcomes::Timed(_));
    // A copy of the times orders the censored as well.
    let uncensored = |outcomes: &Outcomes| match outcomes {
        Outcomes::Timed(followed) => {
            Outcomes::Timed(followed.iter().map(|one| Followed { event: true, ..*one }).collect())
        }
        binary => binary.clone(),
    };
    for (column, values) in part.columns.iter().zip(part.raw.values.columns()) {
        let known: Vec<usize> = (0..rows.len()).filter(|&at| !values[rows[at]].is_nan()).collect();
        let (values, outcomes) = (pick(values, &pick(&rows, &known)), sample.outcomes.pick(&pick(&places, &known)));
        let other = values.iter().find(|value| Some(*value) != values.first());
        let is_flag = values.iter().all(|value| Some(value) == values.first() || Some(value) == other);
        let is_perfect = separates(&values, &uncensored(&outcomes));
        if is_timed && is_perfect || is_flag && separates(&values, &Outcomes::Binary(outcomes.events())) {
            refuse!(
                "{column} is the outcome ({name}) under another name: it separates the patients perfectly; leave it out"
            );
        }
        separating.extend(is_perfect.then(|| column.to_string()));
    }
    Ok(())
}

fn collinear<'a>(parts: &'a [Part], cases: usize) -> Vec<&'a Column> {
    let parts = parts.iter().filter(|part| part.source == Source::Case && !part.is_radiomics && !part.is_he());
    let columns: Vec<_> =
        parts.flat_map(|part| part.columns.iter().zip(part.raw.values.columns()).map(move |one| (part, one))).collect();
    if columns.len() > MAX_EXAMINED.min(cases / 2) {
        return Vec::new();
    }
    let per_case = |&(part, (column, values)): &(&'a Part, (&'a Column, &'a [f64]))| {
        part.raw
            .spans
            .iter()
            .map(move |span| span.clone().next().map_or(f64::NAN, |row| column.reading.transform(values[row])))
    };
    let dependent = Matrix::from_columns(cases, columns.iter().map(per_case)).dependent_columns();
    dependent.into_iter().map(|place| columns[place].1.0).collect()
}

/// Refuses a feature that is an outcome, and notes those that separate it or repeat others.
pub fn examine(parts: &[Part], patients: &mut Patients) -> Result<()> {
    let mut separating = Vec::new();
    let measured = parts.iter().filter(|part| !part.is_he());
    for (part, (outcome, sample)) in measured.flat_map(|part| patients.samples.iter().map(move |one| (part, one))) {
        refuse_outcomes(part, &outcome.to_string(), sample, &mut separating)?;
    }
    if !separating.is_empty() {
        patients.notes.push(format!(
            "perfect separation of the outcome by {}; check that it was known before treatment",
            listed(separating)
        ));
    }
    if let dependent @ [_, ..] = &collinear(parts, patients.sample().cases.len())[..] {
        patients.notes.push(format!("collinear with earlier columns, and so adding nothing: {}", listed(dependent)));
    }
    Ok(())
}

/// Refuses a cohort that leaves a series nothing to read, and notes the fields that are sparse or never change.
pub fn examine_series(parts: &[Part], patients: &mut Patients) -> Result<()> {
    let (sample, has_series) = (patients.sample(), parts.iter().any(|part| part.source == Source::Visits));
    if !sample.has_enough(|case| parts.iter().any(|part| part.has(case))) || !has_series {
        refuse!(
            "too few patients have a scan, lab result or visit on or before their index_date. Without assessments, \
             nothing later is read: to predict from a later day, give that day as the index_date"
        );
    }
    let (mut sparse, mut fixed, mut is_left) = (Vec::new(), Vec::new(), false);
    for part in parts {
        let dense = part.dense_columns(&sample.cases);
        is_left |= part.source == Source::Visits && !dense.is_empty();
        let others = (0..part.columns.len()).filter(|column| dense.binary_search(column).is_err());
        sparse.extend(others.map(|column| &part.columns[column]));
        let is_fixed = |&column: &usize| {
            let own = |span: &Range<usize>| part.raw.values.column(column)[span.clone()].iter().filter(|x| !x.is_nan());
            let mut pairs = part.raw.spans.iter().flat_map(|span| own(span).zip(own(span).skip(1))).peekable();
            part.source == Source::Visits && pairs.peek().is_some() && pairs.all(|(one, next)| one == next)
        };
        fixed.extend(dense.into_iter().filter(is_fixed).map(|column| &part.columns[column]));
    }
    if !is_left {
        refuse!(
            "every field of the series is missing for over a tenth of the patients who have it: {}",
            listed(sparse)
        );
    }
    if !sparse.is_empty() {
        patients.notes.push(format!("left out, being missing for over a tenth of the patients: {}", listed(sparse)));
    }
    if !fixed.is_empty() {
        let fixed = listed(fixed);
        patients
            .notes
            .push(format!("the same at all of a patient's visits, so check that it was known at the first: {fixed}"));
    }
    Ok(())
}

/// The regression on a fit's features with no penalty, if it has a finite answer.
pub fn unpenalised(fit: &Fit) -> Result<Regression> {
    const REMEDY: &str = "or choose a --penalty";
    let (features, outcomes) = (fit.training_features(), &fit.training.outcomes);
    let columns: Vec<&Column> = fit.modalities().flat_map(|one| one.outputs()).map(|feature| &feature.column).collect();
    let regression = Regression::fit(&features, &*outcomes.likelihood());
    match (&regression.aliased[..], &regression.diverging[..]) {
        ([], []) => Ok(regression),
        ([], diverging) => {
            let named = listed(pick(&columns, diverging));
            refuse!("perfect separation: the coefficient of {named} has no finite estimate; leave it out, {REMEDY}")
        }
        (aliased, _) => {
            refuse!("collinear with earlier columns: {}; leave it out, {REMEDY}", listed(pick(&columns, aliased)))
        }
    }
}
