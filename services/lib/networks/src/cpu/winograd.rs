//! Convolution at a stride of one with a quarter to a half of the multiplications: tiles of the input are transformed
//! along their height and width, multiplied point by point, and transformed back. A kernel's depth counts as channels.

use std::cell::Cell;

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::product::{Finish, Left, Panels, Product, in_turn};
use super::toom_cook::{kernel_factor, to_outputs, to_points};
use super::vectorised;
use crate::geometry::{Grid, Window};

/// Channels are a multiple of the widest vector.
const LANES: usize = 16;

/// The transformed weights at each point of a tile.
pub struct Winograd {
    points: Vec<Panels>,
    /// Along the height and the width.
    size: [usize; 2],
    run: fn(Band),
}

/// Some lines of tiles, with the output that they make.
struct Band<'a> {
    points: &'a [Panels],
    input: &'a [f32],
    grid: &'a Grid,
    /// For each line: its plane among all of the batch's, and its top in the output.
    lines: &'a [[usize; 2]],
    finish: Finish<'a>,
    output: &'a mut [f32],
}

/// Tiles of `H` by `W` inputs that give `Y` by `X` outputs.
struct Tiles<'a, const H: usize, const Y: usize, const W: usize, const X: usize>(Band<'a>);

fn tiling<const H: usize, const Y: usize, const W: usize, const X: usize>() -> ([usize; 2], fn(Band)) {
    ([H, W], |band| Arch::new().dispatch(Tiles::<H, Y, W, X>(band)))
}

/// It does not depend on the input's size, so that neither does the rounding.
fn tiling_for(window: &Window, inputs: usize, outputs: usize) -> Option<([usize; 2], fn(Band))> {
    let is_plain = window.stride == [1; 3] && window.dilation == [1; 3];
    match window.kernel {
        _ if !is_plain || !inputs.is_multiple_of(LANES) || !outputs.is_multiple_of(LANES) => None,
        [_, 3, 3] => Some(tiling::<6, 4, 6, 4>()),
        [_, 5, 5] => Some(tiling::<8, 4, 8, 4>()),
        [_, 1, 3] => Some(tiling::<1, 1, 6, 4>()),
        [_, 3, 1] => Some(tiling::<6, 4, 1, 1>()),
        [_, 1, 7] => Some(tiling::<1, 1, 10, 4>()),
        [_, 7, 1] => Some(tiling::<10, 4, 1, 1>()),
        _ => None,
    }
}

/// The sum of some equally packed matrices, each times its factor for a point.
fn at_point(points: usize, own: usize, taps: &[Panels]) -> Panels {
    const AT_ONCE: usize = 1_024;
    let factors = Vec::from_iter((0..taps.len()).map(|tap| kernel_factor(points, own, taps.len(), tap) as f32));
    let mut values = vec![0.0; taps[0].values.len()];
    vectorised!(for (part, sums) in values.chunks_mut(AT_ONCE).enumerate() {
        for (tap, factor) in taps.iter().zip(&factors).filter(|(_, factor)| **factor != 0.0) {
            for (sum, weight) in sums.iter_mut().zip(&tap.values[part * AT_ONCE..]) {
                *sum += factor * weight;
            }
        }
    });
    Panels { values, ..taps[0] }
}

impl Winograd {
    pub fn suits(window: &Window, inputs: usize, outputs: usize) -> bool {
        tiling_for(window, inputs, outputs).is_some()
    }

    pub fn new(weights: &[f32], window: &Window, outputs: usize) -> Option<Self> {
        let ([depth, height, width], inputs) = (window.kernel, weights.len() / window.taps() / outputs);
        let (size, run) = tiling_for(window, inputs, outputs)?;
        let tap = |y: usize, x: usize| {
            let row = |step: usize| ((step / inputs * height + y) * width + x) * inputs + step % inputs;
            Panels::of_rows(depth * inputs, outputs, |step| &weights[row(step) * outputs..])
        };
        let columns: Vec<Vec<Panels>> = (0..width).map(|x| (0..height).map(|y| tap(y, x)).collect()).collect();
        let line = |down: usize| {
            let taps = Vec::from_iter(columns.iter().map(|column| at_point(size[0], down, column)));
            (0..size[1]).map(move |across| at_point(size[1], across, &taps))
        };
        Some(Self { points: (0..size[0]).into_par_iter().flat_map_iter(line).collect(), size, run })
    }

    pub fn apply(&self, input: &[f32], grid: &Grid, finish: Finish, mut output: &mut [f32]) {
        let ([depth, height, width], Panels { depth: inputs, width: outputs, .. }) = (grid.output, &self.points[0]);
        let [down, across] = [0, 1].map(|axis| self.size[axis] + 1 - grid.window.kernel[axis + 1]);
        let tops = |plane: usize| (0..height).step_by(down).map(move |top| [plane, top]);
        let lines = Vec::from_iter((0..grid.batch * depth).flat_map(tops));
        // Few tiles stay in the cache, but large weights must be read for many at once.
        let tiles = (inputs * outputs / 512).clamp(36, 192);
        let bands = lines.len().div_ceil(tiles.div_ceil(width.div_ceil(across)));
        let band = |lines| {
            let rows: usize = <[_]>::iter(lines).map(|[_, top]: &[usize; 2]| down.min(height - top)).sum();
            let output = output.split_off_mut(..rows * width * outputs).unwrap_or_default();
            Band { points: &self.points, input, grid, lines, finish, output }
        };
        Vec::from_iter(lines.chunks(lines.len().div_ceil(bands)).map(band)).into_par_iter().for_each(self.run);
    }
}

impl<const H: usize, const Y: usize, const W: usize, const X: usize> Tiles<'_, H, Y, W, X> {
    /// `target` has the tiles of each point in turn, `step` vectors apart.
    #[inline(always)]
    fn transform<S: Simd>(&self, simd: S, target: &mut [S::f32s], step: usize) {
        let Band { input, grid, lines, .. } = self.0;
        let (input, vectors, zero) = (S::as_simd_f32s(input).0, grid.channels / S::F32_LANES, simd.splat_f32s(0.0));
        let (zeros, mut place) = (vec![zero; vectors], 0);
        for &[plane, top] in lines {
            for left in (0..grid.output[2]).step_by(X) {
                for tap in 0..grid.window.kernel[0] {
                    let (z, mut pixels) = (grid.source(0, plane % grid.output[0], tap), [[&zeros[..]; H]; W]);
                    let plane = z.map(|z| plane / grid.output[0] * grid.input[0] + z);
                    for (across, column) in pixels.iter_mut().enumerate() {
                        let Some((plane, x)) = plane.zip(grid.source(2, left, across)) else { continue };
                        for (down, pixel) in column.iter_mut().enumerate() {
                            let Some(y) = grid.source(1, top, down) else { continue };
                            *pixel = &input[((plane * grid.input[1] + y) * grid.input[2] + x) * vectors..][..vectors];
                        }
                    }
                    for vector in 0..vectors {
                        let mut rows = [[zero; W]; H];
                        for across in 0..W {
                            let mut column = [zero; H];
                            (0..H).for_each(|down| column[down] = pixels[across][down][vector]);
                            let column = to_points(simd, column);
                            (0..H).for_each(|down| rows[down][across] = column[down]);
                        }
                        for (down, row) in rows.into_iter().enumerate() {
                            let (row, target) = (to_points(simd, row), &mut target[place + down * W * step..]);
                            (0..W).for_each(|across| target[across * step] = row[across]);
                        }
                        place += 1;
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn restore<S: Simd>(self, simd: S, products: &[S::f32s], step: usize) {
        let Band { points, grid, lines, finish, output, .. } = self.0;
        let ([_, height, width], vectors, zero) = (grid.output, points[0].width / S::F32_LANES, simd.splat_f32s(0.0));
        let (output, biases) = (S::as_mut_simd_f32s(output).0, S::as_simd_f32s(finish.bias.unwrap_or_default()).0);
        let (mut place, mut first_row) = (0, 0);
        for &[_, top] in lines {
            let rows_left = Y.min(height - top);
            for left in (0..width).step_by(X) {
                for vector in 0..vectors {
                    let (mut rows, bias) = ([[zero; W]; Y], biases.get(vector).copied().unwrap_or(zero));
                    for across in 0..W {
                        let (mut column, products) = ([zero; H], &products[place + across * step..]);
                        (0..H).for_each(|down| column[down] = products[down * W * step]);
                        let column = to_outputs::<S, H, Y>(simd, column);
                        (0..Y).for_each(|down| rows[down][across] = column[down]);
                    }
                    for (down, row) in rows.iter().enumerate().take(rows_left) {
                        let target = &mut output[((first_row + down) * width + left) * vectors + vector..];
                        let row = to_outputs::<S, W, X>(simd, *row);
                        for across in 0..X {
                            if left + across < width {
                                finish.store(simd, row[across], bias, &mut target[across * vectors]);
                            }
                        }
                    }
                    place += 1;
                }
            }
            first_row += rows_left;
        }
    }
}

impl<const H: usize, const Y: usize, const W: usize, const X: usize> WithSimd for Tiles<'_, H, Y, W, X> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        thread_local!(static SCRATCH: Cell<Vec<f32>> = const { Cell::new(Vec::new()) });
        let Band { points, grid, lines, .. } = self.0;
        let (tiles, widths) = (lines.len() * grid.output[2].div_ceil(X), [points[0].depth, points[0].width]);
        // An odd number of cache lines apart, or every point would fall in one set of the cache.
        let [before, after] = widths.map(|width| (tiles * width) | LANES);
        let mut scratch = SCRATCH.take();
        scratch.resize(scratch.len().max(H * W * (before + after) + LANES), 0.0);
        let aligned = scratch.as_ptr().align_offset(LANES * size_of::<f32>());
        let (transformed, products) = scratch[aligned..].split_at_mut(H * W * before);
        self.transform(simd, S::as_mut_simd_f32s(transformed).0, before / S::F32_LANES);
        let [starts, places] = &widths.map(|width| in_turn(tiles, width));
        for ((right, values), target) in points.iter().zip(transformed.chunks(before)).zip(products.chunks_mut(after)) {
            let left = Left::Gathered { values, starts, runs: &[0] };
            Product { left, right, target, places, finish: Finish::default() }.run();
        }
        self.restore(simd, S::as_simd_f32s(products).0, after / S::F32_LANES);
        SCRATCH.set(scratch);
    }
}
