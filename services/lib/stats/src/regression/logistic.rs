use immunofuse_lanes::{softplus_and_sigmoid, sum};
use multiversion::multiversion;

use super::{Likelihood, Point};

pub struct Logistic {
    /// From 0 to 1.
    pub(crate) targets: Vec<f64>,
    pub(crate) weights: Vec<f64>,
}

impl Logistic {
    pub fn new(events: &[bool]) -> Self {
        Self { targets: events.iter().map(|&event| event.into()).collect(), weights: vec![1.0; events.len()] }
    }

    /// Each class has half of the weight, as with scikit-learn's `class_weight="balanced"`.
    pub fn balanced(events: &[bool]) -> Self {
        let sizes = [false, true].map(|class| events.iter().filter(|event| **event == class).count() as f64);
        let weights = events.iter().map(|&event| events.len() as f64 / 2.0 / sizes[usize::from(event)]).collect();
        Self { weights, ..Self::new(events) }
    }
}

#[multiversion(targets = "simd")]
fn evaluate(logits: &[f64], targets: &[f64], case_weights: &[f64]) -> Point {
    let [mut losses, mut gradient, mut weights] = [(); 3].map(|()| vec![0.0; logits.len()]);
    let outputs = losses.iter_mut().zip(&mut gradient).zip(&mut weights);
    for (((loss, slope), bend), ((&logit, &target), &weight)) in
        outputs.zip(logits.iter().zip(targets).zip(case_weights))
    {
        let (softplus, chance) = softplus_and_sigmoid(logit);
        *loss = weight * (softplus - target * logit);
        (*slope, *bend) = (weight * (chance - target), weight * chance * (1.0 - chance));
    }
    Point { loss: sum(&losses, |loss| loss), gradient, weights, ..Point::default() }
}

impl Likelihood for Logistic {
    fn at(&self, predictors: &[f64]) -> Point {
        evaluate(predictors, &self.targets, &self.weights)
    }
}
