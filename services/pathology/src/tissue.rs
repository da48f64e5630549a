//! Tells tissue from glass by patches. Pixel by pixel, pale stroma would pass for glass and only nuclei would remain.

use crate::slide::Rgb;

/// 16 um, about a cell.
pub const PATCH_PIXELS: usize = 32;
/// A patch is tissue if one pixel in this many is stained.
const STAINED_ONE_IN: usize = 50;

/// Glass is brighter, and the black of an unscanned area darker, than any stain.
fn is_stained(&&[r, g, b]: &&Rgb) -> bool {
    (5_000..230_000).contains(&(299 * u32::from(r) + 587 * u32::from(g) + 114 * u32::from(b)))
}

/// Which pixels are tissue, in an image whose corner is a patch's corner.
pub fn detect(pixels: &[Rgb], width: usize) -> Vec<bool> {
    let mut tissue = Vec::with_capacity(pixels.len());
    for band in pixels.chunks(width * PATCH_PIXELS) {
        let (mut row, height) = (Vec::with_capacity(width), band.len() / width);
        for left in (0..width).step_by(PATCH_PIXELS) {
            let columns = left..(left + PATCH_PIXELS).min(width);
            let stained: usize =
                band.chunks(width).map(|line| line[columns.clone()].iter().filter(is_stained).count()).sum();
            row.resize(columns.end, stained * STAINED_ONE_IN >= columns.len() * height);
        }
        (0..height).for_each(|_| tissue.extend(&row));
    }
    tissue
}
