//! Classifiers of image tiles (Johannet et al., Clin Cancer Res 2021): a linear head on an encoder's embedding.

mod head;
mod images;
mod tuning;

pub use head::Head;
pub use images::resized;
pub use tuning::{Tuning, fine_tune};

use crate::Spilled;

/// A tile to learn from.
#[derive(Clone, Copy)]
pub struct Example<'a> {
    pub embedding: &'a [f32],
    /// Only fine-tuning reads them.
    pub pixels: Option<Spilled<'a>>,
    pub class: usize,
    /// How much evidence it is: 1 if its label is its own, and its share if the label is a patient's.
    pub weight: f64,
}

/// Each example's weight in the loss. Every class weighs the same, and their mean is 1.
fn balanced(examples: &[Example], classes: usize) -> Vec<f32> {
    let mut totals = vec![0.0; classes];
    examples.iter().for_each(|example| totals[example.class] += example.weight);
    let each = examples.len() as f64 / totals.iter().filter(|total| **total > 0.0).count() as f64;
    examples.iter().map(|example| (each * example.weight / totals[example.class]) as f32).collect()
}

#[cfg(test)]
mod tests;
