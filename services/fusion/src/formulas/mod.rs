//! Published scores. They have no calibration of ours, so they give a `score` and a group but no probability.

mod lipi;
mod loris;

use immunofuse_domain::{Prediction, Result, Warning, refuse};

use crate::inputs::Inputs;
use crate::population::Population;

pub struct Formula {
    pub name: &'static str,
    pub version: &'static str,
    pub outcome: &'static str,
    meaning: &'static str,
    /// All are required.
    pub inputs: &'static [&'static str],
    pub population: fn() -> Population,
    /// The score and its group, from the inputs in order and the cancer type.
    evaluate: fn(&[f64], &str) -> (f64, &'static str),
}

pub static ALL: [Formula; 3] = [loris::NSCLC, loris::PAN_CANCER, lipi::LIPI];

const PRIOR_THERAPY: &str = "prior_systemic_therapy";

impl Formula {
    pub fn score(&self, inputs: &Inputs, prediction: &mut Prediction) -> Result<()> {
        let (mut values, mut missing) = (Vec::new(), Vec::new());
        for &name in self.inputs {
            let mut value = inputs.get(name)?;
            if let (None, PRIOR_THERAPY, Some(line)) = (value, name, inputs.get("therapy_line")?) {
                value = Some(f64::from(line > 1.0));
                prediction.inputs.insert("therapy_line".into(), line);
                prediction
                    .warnings
                    .push(Warning::new("derived", format!("{PRIOR_THERAPY} was taken from therapy_line")));
            }
            values.extend(value);
            prediction.inputs.extend(value.map(|value| (name.to_owned(), value)));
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
