//! pyradiomics' image types. Each is computed at the lesion's voxels only, from the padded box around them.

mod gradient;
mod laplacian;
mod lbp_2d;
mod lbp_3d;
mod pointwise;
mod sphere;
mod wavelet;

pub use pointwise::Pointwise;
pub use wavelet::{Band, Wavelet};

use crate::{Image, Region};

#[derive(Debug, Clone, PartialEq)]
pub enum Filter {
    Original,
    Pointwise(Pointwise),
    Gradient {
        use_spacing: bool,
    },
    Lbp2d,
    Lbp3d,
    Wavelet(Band),
    /// pyradiomics names the image after the number as it was written: `2` and `2.0` differ.
    LaplacianOfGaussian {
        sigma_mm: f64,
        written: String,
    },
}

impl Filter {
    /// The name of each image that it makes.
    pub fn images(&self) -> Vec<String> {
        vec![match self {
            Self::Original => "original".into(),
            Self::Pointwise(function) => format!("{function:?}").to_lowercase(),
            Self::Gradient { .. } => "gradient".into(),
            Self::Lbp2d => "lbp-2D".into(),
            Self::Lbp3d => return ["m1", "m2", "k"].map(|map| format!("lbp-3D-{map}")).into(),
            Self::Wavelet(band) => format!("wavelet-{band}"),
            Self::LaplacianOfGaussian { written, .. } => format!("log-sigma-{}-mm-3D", written.replace('.', "-")),
        }]
    }

    /// For a filter whose result depends on nothing but the voxels nearby: how many voxels away it reads. The others
    /// depend on the box itself: on its greatest value, its edges, or rounding that varies with position.
    pub fn local_reach(&self) -> Option<usize> {
        match self {
            Self::Original => Some(0),
            Self::Gradient { .. } => Some(1),
            Self::Wavelet(band) => Some(band.reach()),
            _ => None,
        }
    }

    /// Beyond this many voxels, the box's edge changes no result.
    pub fn fades_within(&self, spacing_mm: f64) -> usize {
        match self {
            Self::Lbp2d => 1,
            Self::Lbp3d => lbp_3d::FADES_WITHIN,
            Self::LaplacianOfGaussian { sigma_mm, .. } => {
                (laplacian::FADES_IN_SIGMAS * sigma_mm / spacing_mm) as usize + 4
            }
            _ => self.local_reach().unwrap_or(0),
        }
    }

    /// For each of [`images`](Self::images), its value at each voxel of the region. All are undefined if the box is
    /// too small for the filter.
    pub fn apply(&self, image: &Image, region: &Region) -> Vec<Vec<f64>> {
        vec![match self {
            Self::Original => region.gather(image.size, &image.values),
            Self::Pointwise(function) => function.apply(image, region),
            Self::Gradient { use_spacing } => gradient::magnitude(image, region, *use_spacing),
            Self::Lbp2d => lbp_2d::codes(image, region),
            Self::Lbp3d => return lbp_3d::maps(image, region),
            Self::Wavelet(band) => band.apply(image, region),
            Self::LaplacianOfGaussian { sigma_mm, .. } => laplacian::of_gaussian(image, region, *sigma_mm),
        }]
    }
}

/// Rounds to 32 bits, as storing a value in a `float` image does.
#[inline(always)]
fn single(value: f64) -> f64 {
    f64::from(value as f32)
}

/// Copies `length` values of a row from `first`, taking the value of `beyond` for an index that is outside it.
#[inline(always)]
fn extend_row(into: &mut Vec<f64>, row: &[f64], first: isize, length: usize, beyond: impl Fn(isize) -> f64) {
    let (end, width) = (first + length as isize, row.len() as isize);
    into.extend((first..end.min(0)).map(&beyond));
    into.extend_from_slice(&row[first.clamp(0, width) as usize..end.clamp(0, width) as usize]);
    into.extend((first.max(width)..end).map(&beyond));
}
