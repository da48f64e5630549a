//! Logistic and Cox regression. They differ only in their [`Likelihood`], and share the solvers.

mod cox;
mod elastic_net;
mod logistic;
mod newton;
mod stepwise;

pub use cox::{Cox, Ties};
pub use elastic_net::{Penalty, elastic_net, tuned_strength};
use immunofuse_lanes::{add_scaled, dot};
pub use logistic::Logistic;
pub use newton::{Regression, Slope};
pub use stepwise::backward_stepwise;

use crate::Matrix;

/// A likelihood at one value of each subject's linear predictor.
#[derive(Default)]
pub struct Point {
    /// Minus the log-likelihood.
    pub loss: f64,
    pub gradient: Vec<f64>,
    /// The diagonal term of the loss's second derivative.
    pub weights: Vec<f64>,
    /// For Cox: each subject's hazard ratio, and for each event, 1 over the sum of those at risk.
    ratios: Vec<f64>,
    inverse_sums: Vec<f64>,
}

pub trait Likelihood {
    fn at(&self, predictors: &[f64]) -> Point;

    /// A matrix whose columns' products are taken from the weighted products of the features to give the information.
    fn shared_part(&self, _features: &Matrix, _point: &Point) -> Option<Matrix> {
        None
    }
}

/// A Cox model's intercept has no effect.
#[derive(Debug, Clone, PartialEq)]
pub struct Linear {
    pub intercept: f64,
    pub coefficients: Vec<f64>,
}

impl Linear {
    pub fn zero(width: usize) -> Self {
        Self { intercept: 0.0, coefficients: vec![0.0; width] }
    }

    pub fn predict(&self, features: &Matrix) -> Vec<f64> {
        let mut predictors = features.times(&self.coefficients);
        predictors.iter_mut().for_each(|predictor| *predictor += self.intercept);
        predictors
    }
}

/// The loss near a point, as a function of some coefficients, with the intercept at its best for each of their values.
struct Quadratic {
    gradient: Vec<f64>,
    /// The information is the products of the first's columns, less those of the second's.
    roots: [Matrix; 2],
    /// The intercept's step with no other, and how much each coefficient's takes from it.
    shift: f64,
    centres: Vec<f64>,
}

impl Quadratic {
    fn new(features: &Matrix, columns: &[usize], likelihood: &dyn Likelihood, point: &Point) -> Self {
        let (mut centred, total) = (features.with_columns(columns), point.weights.iter().sum::<f64>().max(1e-300));
        let mut centres = centred.transposed_times(&point.weights);
        for (column, centre) in centres.iter_mut().enumerate() {
            let values = centred.column_mut(column);
            // Exactly, so that rounding leaves nothing of a constant to be fitted.
            *centre = if values.iter().all(|value| *value == values[0]) { values[0] } else { *centre / total };
            values.iter_mut().for_each(|value| *value -= *centre);
        }
        let gradient = centred.transposed_times(&point.gradient);
        let shared = likelihood.shared_part(&centred, point).unwrap_or_else(|| Matrix::zeros(0, columns.len()));
        let roots: Vec<f64> = point.weights.iter().map(|weight| weight.sqrt()).collect();
        for column in 0..columns.len() {
            centred.column_mut(column).iter_mut().zip(&roots).for_each(|(value, root)| *value *= root);
        }
        Self { gradient, roots: [centred, shared], shift: -point.gradient.iter().sum::<f64>() / total, centres }
    }

    fn information(&self) -> Matrix {
        let mut information = Matrix::zeros(self.gradient.len(), self.gradient.len());
        for (root, sign) in self.roots.iter().zip([1.0, -1.0]).filter(|(root, _)| root.rows() > 0) {
            information.add_gram(root, sign);
        }
        information
    }

    fn step(&self, columns: &[usize], changes: &[f64], width: usize) -> Linear {
        let mut step = Linear { intercept: self.shift - dot(&self.centres, changes), ..Linear::zero(width) };
        columns.iter().zip(changes).for_each(|(&column, &change)| step.coefficients[column] = change);
        step
    }
}

/// A fit in progress.
struct Descent<'a> {
    features: &'a Matrix,
    likelihood: &'a dyn Likelihood,
    penalty: Penalty,
    linear: Linear,
    point: Point,
}

impl<'a> Descent<'a> {
    fn new(features: &'a Matrix, likelihood: &'a dyn Likelihood, penalty: Penalty, linear: Linear) -> Self {
        Self { features, likelihood, penalty, point: likelihood.at(&linear.predict(features)), linear }
    }

    fn objective(&self) -> f64 {
        self.point.loss + self.penalty.of(&self.linear.coefficients)
    }

    fn quadratic(&self, columns: &[usize]) -> Quadratic {
        Quadratic::new(self.features, columns, self.likelihood, &self.point)
    }

    /// Takes the step, halved until it does no harm, and gives the gain as a share of the objective.
    fn advance(&mut self, step: &Linear) -> f64 {
        let before = self.objective();
        for fraction in (0..40).map(|halvings| 0.5_f64.powi(halvings)) {
            let mut linear = self.linear.clone();
            linear.intercept += fraction * step.intercept;
            add_scaled(&mut linear.coefficients, fraction, &step.coefficients);
            let trial = Self::new(self.features, self.likelihood, self.penalty, linear);
            let gain = (before - trial.objective()) / (1.0 + before.abs());
            // The allowance is for rounding, which hides the last step's gain.
            if gain > -1e-14 {
                *self = trial;
                return gain;
            }
        }
        0.0
    }
}
