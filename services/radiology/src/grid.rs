//! Where voxels lie in the patient, in LPS millimetres.

use std::fmt;

use immunofuse_domain::{Result, refuse};
use immunofuse_radiomics::Bounds;
use nalgebra::{Matrix3, Vector3};

/// The cosine between two axes that rounding in a header can explain.
const MAX_SHEAR: f64 = 2e-3;
const POSSIBLE_SPACING_MM: std::ops::RangeInclusive<f64> = 0.05..=20.0;

#[derive(Debug, Clone, PartialEq)]
pub struct Grid {
    pub size: [usize; 3],
    pub spacing_mm: [f64; 3],
    /// The centre of the first voxel.
    pub origin: Vector3<f64>,
    /// A unit column per axis.
    pub directions: Matrix3<f64>,
}

impl Grid {
    /// From the step that each axis takes from one voxel to the next.
    pub fn new(size: [usize; 3], origin: Vector3<f64>, steps: [Vector3<f64>; 3]) -> Result<Self> {
        let spacing_mm = steps.map(|step| step.norm());
        if !spacing_mm.iter().all(|spacing| POSSIBLE_SPACING_MM.contains(spacing)) {
            refuse!("has a voxel size of {spacing_mm:?} mm; a CT's lies within {POSSIBLE_SPACING_MM:?}");
        }
        if !origin.iter().all(|coordinate| coordinate.abs() < 1e6) {
            refuse!("has an impossible origin");
        }
        let directions = Matrix3::from_columns(&steps.map(|step| step.normalize()));
        if (directions.transpose() * directions - Matrix3::identity()).amax() > MAX_SHEAR {
            refuse!("has axes that are not at right angles, as from a tilted gantry; resample it to a square grid");
        }
        Ok(Self { size, spacing_mm, origin, directions })
    }

    pub fn steps(&self) -> Matrix3<f64> {
        self.directions * Matrix3::from_diagonal(&self.spacing_mm.into())
    }

    /// The matrix that turns a position, less the origin, into a continuous index.
    pub fn to_index(&self) -> Matrix3<f64> {
        self.steps().try_inverse().expect("the axes are nearly at right angles")
    }

    pub fn voxel_mm3(&self) -> f64 {
        self.spacing_mm.iter().product()
    }

    pub fn cropped(&self, bounds: &Bounds) -> Self {
        let origin = self.point(bounds.clone().map(|bound| bound.start));
        Self { size: bounds.clone().map(|bound| bound.len()), origin, ..self.clone() }
    }

    pub fn point(&self, index: [usize; 3]) -> Vector3<f64> {
        self.origin + self.steps() * Vector3::from(index.map(|index| index as f64))
    }

    /// The same voxels with axes running nearest to left, posterior and superior, and for each new axis the old one
    /// and whether it is reversed.
    pub fn reoriented(&self) -> (Self, [(usize, bool); 3]) {
        let fit = |order: &[usize; 3]| (0..3).map(|axis| self.directions[(axis, order[axis])].abs()).sum::<f64>();
        let orders = [[2, 1, 0], [2, 0, 1], [1, 2, 0], [1, 0, 2], [0, 2, 1]];
        let order =
            orders.into_iter().fold([0, 1, 2], |best, order| if fit(&order) > fit(&best) { order } else { best });
        let sources = [0, 1, 2].map(|axis| (order[axis], self.directions[(axis, order[axis])] < 0.0));
        let mut first = [0; 3];
        for (old, reversed) in sources {
            first[old] = if reversed { self.size[old] - 1 } else { 0 };
        }
        let columns = sources.map(|(old, reversed)| self.directions.column(old) * if reversed { -1.0 } else { 1.0 });
        let grid = Self {
            size: order.map(|old| self.size[old]),
            spacing_mm: order.map(|old| self.spacing_mm[old]),
            origin: if first == [0; 3] { self.origin } else { self.point(first).map(as_written) },
            directions: Matrix3::from_columns(&columns),
        };
        (grid, sources)
    }
}

/// Undoes the rounding that reversing an axis leaves in a short decimal. Resampling is sensitive to the last bit.
fn as_written(coordinate: f64) -> f64 {
    let decimal = (coordinate * 1e6).round() / 1e6;
    if (decimal - coordinate).abs() < 1e-11 { decimal } else { coordinate }
}

impl fmt::Display for Grid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([nx, ny, nz], [sx, sy, sz]) = (self.size, self.spacing_mm);
        let [from, to]: [[f64; 3]; 2] = [self.origin.into(), self.point(self.size.map(|size| size - 1)).into()];
        write!(formatter, "{nx} x {ny} x {nz} voxels of {sx:.3} x {sy:.3} x {sz:.3} mm from {from:.1?} to {to:.1?}")
    }
}
