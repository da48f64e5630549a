//! Whole tiles to their points and back, a vector of channels at a time.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use super::toom_cook::{from_outputs, to_outputs, to_points};
use crate::cpu::product::{Finish, Panels};
use crate::geometry::Grid;

/// Some lines of tiles, among all of a batch's.
#[derive(Clone)]
pub struct Band<'a> {
    pub grid: &'a Grid,
    pub lines: Range<usize>,
    /// Those of the output that they make.
    pub rows: Range<usize>,
    pub tiles: usize,
}

/// A flat slice of points has an equal share for each, which holds the band's tiles in turn.
pub enum Step<'a> {
    Inputs {
        input: &'a [f32],
        points: &'a mut [f32],
    },
    /// `output` is the band's rows alone.
    Outputs {
        products: &'a [f32],
        finish: Finish<'a>,
        output: &'a mut [f32],
    },
    Pulls {
        pulls: &'a [f32],
        points: &'a mut [Panels],
    },
}

/// Tiles of `H` by `W` inputs that give `Y` by `X` outputs.
pub struct Tiles<'a, const H: usize, const Y: usize, const W: usize, const X: usize>(pub Band<'a>, pub Step<'a>);

impl Band<'_> {
    /// Each tile's plane among all of the batch's, and its top and left in the output.
    #[inline(always)]
    fn corners(&self, [down, across]: [usize; 2]) -> impl Iterator<Item = [usize; 3]> + use<> {
        let (per_plane, width) = (self.grid.output[1].div_ceil(down), self.grid.output[2]);
        self.lines.clone().flat_map(move |line| {
            (0..width).step_by(across).map(move |left| [line / per_plane, line % per_plane * down, left])
        })
    }
}

#[expect(clippy::needless_range_loop, reason = "a tile is read down its columns and written along its rows")]
impl<const H: usize, const Y: usize, const W: usize, const X: usize> Tiles<'_, H, Y, W, X> {
    #[inline(always)]
    fn inputs<S: Simd>(simd: S, band: &Band, input: &[S::f32s], points: &mut [S::f32s]) {
        let (grid, vectors, zero) = (band.grid, band.grid.channels / S::F32_LANES, simd.splat_f32s(0.0));
        let (zeros, step, mut place) = (vec![zero; vectors], points.len() / (H * W), 0);
        for [plane, top, left] in band.corners([Y, X]) {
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
                    for (down, row) in rows.iter().enumerate() {
                        let (row, target) = (to_points(simd, *row), &mut points[place + down * W * step..]);
                        (0..W).for_each(|across| target[across * step] = row[across]);
                    }
                    place += 1;
                }
            }
        }
    }

    #[inline(always)]
    fn outputs<S: Simd>(simd: S, band: &Band, products: &[S::f32s], finish: Finish, output: &mut [S::f32s]) {
        let ([_, height, width], zero, step) = (band.grid.output, simd.splat_f32s(0.0), products.len() / (H * W));
        let (vectors, biases) =
            (output.len() / (band.rows.len() * width), S::as_simd_f32s(finish.bias.unwrap_or_default()).0);
        for (tile, [plane, top, left]) in band.corners([Y, X]).enumerate() {
            for vector in 0..vectors {
                let (mut rows, bias) = ([[zero; W]; Y], biases.get(vector).copied().unwrap_or(zero));
                for across in 0..W {
                    let (mut column, products) = ([zero; H], &products[tile * vectors + vector + across * step..]);
                    (0..H).for_each(|down| column[down] = products[down * W * step]);
                    let column = to_outputs::<S, H, Y>(simd, column);
                    (0..Y).for_each(|down| rows[down][across] = column[down]);
                }
                for (down, row) in rows.iter().enumerate().take(height - top) {
                    let pixel = (plane * height + top + down - band.rows.start) * width + left;
                    let (row, target) = (to_outputs::<S, W, X>(simd, *row), &mut output[pixel * vectors + vector..]);
                    for across in 0..X {
                        if left + across < width {
                            finish.store(simd, row[across], bias, &mut target[across * vectors]);
                        }
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn pulls<S: Simd>(simd: S, band: &Band, pulls: &[S::f32s], points: &mut [Panels]) {
        let ([_, height, width], zero, vectors) =
            (band.grid.output, simd.splat_f32s(0.0), points[0].width / S::F32_LANES);
        let mut points = Vec::from_iter(points.iter_mut().map(|panels| S::as_mut_simd_f32s(&mut panels.values).0));
        for (tile, [plane, top, left]) in band.corners([Y, X]).enumerate() {
            for vector in 0..vectors {
                let mut rows = [[zero; X]; H];
                for across in 0..X.min(width - left) {
                    let (mut column, first) =
                        ([zero; Y], ((plane * height + top) * width + left + across) * vectors + vector);
                    for (down, pull) in column.iter_mut().enumerate() {
                        *pull = if top + down < height { pulls[first + down * width * vectors] } else { zero };
                    }
                    let column = from_outputs::<S, H, Y>(simd, column);
                    (0..H).for_each(|down| rows[down][across] = column[down]);
                }
                let place = (vector / 2 * band.tiles + tile) * 2 + vector % 2;
                for (row, points) in rows.iter().zip(points.as_chunks_mut::<W>().0) {
                    let row = from_outputs::<S, W, X>(simd, *row);
                    (0..W).for_each(|across| points[across][place] = row[across]);
                }
            }
        }
    }
}

impl<const H: usize, const Y: usize, const W: usize, const X: usize> WithSimd for Tiles<'_, H, Y, W, X> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (read, write) = (|values| S::as_simd_f32s(values).0, |values| S::as_mut_simd_f32s(values).0);
        match self.1 {
            Step::Inputs { input, points } => Self::inputs(simd, &self.0, read(input), write(points)),
            Step::Outputs { products, finish, output } => {
                Self::outputs(simd, &self.0, read(products), finish, write(output))
            }
            Step::Pulls { pulls, points } => Self::pulls(simd, &self.0, read(pulls), points),
        }
    }
}
