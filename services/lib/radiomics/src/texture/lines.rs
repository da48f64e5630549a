//! Features along each of 13 directions: co-occurrence (GLCM) and run length (GLRLM).
//!
//! One count per voxel serves both. A voxel that differs from the one before it is counted under that one's level.
//! One that is the same is counted, in further columns, under the length that its run has reached.

use multiversion::multiversion;
use rayon::prelude::*;

use super::{mean_over_directions, size_matrix};
use crate::Levels;
use crate::counts::Counts;
use crate::glcm::{self, Pair};
use crate::region::{BLOCK, offset};
use immunofuse_lanes::{chunk, chunk_mut, each};

/// Kept between directions, since fresh memory costs as much as a direction does.
struct Tally {
    /// Each cell's column: the level before it, or `side` plus its run's length less 2.
    columns: Vec<u16>,
    /// A row of `width` per level. Row and column 0 collect what is outside the lesion, which spares a branch.
    counts: Counts<u32>,
    side: usize,
    width: usize,
}

/// In place of an `if`, which the compiler would keep as a branch for each lane.
#[inline(always)]
fn mask(condition: bool) -> u16 {
    u16::from(condition).wrapping_neg()
}

#[inline(always)]
fn column(level: u16, before: u16, its_column: u16, side: u16) -> u16 {
    let continues = mask((level == before) & (level > 0));
    (its_column + 1).max(side) & continues | before & !continues
}

/// Along x a run's length depends on the lane before, so it is found by doubling: a lane that continues over the last
/// `shift` lanes adds the stretch that ends there. `carried` is the column of the cell before the block.
#[inline(always)]
fn along_row(here: &[u16; BLOCK], before: &[u16; BLOCK], carried: u16, side: u16) -> [u16; BLOCK] {
    let mut continued: [u16; BLOCK] = each(|x| u16::from((here[x] == before[x]) & (here[x] > 0)));
    for shift in [1, 2, 4, 8] {
        let earlier: [u16; BLOCK] = each(|x| if x >= shift { continued[x - shift] } else { 0 });
        continued = each(|x| continued[x] + (earlier[x] & mask(continued[x] == shift as u16)));
    }
    let from_before = (carried + 1).max(side) - side;
    each(|x| {
        (side - 1 + continued[x] + (from_before & mask(continued[x] == x as u16 + 1))) & mask(continued[x] > 0)
            | before[x] & mask(continued[x] == 0)
    })
}

#[multiversion(targets = "simd")]
fn count(levels: &Levels, step: usize, tally: &mut Tally) {
    let (grid, columns, counts) = (&levels.grid[..], &mut tally.columns[..], &mut tally.counts);
    let (side, width) = (tally.side as u16, tally.width as u32);
    counts.clear();
    for &block in &levels.region.blocks {
        let (here, before): (&[u16; BLOCK], &[u16; BLOCK]) = (chunk(grid, block), chunk(grid, block - step));
        let found: [u16; BLOCK] = if step == 1 {
            along_row(here, before, columns[block - 1], side)
        } else {
            let earlier: &[u16; BLOCK] = chunk(columns, block - step);
            each(|x| column(here[x], before[x], earlier[x], side))
        };
        *chunk_mut(columns, block) = found;
        counts.add(each(|x| u32::from(here[x]) * width + u32::from(found[x])), |_| 1);
    }
    counts.gather();
}

/// Whether any line in this direction holds two lesion voxels, adjacent or not. pyradiomics drops one that has none.
fn has_two_in_line(levels: &Levels, direction: usize) -> bool {
    let (region, step) = (levels.region, offset(direction));
    let in_box = |at: &[usize; 3]| (0..3).all(|axis| at[axis] < region.size[axis]);
    let next = |at: &[usize; 3]| Some([0, 1, 2].map(|axis| at[axis].wrapping_add_signed(step[axis]))).filter(in_box);
    region.spans.iter().flat_map(|span| span.cells.clone()).any(|cell| {
        let mut line = std::iter::successors(next(&region.position(cell)), next);
        line.any(|[x, y, z]| levels.grid[(z * region.size[1] + y) * region.size[0] + x] > 0)
    })
}

impl Tally {
    fn new(levels: &Levels) -> Self {
        let side = levels.highest() + 1;
        let width = side + levels.region.size.into_iter().max().unwrap_or(0);
        Self {
            columns: vec![0; levels.grid.len()],
            counts: Counts::new(side * width, levels.region.voxels),
            side,
            width,
        }
    }

    /// How many runs of a level reach each length from 2.
    fn reached(&self, level: usize) -> impl Iterator<Item = u32> {
        self.counts.totals()[level * self.width + self.side..(level + 1) * self.width]
            .iter()
            .copied()
            .take_while(|&n| n > 0)
    }

    fn pairs(&self, present: &[usize]) -> Vec<Pair> {
        let mut pairs = Vec::new();
        for (place, &low) in present.iter().enumerate() {
            let mut kept = pairs.len();
            pairs.resize(kept + present.len() - place, Pair { low, high: low, count: self.reached(low).sum() });
            kept += usize::from(pairs[kept].count > 0);
            for &high in &present[place + 1..] {
                let count =
                    self.counts.totals()[low * self.width + high] + self.counts.totals()[high * self.width + low];
                pairs[kept] = Pair { low, high, count };
                kept += usize::from(count > 0);
            }
            pairs.truncate(kept);
        }
        pairs
    }

    fn runs(&self, present: &[usize], histogram: &[u32]) -> Vec<size_matrix::Cell> {
        let mut cells = Vec::new();
        for &level in present {
            let mut at_least = histogram[level] - self.reached(level).sum::<u32>();
            for (size, longer) in (1..).zip(self.reached(level).chain([0])) {
                cells.extend((at_least > longer).then(|| size_matrix::Cell { level, size, count: at_least - longer }));
                at_least = longer;
            }
        }
        cells
    }
}

/// Features are taken per direction and then averaged.
pub fn features(levels: &Levels) -> (glcm::Features, [f64; 16]) {
    let present: Vec<usize> = (1..=levels.highest()).filter(|&level| levels.histogram[level] > 0).collect();
    let in_direction = |tally: &mut Tally, (direction, step): (usize, usize)| {
        count(levels, step, tally);
        let pairs = glcm::of_pairs(&tally.pairs(&present), levels.highest(), levels.is_flat());
        let runs = || size_matrix::statistics(&tally.runs(&present, &levels.histogram), levels.region.voxels);
        (pairs, (pairs.is_some() || has_two_in_line(levels, direction)).then(runs))
    };
    let steps = levels.region.steps().into_par_iter().enumerate().with_min_len(13 / rayon::current_num_threads());
    let (pairs, runs): (Vec<_>, Vec<_>) = steps.map_init(|| Tally::new(levels), in_direction).unzip();
    (mean_over_directions(pairs.iter().flatten()), mean_over_directions(runs.iter().flatten()))
}
