//! Simple linear iterative clustering within a mask (Achanta et al., IEEE TPAMI 2012).

use immunofuse_radiomics::Image;
use multiversion::multiversion;
use rayon::prelude::*;

use crate::mask::{Mask, components};

const SUPERVOXEL_MM3: f64 = 100.0;
const LEAST_VOXELS: f64 = 20.0;
/// The difference in scaled value that counts as much as the distance between seeds.
const COMPACTNESS: f64 = 0.04;
const SMOOTHING_MM: f64 = 1.0;
/// What the method's authors found to be enough. The study allows up to 50.
const ROUNDS: usize = 10;
/// A row of a search window is read this many voxels at a time.
const LANES: usize = 16;

/// x, y and z in voxels, and the value over [`COMPACTNESS`].
type Centre = [f32; 4];

fn smooth(rows: &mut [f64], width: usize, sigma_voxels: f64) {
    let (reach, last) = ((3.0 * sigma_voxels).round() as isize, (rows.len() / width) as isize - 1);
    let weight = |offset: isize| (-0.5 * (offset as f64 / sigma_voxels).powi(2)).exp();
    let (total, old): (f64, _) = ((-reach..=reach).map(weight).sum(), rows.to_vec());
    let weights: Vec<(isize, f64)> = (-reach..=reach).map(|offset| (offset, weight(offset) / total)).collect();
    for (row, smoothed) in (0..).zip(rows.chunks_exact_mut(width)) {
        smoothed.fill(0.0);
        for (offset, weight) in &weights {
            let source = &old[(row + offset).clamp(0, last) as usize * width..];
            smoothed.iter_mut().zip(source).for_each(|(sum, value)| *sum += weight * value);
        }
    }
}

/// Gives each voxel of a slice the nearest centre within one step, numbered from 1. A voxel of NaN gets none.
#[multiversion(targets = "simd")]
fn assign(values: &[f32], width: usize, z: usize, centres: &[Centre], step: [f32; 3]) -> Vec<u32> {
    let values = [values, &[f32::NAN; LANES]].concat();
    let (mut nearest, mut numbers) = (vec![f32::MAX; values.len()], vec![0; values.len()]);
    for (number, centre) in (1..).zip(centres).filter(|(_, centre)| (z as f32 - centre[2]).abs() <= step[2]) {
        let squared = |axis: usize, index: f32| ((index - centre[axis]) / step[axis]).powi(2);
        let window = |axis: usize, size: usize| {
            (centre[axis] - step[axis]).ceil() as usize..size.min((centre[axis] + step[axis] + 1.0) as usize)
        };
        let xs = window(0, width);
        for first in xs.clone().step_by(LANES) {
            let mut along = [f32::NAN; LANES];
            along
                .iter_mut()
                .zip(first..xs.end)
                .for_each(|(along, x)| *along = squared(0, x as f32) + squared(2, z as f32));
            for y in window(1, (values.len() - LANES) / width) {
                let (at, down) = (y * width + first, squared(1, y as f32));
                let (values, nearest, numbers) =
                    (&values[at..at + LANES], &mut nearest[at..at + LANES], &mut numbers[at..at + LANES]);
                for lane in 0..LANES {
                    let distance = (values[lane] - centre[3]).powi(2) + along[lane] + down;
                    let is_nearer = distance < nearest[lane];
                    (nearest[lane], numbers[lane]) =
                        if is_nearer { (distance, number) } else { (nearest[lane], numbers[lane]) };
                }
            }
        }
    }
    numbers.truncate(numbers.len() - LANES);
    numbers
}

/// The mean of each numbered group of voxels. An empty group has none.
fn centres(values: &[f32], numbers: &[u32], [width, height, _]: [usize; 3]) -> Vec<Centre> {
    let mut sums = Vec::<[f64; 5]>::new();
    for (row, (values, numbers)) in values.chunks(width).zip(numbers.chunks(width)).enumerate() {
        let (y, z) = ((row % height) as f64, (row / height) as f64);
        for ((x, &value), &number) in (0..).zip(values).zip(numbers).filter(|(_, number)| **number > 0) {
            sums.resize(sums.len().max(number as usize), [0.0; 5]);
            let terms = [f64::from(x), y, z, value.into(), 1.0];
            sums[number as usize - 1].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
    }
    sums.into_iter()
        .filter(|sums| sums[4] > 0.0)
        .map(|sums| [0, 1, 2, 3].map(|part| (sums[part] / sums[4]) as f32))
        .collect()
}

/// Makes each supervoxel one piece. A piece under half the usual size joins one that it touches.
fn connected(numbers: &[u32], size: [usize; 3], least: usize) -> Vec<u32> {
    let (pieces, count) = components(numbers, size);
    let (mut sizes, mut joined) = (vec![0; count + 1], vec![0]);
    pieces.iter().for_each(|&piece| sizes[piece as usize] += 1);
    // Pieces are numbered in order of their first voxel, whose earlier neighbours are therefore settled.
    for (place, &piece) in pieces.iter().enumerate() {
        if piece as usize == joined.len() {
            let earlier = [(1, size[0]), (size[0], size[1]), (size[0] * size[1], size[2])].into_iter();
            let mut earlier =
                earlier.filter(|(step, length)| place / step % length > 0).map(|(step, _)| pieces[place - step]);
            let host = earlier.find(|&other| other > 0 && sizes[piece as usize] < least);
            joined.push(host.map_or(piece, |host| joined[host as usize]));
        }
    }
    pieces.into_iter().map(|piece| joined[piece as usize]).collect()
}

/// Each voxel's supervoxel, or 0 outside `within`. The image's values run from 0 to 1.
pub fn of(mut image: Image, within: &Mask) -> Vec<u32> {
    let (size, spacing_mm) = (image.size, image.spacing_mm);
    (0..3)
        .for_each(|axis| image.filter_along(axis, |rows, width| smooth(rows, width, SMOOTHING_MM / spacing_mm[axis])));
    let masked = |(value, &inside): (f64, &bool)| if inside { (value / COMPACTNESS) as f32 } else { f32::NAN };
    let values: Vec<f32> = image.values.into_iter().zip(&within.inside).map(masked).collect();

    let voxel_mm3: f64 = spacing_mm.iter().product();
    let volume_mm3 = SUPERVOXEL_MM3.max(LEAST_VOXELS * voxel_mm3);
    let step = spacing_mm.map(|spacing| (volume_mm3.cbrt() / spacing).max(1.0) as f32);
    let [xs, ys, zs] =
        [0, 1, 2].map(|axis| (0..size[axis]).map(|index| (index as f32 / step[axis]) as u32).collect::<Vec<_>>());
    // The seeds are the cells of a regular grid.
    let [across, down] = [&xs, &ys].map(|cells| cells[cells.len() - 1] + 1);
    let cells = zs
        .iter()
        .flat_map(|z| ys.iter().map(move |y| (z * down + y) * across))
        .flat_map(|row| xs.iter().map(move |x| row + x + 1));
    let mut numbers: Vec<u32> =
        cells.zip(&within.inside).map(|(cell, &inside)| if inside { cell } else { 0 }).collect();
    for _ in 0..ROUNDS {
        let centres = centres(&values, &numbers, size);
        let slices = values.par_chunks(size[0] * size[1]).zip(numbers.par_chunks_mut(size[0] * size[1])).enumerate();
        slices.for_each(|(z, (values, numbers))| numbers.copy_from_slice(&assign(values, size[0], z, &centres, step)));
    }
    // A voxel that every centre has moved away from becomes a piece to be joined.
    numbers
        .iter_mut()
        .zip(&within.inside)
        .filter(|(number, inside)| **inside && **number == 0)
        .for_each(|(number, _)| *number = u32::MAX);
    connected(&numbers, size, (volume_mm3 / voxel_mm3 / 2.0) as usize)
}
