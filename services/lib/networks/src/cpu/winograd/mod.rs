//! Convolution at a stride of one with a fraction of the multiplications: tiles of the input are transformed along
//! their height and width, multiplied point by point, and transformed back. A kernel's depth counts as channels.

mod toom_cook;
mod transforms;

use std::cell::Cell;

use rayon::prelude::*;
use toom_cook::kernel_factor;
use transforms::{Band, Step, Tiles};

use super::product::{Finish, Left, Panels, Product, in_turn};
use super::{LANES, vectorised};
use crate::geometry::{Grid, Window};

/// In a band whose part of the weights' gradient is added at once.
const GRADIENT_TILES: usize = 128;

/// One size of tile.
#[derive(Clone, Copy)]
pub struct Tiling {
    /// Points along the height and the width.
    size: [usize; 2],
    run: fn(Band, Step),
}

/// The transformed weights at each point of a tile.
pub struct Winograd(Tiling, Vec<Panels>);

/// The sum of some equally long slices, each times its factor.
fn combined<'a>(terms: impl Iterator<Item = (f64, &'a [f32])>) -> Vec<f32> {
    const AT_ONCE: usize = 1_024;
    let terms =
        Vec::from_iter(terms.filter(|(factor, _)| *factor != 0.0).map(|(factor, values)| (factor as f32, values)));
    let mut all = Vec::with_capacity(terms[0].1.len());
    vectorised!(for first in (0..terms[0].1.len()).step_by(AT_ONCE) {
        all.extend(terms[0].1[first..].iter().take(AT_ONCE).map(|value| terms[0].0 * value));
        for (factor, values) in &terms[1..] {
            for (sum, value) in all[first..].iter_mut().zip(&values[first..]) {
                *sum += factor * value;
            }
        }
    });
    all
}

/// An odd number of cache lines, or every point of a tile would fall in one set of the cache.
fn point_step(values: usize) -> usize {
    values | LANES
}

impl Tiling {
    fn of<const H: usize, const Y: usize, const W: usize, const X: usize>() -> Option<Self> {
        Some(Self { size: [H, W], run: |band, step| pulp::Arch::new().dispatch(Tiles::<H, Y, W, X>(band, step)) })
    }

    /// It does not depend on the input's size, so that neither does the rounding.
    pub fn suiting(window: &Window, inputs: usize, outputs: usize) -> Option<Self> {
        let is_plain = window.stride == [1; 3] && window.dilation == [1; 3];
        match window.kernel {
            _ if !is_plain || !inputs.is_multiple_of(LANES) || !outputs.is_multiple_of(LANES) => None,
            // Narrow layers are the early ones, whose images are large enough to fill large tiles.
            [1, 3, 3] if inputs <= 96 => Self::of::<8, 6, 8, 6>(),
            [_, 3, 3] => Self::of::<6, 4, 6, 4>(),
            [_, 5, 5] => Self::of::<8, 4, 8, 4>(),
            [_, 1, 3] => Self::of::<1, 1, 6, 4>(),
            [_, 3, 1] => Self::of::<6, 4, 1, 1>(),
            [_, 1, 7] => Self::of::<1, 1, 12, 6>(),
            [_, 7, 1] => Self::of::<12, 6, 1, 1>(),
            _ => None,
        }
    }

    /// Whole lines of about so many tiles each.
    fn bands<'a>(&self, grid: &'a Grid, tiles: usize) -> Vec<Band<'a>> {
        let [depth, height, width] = grid.output;
        let [down, across] = [0, 1].map(|axis| self.size[axis] + 1 - grid.window.kernel[axis + 1]);
        let (per_plane, per_line) = (height.div_ceil(down), width.div_ceil(across));
        let lines = grid.batch * depth * per_plane;
        let each = lines.div_ceil(lines.div_ceil(tiles.div_ceil(per_line)));
        let row = |line: usize| line / per_plane * height + line % per_plane * down;
        let band = |first: usize| {
            let end = lines.min(first + each);
            Band { grid, lines: first..end, rows: row(first)..row(end), tiles: (end - first) * per_line }
        };
        (0..lines).step_by(each).map(band).collect()
    }

    pub fn transformed(self, weights: &[f32], window: &Window, outputs: usize) -> Winograd {
        let ([depth, height, width], inputs) = (window.kernel, weights.len() / window.taps() / outputs);
        let tap = |y: usize, x: usize| {
            let row = |step: usize| ((step / inputs * height + y) * width + x) * inputs + step % inputs;
            Panels::of_rows(depth * inputs, outputs, |step| &weights[row(step) * outputs..]).values
        };
        let at_point = |axis: usize, point: usize, taps: &[Vec<f32>]| {
            combined(
                (0..taps.len()).map(|tap| (kernel_factor(self.size[axis], point, taps.len(), tap), &taps[tap][..])),
            )
        };
        let columns: Vec<Vec<Vec<f32>>> = (0..width).map(|x| (0..height).map(|y| tap(y, x)).collect()).collect();
        let line = |down: usize| {
            let taps = Vec::from_iter(columns.iter().map(|column| at_point(0, down, column)));
            (0..self.size[1]).map(move |across| Panels {
                values: at_point(1, across, &taps),
                depth: depth * inputs,
                width: outputs,
            })
        };
        Winograd(self, (0..self.size[0]).into_par_iter().flat_map_iter(line).collect())
    }

    /// The weights' gradient: that of the transformed weights, taken back through their transform.
    pub fn correlate(self, input: &[f32], pulls: &[f32], grid: &Grid) -> Vec<f32> {
        let ([depth, height, width], outputs) = (grid.window.kernel, pulls.len() / grid.positions());
        let (inputs, points) = (depth * grid.channels, self.size[0] * self.size[1]);
        let (mut sums, places) = (vec![vec![0.0; inputs * outputs]; points], in_turn(inputs, outputs));
        let transform = |band: &Band| {
            let mut values = vec![0.0; points * point_step(band.tiles * inputs)];
            let mut rights = Vec::from_iter((0..points).map(|_| Panels::zeros(band.tiles, outputs)));
            (self.run)(band.clone(), Step::Inputs { input, points: &mut values });
            (self.run)(band.clone(), Step::Pulls { pulls, points: &mut rights });
            (values, in_turn(band.tiles, inputs), rights)
        };
        for bands in self.bands(grid, GRADIENT_TILES).chunks(rayon::current_num_threads()) {
            let transformed: Vec<_> = bands.par_iter().map(transform).collect();
            sums.par_iter_mut().enumerate().for_each(|(point, target)| {
                for (values, starts, rights) in &transformed {
                    let left = Left::Across { values: &values[point * (values.len() / points)..], starts };
                    Product { left, right: &rights[point], target, places: &places, finish: Finish::ADD }.run();
                }
            });
        }
        let factor = |axis: usize, point: usize, tap: usize| {
            kernel_factor(self.size[axis], point, grid.window.kernel[axis + 1], tap)
        };
        let column = |x: usize| {
            let line = |line: &[Vec<f32>]| {
                combined(line.iter().enumerate().map(|(across, sum)| (factor(1, across, x), &sum[..])))
            };
            sums.chunks(self.size[1]).map(line).collect()
        };
        let columns: Vec<Vec<Vec<f32>>> = (0..width).into_par_iter().map(column).collect();
        let tap = |[z, y, x]: [usize; 3]| {
            let plane = z * grid.channels * outputs..(z + 1) * grid.channels * outputs;
            combined(columns[x].iter().enumerate().map(|(down, line)| (factor(0, down, y), &line[plane.clone()])))
        };
        Vec::from_iter(crate::geometry::places([depth, height, width]).map(tap)).concat()
    }
}

impl Winograd {
    fn convolve(&self, band: Band, input: &[f32], finish: Finish, output: &mut [f32]) {
        thread_local!(static SCRATCH: Cell<Vec<f32>> = const { Cell::new(Vec::new()) });
        let (Self(Tiling { run, .. }, weights), mut scratch) = (self, SCRATCH.take());
        let widths = [weights[0].depth, weights[0].width];
        let [before, after] = widths.map(|width| point_step(band.tiles * width));
        let length = weights.len() * (before + after);
        scratch.resize(scratch.len().max(length + LANES), 0.0);
        let aligned = scratch.as_ptr().align_offset(LANES * size_of::<f32>());
        let (points, products) = scratch[aligned..][..length].split_at_mut(weights.len() * before);
        run(band.clone(), Step::Inputs { input, points });
        let [starts, places] = &widths.map(|width| in_turn(band.tiles, width));
        for ((right, values), target) in weights.iter().zip(points.chunks(before)).zip(products.chunks_mut(after)) {
            let left = Left::Gathered { values, starts, runs: &[0] };
            Product { left, right, target, places, finish: Finish::default() }.run();
        }
        run(band, Step::Outputs { products, finish, output });
        SCRATCH.set(scratch);
    }

    pub fn apply(&self, input: &[f32], grid: &Grid, finish: Finish, mut output: &mut [f32]) {
        let Panels { depth: inputs, width: outputs, .. } = self.1[0];
        // Few tiles stay in the cache, but large weights must be read for many at once.
        let bands = self.0.bands(grid, (inputs * outputs / 512).clamp(24, 192));
        let parts = bands
            .iter()
            .map(|band| output.split_off_mut(..band.rows.len() * grid.output[2] * outputs).unwrap_or_default());
        Vec::from_iter(parts)
            .into_par_iter()
            .zip(bands)
            .for_each(|(output, band)| self.convolve(band, input, finish, output));
    }
}
