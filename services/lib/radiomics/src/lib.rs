//! Texture, first-order and shape features with pyradiomics 3.0.1's names and conventions, shared by CT and IHC.
//! It reads no files and may depend on the domain crate only.
//!
//! Formulas follow Zwanenburg et al., "The Image Biomarker Standardization Initiative" (IBSI), Radiology 2020.

mod first_order;
pub mod glcm;
mod levels;
mod neighbourhood;
mod shape;
mod size_matrix;
mod zones;

use levels::Levels;

/// Grey levels are squared in several matrices, so they are bounded. 1,024 bins of 25 HU span any CT.
pub const MAX_GREY_LEVELS: usize = 1_024;

/// A box of voxels around a lesion, x fastest.
pub struct Region {
    pub size: [usize; 3],
    pub spacing_mm: [f64; 3],
    pub inside: Vec<bool>,
    /// The intensity of each voxel inside, in the same order.
    pub values: Vec<f64>,
}

/// A feature's name and value. NaN means undefined, as the texture of one voxel is.
type Named = (&'static str, f64);

#[derive(Debug, PartialEq, Eq)]
pub enum Unmeasurable {
    Empty,
    TooManyGreyLevels,
}

/// pyradiomics adds machine epsilon inside the logarithm, so that an empty cell contributes nothing.
fn entropy_term(probability: f64) -> f64 {
    if probability > 0.0 { -probability * (probability + f64::EPSILON).log2() } else { 0.0 }
}

/// Each feature's mean over the directions that have any data.
#[inline]
fn mean_over_directions<'a, const N: usize>(directions: impl IntoIterator<Item = &'a [f64; N]>) -> [f64; N] {
    let (mut sums, mut count) = ([0.0; N], 0.0);
    for features in directions {
        sums.iter_mut().zip(features).for_each(|(sum, value)| *sum += value);
        count += 1.0;
    }
    sums.map(|sum| sum / count)
}

/// The 107 features of an unfiltered image, named `<family>_<feature>`. `None` is undefined.
pub fn features(region: &Region, bin_width: f64) -> Result<Vec<(String, Option<f64>)>, Unmeasurable> {
    let levels = Levels::new(region, bin_width)?;
    let pairs_and_runs = || rayon::join(|| glcm::of_region(&levels), || zones::run_features(&levels));
    let (((glcm, glrlm), glszm), ((shape, first_order), (gldm, ngtdm))) = rayon::join(
        || rayon::join(pairs_and_runs, || zones::zone_features(&levels)),
        || {
            let untextured = || (shape::features(&levels, region.spacing_mm), first_order::features(region, &levels));
            rayon::join(untextured, || neighbourhood::features(&levels))
        },
    );
    let families = [
        ("shape", shape),
        ("firstorder", first_order),
        ("glcm", glcm),
        ("gldm", gldm),
        ("glrlm", glrlm),
        ("glszm", glszm),
        ("ngtdm", ngtdm),
    ];
    let named = families.into_iter().flat_map(|(family, features)| {
        features.into_iter().map(move |(name, value)| (format!("{family}_{name}"), value.is_finite().then_some(value)))
    });
    Ok(named.collect())
}

#[cfg(test)]
mod tests;
