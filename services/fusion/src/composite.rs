//! The composite of Saad 2023: a Cox model of Deep-CT's score, and of the risk from a benchmark on the other modalities.

use immunofuse_domain::analysis::Method;
use immunofuse_stats::Matrix;
use immunofuse_stats::regression::Linear;

use crate::predictor::Predictor;
use crate::scaling::{Modality, Scaled};

/// A benchmark's method is stored as its place among these.
const BENCHMARKS: [Method; 3] = [Method::Cox, Method::SurvivalForest, Method::BoostedCox];

/// Deep-CT's modality comes first.
#[derive(Debug, Clone, PartialEq)]
pub struct Composite {
    /// Of that, and of the benchmark's score.
    pub coefficients: [f64; 2],
    pub method: Method,
    pub benchmark: Predictor,
}

impl Composite {
    pub fn scores(&self, modalities: &[&Scaled], cases: usize) -> Vec<f64> {
        let both = [modalities[0].per_case().column(0).to_vec(), self.benchmark.scores(&modalities[1..], cases)];
        Linear { intercept: 0.0, coefficients: self.coefficients.into() }.predict(&Matrix::from_columns(cases, both))
    }

    pub fn to_numbers(&self) -> Vec<f64> {
        let method = BENCHMARKS.iter().position(|method| *method == self.method).unwrap_or_default();
        [&self.coefficients[..], &[method as f64], &self.benchmark.to_numbers()].concat()
    }

    pub fn from_numbers(modalities: &[Modality], numbers: &[f64]) -> Option<Self> {
        let (&[chest, clinical, method], rest) = numbers.split_first_chunk()?;
        let method = *BENCHMARKS.get(method as usize)?;
        let benchmark = Predictor::from_numbers(method, modalities.get(1..)?, rest.to_vec())?;
        Some(Self { coefficients: [chest, clinical], method, benchmark })
    }
}
