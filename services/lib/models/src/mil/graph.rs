//! Attention MIL in stock operations.

use candle_core::{Device, Result, Tensor};

use super::{Bag, HIDDEN, PENALTY, sizes};
use crate::graph::{cross_entropy, masked_softmax, norm};

/// Bags padded to one length.
pub struct Graph {
    instances: Tensor,
    padding: Tensor,
}

impl Graph {
    pub fn new(width: usize, bags: &[Bag], device: &Device) -> Result<Self> {
        let longest = bags.iter().map(|bag| bag.len() / width).fold(1, usize::max);
        let padded =
            bags.iter().flat_map(|bag| bag.iter().copied().chain(std::iter::repeat(0.0)).take(longest * width));
        let offsets =
            bags.iter().flat_map(|bag| (0..longest).map(|place| if place * width < bag.len() { 0.0 } else { -1e30 }));
        Ok(Self {
            instances: Tensor::from_iter(padded, device)?.reshape(((), width))?,
            padding: Tensor::from_iter(offsets, device)?.reshape(((), longest))?,
        })
    }

    /// With the sum of the weights' norms.
    pub fn logits(&self, parameters: &Tensor) -> Result<[Tensor; 2]> {
        let (sizes, shape) = (sizes(self.instances.dim(1)?), self.padding.shape());
        let part = |place: usize, columns: usize| {
            parameters.narrow(0, sizes[..place].iter().sum(), sizes[place])?.reshape(((), columns))
        };
        let (u, w, q) = (part(0, 1)?, part(1, HIDDEN)?, part(3, 1)?);
        let outputs =
            self.instances.matmul(&w)?.broadcast_add(&part(2, HIDDEN)?)?.tanh()?.matmul(&q)?.reshape(shape)?;
        let weights = masked_softmax(&self.instances.matmul(&u)?.reshape(shape)?, &self.padding)?;
        let logits = (weights * outputs)?.sum(1)?.broadcast_add(&part(4, 1)?.flatten_all()?)?;
        Ok([logits, (norm(&u)? + norm(&w)? + norm(&q)?)?])
    }

    pub fn loss(&self, parameters: &Tensor, signed_weights: &[f64]) -> Result<Tensor> {
        let [logits, norms] = self.logits(parameters)?;
        cross_entropy(&logits, signed_weights)? + (norms * PENALTY)?
    }
}
