//! DyAM's loss and its gradient in one pass, a block of cases at a time so that their features are still in the cache.

use immunofuse_lanes::{LANES, across_lanes_only, each, tanh, total};
use multiversion::multiversion;

use super::{Gate, Input, attention};
use crate::adam::{Loss, cross_entropy, penalise, signed_weights};

pub const PENALTY: f64 = 0.001;
const BLOCK: usize = 4 * LANES;

/// A value for each case of a block, on a cache line's edge.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Cases([f64; BLOCK]);

pub struct Training {
    gate: Gate,
    sizes: Vec<usize>,
    /// For each block: the cases' signed weights, then for each modality its features and its mask.
    blocks: Vec<Cases>,
}

impl Training {
    pub fn new(inputs: &[Input], gate: Gate, events: &[bool]) -> Self {
        let masks: Vec<Vec<f64>> =
            inputs.iter().map(|input| input.present.iter().map(|&has| has.into()).collect()).collect();
        let weights = signed_weights(events);
        let per_modality =
            inputs.iter().zip(&masks).flat_map(|(input, mask)| input.features.columns().chain([&mask[..]]));
        let columns: Vec<&[f64]> = [&weights[..]].into_iter().chain(per_modality).collect();
        let mut blocks = vec![Cases([0.0; BLOCK]); events.len().div_ceil(BLOCK) * columns.len()];
        for (place, column) in columns.iter().enumerate() {
            for (block, values) in column.chunks(BLOCK).enumerate() {
                blocks[block * columns.len() + place].0[..values.len()].copy_from_slice(values);
            }
        }
        Self { gate, sizes: inputs.iter().map(|input| input.features.width()).collect(), blocks }
    }
}

/// What the backward pass needs of one modality.
#[derive(Clone, Copy)]
struct Heads {
    risks: [f64; BLOCK],
    gates: [f64; BLOCK],
    gate_slopes: [f64; BLOCK],
}

/// The mask stands in for the constant feature that the biases multiply.
#[inline(always)]
fn forward(columns: &[Cases], parameters: &[f64], gate: Gate, heads: &mut Heads) {
    let (for_risk, for_gate) = parameters.split_at(columns.len());
    let (mut risks, mut gates) = ([0.0; BLOCK], [0.0; BLOCK]);
    for (Cases(values), (w, v)) in columns.iter().zip(for_risk.iter().zip(for_gate)) {
        risks = each(|case| risks[case] + w * values[case]);
        gates = each(|case| gates[case] + v * values[case]);
    }
    let (Cases(mask), per_feature) = (&columns[columns.len() - 1], 1.0 / (columns.len() - 1) as f64);
    heads.risks = each(
        #[inline(always)]
        |case| tanh(risks[case]),
    );
    (heads.gates, heads.gate_slopes) = (*mask, [0.0; BLOCK]);
    if gate == Gate::Attention {
        for case in 0..BLOCK {
            let (score, slope) = attention(gates[case], per_feature);
            (heads.gates[case], heads.gate_slopes[case]) = (mask[case] * score, mask[case] * slope);
        }
    }
}

#[inline(always)]
fn add_products(sums: &mut [f64; LANES], values: &[f64; BLOCK], factors: &[f64; BLOCK]) {
    let product = |case: usize| values[case] * factors[case];
    *sums = each(|lane| {
        sums[lane] + ((product(lane) + product(lane + LANES)) + (product(lane + 2 * LANES) + product(lane + 3 * LANES)))
    });
}

#[multiversion(targets = "simd")]
fn evaluate(training: &Training, parameters: &[f64], gradient: &mut [f64]) -> f64 {
    let mut spans = Vec::with_capacity(training.sizes.len());
    training.sizes.iter().fold(0, |start, size| {
        spans.push(start..start + size + 1);
        start + size + 1
    });
    let mut heads = vec![Heads { risks: [0.0; BLOCK], gates: [0.0; BLOCK], gate_slopes: [0.0; BLOCK] }; spans.len()];
    let (mut sums, mut losses) = (vec![[[0.0; LANES]; 2]; parameters.len() / 2], [0.0; BLOCK]);
    for block in training.blocks.chunks_exact(1 + parameters.len() / 2) {
        let (Cases(weights), columns) = (&block[0], &block[1..]);
        // The addend matters only to a case with no modality, whose score it makes 0.
        let (mut totals, mut scores) = ([1e-100; BLOCK], [0.0; BLOCK]);
        for (span, heads) in spans.iter().zip(&mut heads) {
            forward(&columns[span.clone()], &parameters[2 * span.start..2 * span.end], training.gate, heads);
            totals = each(|case| totals[case] + heads.gates[case]);
            scores = each(|case| scores[case] + heads.gates[case] * heads.risks[case]);
        }
        let mut pulls = [0.0; BLOCK];
        for case in 0..BLOCK {
            let share = 1.0 / totals[case];
            scores[case] *= share;
            let (loss, slope) = cross_entropy(scores[case], weights[case]);
            (losses[case], pulls[case]) = (losses[case] + loss, slope * share);
        }
        for (span, Heads { risks, gates, gate_slopes }) in spans.iter().zip(&heads) {
            let on_risk = each(|case| pulls[case] * gates[case] * (1.0 - risks[case] * risks[case]));
            let on_gate = each(|case| pulls[case] * gate_slopes[case] * (risks[case] - scores[case]));
            for (Cases(values), [for_risk, for_gate]) in columns[span.clone()].iter().zip(&mut sums[span.clone()]) {
                add_products(for_risk, values, &on_risk);
                add_products(for_gate, values, &on_gate);
                across_lanes_only();
            }
        }
    }
    let mut loss = losses.iter().sum();
    for span in spans {
        for head in 0..2 {
            let start = 2 * span.start + head * span.len();
            for (slope, sums) in gradient[start..].iter_mut().zip(&sums[span.clone()]) {
                *slope = total(sums[head]);
            }
            // The bias, which comes last, is free.
            loss += penalise(&parameters[start..][..span.len() - 1], PENALTY, &mut gradient[start..]);
        }
    }
    loss
}

impl Loss for Training {
    fn evaluate(&mut self, parameters: &[f64], gradient: &mut [f64]) -> f64 {
        evaluate(self, parameters, gradient)
    }
}
