//! Robust scaling, fitted on training rows and applied by the same function in training and in prediction.

use std::ops::Range;

use immunofuse_models::dyam::Input;
use immunofuse_stats::{Matrix, mean, quantile};
use serde::{Deserialize, Serialize};

use crate::column::{Column, Reading, Source};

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
}

/// One modality's rows for some cases: none for a case that lacks it, and otherwise one, or one per lesion.
#[derive(Debug, Clone, PartialEq)]
pub struct Instances {
    pub values: Matrix,
    /// Each case's rows.
    pub spans: Vec<Range<usize>>,
}

fn spans(counts: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    let mut end = 0;
    let span = |count: usize| {
        end += count;
        end - count..end
    };
    counts.map(span).collect()
}

impl Instances {
    pub fn new(width: usize, cases: &[Vec<impl AsRef<[f64]>>]) -> Self {
        let rows: Vec<&[f64]> = cases.iter().flatten().map(AsRef::as_ref).collect();
        Self { values: Matrix::from_rows(width, &rows), spans: spans(cases.iter().map(Vec::len)) }
    }

    /// `rows` lists each case's.
    pub fn of_rows(values: &Matrix, rows: &[Vec<usize>]) -> Self {
        Self { values: values.with_rows(&rows.concat()), spans: spans(rows.iter().map(Vec::len)) }
    }

    /// The rows of some cases.
    pub fn rows_of(&self, cases: &[usize]) -> Vec<usize> {
        cases.iter().flat_map(|&case| self.spans[case].clone()).collect()
    }

    pub fn pick(&self, cases: &[usize], columns: &[usize]) -> Self {
        let rows = self.rows_of(cases);
        let column = |&column: &usize| {
            let values = self.values.column(column);
            rows.iter().map(move |&row| values[row])
        };
        let spans = spans(cases.iter().map(|&case| self.spans[case].len()));
        Self { values: Matrix::from_columns(rows.len(), columns.iter().map(column)), spans }
    }

    /// Each row's case.
    pub fn owners(&self) -> Vec<usize> {
        self.spans.iter().enumerate().flat_map(|(case, span)| span.clone().map(move |_| case)).collect()
    }
}

/// A modality as models take it.
pub struct Scaled {
    pub instances: Instances,
    pub present: Vec<bool>,
    pub is_of_lesions: bool,
    /// `None` where every case has one row.
    means: Option<Matrix>,
}

impl Scaled {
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
    pub fn scale(&self, mut instances: Instances) -> Scaled {
        self.features.iter().enumerate().for_each(|(place, feature)| feature.scale(instances.values.column_mut(place)));
        let spans = &instances.spans;
        let means = spans.iter().any(|span| span.len() != 1).then(|| {
            let columns = self.features.iter().zip(instances.values.columns()).map(|(feature, values)| {
                let filler = feature.filler();
                spans.iter().map(move |span| if span.is_empty() { filler } else { mean(&values[span.clone()]) })
            });
            Matrix::from_columns(spans.len(), columns)
        });
        let present = spans.iter().map(|span| !span.is_empty()).collect();
        Scaled { present, is_of_lesions: self.source != Source::Case, means, instances }
    }

    /// As if no case had it.
    pub fn masked(&self, cases: usize) -> Scaled {
        self.scale(Instances { values: Matrix::zeros(0, self.features.len()), spans: vec![0..0; cases] })
    }
}
