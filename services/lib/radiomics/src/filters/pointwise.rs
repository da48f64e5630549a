//! Functions of one voxel, each scaled so that the box's greatest magnitude is unchanged.

use crate::{Image, Precision, Region};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pointwise {
    Exponential,
    Logarithm,
    Square,
    SquareRoot,
}

impl Pointwise {
    fn of(self, value: f64, peak: f64) -> f64 {
        match self {
            Self::Exponential => (peak.ln() / peak * value).exp(),
            Self::Logarithm => (value.abs() + 1.0).ln().copysign(value) * (peak / (peak + 1.0).ln()),
            Self::Square => (peak.sqrt().recip() * value).powi(2),
            Self::SquareRoot => (value.abs() * peak).sqrt().copysign(value),
        }
    }

    pub(super) fn apply(self, image: &Image, region: &Region) -> Vec<f64> {
        let (peak, mut values) = (image.greatest_magnitude(), region.gather(image.size, &image.values));
        if image.precision == Precision::Whole && 2.0 * peak < values.len() as f64 {
            let table: Vec<f64> = (0..=2 * peak as usize).map(|place| self.of(place as f64 - peak, peak)).collect();
            values.iter_mut().for_each(|value| *value = table[(*value + peak) as u32 as usize]);
        } else {
            values.iter_mut().for_each(|value| *value = self.of(*value, peak));
        }
        values
    }
}
