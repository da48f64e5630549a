//! Stretches of one grey level: runs along a line (GLRLM) and 26-connected zones (GLSZM).

use rayon::prelude::*;

use crate::size_matrix::{self, Cell};
use crate::{Levels, Named, mean_over_directions};

/// Whether any line in this direction holds two lesion voxels, adjacent or not. pyradiomics drops one that has none.
fn has_two_in_line(levels: &Levels, direction: usize) -> bool {
    let neighbour = 14 + direction as isize;
    let step = [neighbour % 3 - 1, neighbour / 3 % 3 - 1, neighbour / 9 - 1];
    let in_box = |at: &[usize; 3]| (0..3).all(|axis| at[axis] < levels.size[axis]);
    let next = |at: &[usize; 3]| Some([0, 1, 2].map(|axis| at[axis].wrapping_add_signed(step[axis]))).filter(in_box);
    levels.spans.iter().cloned().flatten().any(|voxel| {
        let mut line = std::iter::successors(next(&levels.position(voxel)), next);
        line.any(|[x, y, z]| levels.grid[(z * levels.size[1] + y) * levels.size[0] + x] > 0)
    })
}

fn runs(levels: &Levels, step: usize, lengths: &mut [u16]) -> Vec<Cell> {
    let sizes = levels.size.into_iter().max().unwrap_or(0);
    // Each voxel is counted at the length that its run has reached, so no branch waits for a run's end.
    let mut reached = vec![0_u32; (levels.highest() + 1) * sizes];
    for span in &levels.spans {
        let pairs = levels.grid[span.clone()].iter().zip(levels.before(span, step));
        for (voxel, (&level, &previous)) in span.clone().zip(pairs) {
            let length = 1 + u16::from(level == previous) * lengths[voxel - step];
            lengths[voxel] = length;
            reached[level as usize * sizes + length as usize] += 1;
        }
    }
    for by_length in reached.chunks_mut(sizes) {
        (1..sizes - 1).for_each(|length| by_length[length] -= by_length[length + 1]);
    }
    size_matrix::occupied(&reached, sizes)
}

pub fn run_features(levels: &Levels) -> Vec<Named> {
    let steps = levels.directions();
    let kept = (0..steps.len()).into_par_iter().filter(|&direction| has_two_in_line(levels, direction));
    let in_direction = |lengths: &mut Vec<u16>, direction: usize| {
        size_matrix::statistics(&runs(levels, steps[direction], lengths), levels.voxels)
    };
    let directions: Vec<_> = kept.map_init(|| vec![0; levels.grid.len()], in_direction).collect();
    size_matrix::named(&size_matrix::RUNS, mean_over_directions(&directions))
}

pub fn zone_features(levels: &Levels) -> Vec<Named> {
    let steps = levels.directions();
    let (mut unvisited, mut zones) = (levels.grid.clone(), Vec::new());
    // One spare place, because every neighbour is written and only a match advances the top.
    let mut stack = vec![0; levels.voxels + 1];
    for seed in levels.spans.iter().cloned().flatten() {
        let level = std::mem::take(&mut unvisited[seed]);
        if level == 0 {
            continue;
        }
        let (mut top, mut size) = (1, 0_u32);
        stack[0] = seed;
        while top > 0 {
            (top, size) = (top - 1, size + 1);
            let voxel = stack[top];
            for step in steps {
                for neighbour in [voxel - step, voxel + step] {
                    let found = unvisited[neighbour];
                    unvisited[neighbour] = if found == level { 0 } else { found };
                    stack[top] = neighbour;
                    top += usize::from(found == level);
                }
            }
        }
        zones.push((level, size));
    }
    zones.sort_unstable();
    let cell =
        |equal: &[(u16, u32)]| Cell { level: equal[0].0.into(), size: equal[0].1 as usize, count: equal.len() as u32 };
    let cells: Vec<Cell> = zones.chunk_by(|a, b| a == b).map(cell).collect();
    size_matrix::named(&size_matrix::ZONES, size_matrix::statistics(&cells, levels.voxels))
}
