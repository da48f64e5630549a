//! Stretches of one grey level: runs along a line (GLRLM) and 26-connected zones (GLSZM).

use std::ops::Range;

use rayon::prelude::*;

use crate::levels::offset;
use crate::size_matrix::{self, Cell};
use crate::{Levels, Named, mean_over_directions};

/// Whether any line in this direction holds two lesion voxels, adjacent or not. pyradiomics drops one that has none.
fn has_two_in_line(levels: &Levels, direction: usize) -> bool {
    let step = offset(direction);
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
        let (current, previous) = (&levels.grid[span.clone()], levels.before(span, step));
        let extend =
            |level: u16, previous: u16, so_far: u16| 1 + (so_far & u16::from(level == previous).wrapping_neg());
        if step == 1 {
            span.clone().for_each(|at| lengths[at] = extend(levels.grid[at], levels.grid[at - 1], lengths[at - 1]));
        } else {
            // Off the x axis a span's predecessors all lie before it, so this vectorises.
            let (earlier, here) = lengths.split_at_mut(span.start);
            let voxels = current.iter().zip(previous).zip(&earlier[span.start - step..]);
            here.iter_mut()
                .zip(voxels)
                .for_each(|(length, ((&level, &previous), &so_far))| *length = extend(level, previous, so_far));
        }
        for (&level, &length) in current.iter().zip(&lengths[span.clone()]) {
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
    // One buffer of lengths per thread, since fresh memory costs as much as a direction does.
    let share = steps.len() / rayon::current_num_threads();
    let kept =
        (0..steps.len()).into_par_iter().with_min_len(share).filter(|&direction| has_two_in_line(levels, direction));
    let in_direction = |lengths: &mut Vec<u16>, direction: usize| {
        size_matrix::statistics(&runs(levels, steps[direction], lengths), levels.voxels)
    };
    let directions: Vec<_> = kept.map_init(|| vec![0; levels.grid.len()], in_direction).collect();
    size_matrix::named(&size_matrix::RUNS, mean_over_directions(&directions))
}

/// For each voxel of a span, a bit for each direction in which the earlier neighbour has the same level.
fn equal_neighbours(levels: &Levels, span: &Range<usize>, steps: &[usize; 13], bits: &mut Vec<u16>) {
    bits.clear();
    bits.resize(span.len(), 0);
    for (direction, &step) in steps.iter().enumerate() {
        let pairs = levels.grid[span.clone()].iter().zip(levels.before(span, step));
        bits.iter_mut().zip(pairs).for_each(|(bits, (level, other))| *bits |= u16::from(level == other) << direction);
    }
}

/// For each set of earlier neighbours, enough of them to reach the rest: two that touch were joined already.
fn representatives() -> Vec<u16> {
    let touches = |a: usize, b: usize| offset(a).into_iter().zip(offset(b)).all(|(a, b)| a.abs_diff(b) <= 1);
    let touching: [u16; 13] = std::array::from_fn(|a| (0..13).map(|b| u16::from(touches(a, b)) << b).sum());
    let mut kept = vec![0; 1 << 13];
    for set in 1..kept.len() {
        let first = set.trailing_zeros() as usize;
        kept[set] = 1 << first | kept[set & !usize::from(touching[first])];
    }
    kept
}

/// Union-find in one pass over the lesion.
pub fn zone_features(levels: &Levels) -> Vec<Named> {
    let (steps, representatives) = (levels.directions(), representatives());
    let (mut zone_of, mut bits) = (vec![0_u32; levels.grid.len()], Vec::new());
    // Each provisional zone's parent, level and size.
    let mut zones: Vec<(u32, u16, u32)> = Vec::new();
    let root = |zones: &mut [(u32, u16, u32)], mut zone: u32| {
        while zones[zone as usize].0 != zone {
            zones[zone as usize].0 = zones[zones[zone as usize].0 as usize].0;
            zone = zones[zone as usize].0;
        }
        zone
    };
    for span in &levels.spans {
        equal_neighbours(levels, span, &steps, &mut bits);
        for (voxel, &equal) in span.clone().zip(&bits) {
            let (mut to_join, mut zone) = (representatives[equal as usize], zones.len() as u32);
            if to_join == 0 {
                zones.push((zone, levels.grid[voxel], 0));
            }
            while to_join != 0 {
                let other = root(&mut zones, zone_of[voxel - steps[to_join.trailing_zeros() as usize]]);
                if other != zone && (zone as usize) < zones.len() {
                    zones[zone.max(other) as usize].0 = zone.min(other);
                }
                (zone, to_join) = (zone.min(other), to_join & (to_join - 1));
            }
            zones[zone as usize].2 += 1;
            zone_of[voxel] = zone;
        }
    }
    // A parent is always older than its child, so one pass from the end gathers every size.
    let mut whole = Vec::new();
    while let Some((parent, level, size)) = zones.pop() {
        match zones.get_mut(parent as usize) {
            Some(parent) => parent.2 += size,
            None => whole.push((level, size)),
        }
    }
    whole.sort_unstable();
    let cell =
        |equal: &[(u16, u32)]| Cell { level: equal[0].0.into(), size: equal[0].1 as usize, count: equal.len() as u32 };
    let cells: Vec<Cell> = whole.chunk_by(|a, b| a == b).map(cell).collect();
    size_matrix::named(&size_matrix::ZONES, size_matrix::statistics(&cells, levels.voxels))
}
