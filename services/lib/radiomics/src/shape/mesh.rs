//! Marching cubes with vertices at edge midpoints.

use std::sync::LazyLock;

use nalgebra::Vector3;

use crate::Levels;

/// Each cube's triangles, measured from pyradiomics by tests/reference/measure_cube_triangles.py. A hexadecimal digit
/// names an edge: it runs along axis `edge / 4`, and its low two bits place it on the other two axes.
static TRIANGLES: LazyLock<Vec<Vec<[Vector3<f64>; 3]>>> = LazyLock::new(|| {
    let midpoint = |digit: u8| {
        let edge = char::from(digit).to_digit(16).expect("the table is hexadecimal");
        let (first, second) = (f64::from(edge & 1), f64::from(edge >> 1 & 1));
        Vector3::from([[0.5, first, second], [first, 0.5, second], [first, second, 0.5]][edge as usize / 4])
    };
    let triangle = |edges: &str| [0, 1, 2].map(|corner| midpoint(edges.as_bytes()[corner]));
    include_str!("cube_triangles.txt").lines().map(|cube| cube.split(' ').skip(1).map(triangle).collect()).collect()
});

/// The mesh has gaps at ambiguous faces, so its volume depends on the origin: as in pyradiomics, the margin's corner.
pub fn area_and_volume(levels: &Levels, spacing: Vector3<f64>) -> (f64, f64) {
    let [width, height, depth] = levels.region.size;
    // Both sums are linear in a cube's position, so each kind of cube needs only a count and a sum of positions.
    let mut kinds = [[0_usize; 4]; 256];
    for (z, y) in (0..depth - 1).flat_map(|z| (0..height - 1).map(move |y| (z, y))) {
        let rows = [0, 1, height, height + 1].map(|row| &levels.grid[(z * height + y + row) * width..][..width]);
        let mut cube = 0;
        for x in 1..width {
            let far_face: usize =
                rows.iter().enumerate().map(|(row, at)| usize::from(at[x] > 0) << (2 * row + 1)).sum();
            cube = (cube >> 1) & 0x55 | far_face;
            if cube != 0 && cube != 255 {
                kinds[cube].iter_mut().zip([1, x - 1, y, z]).for_each(|(sum, term)| *sum += term);
            }
        }
    }
    let (mut area, mut volume) = (0.0, 0.0);
    for (triangles, [count, x, y, z]) in TRIANGLES.iter().zip(kinds.map(|sums| sums.map(|sum| sum as f64))) {
        let positions = Vector3::new(x, y, z).component_mul(&spacing);
        for triangle in triangles {
            let [a, b, c] = triangle.map(|vertex| vertex.component_mul(&spacing));
            let normal = (b - a).cross(&(c - a));
            area += count * normal.norm() / 2.0;
            volume += (a * count + positions).dot(&normal) / 6.0;
        }
    }
    (area, volume)
}
