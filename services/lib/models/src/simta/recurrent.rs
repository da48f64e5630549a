//! The paper's recurrent comparator, as a gated recurrent unit (Cho et al. 2014) in PyTorch's form. It sees the visits'
//! order but not their spacing.

use immunofuse_lanes::{chunk, chunk_mut, each, exp_single};
use multiversion::multiversion;

use super::layer::{Layer, UNITS, add_product, unless_faded};

/// Each gives the reset gate, the update gate and the candidate, side by side.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Gru {
    pub from_visit: Layer,
    pub from_state: Layer,
}

/// What the backward pass needs, with a row for each visit.
pub struct Unrolled {
    before: Vec<f32>,
    gates: Vec<f32>,
    from_state: Vec<f32>,
}

#[inline(always)]
fn sigmoid(sum: f32) -> f32 {
    1.0 / (1.0 + exp_single(-sum))
}

/// Turns one visit's `gates` from sums into values.
#[multiversion(targets = "simd")]
fn step(gates: &mut [f32], from_state: &[f32], state: &mut [f32]) {
    let width = state.len();
    for (gate, sum) in gates[..2 * width].iter_mut().zip(from_state) {
        *gate = sigmoid(*gate + sum);
    }
    let (both, candidates) = gates.split_at_mut(2 * width);
    for ((candidate, reset), sum) in candidates.iter_mut().zip(&*both).zip(&from_state[2 * width..]) {
        *candidate = 2.0 * sigmoid(2.0 * (*candidate + reset * sum)) - 1.0;
    }
    for ((state, update), candidate) in state.iter_mut().zip(&both[width..]).zip(&*candidates) {
        *state = candidate + update * (*state - candidate);
    }
}

/// Turns `gates` and `from_state` into the pulls on each layer's sums, and `pulls` into what passes by the update gate.
#[multiversion(targets = "simd")]
fn step_back(gates: &mut [f32], from_state: &mut [f32], before: &[f32], pulls: &mut [f32]) {
    type Units = [f32; UNITS];
    let width = before.len();
    for at in (0..width).step_by(UNITS) {
        let [reset, update, candidate]: [Units; 3] = each(|gate| *chunk(gates, gate * width + at));
        let [sum, before, pull]: [Units; 3] =
            [*chunk(from_state, 2 * width + at), *chunk(before, at), *chunk(pulls, at)];
        let on_candidate: Units = each(|unit| pull[unit] * (1.0 - update[unit]) * (1.0 - candidate[unit].powi(2)));
        let on_sum: Units = each(|unit| on_candidate[unit] * reset[unit]);
        let on_reset: Units = each(|unit| on_sum[unit] * sum[unit] * (1.0 - reset[unit]));
        let passed: Units = each(|unit| pull[unit] * update[unit]);
        let on_update: Units = each(|unit| passed[unit] * (1.0 - update[unit]) * (before[unit] - candidate[unit]));
        for (sums, last) in [(&mut *gates, on_candidate), (&mut *from_state, on_sum)] {
            (0..3).for_each(|gate| *chunk_mut(sums, gate * width + at) = [on_reset, on_update, last][gate]);
        }
        *chunk_mut(pulls, at) = passed;
    }
}

impl Gru {
    /// The state after each visit. An interval is `None` at a case's first.
    pub fn forward(self, parameters: &[f32], encoded: &[f32], intervals: &[Option<f32>]) -> (Vec<f32>, Unrolled) {
        let (Layer { inputs: width, width: three, .. }, weights) =
            (self.from_state, &parameters[self.from_state.weights()]);
        let mut gates = self.from_visit.forward(parameters, encoded);
        let mut from_state = parameters[self.from_state.biases()].repeat(intervals.len());
        let (mut state, [mut before, mut after]) =
            (vec![0.0; width], [(); 2].map(|()| Vec::with_capacity(encoded.len())));
        for ((gates, sums), interval) in gates.chunks_mut(three).zip(from_state.chunks_mut(three)).zip(intervals) {
            match interval {
                None => state.fill(0.0),
                Some(_) => add_product(sums, &state, weights, three),
            }
            before.extend_from_slice(&state);
            step(gates, sums, &mut state);
            after.extend_from_slice(&state);
        }
        (after, Unrolled { before, gates, from_state })
    }

    /// Turns pulls on the states into pulls on the encoded visits.
    pub fn backward(
        self,
        parameters: &[f32],
        (encoded, intervals): (&[f32], &[Option<f32>]),
        Unrolled { before, mut gates, mut from_state }: Unrolled,
        pulls: &mut [f32],
        gradient: &mut [f32],
    ) {
        let Layer { inputs: width, width: three, .. } = self.from_state;
        let [to_visit, to_state] = [self.from_visit, self.from_state].map(|layer| layer.reversed(parameters, 0..width));
        let mut later = vec![0.0; width];
        for (visit, interval) in intervals.iter().enumerate().rev() {
            let (own, wide) = (visit * width..(visit + 1) * width, visit * three..(visit + 1) * three);
            later.iter_mut().zip(&pulls[own.clone()]).for_each(|(later, own)| *later = unless_faded(*later + own));
            step_back(&mut gates[wide.clone()], &mut from_state[wide.clone()], &before[own], &mut later);
            match interval {
                None => later.fill(0.0),
                Some(_) => add_product(&mut later, &from_state[wide], &to_state, width),
            }
        }
        self.from_visit.add_gradient(encoded, &gates, gradient);
        self.from_state.add_gradient(&before, &from_state, gradient);
        pulls.fill(0.0);
        add_product(pulls, &gates, &to_visit, width);
    }
}
