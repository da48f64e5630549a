//! The softmax, whose exponentials Candle takes one value at a time.

use immunofuse_lanes::{each, exp_single};
use rayon::prelude::*;

use super::{LANES, VALUES_AT_ONCE, vectorised};

#[inline(always)]
fn reduce(row: &[f32], start: f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    let ((chunks, rest), mut lanes) = (row.as_chunks::<LANES>(), [start; LANES]);
    for chunk in chunks {
        lanes = each(|lane| combine(lanes[lane], chunk[lane]));
    }
    lanes.into_iter().chain(rest.iter().copied()).fold(start, combine)
}

pub fn softmax(scores: &[f32], width: usize) -> Vec<f32> {
    let mut shares = scores.to_vec();
    shares.par_chunks_mut(VALUES_AT_ONCE.next_multiple_of(width)).for_each(|rows| {
        vectorised!(for row in rows.chunks_exact_mut(width) {
            let most = reduce(row, f32::MIN, |most, score| if most > score { most } else { score });
            for score in &mut *row {
                *score = exp_single(*score - most);
            }
            let scale = 1.0 / reduce(row, 0.0, |sum, raised| sum + raised);
            for raised in row {
                *raised *= scale;
            }
        });
    });
    shares
}
