//! Colour deconvolution with fixed vectors. Estimating them per slide lets a negative slide outscore a stained one.

use immunofuse_domain::{Error, Result, refuse};

/// The L1 penalty of the study's pipeline, which keeps glass at exactly zero.
const PENALTY: f64 = 0.01;
/// Stains more alike than this cannot be told apart.
const MAX_OVERLAP: f64 = 0.99;

/// Finer than any step between DAB values, so that a slot holds at most one.
const SLOTS_PER_UNIT: f64 = 512.0;
/// Six units of concentration, beyond the last step.
const SLOTS: usize = 3_072;

pub struct Stains {
    /// For each channel and intensity, its optical density's share in the projections on haematoxylin and DAB.
    projections: [[[f64; 2]; 256]; 3],
    /// The Gram matrix of the two vectors: h.h, h.d and d.d.
    gram: [f64; 3],
    /// The least concentration that gives each DAB value from 1 to 256.
    steps: [f64; 256],
    /// The DAB value at the start of each slot of concentration.
    slots: Vec<u8>,
}

pub fn density(intensity: u8) -> f64 {
    (-(f64::from(intensity.max(1)) / 255.0).ln()).max(1e-6)
}

impl Stains {
    /// Haematoxylin and DAB as Ruifrok and Johnston (2001) measured them.
    pub const USUAL: [[f64; 3]; 2] = [[0.65, 0.704, 0.286], [0.268, 0.57, 0.776]];

    pub fn parse(text: &str) -> Result<Self> {
        let numbers: Option<Vec<f64>> = text.split(',').map(|number| number.trim().parse().ok()).collect();
        let numbers = numbers.filter(|numbers| numbers.len() == 6 && numbers.iter().all(|n| (0.0..=1e3).contains(n)));
        let numbers =
            numbers.ok_or_else(|| Error::invalid("stains: expected six optical densities, HR,HG,HB,DR,DG,DB"))?;
        let dot = |a: &[f64], b: &[f64]| -> f64 { a.iter().zip(b).map(|(a, b)| a * b).sum() };
        let [h, d] = [&numbers[..3], &numbers[3..]].map(|vector| {
            // A unit vector written to a few decimals is used as written, so that results can be reproduced.
            let length = Some(dot(vector, vector).sqrt()).filter(|length| (length - 1.0).abs() > 1e-2).unwrap_or(1.0);
            [0, 1, 2].map(|channel| vector[channel] / length)
        });
        let gram = [dot(&h, &h), dot(&h, &d), dot(&d, &d)];
        if !(0.0..MAX_OVERLAP).contains(&(gram[1] / (gram[0] * gram[2]).sqrt())) {
            refuse!("stains: the two vectors must be different colours, and neither may be zero");
        }
        let steps: [f64; 256] = std::array::from_fn(|step| -(1.0 - (step + 1) as f64 / 255.0).max(0.0).ln());
        Ok(Self {
            projections: [0, 1, 2]
                .map(|c| std::array::from_fn(|value| [h[c], d[c]].map(|part| part * density(value as u8)))),
            gram,
            steps,
            slots: (0..SLOTS)
                .map(|slot| steps.partition_point(|&step| step <= slot as f64 / SLOTS_PER_UNIT) as u8)
                .collect(),
        })
    }

    /// `floor(255 (1 - exp(-c)))`, where `c` is DAB's part in the non-negative lasso fit of the optical density.
    #[inline(always)]
    pub fn dab(&self, rgb: [u8; 3]) -> u8 {
        let projection =
            |stain: usize| (0..3).map(|c| self.projections[c][rgb[c] as usize][stain]).sum::<f64>() - PENALTY;
        let ([hh, hd, dd], on_h, on_d) = (self.gram, projection(0), projection(1));
        // Haematoxylin is present exactly where fitting both gives the less DAB.
        let (both, alone) = ((on_d * hh - on_h * hd) / (hh * dd - hd * hd), on_d / dd);
        let concentration = if both < alone { both } else { alone };
        let value = self.slots[((concentration * SLOTS_PER_UNIT) as u32 as usize).min(SLOTS - 1)];
        value + u8::from(self.steps[value as usize] <= concentration)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_dab_colour_counts() {
        let stains = Stains::parse("0.65,0.704,0.286,0.268,0.57,0.776").unwrap();
        let seen_through = |vector: [f64; 3]| vector.map(|density| (255.0 * (-density).exp()).round() as u8);
        assert_eq!(stains.dab([255; 3]), 0);
        assert_eq!(stains.dab(seen_through([0.65, 0.704, 0.286])), 0);
        // One unit of DAB less the penalty: 255 (1 - exp(-0.99)) = 160.2, give or take the rounding to 8 bits.
        assert!(stains.dab(seen_through([0.268, 0.57, 0.776])).abs_diff(160) <= 1);
        assert!(Stains::parse("1,1,1,2,2,2").is_err() && Stains::parse("0,0,0,1,1,1").is_err());
    }
}
