//! Odds and hazard ratios.

use immunofuse_stats::regression::Regression;
use immunofuse_stats::{Estimate, Matrix, Outcomes, standardise};
use serde::Serialize;

use crate::training::Scored;
use crate::training::facts::Fact;
use crate::training::patients::MIN_EVIDENCE;

#[derive(Debug, Serialize)]
pub struct Effect {
    pub name: String,
    /// The hazard ratio, or the odds ratio of no benefit. Null where it has no finite estimate.
    pub ratio: Option<Estimate>,
    /// Wald's.
    pub p: Option<f64>,
}

pub type Term = (String, Vec<f64>);

pub fn per_sd(name: &str, values: &[f64]) -> Term {
    let mut values = values.to_vec();
    standardise(&mut values);
    (format!("{name}, per SD"), values)
}

/// For cases that all have the fact. A category has a term for each level against its commonest, which a rare level joins.
pub fn terms(fact: &Fact, cases: &[usize]) -> Vec<Term> {
    if let Some(numbers) = fact.numbers.as_ref().filter(|_| !fact.is_category || fact.levels.len() > 2) {
        return vec![per_sd(&fact.name, &Vec::from_iter(cases.iter().filter_map(|&case| numbers[case])))];
    }
    let indicator =
        |level: usize| Vec::from_iter(cases.iter().map(|&case| f64::from(fact.level_of[case] == Some(level))));
    let count = |level: &usize| cases.iter().filter(|&&case| fact.level_of[case] == Some(*level)).count();
    // A flag is compared with its absence, however common it is.
    let commonest = (0..fact.levels.len()).max_by_key(count).filter(|_| fact.numbers.is_none()).unwrap_or(0);
    let others = (0..fact.levels.len()).filter(|level| *level != commonest && count(level) >= MIN_EVIDENCE);
    others
        .map(|level| {
            (format!("{}: {} against {}", fact.name, fact.levels[level], fact.levels[commonest]), indicator(level))
        })
        .collect()
}

pub fn regress(terms: &[Term], outcomes: &Outcomes) -> Regression {
    let columns = terms.iter().map(|(_, values)| values.iter().copied());
    Regression::fit(&Matrix::from_columns(outcomes.events().len(), columns), &*outcomes.likelihood())
}

/// From one regression on all the terms.
pub fn effects(terms: Vec<Term>, outcomes: &Outcomes) -> Vec<Effect> {
    let regression = regress(&terms, outcomes);
    let effect = |(place, (name, _)): (usize, Term)| {
        let (ratio, p) = regression
            .effect(place)
            .map(|(log, p)| (log.map(f64::exp), p))
            .filter(|(ratio, _)| ratio.high.is_finite())
            .unzip();
        Effect { name, ratio, p }
    };
    terms.into_iter().enumerate().map(effect).collect()
}

/// Per unit of one term on its own.
pub fn ratio(values: Vec<f64>, outcomes: &Outcomes) -> Option<Estimate> {
    effects(vec![(String::new(), values)], outcomes).pop()?.ratio
}

/// Of a risk on its own.
pub fn ratio_per_sd(scored: &Scored, repeat: usize) -> Option<Estimate> {
    ratio(per_sd("", &scored.repeats[repeat]).1, &scored.sample.outcomes)
}
