//! Rotation-invariant uniform local binary patterns of eight samples at one pixel, in each axial slice (Ojala 2002).

use multiversion::multiversion;

use super::extend_row;
use crate::{Image, Region};
use immunofuse_lanes::{LANES, chunk, each};

/// scikit-image rounds the samples' offsets to five decimals.
#[expect(clippy::approx_constant, reason = "the rounding is part of the convention")]
const DIAGONAL: f64 = 0.70711;

/// How far past the earlier pixel a diagonal sample lies, before and after pixel `index`. Its rounding varies with the
/// index, and decides whether a sample among equal pixels reaches their value.
#[inline(always)]
fn fractions(index: f64) -> [f64; 2] {
    [(index - DIAGONAL) - (index - 1.0), (index + DIAGONAL) - index]
}

/// Pixels outside the box are 0.
#[multiversion(targets = "simd")]
pub fn codes(image: &Image, region: &Region) -> Vec<f64> {
    let first = image.part_of_scan.map_or([0; 3], |(first, _)| first);
    let (mut codes, mut rows) = (Vec::with_capacity(region.voxels + LANES), Vec::new());
    for span in &region.spans {
        let ([x, y, z], length) = (span.start, span.cells.len());
        let width = length.next_multiple_of(LANES) + 2;
        rows.clear();
        for y in [y.wrapping_sub(1), y, y + 1] {
            let row = if y < image.size[1] { image.row(y, z) } else { &[] };
            extend_row(&mut rows, row, x as isize - 1, width, |_| 0.0);
        }
        let (down, end) = (fractions((first[1] + y) as f64), codes.len() + length);
        for at in (0..length).step_by(LANES) {
            let pixels: [[&[f64; LANES]; 3]; 3] =
                [0, width, 2 * width].map(|row| [0, 1, 2].map(|column| chunk(&rows, row + at + column)));
            let start = (first[0] + x + at) as f64;
            codes.extend(each::<f64, LANES>(|lane| {
                let (across, pixel) =
                    (fractions(start + lane as f64), |row: usize, column: usize| pixels[row][column][lane]);
                let between = |share: f64, a: f64, b: f64| (1.0 - share) * a + share * b;
                let diagonal = |row: usize, column: usize| {
                    let along = |row| between(across[column], pixel(row, column), pixel(row, column + 1));
                    between(down[row], along(row), along(row + 1))
                };
                let bit = |sample: f64| if sample >= pixel(1, 1) { 1.0_f64 } else { 0.0 };
                let upper = [bit(pixel(1, 2)), bit(diagonal(0, 1)), bit(pixel(0, 1)), bit(diagonal(0, 0))];
                let lower = [bit(pixel(1, 0)), bit(diagonal(1, 0)), bit(pixel(2, 1)), bit(diagonal(1, 1))];
                let ([a, b, c, d], [e, f, g, h]) = (upper, lower);
                let changes = (a - b).abs()
                    + (b - c).abs()
                    + (c - d).abs()
                    + (d - e).abs()
                    + (e - f).abs()
                    + (f - g).abs()
                    + (g - h).abs();
                if changes <= 2.0 { a + b + c + d + e + f + g + h } else { 9.0 }
            }));
        }
        codes.truncate(end);
    }
    codes
}
