//! Robust scaling, fitted on training rows and applied by the same function in training and in prediction.

use immunofuse_models::dyam::Batch;
use immunofuse_stats::{mean, quantile};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Feature {
    pub name: String,
    pub median: f64,
    /// The interquartile range, or 1 where that is 0, as for a rare driver flag.
    pub spread: f64,
    /// Stands in for a missing value. The paper uses the median, which would call every untested gene wild type.
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Modality {
    pub name: String,
    pub features: Vec<Feature>,
}

impl Feature {
    /// A feature with no values is constant, and so always scales to 0.
    pub fn fit(name: &str, mut values: Vec<f64>) -> Self {
        if values.is_empty() {
            values.push(0.0);
        }
        let (mean, [min, max]) =
            (mean(&values), [f64::min, f64::max].map(|pick| values.iter().copied().fold(values[0], pick)));
        let [lower, median, upper] = [0.25, 0.5, 0.75].map(|fraction| quantile(&mut values, fraction));
        // A range that is mere rounding would turn every other value into an enormous one.
        let spread = if upper - lower > 1e-9 * (max - min) { upper - lower } else { 1.0 };
        Self { name: name.to_owned(), median, spread, mean, min, max }
    }

    /// A value beyond the training range counts as the nearest that was seen, so the model never extrapolates.
    fn scale(&self, value: Option<f64>) -> f64 {
        (value.unwrap_or(self.mean).max(self.min).min(self.max) - self.median) / self.spread
    }
}

pub fn sizes(modalities: &[Modality]) -> Vec<usize> {
    modalities.iter().map(|modality| modality.features.len()).collect()
}

/// Rows hold every modality's values in order. A modality is present if any of its values is.
pub fn batch<'a>(modalities: &[Modality], rows: impl IntoIterator<Item = &'a [Option<f64>]>) -> Batch {
    let mut batch = Batch::default();
    for mut row in rows {
        for Modality { features, .. } in modalities {
            let values;
            (values, row) = row.split_at(features.len());
            batch.present.push(values.iter().any(Option::is_some));
            batch.features.extend(features.iter().zip(values).map(|(feature, &value)| feature.scale(value)));
        }
    }
    batch
}
