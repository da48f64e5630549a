use std::ops::Range;

use multiversion::multiversion;
use rayon::prelude::*;

use immunofuse_lanes as lanes;

/// A box of voxel indices.
pub type Bounds = [Range<usize>; 3];

/// pyradiomics keeps an image's number type through resampling and some filters, so the type changes features.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    Whole,
    Single,
    Double,
}

/// A box of voxels around a lesion, x fastest.
#[derive(Debug, Clone)]
pub struct Image {
    pub size: [usize; 3],
    pub spacing_mm: [f64; 3],
    pub values: Vec<f64>,
    pub precision: Precision,
    /// Set when the box stands in for a whole scan: where it starts in the scan, and the scan's greatest magnitude.
    pub part_of_scan: Option<([usize; 3], f64)>,
}

impl Image {
    pub fn place(&self, [x, y, z]: [usize; 3]) -> usize {
        (z * self.size[1] + y) * self.size[0] + x
    }

    pub fn row(&self, y: usize, z: usize) -> &[f64] {
        &self.values[self.place([0, y, z])..][..self.size[0]]
    }

    pub fn cropped(&self, bounds: &Bounds) -> Self {
        let (size, values) = (bounds.clone().map(|bound| bound.len()), cropped(&self.values, self.size, bounds));
        Self { size, values, part_of_scan: None, ..*self }
    }

    pub fn greatest_magnitude(&self) -> f64 {
        self.part_of_scan.map_or_else(|| greatest_magnitude(&self.values), |(_, magnitude)| magnitude)
    }

    /// Filters every line along an axis. `filter` gets rows of a given width and works down each column, which lets
    /// it vectorise even if it is recursive.
    pub fn filter_along(&mut self, axis: usize, filter: impl Fn(&mut [f64], usize) + Sync) {
        let [width, height, _] = self.size;
        if axis == 2 {
            return filter(&mut self.values, width * height);
        }
        self.values.par_chunks_mut(width * height).for_each(|slice| {
            if axis == 1 {
                return filter(slice, width);
            }
            let mut columns = transposed(slice, width);
            filter(&mut columns, height);
            slice.copy_from_slice(&transposed(&columns, height));
        });
    }
}

#[multiversion(targets = "simd")]
fn greatest_magnitude(values: &[f64]) -> f64 {
    lanes::reduce(values, 0.0, f64::abs, |a, b| if a > b { a } else { b })
}

pub fn transposed(values: &[f64], width: usize) -> Vec<f64> {
    let mut columns = Vec::with_capacity(values.len());
    (0..width).for_each(|x| columns.extend(values.chunks_exact(width).map(|row| row[x])));
    columns
}

/// The part of a box of values within `bounds`.
pub fn cropped<T: Copy>(values: &[T], [width, height, _]: [usize; 3], [xs, ys, zs]: &Bounds) -> Vec<T> {
    let mut part = Vec::with_capacity(xs.len() * ys.len() * zs.len());
    for z in zs.clone() {
        ys.clone().for_each(|y| part.extend_from_slice(&values[(z * height + y) * width..][xs.clone()]));
    }
    part
}
