//! One step of Adam.

use rayon::prelude::*;

use super::{VALUES_AT_ONCE, vectorised};
use crate::operations::Step;

/// Gives the new weights, and updates the moments.
pub fn step([weights, gradient]: [&[f32]; 2], moments: &mut [f32], step: Step) -> Vec<f32> {
    let (mut moved, (means, squares)) = (weights.to_vec(), moments.split_at_mut(weights.len()));
    let [weights, means, squares] = [&mut moved[..], means, squares].map(|all| all.par_chunks_mut(VALUES_AT_ONCE));
    let Step { memories: [first, second], rate, epsilon, kept } = step;
    (weights, gradient.par_chunks(VALUES_AT_ONCE), means, squares).into_par_iter().for_each(|share| {
        let (weights, gradient, means, squares) = share;
        vectorised!(for ((weight, pull), (mean, square)) in
            weights.iter_mut().zip(gradient).zip(means.iter_mut().zip(squares))
        {
            *mean = first * *mean + (1.0 - first) * pull;
            *square = second * *square + (1.0 - second) * pull * pull;
            *weight = kept * *weight - rate * *mean / (square.sqrt() + epsilon);
        });
    });
    moved
}
