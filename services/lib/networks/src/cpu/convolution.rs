//! Convolution and its two gradients, each as products over the same patches.

use candle_core::Result;
use rayon::prelude::*;

use super::patches::Patches;
pub use super::product::Finish;
use super::product::{Left, Panels, Product, TILE_ROWS, in_turn};
use super::winograd::{Tiling, Winograd};
use crate::geometry::{Grid, Window};

/// Of the left side, which should stay in the second-level cache while each panel passes over it.
const CACHED_VALUES: usize = 48 << 10;
/// Positions that are added to the weights' gradient at a time.
const POSITIONS_AT_ONCE: usize = 256;
/// Positions whose pulls are packed at a time.
const POSITIONS_PACKED: usize = 64 * POSITIONS_AT_ONCE;
/// Rows of the weights' gradient in one thread's share.
const GRADIENT_ROWS: usize = 32 * TILE_ROWS;

fn rows_at_once(depth: usize) -> usize {
    (CACHED_VALUES / depth / TILE_ROWS).clamp(8, 64) * TILE_ROWS
}

/// Weights made ready for many inputs.
pub enum Filter {
    Direct(Panels),
    Winograd(Winograd),
}

impl Filter {
    pub fn new(weights: &[f32], window: &Window, outputs: usize) -> Self {
        match Tiling::suiting(window, weights.len() / window.taps() / outputs, outputs) {
            Some(tiling) => Self::Winograd(tiling.transformed(weights, window, outputs)),
            None => Self::Direct(Panels::new(weights, outputs)),
        }
    }

    pub fn apply(&self, input: &[f32], grid: &Grid, finish: Finish, output: &mut [f32]) {
        let right = match self {
            Self::Direct(panels) => panels,
            Self::Winograd(winograd) => return winograd.apply(input, grid, finish, output),
        };
        let (patches, rows) = (Patches::new(grid), rows_at_once(right.depth));
        let (values, places) = (&*patches.padded(input), in_turn(rows, right.width));
        output.par_chunks_mut(rows * right.width).enumerate().for_each(|(block, target)| {
            let starts = &patches.starts(block * rows..block * rows + target.len() / right.width);
            let left = Left::Gathered { values, starts, runs: &patches.runs };
            Product { left, right, target, places: &places[..starts.len()], finish }.run();
        });
    }
}

fn transpose(matrix: &[f32], width: usize, transposed: &mut [f32]) {
    const BLOCK: usize = 8;
    let height = matrix.len() / width;
    for (block, rows) in matrix.chunks(BLOCK * width).enumerate() {
        for (column, line) in transposed.chunks_mut(height).enumerate() {
            line[block * BLOCK..].iter_mut().zip(rows.chunks_exact(width)).for_each(|(to, row)| *to = row[column]);
        }
    }
}

/// The transposed convolution: each position adds its pulls, through the weights, to the patch that it saw.
pub fn spread(pulls: &[f32], weights: &[f32], grid: &Grid) -> Result<Vec<f32>> {
    let (outputs, window) = (weights.len() / grid.patch_length(), grid.window);
    let (mut input, mut turned) = (vec![0.0; grid.batch * grid.item_length()], vec![0.0; weights.len()]);
    let reach = window.reach();
    if Tiling::suiting(&window, outputs, grid.channels).is_some()
        && (0..3).all(|axis| window.padding[axis] <= reach[axis])
    {
        // At a stride of one it is a convolution by the mirrored kernel.
        let taps = weights.par_chunks(grid.channels * outputs).rev();
        turned.par_chunks_mut(grid.channels * outputs).zip(taps).for_each(|(to, tap)| transpose(tap, outputs, to));
        let mirrored = Window { padding: [0, 1, 2].map(|axis| reach[axis] - window.padding[axis]), ..window };
        let back = Grid::new(grid.output_shape(outputs).dims(), mirrored)?;
        Filter::new(&turned, &mirrored, grid.channels).apply(pulls, &back, Finish::default(), &mut input);
        return Ok(input);
    }
    let (patches, positions, rows) = (Patches::new(grid), grid.positions() / grid.batch, rows_at_once(outputs));
    let of_run = |(to, run): (&mut [f32], &[f32])| {
        transpose(run, outputs, to);
        Panels::new(to, patches.run_length)
    };
    let run_weights = patches.run_length * outputs;
    let rights: Vec<Panels> =
        turned.par_chunks_mut(run_weights).zip(weights.par_chunks(run_weights)).map(of_run).collect();
    let starts = in_turn(rows, outputs);
    input.par_chunks_mut(grid.item_length()).zip(pulls.par_chunks(positions * outputs)).for_each(|(item, pulls)| {
        let mut padded = vec![0.0; patches.item_step];
        for (block, values) in pulls.chunks(rows * outputs).enumerate() {
            let places = &patches.starts(block * rows..block * rows + values.len() / outputs);
            for (right, &offset) in rights.iter().zip(&patches.runs) {
                let left = Left::Gathered { values, starts: &starts, runs: &[0] };
                Product { left, right, target: &mut padded[offset..], places, finish: Finish::ADD }.run();
            }
        }
        let lines = item.chunks_mut(grid.input[2] * grid.channels);
        lines.zip(patches.lines()).for_each(|(line, place)| line.copy_from_slice(&padded[place]));
    });
    Ok(input)
}

/// The weights' gradient: the patches, transposed, times the pulls.
pub fn correlate(input: &[f32], pulls: &[f32], grid: &Grid) -> Vec<f32> {
    let (patches, outputs) = (Patches::new(grid), pulls.len() / grid.positions());
    if let Some(tiling) = Tiling::suiting(&grid.window, grid.channels, outputs) {
        return tiling.correlate(input, pulls, grid);
    }
    let (padded, places) = (patches.padded(input), in_turn(GRADIENT_ROWS, outputs));
    let mut gradient = vec![0.0; grid.patch_length() * outputs];
    for (round, pulls) in pulls.chunks(POSITIONS_PACKED * outputs).enumerate() {
        let pack = |(place, pulls): (usize, &[f32])| {
            let first = round * POSITIONS_PACKED + place * POSITIONS_AT_ONCE;
            (patches.starts(first..first + pulls.len() / outputs), Panels::new(pulls, outputs))
        };
        let packed: Vec<_> = pulls.par_chunks(POSITIONS_AT_ONCE * outputs).enumerate().map(pack).collect();
        gradient.par_chunks_mut(patches.run_length * outputs).zip(&patches.runs).for_each(|(run, offset)| {
            run.par_chunks_mut(GRADIENT_ROWS * outputs).enumerate().for_each(|(share, target)| {
                let (values, places) = (&padded[offset + share * GRADIENT_ROWS..], &places[..target.len() / outputs]);
                for (starts, right) in &packed {
                    Product { left: Left::Across { values, starts }, right, target, places, finish: Finish::ADD }.run();
                }
            });
        });
    }
    gradient
}
