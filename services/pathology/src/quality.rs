//! What is tissue, what is glass, and what is no stained slide at all.

use immunofuse_domain::{Result, all_or_first_error, refuse};
use multiversion::multiversion;
use rayon::prelude::*;

use crate::picture::{Picture, Rgb, luma, saturation};
use crate::slide::Level;

/// 16 um, about a cell.
pub const PATCH_PIXELS: usize = 32;
/// A patch or tile is tissue if one pixel in this many is stained.
pub const STAINED_ONE_IN: usize = 50;
/// Tiles looked at along each side of a slide, to judge its colours.
const SAMPLED_ACROSS: usize = 3;

/// Glass is brighter than any stain. Shadow, dust and a coverslip's edge are greyer.
#[inline(always)]
pub fn is_stained(pixel: Rgb) -> bool {
    (luma(pixel) < 230_000) & (saturation(pixel) >= 12)
}

/// The share of a picture, perhaps reduced, that is not plainly empty: bright, grey and even, or black throughout.
pub fn share_not_glass(picture: &Picture) -> f64 {
    let brightest = picture.pixels().iter().map(|&pixel| luma(pixel)).max().unwrap_or(0);
    let is_glass = |pixel: Rgb| {
        luma(pixel) >= (brightest.saturating_sub(8_000)).max(if saturation(pixel) < 10 { 222_000 } else { 234_000 })
    };
    let others = picture.pixels().iter().filter(|&&pixel| brightest > 4_000 && !is_glass(pixel));
    others.count() as f64 / picture.pixels().len() as f64
}

/// Which pixels are tissue, in a picture whose corner is a patch's corner. Pixel by pixel, pale stroma would pass for
/// glass and only nuclei would remain. A stained patch among mostly empty ones is debris.
#[multiversion(targets = "simd")]
pub fn tissue(picture: &Picture) -> Vec<bool> {
    let ([width, height], mut patches) = (picture.size(), Vec::new());
    for band in picture.pixels().chunks(width * PATCH_PIXELS) {
        let mut stained = vec![0_u8; width];
        for line in band.chunks(width) {
            for (count, &pixel) in stained.iter_mut().zip(line) {
                *count += u8::from(is_stained(pixel));
            }
        }
        let is_stained = |patch: &[u8]| {
            patch.iter().copied().map(usize::from).sum::<usize>() * STAINED_ONE_IN >= patch.len() * (band.len() / width)
        };
        patches.push(stained.chunks(PATCH_PIXELS).map(is_stained).collect::<Vec<bool>>());
    }
    let is_tissue = |column: usize, row: usize| {
        let around = patches[row.saturating_sub(1)..patches.len().min(row + 2)]
            .iter()
            .flat_map(|row| &row[column.saturating_sub(1)..row.len().min(column + 2)]);
        patches[row][column] && 2 * around.clone().filter(|stained| **stained).count() >= around.count()
    };
    let mut tissue = Vec::with_capacity(width * height);
    for (row, stained) in patches.iter().enumerate() {
        let first = tissue.len();
        (0..stained.len())
            .for_each(|column| tissue.resize(first + width.min((column + 1) * PATCH_PIXELS), is_tissue(column, row)));
        (1..PATCH_PIXELS.min(height - row * PATCH_PIXELS))
            .for_each(|_| tissue.extend_from_within(first..first + width));
    }
    tissue
}

/// Refuses a slide whose colours cannot be those of stain on glass, from a glance at a few tiles.
pub fn check_colours(level: &Level) -> Result<()> {
    let spread = |axis: usize| (0..SAMPLED_ACROSS).map(move |n| (2 * n + 1) * level.size[axis] / (2 * SAMPLED_ACROSS));
    let mut tiles: Vec<_> =
        spread(1).flat_map(|y| spread(0).flat_map(move |x| level.tiles_under(&[x..x + 1, y..y + 1]))).collect();
    tiles.sort_unstable();
    tiles.dedup();
    let glances = all_or_first_error(tiles.into_par_iter().map(|tile| level.read(tile, true)))?;
    // Pure black may be an unscanned area.
    let lit = glances.iter().flatten().filter(|glance| glance.samples.iter().any(|&sample| sample > 4));
    let pixels: Vec<Rgb> =
        lit.flat_map(|glance| glance.pixels().iter().step_by(1 + glance.pixels().len() / 2_000).copied()).collect();
    let share =
        |test: fn(Rgb) -> bool| pixels.iter().filter(|pixel| test(**pixel)).count() as f64 / pixels.len() as f64;
    if share(|pixel| luma(pixel) < 40_000) > 0.4 && share(|[r, g, b]| r.min(g).min(b) > 150) < 0.02 {
        refuse!("is dark where glass is bright, so it is a fluorescence scan and not a stained brightfield slide");
    }
    // White glass is (245, 128, 128) if YCbCr is taken for RGB, and (255, 120, 255) the other way round.
    let is_salmon = |[r, g, b]: Rgb| r > 200 && g.abs_diff(128) < 5 && b.abs_diff(128) < 5;
    if share(is_salmon) > 0.2 || share(|[r, g, b]| r == 255 && b == 255 && g < 135) > 0.2 {
        refuse!("has salmon or magenta glass: its tiles are not in the colour space that it states. Convert it again");
    }
    Ok(())
}
