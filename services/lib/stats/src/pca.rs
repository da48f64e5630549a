//! Principal components by the power method, since only the first few are wanted.

use immunofuse_lanes::{add_scaled, dot};

use crate::{Matrix, standardise};

const MAX_STEPS: usize = 2_000;

#[derive(Debug, Clone, PartialEq)]
pub struct Component {
    /// The share of all variance.
    pub explained: f64,
    /// Its largest loading is positive.
    pub loadings: Vec<f64>,
    pub scores: Vec<f64>,
}

/// Of the standardised columns. There are fewer than `count` if no variance is left.
pub fn principal_components(mut values: Matrix, count: usize) -> Vec<Component> {
    (0..values.width()).for_each(|column| standardise(values.column_mut(column)));
    let total: f64 = values.columns().map(|column| dot(column, column)).sum();
    let next = || {
        // A fixed start that no real loadings are orthogonal to.
        let mut loadings: Vec<f64> = (0..values.width()).map(|column| (column as f64 + 1.0).sin()).collect();
        for _ in 0..MAX_STEPS {
            let mut grown = values.transposed_times(&values.times(&loadings));
            let length = Some(dot(&grown, &grown).sqrt()).filter(|length| *length > 1e-12 * total)?;
            let largest = grown.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs()))?;
            grown.iter_mut().for_each(|loading| *loading /= length.copysign(largest));
            let moved: f64 = grown.iter().zip(&loadings).map(|(new, old)| (new - old).powi(2)).sum();
            loadings = grown;
            if moved < 1e-18 {
                break;
            }
        }
        let scores = values.times(&loadings);
        (0..values.width()).for_each(|column| add_scaled(values.column_mut(column), -loadings[column], &scores));
        Some(Component { explained: dot(&scores, &scores) / total, loadings, scores })
    };
    std::iter::from_fn(next).take(count).collect()
}
