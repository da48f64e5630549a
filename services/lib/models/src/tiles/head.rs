//! Multinomial logistic regression on standardised embeddings, with a ridge penalty.

use candle_core::{D, Device, Tensor, Var};
use immunofuse_domain::Result;
use immunofuse_networks::operations::{Adam, affine, convolve};
use immunofuse_networks::{Window, device};
use immunofuse_stats::{quantile, shuffled};
use serde::{Deserialize, Serialize};

use super::{Example, balanced};

/// Of the penalty for each feature, against the summed weights of the examples. A logit's prior variance is then the same
/// for any encoder, and for Inception scikit-learn's C would be 0.01.
pub(super) const STRENGTH: f64 = 0.05;
const BATCH: usize = 1_024;
const LEAST_STEPS: usize = 200;
const LEAST_EPOCHS: usize = 3;
/// Over the number of features, since Adam moves them all at once.
const RATE: f64 = 4.0;
/// Added to each variance, as a share of their mean, so that a feature that was hardly ever active cannot dominate.
const VARIANCE_FLOOR: f64 = 0.01;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Head {
    mean: Vec<f32>,
    spread: Vec<f32>,
    /// For each class, each standardised feature's.
    weights: Vec<Vec<f32>>,
    biases: Vec<f32>,
    /// The [`distance`](Self::distance) that 99 in 100 training tiles were within.
    usual_distance: f64,
}

/// A head's weights as Candle's variables.
pub(super) struct Learning {
    standardising: Tensor,
    pub weights: Var,
    pub biases: Var,
}

impl Learning {
    /// The cross-entropy of a batch, each example's times its weight.
    pub fn loss(&self, embeddings: &Tensor, batch: &[(usize, f32)]) -> candle_core::Result<Tensor> {
        let standardised = affine(embeddings, &self.standardising, None, false)?;
        let logits = convolve(&standardised, &self.weights, Window::POINT)?.broadcast_add(&self.biases)?;
        let logits = logits.broadcast_sub(&logits.detach().max_keepdim(D::Minus1)?)?;
        let surprises = logits.exp()?.sum_keepdim(D::Minus1)?.log()?.broadcast_sub(&logits)?;
        let classes = 0..self.biases.elem_count();
        let wanted =
            batch.iter().flat_map(|&(own, weight)| classes.clone().map(move |class| weight * f32::from(class == own)));
        (Tensor::from_vec(wanted.collect(), surprises.shape(), logits.device())? * surprises)?.sum_all()
    }
}

impl Head {
    fn untrained(examples: &[Example], classes: usize) -> Self {
        let (width, count) = (examples[0].embedding.len(), examples.len() as f64);
        let (mut sums, mut squares) = (vec![0.0; width], vec![0.0; width]);
        for example in examples {
            for ((sum, square), &value) in sums.iter_mut().zip(&mut squares).zip(example.embedding) {
                (*sum, *square) = (*sum + f64::from(value), *square + f64::from(value).powi(2));
            }
        }
        let variances = Vec::from_iter(
            sums.iter().zip(squares).map(|(sum, square)| (square / count - (sum / count).powi(2)).max(0.0)),
        );
        let floor = (VARIANCE_FLOOR * immunofuse_stats::mean(&variances)).max(1e-12);
        let mut head = Self {
            mean: sums.iter().map(|sum| (sum / count) as f32).collect(),
            spread: variances.iter().map(|variance| (variance + floor).sqrt() as f32).collect(),
            weights: vec![vec![0.0; width]; classes],
            biases: vec![0.0; classes],
            usual_distance: 0.0,
        };
        let mut distances = Vec::from_iter(examples.iter().map(|example| head.distance(example.embedding)));
        distances.sort_by(f64::total_cmp);
        head.usual_distance = quantile(&distances, 0.99);
        head
    }

    pub(super) fn learning(&self, device: &Device) -> candle_core::Result<Learning> {
        let scale = Tensor::new(&self.spread[..], device)?.recip()?;
        let shift = (Tensor::new(&self.mean[..], device)?.neg()? * &scale)?;
        Ok(Learning {
            standardising: Tensor::stack(&[scale, shift], 0)?.unsqueeze(1)?,
            weights: Var::from_tensor(&Tensor::new(self.weights.clone(), device)?.t()?.contiguous()?)?,
            biases: Var::new(&self.biases[..], device)?,
        })
    }

    /// Every class weighs the same, however many tiles it has. There is at least one example.
    pub fn fit(examples: &[Example], classes: usize, seed: u64) -> Result<Self> {
        let (head, weights, device) =
            (Self::untrained(examples, classes), balanced(examples, classes), device::for_images());
        let (batches, order) = (examples.len().div_ceil(BATCH), shuffled(examples.len(), seed));
        let (steps, width) = (LEAST_STEPS.max(LEAST_EPOCHS * batches), head.mean.len());
        let penalty = STRENGTH * width as f64 / 2.0 / examples.iter().map(|example| example.weight).sum::<f64>();
        let batch = |number: usize| {
            let places = &order[order.len() * number / batches..order.len() * (number + 1) / batches];
            let rows = Vec::from_iter(places.iter().map(|&place| examples[place].embedding)).concat();
            let labels = places.iter().map(|&place| (examples[place].class, weights[place] / places.len() as f32));
            Tensor::from_vec(rows, (places.len(), width), device).map(|rows| (rows, Vec::from_iter(labels)))
        };
        let train = || {
            let (learning, mut current) = (head.learning(device)?, batch(0)?);
            let mut adam = Adam::new([learning.weights.clone(), learning.biases.clone()], 0.0)?;
            for step in 0..steps {
                let rate = RATE / width as f64 * (1.0 - step as f64 / steps as f64);
                let ridge = (learning.weights.sqr()?.sum_all()? * penalty)?;
                adam.step(&(learning.loss(&current.0, &current.1)? + ridge)?.backward()?, rate)?;
                if batches > 1 {
                    current = batch((step + 1) % batches)?;
                }
            }
            Ok((learning.weights.t()?.to_vec2()?, learning.biases.to_vec1()?))
        };
        let (weights, biases) = device::in_turn(device, train).map_err(device::failed)?;
        Ok(Self { weights, biases, ..head })
    }

    /// Whether a stored one is for embeddings of this width, and this many classes.
    pub fn fits(&self, width: usize, classes: usize) -> bool {
        let is_wide = [&self.mean, &self.spread].into_iter().chain(&self.weights).all(|row| row.len() == width);
        is_wide && [self.weights.len(), self.biases.len()] == [classes; 2] && self.spread.iter().all(|it| *it > 0.0)
    }

    fn standardised(&self, embedding: &[f32]) -> Vec<f64> {
        let each = embedding.iter().zip(self.mean.iter().zip(&self.spread));
        each.map(|(value, (mean, spread))| f64::from((value - mean) / spread)).collect()
    }

    fn distance(&self, embedding: &[f32]) -> f64 {
        immunofuse_lanes::sum(&self.standardised(embedding), |value| value * value) / embedding.len() as f64
    }

    /// Whether a tile is far from all but a few of the training tiles.
    pub fn is_unfamiliar(&self, embedding: &[f32]) -> bool {
        self.distance(embedding) > self.usual_distance
    }

    /// Of each class. For the features at one place of a tile, they are that place's part in the tile's own: its class
    /// activation (Zhou et al. 2016).
    pub fn probabilities(&self, embedding: &[f32]) -> Vec<f64> {
        let standardised = self.standardised(embedding);
        let logit = |(weights, bias): (&Vec<f32>, &f32)| {
            immunofuse_lanes::dot(&standardised, &Vec::from_iter(weights.iter().map(|&weight| f64::from(weight))))
                + f64::from(*bias)
        };
        let logits = Vec::from_iter(self.weights.iter().zip(&self.biases).map(logit));
        let highest = logits.iter().copied().fold(f64::MIN, f64::max);
        let raised = Vec::from_iter(logits.iter().map(|logit| (logit - highest).exp()));
        let total: f64 = raised.iter().sum();
        raised.iter().map(|share| share / total).collect()
    }
}
