//! DyAM: dynamic attention with masking (Vanguri et al., Nature Cancer 2022).
//!
//! Modality k with d features x and mask m has risk `r = m tanh(w.x + b)` and attention score
//! `e = m softplus((v.x + c) / d)`. The model's score is the mean of the risks weighted by `e`, from -1 to 1.

mod graph;
mod loss;

use candle_core::Tensor;
use graph::Graph;
use immunofuse_domain::Result;
use immunofuse_lanes::{softplus_and_sigmoid, tanh};
use immunofuse_stats::Matrix;
use loss::Training;

use crate::adam;
use crate::graph::{on_gpu, predicted_on_gpu};

const STEPS: usize = 125;
const LEARNING_RATE: f64 = 0.01;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gate {
    Attention,
    /// Every modality that a case has weighs the same.
    Off,
}

impl Gate {
    /// With one modality there is nothing to attend to, and the paper turns the gate off.
    fn among(self, modalities: usize) -> Self {
        if modalities == 1 { Self::Off } else { self }
    }
}

/// One modality of a batch: its scaled features, a row per case, and which cases have it.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub features: &'a Matrix,
    pub present: &'a [bool],
}

/// One modality's say in each case's score, which is the mean of the risks by these weights.
#[derive(Debug, Clone, PartialEq)]
pub struct Votes {
    pub risks: Vec<f64>,
    /// 0 where the case lacks the modality.
    pub weights: Vec<f64>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Dyam {
    gate: Gate,
    /// For each modality in turn: w, b, v and c.
    parameters: Vec<f64>,
}

/// The attention score from its linear head, and its derivative. The floor keeps a sum of them fit to divide by.
#[inline(always)]
fn attention(linear: f64, per_feature: f64) -> (f64, f64) {
    let (score, slope) = softplus_and_sigmoid((linear * per_feature).max(-100.0));
    (score, slope * per_feature)
}

impl Dyam {
    /// `None` unless there are as many parameters as modalities of these sizes need.
    pub fn new(sizes: &[usize], gate: Gate, parameters: Vec<f64>) -> Option<Self> {
        let gate = gate.among(sizes.len());
        (parameters.len() == sizes.iter().map(|size| 2 * (size + 1)).sum::<usize>())
            .then_some(Self { gate, parameters })
    }

    /// Trains on the whole batch at every step. Higher scores will mean the event. Both classes must occur.
    pub fn fit(inputs: &[Input], gate: Gate, events: &[bool], seed: u64) -> Result<Self> {
        let gate = gate.among(inputs.len());
        // Risks start at zero. The steps add up to 1.25, so a lone feature's random start could outlast them.
        let heads = inputs.iter().map(|input| input.features.width()).flat_map(|size| [(0, size), (size, size)]);
        let start = adam::initial(heads.flat_map(|(inputs, size)| std::iter::repeat_n(inputs, size).chain([0])), seed);
        let rates = || std::iter::repeat_n(LEARNING_RATE, STEPS);
        let trained = on_gpu(|gpu| {
            let (graph, weights) = (Graph::new(inputs, gate, gpu)?, adam::signed_weights(events));
            adam::descend(&start, rates(), gpu, |parameters| graph.loss(parameters, &weights))
        });
        let parameters =
            trained.unwrap_or_else(|| adam::minimise(Training::new(inputs, gate, events), &start, rates()))?;
        Ok(Self { gate, parameters })
    }

    pub fn parameters(&self) -> &[f64] {
        &self.parameters
    }

    /// On the CPU a case's are the same in any batch, to the last bit.
    pub fn votes(&self, inputs: &[Input]) -> Vec<Votes> {
        let by_graph = |gpu: &_| Graph::new(inputs, self.gate, gpu)?.votes(&Tensor::new(&self.parameters[..], gpu)?);
        if inputs.iter().all(|input| !input.present.is_empty())
            && let Some(votes) = predicted_on_gpu(by_graph)
        {
            return votes;
        }
        let mut rest = &self.parameters[..];
        let votes = |Input { features, present }: &Input| {
            let size = features.width();
            let [risks, gates] = [(); 2].map(|()| {
                let head;
                (head, rest) = rest.split_at(size + 1);
                features.times(&head[..size]).into_iter().map(move |sum| sum + head[size])
            });
            let weight = |(linear, &present): (f64, &bool)| match self.gate {
                Gate::Attention if present => attention(linear, 1.0 / size as f64).0,
                _ => present.into(),
            };
            Votes { risks: risks.map(tanh).collect(), weights: gates.zip(*present).map(weight).collect() }
        };
        inputs.iter().map(votes).collect()
    }
}

/// A case with no modality scores 0.
pub fn weighted_mean(votes: &[Votes], cases: usize) -> Vec<f64> {
    let score = |case: usize| {
        let total: f64 = votes.iter().map(|votes| votes.weights[case]).sum();
        let share = |votes: &Votes| votes.weights[case] / total * votes.risks[case];
        if total > 0.0 { votes.iter().map(share).sum() } else { 0.0 }
    };
    (0..cases).map(score).collect()
}

#[cfg(test)]
mod tests;
