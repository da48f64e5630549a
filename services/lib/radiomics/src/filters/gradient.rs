use multiversion::multiversion;

use super::{extend_row, single};
use crate::{Image, Region};

/// By central differences, with the edge voxel repeated, stored in 32 bits.
#[multiversion(targets = "simd")]
pub fn magnitude(image: &Image, region: &Region, use_spacing: bool) -> Vec<f64> {
    let weights = image.spacing_mm.map(|spacing| if use_spacing { 0.5 * (1.0 / spacing) } else { 0.5 });
    let [width, height, depth] = image.size;
    let (mut values, mut along_x) = (vec![0.0; region.voxels], Vec::new());
    let mut rest = &mut values[..];
    for span in &region.spans {
        let ([x, y, z], length) = (span.start, span.cells.len());
        let row = image.row(y, z);
        along_x.clear();
        extend_row(&mut along_x, row, x as isize - 1, length + 2, |x| row[if x < 0 { 0 } else { width - 1 }]);
        let beside = |y: usize, z: usize| &image.row(y.min(height - 1), z.min(depth - 1))[x..][..length];
        let before = [&along_x[..length], beside(y.saturating_sub(1), z), beside(y, z.saturating_sub(1))];
        let after = [&along_x[2..][..length], beside(y + 1, z), beside(y, z + 1)];
        let here;
        (here, rest) = rest.split_at_mut(length);
        for x in 0..length {
            let squared = |axis: usize| (weights[axis] * after[axis][x] - weights[axis] * before[axis][x]).powi(2);
            here[x] = single((squared(0) + squared(1) + squared(2)).sqrt());
        }
    }
    values
}
