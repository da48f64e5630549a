//! Where the new voxels lie along one axis. Their grid shares the scan's outer corner.

use std::ops::Range;

use crate::grid::Grid;

pub struct Axis {
    pub spacing_mm: f64,
    /// Each new voxel's centre, as a continuous index of the scan.
    pub positions: Vec<f64>,
    pub scan_voxels: usize,
}

impl Axis {
    pub fn unchanged(scan: &Grid, axis: usize, lesion: &Range<usize>, pad: usize) -> Self {
        let indices = lesion.start.saturating_sub(pad)..scan.size[axis].min(lesion.end + pad);
        Self {
            spacing_mm: scan.spacing_mm[axis],
            positions: indices.map(|index| index as f64).collect(),
            scan_voxels: scan.size[axis],
        }
    }

    /// Positions make pyradiomics' and ITK's round trip through patient coordinates, in their order of operations.
    /// At common spacings such as 2.5 mm a centre lies halfway between two slices, and the last bit picks the mask's.
    pub fn resampled(scan: &Grid, axis: usize, lesion: &Range<usize>, pad: usize, spacing_mm: f64) -> Self {
        let (old_mm, scan_voxels) = (scan.spacing_mm[axis], scan.size[axis]);
        let ratio = old_mm / spacing_mm;
        let first = ((lesion.start as f64 - 0.5) * ratio - pad as f64).floor().max(0.0);
        let last =
            ((lesion.end as f64 - 0.5) * ratio + pad as f64).ceil().min((scan_voxels as f64 * ratio).ceil() - 1.0);
        let count = last - first + 1.0;

        // ITK's rounding on an oblique axis comes from a matrix inverse, and is not reproduced.
        let origin = if scan.directions[(axis, axis)] == 1.0 { scan.origin[axis] } else { 0.0 };
        let new_origin = old_mm * (0.5 * (spacing_mm - old_mm) / old_mm + first / ratio) + origin;
        let at = |index: f64| (new_origin + spacing_mm * index - origin) * (1.0 / old_mm);
        // Along a row ITK interpolates between the two ends.
        let position = |index: f64| if axis == 0 { at(0.0) + index / count * (at(count) - at(0.0)) } else { at(index) };
        Self { spacing_mm, positions: (0..count as usize).map(|index| position(index as f64)).collect(), scan_voxels }
    }

    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// Halves go up.
    pub fn nearest(position: f64) -> usize {
        (position + 0.5) as usize
    }

    /// The last new voxel may lie beyond the scan, where the value is 0.
    pub fn is_in_scan(&self, position: f64) -> bool {
        position < self.scan_voxels as f64 - 0.5
    }

    /// Each new voxel's nearest old one, counted from the start of `bound`, if it lies within it.
    pub fn nearest_within(&self, bound: &Range<usize>) -> Vec<Option<usize>> {
        let within =
            |&position: &f64| bound.contains(&Self::nearest(position)).then(|| Self::nearest(position) - bound.start);
        self.positions.iter().map(within).collect()
    }

    pub fn trim_to(&mut self, bound: &Range<usize>) {
        self.positions.retain(|&position| bound.contains(&Self::nearest(position)));
    }

    /// The scan's voxels from the first position to the last, with a margin.
    pub fn covered(&self, margin: usize) -> Range<usize> {
        let (first, last) = (self.positions[0] as usize, self.positions[self.len() - 1].ceil() as usize);
        first.min(self.scan_voxels - 1).saturating_sub(margin)..self.scan_voxels.min(last + margin + 1)
    }
}
