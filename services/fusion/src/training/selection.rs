//! Which of many radiomics a fold keeps, by the steps of Vanguri 2022. It sees only the fold's training lesions.

use immunofuse_stats::regression::{Penalty, elastic_net};
use immunofuse_stats::{Outcomes, mean, pick, standard_deviation, standardise, yeo_johnson};

use super::learner::PAPERS_STRENGTH;
use super::part::Part;
use super::patients::Sample;
use crate::column::Source;

/// No more than these were picked by hand, and are all kept.
pub const FEW_FEATURES: usize = 20;
/// A feature with any lesion more standard deviations than this from its mean is dropped.
const OUTLIER: f64 = 6.0;
/// The most that a feature may vary over a lesion's perturbed contours, as a share of how it varies between lesions.
const ROBUST: f64 = 0.15;

fn known(values: &[f64], rows: &[usize]) -> Vec<f64> {
    rows.iter().map(|&row| values[row]).filter(|value| !value.is_nan()).collect()
}

fn has_outlier(mut values: Vec<f64>) -> bool {
    standardise(&mut values);
    values.iter().any(|value| value.abs() > OUTLIER)
}

/// The study's code compares standard deviations, although its paper says variances. What is not known is kept.
fn is_robust(part: &Part, column: usize, rows: &[usize]) -> bool {
    let Some([means, spreads]) = part.perturbed.as_ref() else { return true };
    let between = standard_deviation(&known(means.column(column), rows));
    between.is_none_or(|between| mean(&known(spreads.column(column), rows)) < ROBUST * between)
}

/// The columns that each step leaves.
pub fn steps(part: &Part, training: &Sample) -> [Vec<usize>; 3] {
    let rows = part.raw.rows_of(&training.cases);
    let all = 0..part.columns.len();
    let tame: Vec<usize> = all.filter(|&column| !has_outlier(pick(part.raw.values.column(column), &rows))).collect();
    let robust: Vec<usize> = tame.iter().copied().filter(|&column| is_robust(part, column, &rows)).collect();

    let mut lesions = part.raw.pick(&training.cases, &robust);
    (0..robust.len()).for_each(|column| yeo_johnson(lesions.values.column_mut(column)));
    let outcomes = training.outcomes.pick(&lesions.owners());
    // Noise pulls on a Cox coefficient about twice as hard as on a logistic one.
    let strength = if matches!(outcomes, Outcomes::Timed(_)) { 2.0 * PAPERS_STRENGTH } else { PAPERS_STRENGTH };
    let fit = || elastic_net(&lesions.values, &*outcomes.balanced_likelihood(), Penalty { strength, lasso_share: 0.5 });
    let coefficients = if outcomes.evidence() > 0 { fit().coefficients } else { Vec::new() };
    let chosen = robust
        .iter()
        .zip(coefficients)
        .filter(|(_, coefficient)| *coefficient != 0.0)
        .map(|(column, _)| *column)
        .collect();
    [tame, robust, chosen]
}

pub fn applies_to(part: &Part) -> bool {
    part.is_radiomics && part.source != Source::Visits && part.columns.len() > FEW_FEATURES
}
