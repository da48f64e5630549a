//! Where in a chest its risk lies.

use image::Rgb;
use immunofuse_domain::Result;
use immunofuse_models::deep_ct::Volume;
use immunofuse_stats::sigmoid;

use crate::pictures::{between, png, tinted};

const SLICES: [u32; 2] = [4, 2];
const SLICE_PIXELS: u32 = 192;

/// A cube's value at a point, given along each axis as a share of the side.
fn interpolated(side: usize, point: [f64; 3], value: impl Fn(usize) -> f64) -> f64 {
    let [slices, rows, columns] = point.map(|along| between(along, side));
    let lines = slices.into_iter().flat_map(|(z, deep)| rows.map(|(y, down)| (z * side + y, deep * down)));
    lines.flat_map(|(line, share)| columns.map(|(x, along)| share * along * value(line * side + x))).sum()
}

/// Axial slices in the lung window, from the apex down. `attention` is a coarser cube of standardised risks.
pub fn map(volume: &Volume, attention: &[f64]) -> Result<Vec<u8>> {
    let places = (attention.len() as f64).cbrt().round() as usize;
    png(SLICES.map(|count| count * SLICE_PIXELS), |x, y| {
        let slice = y / SLICE_PIXELS * SLICES[0] + x / SLICE_PIXELS;
        let within = |pixel: u32| (f64::from(pixel % SLICE_PIXELS) + 0.5) / f64::from(SLICE_PIXELS);
        let point = [1.0 - f64::from(slice + 1) / f64::from(SLICES[0] * SLICES[1] + 1), within(y), within(x)];
        let grey = 255.0 * interpolated(volume.side, point, |at| volume.voxels[at][0].into());
        tinted(Rgb([grey as u8; 3]), Some(sigmoid(interpolated(places, point, |at| attention[at]))))
    })
}
