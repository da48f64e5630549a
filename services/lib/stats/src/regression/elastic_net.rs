//! The elastic net (Zou and Hastie 2005), by proximal Newton steps on a growing set of columns.

use immunofuse_lanes::{add_scaled, dot};
use multiversion::multiversion;

use super::{Descent, Likelihood, Linear, Quadratic};
use crate::{Matrix, Outcomes};

const MAX_STEPS: usize = 100;
const MAX_SWEEPS: usize = 1_000;
/// Each is `RATIO` times the last, from the least that keeps no column.
const STRENGTHS: i32 = 24;
const RATIO: f64 = 0.75;

/// `strength * (lasso_share * |b| + (1 - lasso_share) * b^2 / 2)` for each coefficient, against the summed loss. The
/// strength is 1 over scikit-learn's `C`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Penalty {
    pub strength: f64,
    pub lasso_share: f64,
}

impl Penalty {
    pub(super) const NONE: Self = Self { strength: 0.0, lasso_share: 0.0 };

    fn parts(self) -> (f64, f64) {
        (self.strength * self.lasso_share, self.strength * (1.0 - self.lasso_share))
    }

    pub(super) fn of(self, coefficients: &[f64]) -> f64 {
        let (lasso, ridge) = self.parts();
        coefficients.iter().map(|value| lasso * value.abs() + ridge * value * value / 2.0).sum()
    }
}

/// The changes that minimise the penalised quadratic: one coefficient at a time, until a sweep gains little beside the
/// first.
#[multiversion(targets = "simd")]
fn sweep(quadratic: &Quadratic, penalty: Penalty, start: &[f64]) -> Vec<f64> {
    let ((lasso, ridge), information) = (penalty.parts(), quadratic.information());
    let (mut coefficients, mut gradient, mut first_gain) = (start.to_vec(), quadratic.gradient.clone(), None);
    for _ in 0..MAX_SWEEPS {
        let mut gain = 0.0;
        for (place, coefficient) in coefficients.iter_mut().enumerate() {
            let column = information.column(place);
            let (pull, stiffness) = (column[place] * *coefficient - gradient[place], column[place] + ridge);
            let best =
                if pull.abs() > lasso && stiffness > 0.0 { (pull - lasso.copysign(pull)) / stiffness } else { 0.0 };
            let change = best - std::mem::replace(coefficient, best);
            if change != 0.0 {
                add_scaled(&mut gradient, change, column);
                gain += stiffness * change * change;
            }
        }
        if gain <= 1e-6 * *first_gain.get_or_insert(gain) {
            break;
        }
    }
    add_scaled(&mut coefficients, -1.0, start);
    coefficients
}

/// The same by conjugate gradients, for a ridge on more columns than rows, whose information would outgrow the data.
fn wide_ridge(quadratic: &Quadratic, ridge: f64, start: &[f64]) -> Vec<f64> {
    let mut residual: Vec<f64> = quadratic.gradient.iter().zip(start).map(|(slope, at)| -slope - ridge * at).collect();
    let (mut changes, mut direction, first) = (vec![0.0; start.len()], residual.clone(), dot(&residual, &residual));
    let mut size = first;
    for _ in 0..MAX_SWEEPS {
        if size <= 1e-3 * first {
            break;
        }
        let [mut pushed, shared] =
            quadratic.roots.each_ref().map(|root| root.transposed_times(&root.times(&direction)));
        add_scaled(&mut pushed, -1.0, &shared);
        add_scaled(&mut pushed, ridge, &direction);
        let length = size / dot(&direction, &pushed);
        add_scaled(&mut changes, length, &direction);
        add_scaled(&mut residual, -length, &pushed);
        let before = std::mem::replace(&mut size, dot(&residual, &residual));
        direction.iter_mut().zip(&residual).for_each(|(way, left)| *way = left + size / before * *way);
    }
    changes
}

/// The columns in use, and those of the others that would gain most; and whether any other would gain.
fn working_set(descent: &Descent) -> (Vec<usize>, bool) {
    let (coefficients, lasso) = (&descent.linear.coefficients, descent.penalty.parts().0);
    let pulls = descent.features.transposed_times(&descent.point.gradient);
    let (mut used, mut waiting): (Vec<usize>, Vec<usize>) =
        (0..coefficients.len()).partition(|&column| coefficients[column] != 0.0 || lasso == 0.0);
    waiting.retain(|&column| pulls[column].abs() > lasso * (1.0 + 1e-7));
    waiting.sort_by(|&a, &b| pulls[b].abs().total_cmp(&pulls[a].abs()));
    used.extend(waiting.iter().take(used.len().max(32)));
    (used, !waiting.is_empty())
}

fn descend(features: &Matrix, likelihood: &dyn Likelihood, penalty: Penalty, start: Linear) -> Linear {
    let (mut descent, mut gain) = (Descent::new(features, likelihood, penalty, start), f64::MAX);
    for _ in 0..MAX_STEPS {
        let (columns, is_growing) = working_set(&descent);
        if gain < if is_growing { 1e-15 } else { 1e-10 } {
            break;
        }
        let (quadratic, old) = (descent.quadratic(&columns), crate::pick(&descent.linear.coefficients, &columns));
        let is_wide_ridge = penalty.lasso_share == 0.0 && columns.len() > features.rows();
        let changes = if is_wide_ridge {
            wide_ridge(&quadratic, penalty.strength, &old)
        } else {
            sweep(&quadratic, penalty, &old)
        };
        gain = descent.advance(&quadratic.step(&columns, &changes, features.width()));
    }
    descent.linear
}

/// The intercept is not penalised.
pub fn elastic_net(features: &Matrix, likelihood: &dyn Likelihood, penalty: Penalty) -> Linear {
    descend(features, likelihood, penalty, Linear::zero(features.width()))
}

/// The strength with the best cross-validated likelihood (Verweij and van Houwelingen 1993), given each row's fold.
pub fn tuned_strength(features: &Matrix, outcomes: &Outcomes, lasso_share: f64, fold_of: &[usize]) -> f64 {
    let whole = outcomes.likelihood();
    let flat = elastic_net(&features.with_columns(&[]), &*whole, Penalty::NONE).intercept;
    let pulls = features.transposed_times(&whole.at(&vec![flat; features.rows()]).gradient);
    // No strength makes a ridge drop a column, so it starts as if a little of it were a lasso.
    let strongest = pulls.iter().fold(1e-9, |most: f64, pull| most.max(pull.abs())) / lasso_share.max(0.05);
    let part = |fold: usize| {
        let rows: Vec<usize> = (0..fold_of.len()).filter(|&row| fold_of[row] != fold).collect();
        (features.with_rows(&rows), outcomes.pick(&rows).likelihood(), Linear::zero(features.width()))
    };
    let mut folds: Vec<_> = (0..=fold_of.iter().copied().max().unwrap_or(0)).map(part).collect();
    let mut best = (f64::MAX, strongest);
    for strength in (0..STRENGTHS).map(|place| strongest * RATIO.powi(place)) {
        let mut loss = 0.0;
        for (training, likelihood, linear) in &mut folds {
            *linear = descend(training, &**likelihood, Penalty { strength, lasso_share }, linear.clone());
            loss += whole.at(&linear.predict(features)).loss - likelihood.at(&linear.predict(training)).loss;
        }
        if loss < best.0 {
            best = (loss, strength);
        } else if strength < best.1 * RATIO.powf(3.5) {
            // The weakest penalties are the slowest to fit, and four steps past the best are only overfitting.
            break;
        }
    }
    best.1
}
