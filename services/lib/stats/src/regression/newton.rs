//! Maximum likelihood, with standard errors.

use serde::{Deserialize, Serialize};

use super::{Descent, Likelihood, Linear, Penalty};
use crate::Matrix;
use crate::distributions::{Estimate, chi_square_p, wald_p};

const MAX_STEPS: usize = 50;

#[derive(Debug, Clone, PartialEq)]
pub struct Regression {
    pub linear: Linear,
    pub variances: Vec<f64>,
    pub log_likelihood: f64,
    /// Columns that are constant or a combination of earlier ones. Their coefficients are 0.
    pub aliased: Vec<usize>,
    /// Columns whose coefficients were still growing, because they separate the outcomes.
    pub diverging: Vec<usize>,
}

impl Regression {
    pub fn fit(features: &Matrix, likelihood: &dyn Likelihood) -> Self {
        let columns: Vec<usize> = (0..features.width()).collect();
        let mut descent = Descent::new(features, likelihood, Penalty::NONE, Linear::zero(columns.len()));
        let (mut aliased, mut gain, mut steps) = (None, f64::MAX, 0);
        loop {
            let quadratic = descent.quadratic(&columns);
            let (covariance, dependent) = quadratic.information().inverse();
            let aliased = aliased.get_or_insert_with(|| dependent.clone());
            let changes: Vec<f64> = covariance.times(&quadratic.gradient).iter().map(|change| -change).collect();
            if gain < 1e-11 || steps == MAX_STEPS {
                // Where the likelihood has no peak, steps stay large although they gain next to nothing.
                let moves = |column: usize| {
                    let offsets = features.column(column).iter().map(|value| value - features.at(0, column));
                    offsets.map(|offset| offset * changes[column]).any(|moved| moved.abs() > 0.01)
                };
                let is_lost = |column: &usize| dependent.contains(column) && !aliased.contains(column);
                return Self {
                    variances: columns.iter().map(|&column| covariance.at(column, column)).collect(),
                    diverging: columns.into_iter().filter(|column| moves(*column) || is_lost(column)).collect(),
                    aliased: aliased.clone(),
                    log_likelihood: -descent.point.loss,
                    linear: descent.linear,
                };
            }
            (gain, steps) = (descent.advance(&quadratic.step(&columns, &changes, columns.len())), steps + 1);
        }
    }

    /// A coefficient and its Wald test, if it has a finite estimate.
    pub fn effect(&self, column: usize) -> Option<(Estimate, f64)> {
        let (value, variance) = (self.linear.coefficients[column], self.variances[column]);
        let p = wald_p(value, variance).filter(|_| !self.diverging.contains(&column))?;
        Some((Estimate::wald(value, variance), p))
    }

    pub fn parameters(&self) -> usize {
        self.variances.len() - self.aliased.len()
    }

    /// The likelihood-ratio test against a model with some of the columns.
    pub fn improves_on(&self, smaller: &Self) -> Option<f64> {
        let degrees = self.parameters().checked_sub(smaller.parameters()).filter(|degrees| *degrees > 0)?;
        Some(chi_square_p(2.0 * (self.log_likelihood - smaller.log_likelihood), degrees))
    }
}

/// The coefficient of one score.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Slope {
    /// Never negative: a score that ranks backwards on held-out subjects is taken to say nothing.
    pub value: f64,
    pub variance: f64,
}

impl Slope {
    /// With the intercept, unless the slope was set to 0.
    pub(crate) fn fit(scores: &Matrix, likelihood: &dyn Likelihood) -> (Self, Option<f64>) {
        match Regression::fit(scores, likelihood) {
            Regression { linear, variances, .. } if linear.coefficients[0] > 0.0 => {
                (Self { value: linear.coefficients[0], variance: variances[0] }, Some(linear.intercept))
            }
            Regression { variances, diverging, .. } if diverging.is_empty() => {
                (Self { value: 0.0, variance: variances[0] }, None)
            }
            _ => (Self::at(0.0, scores, likelihood), None),
        }
    }

    pub(crate) fn at(value: f64, scores: &Matrix, likelihood: &dyn Likelihood) -> Self {
        let there =
            Descent::new(scores, likelihood, Penalty::NONE, Linear { intercept: 0.0, coefficients: vec![value] });
        Self { value, variance: there.quadratic(&[0]).information().inverse().0.at(0, 0) }
    }

    /// Whether its 95% interval excludes zero.
    pub fn is_informative(&self) -> bool {
        Estimate::wald(self.value, self.variance).low > 0.0
    }
}
