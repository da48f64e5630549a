//! Features of each voxel's 26 neighbours: dependence (GLDM) and grey-tone difference (NGTDM).

use multiversion::multiversion;

use super::size_matrix;
use crate::Levels;
use crate::counts::Counts;
use crate::region::BLOCK;
use immunofuse_lanes::{chunk, chunk_mut, each};

pub const TONE_NAMES: [&str; 5] = ["Busyness", "Coarseness", "Complexity", "Contrast", "Strength"];
/// From 0 to 26.
const NEIGHBOURS: usize = 27;

pub struct Neighbourhoods {
    /// For each cell, a bit for each direction in which the earlier neighbour has the same level.
    pub equal_earlier: Vec<u16>,
    /// Voxels by level and number of equal neighbours.
    dependence: Counts<u32>,
    /// By level and number of neighbours in the lesion: the distance from their mean level, times that number.
    differences: Counts<u64>,
}

#[multiversion(targets = "simd")]
pub fn survey(levels: &Levels) -> Neighbourhoods {
    let (grid, steps, cells) = (&levels.grid[..], levels.region.steps(), levels.histogram.len() * NEIGHBOURS);
    let (mut equal_earlier, voxels) = (vec![0; grid.len()], levels.region.voxels);
    let (mut dependence, mut differences) = (Counts::new(cells, voxels), Counts::new(cells, voxels));
    for &block in &levels.region.blocks {
        let centre: &[u16; BLOCK] = chunk(grid, block);
        let [mut bits, mut equal, mut inside, mut sums] = [[0_u16; BLOCK]; 4];
        for (direction, &step) in steps.iter().enumerate() {
            let (before, after): (&[u16; BLOCK], &[u16; BLOCK]) =
                (chunk(grid, block - step), chunk(grid, block + step));
            bits = each(|x| bits[x] | if before[x] == centre[x] { 1 << direction } else { 0 });
            equal = each(|x| equal[x] + u16::from(before[x] == centre[x]) + u16::from(after[x] == centre[x]));
            inside = each(|x| inside[x] + before[x].min(1) + after[x].min(1));
            sums = each(|x| sums[x] + before[x] + after[x]);
        }
        *chunk_mut(&mut equal_earlier, block) = bits;
        let gaps: [u16; BLOCK] = each(|x| (centre[x] * inside[x]).abs_diff(sums[x]));
        // Level 0 collects the cells outside the lesion, which spares a branch.
        dependence.add(each(|x| (centre[x] * NEIGHBOURS as u16 + equal[x]).into()), |_| 1);
        let gaps = std::hint::black_box(&gaps);
        differences.add(each(|x| (centre[x] * NEIGHBOURS as u16 + inside[x]).into()), |x| gaps[x].into());
    }
    dependence.gather();
    differences.gather();
    Neighbourhoods { equal_earlier, dependence, differences }
}

impl Neighbourhoods {
    /// A dependence count includes the centre.
    pub fn dependence(&self, levels: &Levels) -> [f64; 16] {
        let by_level = self.dependence.totals().chunks(NEIGHBOURS).enumerate().skip(1);
        let cells: Vec<_> = by_level.flat_map(|(level, counts)| size_matrix::occupied(level, counts)).collect();
        size_matrix::statistics(&cells, levels.region.voxels)
    }

    pub fn tone(&self, levels: &Levels) -> [f64; 5] {
        let of_level = |sums: &[u64]| (1..NEIGHBOURS).map(|inside| sums[inside] as f64 / inside as f64).sum();
        tone_difference(levels, &self.differences.totals().chunks(NEIGHBOURS).map(of_level).collect::<Vec<f64>>())
    }
}

/// Amadasun and King's five features. A flat lesion gets pyradiomics' constants.
fn tone_difference(levels: &Levels, differences: &[f64]) -> [f64; 5] {
    let voxels = levels.region.voxels as f64;
    let present = levels.histogram.iter().zip(differences).enumerate().filter(|(_, (count, _))| **count > 0);
    let tones: Vec<[f64; 3]> =
        present.map(|(level, (&count, &s))| [level as f64, f64::from(count) / voxels, s]).collect();
    // Each is a sum over ordered pairs of a symmetric term.
    let [mut activity, mut complexity, mut contrast, mut strength] = [0.0; 4];
    for (place, &[i, p, s]) in tones.iter().enumerate() {
        for &[j, q, t] in &tones[..place] {
            activity += 2.0 * (i * p - j * q).abs();
            complexity += 2.0 * (i - j) * (p * s + q * t) / (p + q);
            contrast += 2.0 * p * q * (i - j).powi(2);
            strength += 2.0 * (p + q) * (i - j).powi(2);
        }
    }
    let ratio = |above: f64, below: f64| if below == 0.0 { 0.0 } else { above / below };
    let (weighted, total): (f64, f64) = (tones.iter().map(|[_, p, s]| p * s).sum(), tones.iter().map(|t| t[2]).sum());
    [
        ratio(weighted, activity),
        if weighted == 0.0 { 1e6 } else { 1.0 / weighted },
        complexity / voxels,
        ratio(contrast, (tones.len() * (tones.len() - 1)) as f64) * total / voxels,
        ratio(strength, total),
    ]
}
