//! DyAM: dynamic attention with masking (Vanguri et al., Nature Cancer 2022).
//!
//! Modality k with d features x and mask m has risk `r = m tanh(w.x + b)` and attention score
//! `e = m softplus((v.x + c) / d)`. The model's score is the mean of the risks weighted by `e`, from -1 to 1.

mod heads;

use std::collections::HashMap;

use candle_core::{DType, Device, Tensor, Var};
use candle_nn::{AdamW, Optimizer, ParamsAdamW};
use heads::Heads;
use immunofuse_domain::{Error, Result, refuse};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::softplus::softplus;

const STEPS: usize = 125;
const LEARNING_RATE: f64 = 0.01;
const PENALTY: f64 = 0.001;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gate {
    Attention,
    /// Every modality that a case has weighs the same.
    Off,
}

/// Scaled features, a row per case with the modalities side by side.
#[derive(Debug, Clone, Default)]
pub struct Batch {
    pub features: Vec<f64>,
    /// A row per case, a column per modality.
    pub present: Vec<bool>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Output {
    /// Higher is less likely to respond.
    pub score: f64,
    /// Per modality, and 0 where it is masked.
    pub risks: Vec<f64>,
    pub attention: Vec<f64>,
}

#[derive(Debug, Clone)]
pub struct Dyam {
    gate: Gate,
    /// Features per modality.
    sizes: Vec<usize>,
    /// Modalities by features: 1 where the feature is the modality's.
    membership: Tensor,
    /// The risk weights of every feature, then the attention weights: 2 by 1 by features.
    weights: Tensor,
    /// Each modality's risk bias, then each one's attention bias: 2 by modalities by 1.
    biases: Tensor,
}

/// With cases innermost, so that every operation runs on long rows.
struct Forward {
    scores: Tensor,
    /// Modalities by cases, and not yet masked.
    risks: Tensor,
    /// The attention scores, likewise; and per case, the factor that makes them sum to 1.
    gates: Tensor,
    normaliser: Tensor,
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::internal(format!("DyAM failed: {error}"))
}

impl Dyam {
    fn new(sizes: &[usize], gate: Gate, weights: Vec<f64>, biases: Vec<f64>) -> candle_core::Result<Self> {
        let (modalities, features) = (sizes.len(), sizes.iter().sum::<usize>());
        let owners = || sizes.iter().enumerate().flat_map(|(modality, &size)| std::iter::repeat_n(modality, size));
        let membership = (0..modalities).flat_map(|modality| owners().map(move |owner| f64::from(owner == modality)));
        Ok(Self {
            // With one modality there is nothing to attend to, and the paper turns the gate off.
            gate: if modalities == 1 { Gate::Off } else { gate },
            sizes: sizes.to_vec(),
            membership: Tensor::from_vec(membership.collect(), (modalities, features), &Device::Cpu)?,
            weights: Tensor::from_vec(weights, (2, 1, features), &Device::Cpu)?,
            biases: Tensor::from_vec(biases, (2, modalities, 1), &Device::Cpu)?,
        })
    }

    /// Candle's CPU generator cannot be seeded, so the weights are drawn here.
    fn initial(sizes: &[usize], gate: Gate, seed: u64) -> candle_core::Result<Self> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let bounds = sizes.iter().chain(sizes).flat_map(|&size| std::iter::repeat_n(1.0 / (size as f64).sqrt(), size));
        let weights = bounds.map(|bound| random.random_range(-bound..bound)).collect();
        Self::new(sizes, gate, weights, vec![0.0; 2 * sizes.len()])
    }

    /// The features, and the mask as modalities by cases.
    fn inputs(&self, batch: &Batch) -> candle_core::Result<(Heads, Tensor)> {
        let present = batch.present.iter().map(|&present| f64::from(present)).collect();
        let mask = Tensor::from_vec(present, ((), self.sizes.len()), &Device::Cpu)?;
        Ok((Heads::new(&batch.features, &self.sizes), mask.t()?.contiguous()?))
    }

    fn forward(&self, heads: &Heads, mask: &Tensor) -> candle_core::Result<Forward> {
        let linear = heads.apply(&self.weights)?.broadcast_add(&self.biases)?;
        let risks = linear.get(0)?.tanh()?;
        let gates = match self.gate {
            Gate::Off => mask.clone(),
            Gate::Attention => {
                let per_feature = self.membership.sum_keepdim(1)?.recip()?;
                (softplus(&linear.get(1)?.broadcast_mul(&per_feature)?)? * mask)?
            }
        };
        // The addend matters only to a case with no modality, whose score it makes 0.
        let normaliser = (gates.sum(0)? + 1e-100)?.recip()?;
        Ok(Forward { scores: ((&gates * &risks)?.sum(0)? * &normaliser)?, risks, gates, normaliser })
    }

    /// Cross-entropy with the classes weighted to balance, plus the heads' norms, which are not squared.
    fn loss(&self, heads: &Heads, mask: &Tensor, signs: &Tensor, case_weights: &Tensor) -> candle_core::Result<Tensor> {
        let scores = self.forward(heads, mask)?.scores;
        let misfit = (softplus(&(scores * signs)?)? * case_weights)?.sum_all()?;
        let norms = self.weights.sqr()?.broadcast_mul(&self.membership)?.sum(2)?.sqrt()?;
        misfit + (norms.sum_all()? * PENALTY)?
    }

    /// As in the paper the positive class is no response, and its weight is the ratio of responders to the rest.
    fn targets(responded: &[bool]) -> candle_core::Result<(Tensor, Tensor)> {
        let (cases, responders) =
            (responded.len() as f64, responded.iter().filter(|responded| **responded).count() as f64);
        let per_case = |responder: f64, other: f64| {
            Tensor::from_iter(
                responded.iter().map(|&responded| if responded { responder } else { other }),
                &Device::Cpu,
            )
        };
        Ok((per_case(1.0, -1.0)?, per_case(1.0 / cases, responders / (cases - responders) / cases)?))
    }

    fn train(mut self, batch: &Batch, responded: &[bool]) -> candle_core::Result<Self> {
        let ((heads, mask), (signs, case_weights)) = (self.inputs(batch)?, Self::targets(responded)?);
        let variables = vec![Var::from_tensor(&self.weights)?, Var::from_tensor(&self.biases)?];
        (self.weights, self.biases) = (variables[0].as_tensor().clone(), variables[1].as_tensor().clone());
        let mut adam =
            AdamW::new(variables, ParamsAdamW { lr: LEARNING_RATE, weight_decay: 0.0, ..Default::default() })?;
        for _ in 0..STEPS {
            adam.backward_step(&self.loss(&heads, &mask, &signs, &case_weights)?)?;
        }
        Ok(Self { weights: self.weights.detach(), biases: self.biases.detach(), ..self })
    }

    /// Trains on the whole batch at every step. Both outcomes must occur.
    pub fn fit(sizes: &[usize], gate: Gate, batch: &Batch, responded: &[bool], seed: u64) -> Result<Self> {
        Self::initial(sizes, gate, seed).and_then(|model| model.train(batch, responded)).map_err(failed)
    }

    pub fn predict(&self, batch: &Batch) -> Result<Vec<Output>> {
        let run = || -> candle_core::Result<_> {
            let (heads, mask) = self.inputs(batch)?;
            let Forward { scores, risks, gates, normaliser } = self.forward(&heads, &mask)?;
            let attention = gates.broadcast_mul(&normaliser)?;
            Ok(scores.to_vec1()?.into_iter().zip((risks * mask)?.t()?.to_vec2()?).zip(attention.t()?.to_vec2()?))
        };
        Ok(run().map_err(failed)?.map(|((score, risks), attention)| Output { score, risks, attention }).collect())
    }

    pub fn to_safetensors(&self) -> Result<Vec<u8>> {
        safetensors::serialize([("biases", &self.biases), ("weights", &self.weights)], None).map_err(failed)
    }

    pub fn from_safetensors(sizes: &[usize], gate: Gate, bytes: &[u8]) -> Result<Self> {
        let unreadable = |error| Error::invalid(format!("the weights cannot be read: {error}"));
        let tensors: HashMap<String, Tensor> =
            candle_core::safetensors::load_buffer(bytes, &Device::Cpu).map_err(unreadable)?;
        let values = |name: &str, expected: usize| match tensors.get(name) {
            Some(tensor) if tensor.elem_count() == expected && tensor.dtype() == DType::F64 => {
                tensor.flatten_all().and_then(|tensor| tensor.to_vec1::<f64>()).map_err(unreadable)
            }
            _ => refuse!("the {name} do not fit the model's inputs"),
        };
        let (weights, biases) =
            (values("weights", 2 * sizes.iter().sum::<usize>())?, values("biases", 2 * sizes.len())?);
        Self::new(sizes, gate, weights, biases).map_err(failed)
    }
}

#[cfg(test)]
mod tests;
