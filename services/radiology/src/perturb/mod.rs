//! Contours that another reader might have drawn (Zwanenburg et al., Scientific Reports 2019, with the settings of
//! Vanguri 2022). The lesion's surroundings are cut into supervoxels, and each is kept with a chance equal to its
//! overlap with the lesion.

mod supervoxels;

use immunofuse_radiomics::{Image, Region};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::mask::Mask;
use crate::measure::mean_and_deviation;

/// How far beyond the lesion supervoxels are made, and so the most that a contour can grow.
pub const ROOM_MM: f64 = 10.0;
/// Outside these overlaps a supervoxel is never or always kept.
const UNCERTAIN: [f64; 2] = [0.2, 0.8];

/// Values from 0 to 1 over the lesion's range, widened by three standard deviations.
fn scaled(image: &Image, lesion: &Region) -> Vec<f64> {
    let values = lesion.gather(image.size, &image.values);
    let margin = 3.0 * mean_and_deviation(&values).1;
    let (low, high) =
        values.iter().fold((f64::MAX, f64::MIN), |(low, high), &v| (low.min(v - margin), high.max(v + margin)));
    image
        .values
        .iter()
        .map(|value| if high > low { (value.clamp(low, high) - low) / (high - low) } else { 0.0 })
        .collect()
}

/// The chance of each supervoxel, after one of 0 for the voxels in none.
fn chances(supervoxels: &[u32], lesion: &Mask) -> Vec<f64> {
    let mut counts = vec![[0_u32; 2]; supervoxels.iter().max().map_or(0, |&last| last as usize) + 1];
    supervoxels
        .iter()
        .zip(&lesion.inside)
        .for_each(|(&number, &inside)| counts[number as usize][usize::from(inside)] += 1);
    let overlaps: Vec<f64> =
        counts.iter().map(|&[outside, inside]| f64::from(inside) / f64::from(1.max(outside + inside))).collect();
    // The best is always kept, so that a lesion smaller than a supervoxel does not vanish.
    let certain = UNCERTAIN[1].min(overlaps.iter().copied().fold(f64::MIN_POSITIVE, f64::max));
    overlaps
        .into_iter()
        .map(|overlap| {
            if overlap >= certain {
                1.0
            } else if overlap < UNCERTAIN[0] {
                0.0
            } else {
                overlap
            }
        })
        .collect()
}

/// Contour `n` depends only on the image, the lesion, the seed and `n`.
pub fn contours(image: &Image, lesion: &Mask, count: u32, seed: u64) -> Vec<Mask> {
    let Some(region) = Region::new(lesion.size, image.spacing_mm, &lesion.inside) else {
        return vec![lesion.clone(); count as usize];
    };
    let coarsest = image.spacing_mm.into_iter().fold(0.0, f64::max);
    let surroundings = lesion.clone().dilated(((ROOM_MM / coarsest) as usize).max(1));
    let supervoxels = supervoxels::of(Image { values: scaled(image, &region), ..*image }, &surroundings);
    let chances = chances(&supervoxels, lesion);
    let draw = |contour: u32| {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(contour.into());
        let kept: Vec<bool> = chances.iter().map(|&chance| random.random::<f64>() < chance).collect();
        Mask { size: lesion.size, inside: supervoxels.iter().map(|&number| kept[number as usize]).collect() }
            .dilated(1)
            .eroded(1)
    };
    (0..count).map(draw).collect()
}
