use std::ops::Range;

use crate::grid::Grid;
use crate::samples::Samples;

/// A box of voxel indices.
pub type Bounds = [Range<usize>; 3];

/// A scan or mask seen in LPS order, however it was stored, so that storage cannot change a feature.
pub struct Volume {
    pub grid: Grid,
    samples: Samples,
    first: usize,
    strides: [isize; 3],
}

impl Volume {
    pub fn new(stored: &Grid, samples: Samples) -> Self {
        let (grid, sources) = stored.reoriented();
        let stored_strides = [1, stored.size[0], stored.size[0] * stored.size[1]];
        let reversed = sources.iter().filter(|(_, reversed)| *reversed);
        Self {
            first: reversed.map(|&(old, _)| (stored.size[old] - 1) * stored_strides[old]).sum(),
            strides: sources.map(|(old, reversed)| stored_strides[old] as isize * if reversed { -1 } else { 1 }),
            grid,
            samples,
        }
    }

    fn place(&self, index: [usize; 3]) -> usize {
        self.first.wrapping_add_signed((0..3).map(|axis| index[axis] as isize * self.strides[axis]).sum())
    }

    /// Fills `values` along x from `start`.
    pub fn row(&self, start: [usize; 3], values: &mut [f64]) {
        self.samples.decode(self.place(start), self.strides[0], values);
    }

    /// The values in a box, x fastest.
    pub fn crop(&self, [xs, ys, zs]: &Bounds) -> Vec<f64> {
        let mut values = vec![0.0; xs.len() * ys.len() * zs.len()];
        for (row, values) in values.chunks_mut(xs.len()).enumerate() {
            self.row([xs.start, ys.start + row % ys.len(), zs.start + row / ys.len()], values);
        }
        values
    }

    /// The `(y, z)` of every row along x, less those that can be seen at a glance to be all zero.
    pub fn occupied_rows(&self) -> impl Iterator<Item = (usize, usize)> {
        let [width, height, depth] = self.grid.size;
        (0..depth).flat_map(move |z| (0..height).map(move |y| (y, z))).filter(move |&(y, z)| {
            let lowest = self.place([0, y, z]).min(self.place([width - 1, y, z]));
            self.strides[0].abs() != 1 || !self.samples.all_zero(lowest, width)
        })
    }

    /// Air, lung and fat are negative in Hounsfield units, so any real scan has some.
    pub fn has_negative_value(&self) -> bool {
        let mut values = vec![0.0; self.grid.size[0]];
        self.occupied_rows().any(|(y, z)| {
            self.row([0, y, z], &mut values);
            values.iter().any(|&value| value < 0.0)
        })
    }
}
