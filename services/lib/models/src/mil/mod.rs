//! Multiple-instance learning with attention (Ilse et al. 2018), as Vanguri et al. (2022) apply it to lesions.
//!
//! Instance i of a bag has weight `softmax(u.x)` and hidden units `tanh(W x + b)`. The logit is linear in the weighted
//! mean of those units.

mod graph;

use candle_core::Tensor;
use graph::Graph;
use immunofuse_domain::Result;
use immunofuse_lanes::{across_lanes_only, add_scaled, dot, each, exp, tanh};
use multiversion::multiversion;

use crate::adam::{self, Loss, cross_entropy, penalise};
use crate::graph::{on_gpu, predicted_on_gpu};

const HIDDEN: usize = 32;
const STEPS: usize = 250;
const LEARNING_RATE: f64 = 0.005;
const PENALTY: f64 = 0.005;

/// The scaled features of a bag's instances, one instance after another. It has at least one.
pub type Bag = Vec<f64>;

#[derive(Debug, Clone, PartialEq)]
pub struct Mil {
    /// u, then W a feature at a time, b, and the output's weights and bias.
    parameters: Vec<f64>,
}

fn sizes(width: usize) -> [usize; 5] {
    [width, width * HIDDEN, HIDDEN, HIDDEN, 1]
}

fn width_of(parameters: &[f64]) -> usize {
    parameters.len().saturating_sub(2 * HIDDEN + 1) / (HIDDEN + 1)
}

struct Instance {
    weight: f64,
    hidden: [f64; HIDDEN],
    output: f64,
}

/// Gives the logit less its bias, and leaves what the backward pass needs in `instances`.
#[inline(always)]
fn forward(parameters: &[f64], bag: &[f64], instances: &mut Vec<Instance>) -> f64 {
    let (u, rest) = parameters.split_at(width_of(parameters));
    let [w @ .., b, q] = rest.as_chunks::<HIDDEN>().0 else { return 0.0 };
    instances.clear();
    for features in bag.chunks_exact(u.len()) {
        let mut sums = *b;
        for (weights, value) in w.iter().zip(features) {
            sums = each(|unit| sums[unit] + weights[unit] * value);
        }
        let hidden: [f64; HIDDEN] = each(
            #[inline(always)]
            |unit| tanh(sums[unit]),
        );
        instances.push(Instance { weight: dot(u, features), output: dot(q, &hidden), hidden });
    }
    let highest = instances.iter().fold(f64::MIN, |most, instance| most.max(instance.weight));
    instances.iter_mut().for_each(|instance| instance.weight = exp(instance.weight - highest));
    let total: f64 = instances.iter().map(|instance| instance.weight).sum();
    instances.iter_mut().for_each(|instance| instance.weight /= total);
    instances.iter().map(|instance| instance.weight * instance.output).sum()
}

struct Training {
    bags: Vec<Bag>,
    signed_weights: Vec<f64>,
}

#[multiversion(targets = "simd")]
fn evaluate(training: &Training, parameters: &[f64], gradient: &mut [f64]) -> f64 {
    let (width, last) = (width_of(parameters), parameters.len() - 1);
    let (on_u, rest) = gradient.split_at_mut(width);
    let ([on_w @ .., on_b, on_q], [on_bias]) = rest.as_chunks_mut::<HIDDEN>() else { return 0.0 };
    let (q, mut instances, mut loss) = (&parameters[last - HIDDEN..last], Vec::new(), 0.0);
    for (bag, &signed_weight) in training.bags.iter().zip(&training.signed_weights) {
        let pooled = forward(parameters, bag, &mut instances);
        let (misfit, pull) = cross_entropy(pooled + parameters[last], signed_weight);
        (loss, *on_bias) = (loss + misfit, *on_bias + pull);
        for (Instance { weight, hidden, output }, features) in instances.iter().zip(bag.chunks_exact(width)) {
            let on_sums: [f64; HIDDEN] = each(|unit| pull * weight * q[unit] * (1.0 - hidden[unit] * hidden[unit]));
            add_scaled(on_u, pull * weight * (output - pooled), features);
            add_scaled(on_q, pull * weight, hidden);
            add_scaled(on_b, 1.0, &on_sums);
            for (slopes, value) in on_w.iter_mut().zip(features) {
                *slopes = each(|unit| slopes[unit] + on_sums[unit] * value);
                across_lanes_only();
            }
        }
    }
    for weights in [0..width, width..width * (HIDDEN + 1), last - HIDDEN..last] {
        loss += penalise(&parameters[weights.clone()], PENALTY, &mut gradient[weights]);
    }
    loss
}

impl Loss for Training {
    fn evaluate(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        evaluate(self, parameters, gradient)
    }
}

impl Mil {
    /// `None` unless there are as many parameters as instances of this width need.
    pub fn new(width: usize, parameters: Vec<f64>) -> Option<Self> {
        (parameters.len() == sizes(width).iter().sum::<usize>()).then_some(Self { parameters })
    }

    /// Higher logits will mean the event. Both classes must occur, and `width` is at least 1.
    pub fn fit(width: usize, bags: Vec<Bag>, events: &[bool], seed: u64) -> Result<Self> {
        let inputs = [width, width, 0, HIDDEN, 0].into_iter().zip(sizes(width));
        let start = adam::initial(inputs.flat_map(|(inputs, size)| std::iter::repeat_n(inputs, size)), seed);
        let (signed_weights, rates) = (adam::signed_weights(events), || std::iter::repeat_n(LEARNING_RATE, STEPS));
        let trained = on_gpu(|gpu| {
            let graph = Graph::new(width, &bags, gpu)?;
            adam::descend(&start, rates(), gpu, |parameters| graph.loss(parameters, &signed_weights))
        });
        Ok(Self {
            parameters: trained
                .unwrap_or_else(|| adam::minimise(Training { bags, signed_weights }, &start, rates()))?,
        })
    }

    pub fn parameters(&self) -> &[f64] {
        &self.parameters
    }

    pub fn logits(&self, bags: &[Bag]) -> Vec<f64> {
        let by_graph = |gpu: &_| {
            Graph::new(width_of(&self.parameters), bags, gpu)?.logits(&Tensor::new(&self.parameters[..], gpu)?)?[0]
                .to_vec1()
        };
        let on_gpu = bags.first().and_then(|_| predicted_on_gpu(by_graph));
        on_gpu.unwrap_or_else(|| bags.iter().map(|bag| self.logit(bag)).collect())
    }

    fn logit(&self, bag: &[f64]) -> f64 {
        forward(&self.parameters, bag, &mut Vec::new()) + self.parameters[self.parameters.len() - 1]
    }
}

#[cfg(test)]
mod tests {
    use candle_core::Device;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// Bags of 1 to 4 instances. One instance is marked by its first feature, and its second tells the event.
    fn bags(count: usize, seed: u64) -> (Vec<Bag>, Vec<bool>) {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
        let bag = |place: usize| {
            let mut bag: Bag = (0..3 * (1 + place % 4)).map(|_| random.random_range(-2.0..2.0)).collect();
            (0..)
                .zip(bag.chunks_mut(3))
                .for_each(|(instance, features)| features[0] = if instance == 0 { 2.0 } else { -2.0 });
            let event = bag[1] > -0.5;
            (bag, event)
        };
        (0..count).map(bag).unzip()
    }

    #[test]
    fn the_loss_is_what_stock_operations_give_and_every_weight_gets_its_gradient() -> candle_core::Result<()> {
        let ((bags, events), parameters) =
            (bags(9, 1), Vec::from_iter((0..164).map(|at| (at as f64 * 1.7 + 0.3).sin())));
        let part = |start: usize, shape: (usize, usize)| {
            Tensor::from_slice(&parameters[start..][..shape.0 * shape.1], shape, &Device::Cpu)
        };
        let (u, w, b, q) = (part(0, (3, 1))?, part(3, (3, 32))?, part(99, (1, 32))?, part(131, (32, 1))?);
        let norm = |weights: &Tensor| weights.sqr()?.sum_all()?.sqrt()?.to_scalar::<f64>();
        let mut expected = 0.005 * (norm(&u)? + norm(&w)? + norm(&q)?);
        let with = events.iter().filter(|event| **event).count() as f64;
        for (bag, &event) in bags.iter().zip(&events) {
            let x = Tensor::from_slice(bag, ((), 3), &Device::Cpu)?;
            let pooled =
                candle_nn::ops::softmax(&x.matmul(&u)?, 0)?.t()?.matmul(&x.matmul(&w)?.broadcast_add(&b)?.tanh()?)?;
            let logit = pooled.matmul(&q)?.sum_all()?.to_scalar::<f64>()? + parameters[163];
            assert!((Mil::new(3, parameters.clone()).unwrap().logit(bag) - logit).abs() < 1e-12);
            expected += if event { (9.0 - with) / with * (-logit).exp().ln_1p() } else { logit.exp().ln_1p() } / 9.0;
        }
        let weights = adam::signed_weights(&events);
        let gradient =
            adam::check(Training { bags: bags.clone(), signed_weights: weights.clone() }, &parameters, expected);
        crate::graph::check(&parameters, &gradient, 1e-12, |all| {
            Graph::new(3, &bags, all.device())?.loss(all, &weights)
        });
        Ok(())
    }

    #[test]
    fn attention_finds_the_instance_that_matters() {
        let ((training, events), (unseen, expected)) = (bags(200, 1), bags(200, 2));
        let model = Mil::fit(3, training, &events, 0).unwrap();
        let ranking = |scores: Vec<f64>| immunofuse_stats::auc(&scores, &expected).unwrap().value;
        let means = unseen.iter().map(|bag| bag.iter().skip(1).step_by(3).sum::<f64>() / bag.len() as f64).collect();
        let (ours, by_mean) = (ranking(unseen.iter().map(|bag| model.logit(bag)).collect()), ranking(means));
        assert!(ours > 0.97 && by_mean < 0.9, "{ours} and {by_mean}");
    }
}
