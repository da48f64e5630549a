//! A case's lesions, from radiology or from a table of features.

use std::collections::HashMap;

use immunofuse_domain::{Block, BlockRow, RowKey, Site, table};
use immunofuse_stats::{mean, standard_deviation};

pub struct Lesion {
    pub site: Option<Site>,
    /// Each feature for each [`Contour`], where NaN is missing. Without perturbed contours the last two are empty.
    values: [Vec<f64>; 3],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Contour {
    Drawn,
    PerturbedMean,
    PerturbedSd,
}

impl Contour {
    /// What is known of a case, and not of a lesion, has no perturbed values.
    pub fn of_case(self, value: f64) -> f64 {
        if self == Self::Drawn { value } else { f64::NAN }
    }
}

impl Lesion {
    pub fn value(&self, contour: Contour, place: usize) -> f64 {
        self.values[contour as usize].get(place).copied().unwrap_or(f64::NAN)
    }
}

#[derive(Default)]
pub struct Lesions {
    /// By lower-case column.
    places: HashMap<String, usize>,
    pub each: Vec<Lesion>,
}

pub fn is_drawn(row: &BlockRow) -> bool {
    !matches!(row.key, RowKey::Lesion { perturbation: 1.., .. })
}

impl Lesions {
    /// Each lesion's row is followed by those of its perturbed contours.
    pub fn of(block: &Block) -> Self {
        let lesion = |rows: &[BlockRow]| {
            let drawn = rows[0].values.iter().map(|value| value.unwrap_or(f64::NAN)).collect();
            let summary = |column: usize| {
                let values: Vec<f64> = rows[1..].iter().filter_map(|row| row.values[column]).collect();
                standard_deviation(&values).map_or((f64::NAN, f64::NAN), |sd| (mean(&values), sd))
            };
            let (means, sds) = (0..block.columns.len()).filter(|_| rows.len() > 2).map(summary).unzip();
            let site = if let RowKey::Lesion { site, .. } = rows[0].key { site } else { None };
            Lesion { site, values: [drawn, means, sds] }
        };
        let places = block.columns.iter().map(|name| table::key(name)).zip(0..).collect();
        Self { places, each: block.rows.chunk_by(|_, next| !is_drawn(next)).map(lesion).collect() }
    }

    pub fn place(&self, column: &str) -> Option<usize> {
        self.places.get(column).copied()
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.places.keys().map(String::as_str)
    }

    pub fn are_perturbed(&self) -> bool {
        self.each.iter().any(|lesion| !lesion.values[Contour::PerturbedSd as usize].is_empty())
    }
}
