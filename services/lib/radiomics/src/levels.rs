use std::ops::Range;

use crate::{MAX_GREY_LEVELS, Region, Unmeasurable};

/// The move along x, y and z to each of the 13 of the 26 neighbours that come later in storage.
pub fn offset(direction: usize) -> [isize; 3] {
    let neighbour = 14 + direction as isize;
    [neighbour % 3 - 1, neighbour / 3 % 3 - 1, neighbour / 9 - 1]
}

/// A lesion's grey levels in its tight box plus one voxel of margin, so that neighbours need no bounds checks.
pub struct Levels {
    pub size: [usize; 3],
    /// From 1 inside the lesion, 0 outside.
    pub grid: Vec<u16>,
    /// The unbroken stretches of lesion along x, in storage order.
    pub spans: Vec<Range<usize>>,
    /// Voxels per level; index 0 is unused.
    pub histogram: Vec<u32>,
    pub voxels: usize,
}

impl Levels {
    /// Bin edges are multiples of the width, counted from the lesion's lowest bin. IBSI counts from its lowest value.
    pub fn new(region: &Region, bin_width: f64) -> Result<Self, Unmeasurable> {
        let [width, height, _] = region.size;
        let mut stretches = Vec::new();
        for (row, inside) in region.inside.chunks(width.max(1)).enumerate() {
            let mut x = 0;
            for stretch in inside.chunk_by(|a, b| a == b) {
                if stretch[0] {
                    stretches.push(([x, row % height, row / height], stretch.len()));
                }
                x += stretch.len();
            }
        }
        let low = [0, 1, 2].map(|axis| stretches.iter().map(|(start, _)| start[axis]).min().unwrap_or(0));
        let size = [0, 1, 2].map(|axis| {
            let ends = stretches.iter().map(|(start, length)| start[axis] + if axis == 0 { *length } else { 1 });
            ends.max().unwrap_or(0) - low[axis] + 2
        });

        // `floor` is a library call on baseline x86-64.
        let bin = |value: f64| {
            let truncated = (value / bin_width) as i64 as f64;
            truncated - f64::from(truncated > value / bin_width)
        };
        let lowest = bin(region.values.iter().copied().reduce(f64::min).ok_or(Unmeasurable::Empty)?);
        let highest = bin(region.values.iter().copied().fold(f64::MIN, f64::max)) - lowest + 1.0;
        if !(1.0..=MAX_GREY_LEVELS as f64).contains(&highest) {
            return Err(Unmeasurable::TooManyGreyLevels);
        }

        let (mut grid, mut histogram) = (vec![0; size.iter().product()], vec![0; highest as usize + 1]);
        let mut values = region.values.iter();
        let fill = |([x, y, z], length): ([usize; 3], usize)| {
            let start = ((z - low[2] + 1) * size[1] + y - low[1] + 1) * size[0] + x - low[0] + 1;
            for (level, &value) in grid[start..start + length].iter_mut().zip(&mut values) {
                *level = (bin(value) - lowest) as u16 + 1;
                histogram[*level as usize] += 1;
            }
            start..start + length
        };
        let spans = stretches.into_iter().map(fill).collect();
        Ok(Self { size, grid, spans, histogram, voxels: region.values.len() })
    }

    pub fn highest(&self) -> usize {
        self.histogram.len() - 1
    }

    pub fn position(&self, index: usize) -> [usize; 3] {
        let row = index / self.size[0];
        [index % self.size[0], row % self.size[1], row / self.size[1]]
    }

    /// Each [`offset`] as a step in storage. The other 13 neighbours are their negatives.
    pub fn directions(&self) -> [usize; 13] {
        let [width, height, _] = self.size.map(|size| size as isize);
        std::array::from_fn(offset).map(|[x, y, z]| ((z * height + y) * width + x) as usize)
    }

    /// The levels one step before a span.
    pub fn before(&self, span: &Range<usize>, step: usize) -> &[u16] {
        &self.grid[span.start - step..span.end - step]
    }

    pub fn after(&self, span: &Range<usize>, step: usize) -> &[u16] {
        &self.grid[span.start + step..span.end + step]
    }
}
