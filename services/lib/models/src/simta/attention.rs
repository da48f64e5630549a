//! The SimTA layer: at each visit, the mean of the visits so far, each weighted by `exp(-rate x its age)`.
//!
//! The paper writes it as a softmax over a matrix of visit by visit. A running mean gives the same in linear time. Its
//! second parameter is added to whole rows of that matrix, where it cancels, and so is left out.

use immunofuse_lanes::{each, exp_single};
use multiversion::multiversion;

use super::layer::{UNITS, unless_faded};

/// How far the running mean moves towards each visit, and the derivative of that by the rate. An interval is `None` at
/// a case's first visit.
#[multiversion(targets = "simd")]
pub fn shares(intervals: &[Option<f32>], rate: f32) -> Vec<[f32; 2]> {
    let (mut total, mut slope, mut shares) = (0.0, 0.0, vec![[0.0; 2]; intervals.len()]);
    // Three loops, so that only the middle one waits on its last turn.
    for (decayed, interval) in shares.iter_mut().zip(intervals) {
        let (is_later, interval) = (f32::from(interval.is_some()), interval.unwrap_or(0.0));
        *decayed = [is_later * exp_single(-rate * interval), interval];
    }
    for pair in &mut shares {
        let [decay, interval] = *pair;
        (total, slope) = (decay * total + 1.0, unless_faded(decay * (slope - interval * total)));
        *pair = [total, slope];
    }
    for pair in &mut shares {
        let share = 1.0 / pair[0];
        *pair = [share, -pair[1] * share * share];
    }
    shares
}

/// Each visit's weight in the last one's mean.
pub fn weights(shares: &[[f32; 2]]) -> Vec<f64> {
    let mut left = 1.0;
    let weight = |[share, _]: &[f32; 2]| {
        let own = left * f64::from(*share);
        left -= own;
        own
    };
    let mut weights: Vec<f64> = shares.iter().rev().map(weight).collect();
    weights.reverse();
    weights
}

#[multiversion(targets = "simd")]
pub fn forward(encoded: &[f32], shares: &[[f32; 2]], width: usize) -> Vec<f32> {
    let (mut means, blocks) = (encoded.to_vec(), width / UNITS);
    for block in 0..blocks {
        let mut mean = [0.0; UNITS];
        for (visit, [share, _]) in means.as_chunks_mut::<UNITS>().0.iter_mut().skip(block).step_by(blocks).zip(shares) {
            mean = each(|unit| (1.0 - share) * mean[unit] + share * visit[unit]);
            *visit = mean;
        }
    }
    means
}

/// Turns pulls on the means into pulls on the encoded visits, and gives the pull on the rate.
#[multiversion(targets = "simd")]
pub fn backward(encoded: &[f32], shares: &[[f32; 2]], means: &[f32], width: usize, pulls: &mut [f32]) -> f32 {
    let ([encoded, means], pulls) = ([encoded, means].map(|all| all.as_chunks::<UNITS>().0), pulls.as_chunks_mut().0);
    let (mut on_rate, blocks) = ([0.0; UNITS], width / UNITS);
    for block in 0..blocks {
        let mut later = [0.0; UNITS];
        for (visit, [share, slope]) in shares.iter().enumerate().rev() {
            let at = visit * blocks + block;
            let (own, before): (&mut [f32; UNITS], _) = (&mut pulls[at], &means[at.saturating_sub(blocks)]);
            let pull: [f32; UNITS] = each(|unit| own[unit] + later[unit]);
            on_rate = each(|unit| on_rate[unit] + slope * pull[unit] * (encoded[at][unit] - before[unit]));
            (*own, later) = (each(|unit| share * pull[unit]), each(|unit| unless_faded((1.0 - share) * pull[unit])));
        }
    }
    on_rate.iter().sum()
}
