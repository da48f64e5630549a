use std::ops::Range;
use std::sync::OnceLock;

use crate::Bounds;

/// Grey levels are compared this many at a time.
pub(crate) const BLOCK: usize = 16;

/// An unbroken stretch of lesion along x.
#[derive(Debug, Clone)]
pub(crate) struct Span {
    /// In the image.
    pub start: [usize; 3],
    /// In the region's own grid.
    pub cells: Range<usize>,
}

/// The move along x, y and z to each of the 13 of the 26 neighbours that come later in storage.
pub(crate) fn offset(direction: usize) -> [isize; 3] {
    let neighbour = 14 + direction as isize;
    [neighbour % 3 - 1, neighbour / 3 % 3 - 1, neighbour / 9 - 1]
}

/// Which voxels of an image are lesion, and what all its filtered images can share.
///
/// It has a grid of its own: its tight box with a margin, so that every voxel has neighbours to read.
pub struct Region {
    /// In the image.
    pub bounds: Bounds,
    pub voxels: usize,
    pub(crate) spacing_mm: [f64; 3],
    pub(crate) size: [usize; 3],
    /// In storage order.
    pub(crate) spans: Vec<Span>,
    /// The first cell of each of the disjoint blocks that cover the spans.
    pub(crate) blocks: Vec<usize>,
    /// The texture of an image with one grey level, as several filtered images have.
    pub(crate) flat_texture: OnceLock<Vec<f64>>,
}

impl Region {
    /// `None` if nothing is inside.
    pub fn new([width, height, _]: [usize; 3], spacing_mm: [f64; 3], inside: &[bool]) -> Option<Self> {
        let mut stretches = Vec::new();
        for (row, inside) in inside.chunks(width.max(1)).enumerate() {
            let mut x = 0;
            while let Some(gap) = inside[x..].iter().position(|&inside| inside) {
                let length = inside[x + gap..].iter().take_while(|&&inside| inside).count();
                stretches.push(([x + gap, row % height, row / height], length));
                x += gap + length;
            }
        }
        let extent = |axis: usize| {
            let ends = stretches.iter().map(|(start, length)| start[axis] + if axis == 0 { *length } else { 1 });
            Some(stretches.iter().map(|(start, _)| start[axis]).min()?..ends.max()?)
        };
        let bounds = [extent(0)?, extent(1)?, extent(2)?];
        let mut size = bounds.clone().map(|bound| bound.len() + 2);
        // No block may hold a cell together with its neighbour in the row before.
        size[0] = size[0].max(BLOCK + 1);

        let placed = |(start, length): ([usize; 3], usize)| {
            let [x, y, z] = [0, 1, 2].map(|axis| start[axis] - bounds[axis].start + 1);
            let first = (z * size[1] + y) * size[0] + x;
            Span { start, cells: first..first + length }
        };
        let spans: Vec<Span> = stretches.into_iter().map(placed).collect();
        let mut blocks = Vec::new();
        for span in &spans {
            let covered = blocks.last().map_or(0, |block| block + BLOCK);
            blocks.extend((span.cells.start.max(covered)..span.cells.end).step_by(BLOCK));
        }
        let voxels = spans.iter().map(|span| span.cells.len()).sum();
        Some(Self { bounds, voxels, spacing_mm, size, spans, blocks, flat_texture: OnceLock::new() })
    }

    pub fn voxel_mm3(&self) -> f64 {
        self.spacing_mm.iter().product()
    }

    pub fn is_clear_of_edges(&self, size: [usize; 3], margin: usize) -> bool {
        self.bounds.iter().zip(size).all(|(bound, size)| bound.start >= margin && bound.end + margin <= size)
    }

    /// Where the spans lie among the voxels of an image of this size.
    pub fn places(&self, [width, height, _]: [usize; 3]) -> impl Iterator<Item = Range<usize>> {
        self.spans.iter().map(move |Span { start: [x, y, z], cells }| {
            let first = (z * height + y) * width + x;
            first..first + cells.len()
        })
    }

    /// The region's voxels of an image of this size, in storage order.
    pub fn gather<T: Copy>(&self, size: [usize; 3], image: &[T]) -> Vec<T> {
        let mut values = Vec::with_capacity(self.voxels);
        self.places(size).for_each(|places| values.extend_from_slice(&image[places]));
        values
    }

    /// The spans of each slice that has any.
    pub(crate) fn slices(&self) -> impl Iterator<Item = &[Span]> {
        self.spans.chunk_by(|a, b| a.start[2] == b.start[2])
    }

    /// The length of a grid, with room for the last block to overrun.
    pub(crate) fn cells(&self) -> usize {
        self.size.iter().product::<usize>() + BLOCK
    }

    pub(crate) fn position(&self, cell: usize) -> [usize; 3] {
        let row = cell / self.size[0];
        [cell % self.size[0], row % self.size[1], row / self.size[1]]
    }

    /// Each [`offset`] as a step in the grid. The other 13 neighbours are their negatives.
    pub(crate) fn steps(&self) -> [usize; 13] {
        let [width, height, _] = self.size.map(|size| size as isize);
        std::array::from_fn(offset).map(|[x, y, z]| ((z * height + y) * width + x) as usize)
    }
}
