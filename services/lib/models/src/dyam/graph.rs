//! DyAM in stock operations.

use candle_core::{Device, Result, Tensor};

use super::loss::PENALTY;
use super::{Gate, Input, Votes};
use crate::graph::{cross_entropy, norm, softplus};

/// Each modality's features and mask, with a column for each case.
pub struct Graph(Vec<[Tensor; 2]>, Gate);

impl Graph {
    pub fn new(inputs: &[Input], gate: Gate, device: &Device) -> Result<Self> {
        let placed = |Input { features, present }: &Input| {
            let values = Tensor::from_iter(features.columns().flatten().copied(), device)?;
            Ok([
                values.reshape((features.width(), present.len()))?,
                Tensor::from_iter(present.iter().map(|&has| f64::from(has)), device)?,
            ])
        };
        Ok(Self(inputs.iter().map(placed).collect::<Result<_>>()?, gate))
    }

    /// Each modality's risks, attention scores, and norms of its weights.
    fn heads(&self, parameters: &Tensor) -> Result<Vec<[Tensor; 3]>> {
        let mut start = 0;
        let heads = |[features, mask]: &[Tensor; 2]| {
            let size = features.dim(0)?;
            let both = parameters.narrow(0, start, 2 * (size + 1))?.reshape((2, size + 1))?;
            let weights = both.narrow(1, 0, size)?.contiguous()?;
            let sums = weights.matmul(features)?.broadcast_add(&both.narrow(1, size, 1)?)?;
            start += 2 * (size + 1);
            let scores = match self.1 {
                Gate::Attention => (softplus(&(sums.get(1)? / size as f64)?.maximum(-100.0)?)? * mask)?,
                Gate::Off => mask.clone(),
            };
            Ok([sums.get(0)?.tanh()?, scores, (norm(&weights.get(0)?)? + norm(&weights.get(1)?)?)?])
        };
        self.0.iter().map(heads).collect()
    }

    pub fn votes(&self, parameters: &Tensor) -> Result<Vec<Votes>> {
        let votes =
            |[risks, scores, _]: &[Tensor; 3]| Ok(Votes { risks: risks.to_vec1()?, weights: scores.to_vec1()? });
        self.heads(parameters)?.iter().map(votes).collect()
    }

    pub fn loss(&self, parameters: &Tensor, signed_weights: &[f64]) -> Result<Tensor> {
        let heads = self.heads(parameters)?;
        let [risks, scores, norms] =
            [0, 1, 2].map(|part| Tensor::stack(&Vec::from_iter(heads.iter().map(|it| &it[part])), 0));
        let scores = scores?;
        let means = ((risks? * &scores)?.sum(0)? / (scores.sum(0)? + 1e-100)?)?;
        cross_entropy(&means, signed_weights)? + (norms?.sum_all()? * PENALTY)?
    }
}
