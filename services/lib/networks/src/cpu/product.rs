//! The matrix product under every convolution. Its left side is read where it lies, so no patch is ever copied, and
//! its right side is packed once. A general gemm would do both on each call.

use std::sync::LazyLock;

use immunofuse_lanes::{chunk, each};
use pulp::{Arch, Simd, WithSimd};

/// With two vectors to a row, their sums fill twelve of AVX2's sixteen registers.
pub const TILE_ROWS: usize = 6;

static PANEL_WIDTH: LazyLock<usize> = LazyLock::new(|| {
    struct Lanes;
    impl WithSimd for Lanes {
        type Output = usize;

        fn with_simd<S: Simd>(self, _: S) -> usize {
            S::F32_LANES
        }
    }
    2 * Arch::new().dispatch(Lanes)
});

/// A matrix cut into strips of columns two vectors wide. The last is filled with zeros.
pub struct Panels {
    pub values: Vec<f32>,
    pub depth: usize,
    pub width: usize,
}

impl Panels {
    pub fn zeros(depth: usize, width: usize) -> Self {
        Self { values: vec![0.0; depth * width.next_multiple_of(*PANEL_WIDTH)], depth, width }
    }

    /// `row` gives each of `depth` rows.
    pub fn of_rows<'a>(depth: usize, width: usize, row: impl Fn(usize) -> &'a [f32]) -> Self {
        let (strip, Self { mut values, .. }) = (*PANEL_WIDTH, Self::zeros(depth, width));
        for step in 0..depth {
            for (panel, part) in row(step)[..width].chunks(strip).enumerate() {
                values[(panel * depth + step) * strip..][..part.len()].copy_from_slice(part);
            }
        }
        Self { values, depth, width }
    }

    pub fn new(matrix: &[f32], width: usize) -> Self {
        Self::of_rows(matrix.len() / width, width, |step| &matrix[step * width..])
    }
}

pub enum Left<'a> {
    /// A row is `runs` of equal length, each at its offset from the row's start.
    Gathered { values: &'a [f32], starts: &'a [usize], runs: &'a [usize] },
    /// The transpose: each column is at its start, and holds the rows one after another.
    Across { values: &'a [f32], starts: &'a [usize] },
}

/// What is done to each sum as it is stored.
#[derive(Clone, Copy, Default)]
pub struct Finish<'a> {
    pub bias: Option<&'a [f32]>,
    /// To what the target holds.
    pub adds: bool,
    pub relu: bool,
}

impl Finish<'_> {
    pub const ADD: Self = Self { bias: None, adds: true, relu: false };

    #[inline(always)]
    pub fn store<S: Simd>(&self, simd: S, sum: S::f32s, bias: S::f32s, target: &mut S::f32s) {
        let sum = simd.add_f32s(sum, bias);
        let sum = if self.adds { simd.add_f32s(sum, *target) } else { sum };
        // In this order a NaN is kept.
        *target = if self.relu { simd.max_f32s(simd.splat_f32s(0.0), sum) } else { sum };
    }
}

pub struct Product<'a> {
    pub left: Left<'a>,
    pub right: &'a Panels,
    pub target: &'a mut [f32],
    /// Of each row in the target.
    pub places: &'a [usize],
    pub finish: Finish<'a>,
}

/// One row of a panel.
type Pair<S> = [<S as Simd>::f32s; 2];

#[inline(always)]
fn step<S: Simd, const R: usize>(simd: S, sums: &mut [Pair<S>; R], factors: [f32; R], pair: &Pair<S>) {
    for row in 0..R {
        let factor = simd.splat_f32s(factors[row]);
        sums[row] =
            [simd.mul_add_e_f32s(factor, pair[0], sums[row][0]), simd.mul_add_e_f32s(factor, pair[1], sums[row][1])];
    }
}

impl Product<'_> {
    pub fn run(self) {
        Arch::new().dispatch(self);
    }

    /// Gives the row after the tile.
    #[inline(always)]
    fn tile<S: Simd, const R: usize>(
        &mut self,
        simd: S,
        first: usize,
        (column, panel, bias): (usize, &[Pair<S>], Pair<S>),
    ) -> usize {
        let mut sums = [[simd.splat_f32s(0.0); 2]; R];
        match self.left {
            Left::Gathered { values, starts, runs } => {
                let starts: &[usize; R] = chunk(starts, first);
                for (offset, panel) in runs.iter().zip(panel.chunks_exact(panel.len() / runs.len())) {
                    let rows: [&[f32]; R] = each(|row| &values[starts[row] + offset..][..panel.len()]);
                    for (at, pair) in panel.iter().enumerate() {
                        step(simd, &mut sums, each(|row| rows[row][at]), pair);
                    }
                }
            }
            Left::Across { values, starts } => {
                for (start, pair) in starts.iter().zip(panel) {
                    step(simd, &mut sums, *chunk(values, start + first), pair);
                }
            }
        }
        let (places, width): (&[usize; R], _) = (chunk(self.places, first), self.right.width - column);
        if width >= 2 * S::F32_LANES {
            for row in 0..R {
                let target = S::as_mut_simd_f32s(&mut self.target[places[row] + column..][..2 * S::F32_LANES]).0;
                self.finish.store(simd, sums[row][0], bias[0], &mut target[0]);
                self.finish.store(simd, sums[row][1], bias[1], &mut target[1]);
            }
        } else {
            for (sums, place) in sums.into_iter().zip(places) {
                for (half, part) in self.target[place + column..][..width].chunks_mut(S::F32_LANES).enumerate() {
                    let mut target = simd.partial_load_f32s(part);
                    self.finish.store(simd, sums[half], bias[half], &mut target);
                    simd.partial_store_f32s(part, target);
                }
            }
        }
        first + R
    }
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (right, biases) = (self.right, self.finish.bias.unwrap_or_default());
        let panels = S::as_simd_f32s(&right.values).0.as_chunks::<2>().0.chunks_exact(right.depth);
        for (column, panel) in (0..).step_by(2 * S::F32_LANES).zip(panels) {
            let from = |at: usize| biases.get(at..).unwrap_or_default();
            let bias = [simd.partial_load_f32s(from(column)), simd.partial_load_f32s(from(column + S::F32_LANES))];
            let (strip, mut row) = ((column, panel, bias), 0);
            while row < self.places.len() {
                row = match self.places.len() - row {
                    TILE_ROWS.. => self.tile::<S, TILE_ROWS>(simd, row, strip),
                    4.. => self.tile::<S, 4>(simd, row, strip),
                    2.. => self.tile::<S, 2>(simd, row, strip),
                    _ => self.tile::<S, 1>(simd, row, strip),
                };
            }
        }
    }
}

/// The starts of rows that lie one after another.
pub fn in_turn(rows: usize, length: usize) -> Vec<usize> {
    (0..rows).map(|row| row * length).collect()
}
