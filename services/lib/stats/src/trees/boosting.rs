//! Gradient boosting of the Cox likelihood (Ridgeway 1999), with scikit-survival's depth and rate.

use super::grower::{Grower, Rule};
use super::{Settings, Trees};
use crate::regression::{Cox, Likelihood, Ties};
use crate::{Followed, Matrix};

const DEPTH: usize = 3;
const RATE: f64 = 0.1;

struct LeastSquares {
    gradient: Vec<f64>,
    predictors: Vec<f64>,
    width: usize,
}

impl Rule for LeastSquares {
    fn residuals(&mut self, rows: &[u32], residuals: &mut Vec<[f64; 2]>) {
        residuals.extend(rows.iter().map(|&row| [self.gradient[row as usize], 1.0]));
    }

    fn feature(&mut self, tried: usize, _: bool) -> Option<usize> {
        (tried < self.width).then_some(tried)
    }

    fn leaf(&mut self, rows: &[u32], _: usize) -> f64 {
        let step = -RATE * rows.iter().map(|&row| self.gradient[row as usize]).sum::<f64>() / rows.len() as f64;
        rows.iter().for_each(|&row| self.predictors[row as usize] += step);
        step
    }
}

/// The trees' output is a log hazard ratio.
pub fn boosted_cox(features: &Matrix, followed: &[Followed], settings: Settings) -> Trees {
    let (likelihood, mut grower) =
        (Cox::new(followed, Ties::Breslow), Grower::new(features, settings.leaf_size, DEPTH));
    let mut rule =
        LeastSquares { gradient: Vec::new(), predictors: vec![0.0; followed.len()], width: features.width() };
    for _ in 0..settings.trees {
        rule.gradient = likelihood.at(&rule.predictors).gradient;
        grower.grow(&mut Vec::from_iter(0..followed.len() as u32), &mut rule);
    }
    grower.trees
}
