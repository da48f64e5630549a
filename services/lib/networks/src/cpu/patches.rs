//! The values under a window as offsets into a padded batch, which is how a product reads them without copying.

use std::borrow::Cow;
use std::ops::Range;

use crate::geometry::{Axes, Grid, places};

pub struct Patches {
    grid: Grid,
    /// From one item to the next, and along each axis.
    pub item_step: usize,
    steps: Axes,
    /// The offset of each stretch of a patch that is contiguous, and their length.
    pub runs: Vec<usize>,
    pub run_length: usize,
}

impl Patches {
    pub fn new(grid: &Grid) -> Self {
        let (window, channels) = (grid.window, grid.channels);
        let [depth, height, width] = [0, 1, 2].map(|axis| grid.input[axis] + 2 * window.padding[axis]);
        let steps = [height * width * channels, width * channels, channels];
        let joined = if window.dilation[2] == 1 { window.kernel[2] } else { 1 };
        let offset = |tap: Axes| (0..3).map(|axis| tap[axis] * window.dilation[axis] * steps[axis]).sum();
        let runs = places(window.kernel).step_by(joined).map(offset).collect();
        Self { grid: *grid, item_step: depth * steps[0], steps, runs, run_length: joined * channels }
    }

    /// Of the patch at each of these positions.
    pub fn starts(&self, positions: Range<usize>) -> Vec<usize> {
        let ([depth, height, width], mut starts) = (self.grid.output, Vec::with_capacity(positions.len()));
        let [per_z, per_y, per_x] = [0, 1, 2].map(|axis| self.grid.window.stride[axis] * self.steps[axis]);
        for line in positions.start / width..positions.end.div_ceil(width) {
            let (item, z, y) = (line / (depth * height), line / height % depth, line % height);
            let xs = positions.start.saturating_sub(line * width)..width.min(positions.end - line * width);
            starts.extend(xs.map(|x| item * self.item_step + z * per_z + y * per_y + x * per_x));
        }
        starts
    }

    /// Where each line of an item lies once it is padded.
    pub fn lines(&self) -> impl Iterator<Item = Range<usize>> {
        let ([depth, height, width], padding) = (self.grid.input, self.grid.window.padding);
        places([depth, height, 1]).map(move |at| {
            let start: usize = (0..3).map(|axis| (at[axis] + padding[axis]) * self.steps[axis]).sum();
            start..start + width * self.grid.channels
        })
    }

    pub fn padded<'a>(&self, batch: &'a [f32]) -> Cow<'a, [f32]> {
        if self.item_step == self.grid.item_length() {
            return batch.into();
        }
        let mut padded = Vec::with_capacity(self.grid.batch * self.item_step);
        for (item, values) in batch.chunks(self.grid.item_length()).enumerate() {
            for (place, line) in self.lines().zip(values.chunks(self.grid.input[2] * self.grid.channels)) {
                padded.resize(item * self.item_step + place.start, 0.0);
                padded.extend_from_slice(line);
            }
        }
        padded.resize(self.grid.batch * self.item_step, 0.0);
        padded.into()
    }
}
