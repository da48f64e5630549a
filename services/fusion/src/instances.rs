//! A modality's values for some cases, with any number of rows for each.

use std::ops::Range;

use immunofuse_stats::Matrix;

use crate::visits::Series;

/// A case that lacks the modality has no row, and otherwise one, or one per lesion or visit.
#[derive(Debug, Clone, PartialEq)]
pub struct Instances {
    pub values: Matrix,
    /// Each case's rows.
    pub spans: Vec<Range<usize>>,
    /// Each row's, in a series.
    pub days: Vec<i32>,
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
    pub fn new(width: usize, cases: &[Series]) -> Self {
        let rows: Vec<&Vec<f64>> = cases.iter().flat_map(|(_, rows)| rows).collect();
        let days = cases.iter().flat_map(|(days, _)| days).copied().collect();
        Self { values: Matrix::from_rows(width, &rows), spans: spans(cases.iter().map(|(_, rows)| rows.len())), days }
    }

    /// `rows` lists each case's.
    pub fn of_rows(values: &Matrix, rows: &[Vec<usize>]) -> Self {
        Self { values: values.with_rows(&rows.concat()), spans: spans(rows.iter().map(Vec::len)), days: Vec::new() }
    }

    /// The rows of some cases.
    pub fn rows_of(&self, cases: &[usize]) -> Vec<usize> {
        cases.iter().flat_map(|&case| self.spans[case].clone()).collect()
    }

    /// A visit with none of these columns is no visit, as it would not be in a prediction.
    pub fn pick(&self, cases: &[usize], columns: &[usize]) -> Self {
        let is_kept =
            |row: &usize| self.days.is_empty() || columns.iter().any(|&at| !self.values.at(*row, at).is_nan());
        let kept = |&case: &usize| self.spans[case].clone().filter(is_kept);
        let rows: Vec<usize> = cases.iter().flat_map(kept).collect();
        let column = |&column: &usize| {
            let values = self.values.column(column);
            rows.iter().map(move |&row| values[row])
        };
        let spans = spans(cases.iter().map(|case| kept(case).count()));
        let days = rows.iter().filter_map(|&row| self.days.get(row).copied()).collect();
        Self { values: Matrix::from_columns(rows.len(), columns.iter().map(column)), spans, days }
    }

    /// A case's rows that are known by a day.
    pub fn known_by(&self, case: usize, day: i32) -> Range<usize> {
        let span = self.spans[case].clone();
        let dated = self.days.get(span.clone()).map(|days| days.partition_point(|visit| *visit <= day));
        span.start..span.start + dated.unwrap_or(span.len())
    }

    /// Fills each gap in a series with the case's last earlier result.
    pub fn carry_forward(&mut self) {
        for column in 0..self.values.width() {
            let values = self.values.column_mut(column);
            for row in self.spans.iter().flat_map(|span| span.clone().skip(1)) {
                values[row] = if values[row].is_nan() { values[row - 1] } else { values[row] };
            }
        }
    }

    /// Each row's case.
    pub fn owners(&self) -> Vec<usize> {
        self.spans.iter().enumerate().flat_map(|(case, span)| span.clone().map(move |_| case)).collect()
    }
}
