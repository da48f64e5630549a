//! Published scores. They have no calibration of ours, so they give a `score` and a group but no probability.

pub mod lipi;
pub mod loris;

use immunofuse_domain::{Prediction, Result, refuse};

use crate::inputs::Inputs;
use crate::population::Population;

pub struct Formula {
    pub name: &'static str,
    pub version: &'static str,
    pub outcome: &'static str,
    meaning: &'static str,
    pub higher_is_better: bool,
    /// All are required.
    pub inputs: &'static [&'static str],
    pub population: fn() -> Population,
    /// The score and its group, from the inputs in order and the cancer type.
    evaluate: fn(&[f64], &str) -> (f64, &'static str),
}

pub static ALL: [Formula; 3] = [loris::NSCLC, loris::PAN_CANCER, lipi::LIPI];

impl Formula {
    pub fn score(&self, inputs: &Inputs, prediction: &mut Prediction) -> Result<()> {
        let (mut values, mut missing) = (Vec::new(), Vec::new());
        for &name in self.inputs {
            let value = inputs.read_into(name, prediction)?;
            values.extend(value);
            missing.extend(value.is_none().then_some(name));
        }
        if !missing.is_empty() {
            refuse!("{} needs all its inputs, and the case lacks {}", self.name, missing.join(", "));
        }
        let (score, group) = (self.evaluate)(&values, inputs.case.cancer_type.as_deref().unwrap_or_default());
        (prediction.score, prediction.group, prediction.score_meaning) =
            (score, Some(group.into()), self.meaning.into());
        Ok(())
    }
}
