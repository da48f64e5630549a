//! Robust scaling, fitted on training rows and applied by the same function in training and in prediction.

use std::sync::LazyLock;

use immunofuse_domain::Result;
use immunofuse_models::dyam::Input;
use immunofuse_models::simta::Simta;
use immunofuse_stats::{Matrix, mean, quantile};
use serde::{Deserialize, Serialize};

use crate::column::{Column, Reading, Source};
use crate::inputs::Inputs;
use crate::instances::Instances;
use crate::lesions::Contour;
use crate::serial::{History, at_first_dose};
use crate::visits::Series;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Feature {
    #[serde(flatten)]
    pub column: Column,
    /// The training range, before any transform.
    pub min: f64,
    pub max: f64,
    pub median: f64,
    /// The interquartile range, or 1 where that is 0, as for a rare driver flag.
    pub spread: f64,
    /// Stands in for a missing value. The paper uses the median, which would call every untested gene wild type.
    pub mean: f64,
}

impl Feature {
    /// `sorted` is not empty.
    pub fn fit(column: &Column, sorted: &mut [f64]) -> Self {
        let (min, max) = (sorted[0], sorted[sorted.len() - 1]);
        if column.reading != Reading::Plain {
            sorted.iter_mut().for_each(|value| *value = column.reading.transform(*value));
        }
        let [least, lower, median, upper, most] = [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| quantile(sorted, share));
        // A range that is mere rounding would turn every other value into an enormous one.
        let spread = if upper - lower > 1e-9 * (most - least) { upper - lower } else { 1.0 };
        Self { column: column.clone(), min, max, median, spread, mean: mean(sorted) }
    }

    /// A value beyond the training range counts as the nearest that was seen, so the model never extrapolates.
    fn scale(&self, values: &mut [f64]) {
        let Self { min, max, median, spread, mean, .. } = *self;
        values.iter_mut().for_each(|value| {
            *value = if *value < min {
                min
            } else if *value > max {
                max
            } else {
                *value
            }
        });
        if self.column.reading != Reading::Plain {
            values.iter_mut().for_each(|value| *value = self.column.reading.transform(*value));
        }
        values.iter_mut().for_each(|value| *value = (if value.is_nan() { mean } else { *value } - median) / spread);
    }

    /// What a missing value scales to.
    pub fn filler(&self) -> f64 {
        (self.mean - self.median) / self.spread
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Modality {
    pub name: String,
    /// The name that it was asked for by, which the sites of lesions share.
    pub group: String,
    pub source: Source,
    pub features: Vec<Feature>,
    /// What makes one feature of a series, for a method that is not serial. It is kept with the weights.
    #[serde(skip)]
    pub summariser: Option<Simta>,
}

/// A modality as models take it.
pub struct Scaled {
    pub instances: Instances,
    /// By the first dose.
    pub present: Vec<bool>,
    pub is_of_lesions: bool,
    /// It then has no row per case, and only a series network can read it.
    pub is_series: bool,
    /// `None` where every case has one row.
    means: Option<Matrix>,
}

impl Scaled {
    /// One feature that needs no scaling, and is 0 for a case that lacks it.
    pub fn single(values: &[Option<f64>]) -> Self {
        let rows = values.iter().map(|value| (Vec::new(), Vec::from_iter(value.map(|value| vec![value]))));
        let means = Some(Matrix::single(&Vec::from_iter(values.iter().map(|value| value.unwrap_or(0.0)))));
        let (instances, present) =
            (Instances::new(1, &Vec::from_iter(rows)), values.iter().map(Option::is_some).collect());
        Self { instances, present, is_of_lesions: false, is_series: false, means }
    }

    /// A series as one feature.
    pub fn summarised(&self, network: &Simta) -> Self {
        let courses = History::Weighed.courses(&[self], self.present.len());
        let is_recent = courses.iter().map(|course| network.timings[0].last_visit(&course.series[0].days, 0).is_some());
        Self::single(&Vec::from_iter(
            is_recent.zip(at_first_dose(network, &courses)).map(|(is, logit)| is.then_some(logit)),
        ))
    }

    /// A row per case: the mean of its lesions, or the training mean if it has none.
    pub fn per_case(&self) -> &Matrix {
        self.means.as_ref().unwrap_or(&self.instances.values)
    }

    pub fn input(&self) -> Input<'_> {
        Input { features: self.per_case(), present: &self.present }
    }
}

/// The modalities' [`Scaled::per_case`], side by side.
pub fn joined(modalities: &[&Scaled], cases: usize) -> Matrix {
    let columns = modalities.iter().flat_map(|modality| modality.per_case().columns());
    Matrix::from_columns(cases, columns.map(|column| column.iter().copied()).collect::<Vec<_>>())
}

impl Modality {
    /// The features that a method sees.
    pub fn outputs(&self) -> &[Feature] {
        static SUMMARY: LazyLock<[Feature; 1]> = LazyLock::new(|| {
            let column = Column { name: "series summary".into(), reading: Reading::Plain };
            [Feature { column, min: f64::MIN, max: f64::MAX, median: 0.0, spread: 1.0, mean: 0.0 }]
        });
        if self.summariser.is_some() { &*SUMMARY } else { &self.features }
    }

    /// One case's rows, as of a day.
    pub fn read(&self, inputs: &Inputs, day: i32) -> Result<Instances> {
        let columns = self.features.iter().map(|feature| &feature.column);
        Ok(Instances::new(self.features.len(), &[self.source.read(columns, inputs, Contour::Drawn, day)?]))
    }

    /// What a method sees of scaled rows.
    pub fn output(&self, scaled: Scaled) -> Scaled {
        self.summariser.as_ref().map(|network| scaled.summarised(network)).unwrap_or(scaled)
    }

    pub fn scale(&self, mut instances: Instances) -> Scaled {
        let is_series = self.source == Source::Visits;
        if is_series {
            instances.carry_forward();
        }
        self.features.iter().enumerate().for_each(|(place, feature)| feature.scale(instances.values.column_mut(place)));
        let spans = &instances.spans;
        let means = (!is_series && spans.iter().any(|span| span.len() != 1)).then(|| {
            let columns = self.features.iter().zip(instances.values.columns()).map(|(feature, values)| {
                let filler = feature.filler();
                spans.iter().map(move |span| if span.is_empty() { filler } else { mean(&values[span.clone()]) })
            });
            Matrix::from_columns(spans.len(), columns)
        });
        let present = (0..spans.len()).map(|case| !instances.known_by(case, 0).is_empty()).collect();
        Scaled { present, is_of_lesions: self.source.is_of_lesions(), is_series, means, instances }
    }

    /// As if no case had it.
    pub fn masked(&self, cases: usize) -> Scaled {
        self.output(self.scale(Instances::new(self.features.len(), &vec![Series::default(); cases])))
    }
}
