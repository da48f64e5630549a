//! Filters and features with pyradiomics 3.0.1's names and conventions, shared by CT and IHC. It reads no files and
//! may depend on the domain and lanes crates only.
//!
//! Formulas follow Zwanenburg et al., "The Image Biomarker Standardization Initiative" (IBSI), Radiology 2020.
//! A value of NaN is undefined, as the texture of one voxel is. Sums run in a fixed order, so neither threads nor
//! the instruction set change a bit.

mod counts;
mod entropy;
pub mod filters;
mod first_order;
mod glcm;
mod image;
mod levels;
mod region;
pub mod shape;
mod spectral_radius;
pub mod spline;
mod texture;
pub mod window;

pub use image::{Bounds, Image, Precision, cropped, transposed};
pub use levels::{Binning, MAX_GREY_LEVELS, TooManyGreyLevels};
pub use region::Region;

use levels::Levels;

/// How an image's values are read.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Intensities {
    pub binning: Binning,
    /// Added before squaring, in Energy, TotalEnergy and RootMeanSquared.
    pub shift: f64,
}

pub struct Measured {
    /// In the order of [`feature_names`].
    pub values: Vec<f64>,
    /// Every voxel fell in one bin, so the texture features are constants that say nothing of the image.
    pub single_bin: bool,
}

/// The family and name of each of the 93 features that [`measure`] gives.
pub fn feature_names() -> impl Iterator<Item = (&'static str, &'static str)> {
    first_order::NAMES.into_iter().map(|name| ("firstorder", name)).chain(texture::names())
}

/// First-order and texture features, from the value of each voxel of the region in storage order.
pub fn measure(region: &Region, values: &[f64], intensities: Intensities) -> Result<Measured, TooManyGreyLevels> {
    let summary = first_order::Summary::of(values);
    if summary.values.is_empty() {
        return Ok(Measured { values: feature_names().map(|_| f64::NAN).collect(), single_bin: false });
    }
    let levels = Levels::new(region, values, summary.range, intensities.binning)?;
    let (first_order, texture) = rayon::join(
        || summary.features(&levels.histogram, intensities.shift, region.voxel_mm3()),
        || texture::features(&levels),
    );
    Ok(Measured { values: [&first_order[..], &texture].concat(), single_bin: levels.is_flat() })
}

#[cfg(test)]
mod tests;
