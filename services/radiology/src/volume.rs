use std::sync::OnceLock;

use immunofuse_domain::Result;
use immunofuse_radiomics::Precision;

use crate::grid::Grid;
use crate::samples::Samples;

type Decode = Box<dyn Fn(usize) -> Result<Samples> + Send + Sync>;

enum Slices {
    Together(Samples),
    /// Each is decoded when first read: a lesion needs a fraction of a long series.
    OnDemand(Vec<OnceLock<Result<Samples>>>, Decode),
}

/// A scan or mask seen in LPS order, however it was stored, so that storage cannot change a feature.
pub struct Volume {
    pub grid: Grid,
    /// For each axis, the stored one and whether it is reversed.
    sources: [(usize, bool); 3],
    stored_size: [usize; 3],
    slices: Slices,
}

impl Volume {
    fn with(stored: &Grid, slices: Slices) -> Self {
        let (grid, sources) = stored.reoriented();
        Self { grid, sources, stored_size: stored.size, slices }
    }

    pub fn new(stored: &Grid, samples: Samples) -> Self {
        Self::with(stored, Slices::Together(samples))
    }

    pub fn on_demand(stored: &Grid, decode: Decode) -> Self {
        Self::with(stored, Slices::OnDemand((0..stored.size[2]).map(|_| OnceLock::new()).collect(), decode))
    }

    /// The samples that hold a voxel, and its place among them.
    fn locate(&self, index: [usize; 3]) -> Result<(&Samples, usize)> {
        let mut stored = [0; 3];
        for ((axis, reversed), index) in self.sources.into_iter().zip(index) {
            stored[axis] = if reversed { self.stored_size[axis] - 1 - index } else { index };
        }
        let ([x, y, z], [width, height, _]) = (stored, self.stored_size);
        match &self.slices {
            Slices::Together(samples) => Ok((samples, (z * height + y) * width + x)),
            Slices::OnDemand(slices, decode) => {
                Ok((slices[z].get_or_init(|| decode(z)).as_ref().map_err(Clone::clone)?, y * width + x))
            }
        }
    }

    /// Fills `values` along x from `start`, and says what precision they are stored in.
    pub fn row(&self, [x, y, z]: [usize; 3], values: &mut [f64]) -> Result<Precision> {
        let ((axis, reversed), [width, height, _]) = (self.sources[0], self.stored_size);
        let stride = [1, width, width * height][axis] as isize * if reversed { -1 } else { 1 };
        let crosses_slices = axis == 2 && matches!(self.slices, Slices::OnDemand(..));
        let (together, mut precision) = (if crosses_slices { 1 } else { values.len().max(1) }, Precision::Whole);
        for (x, values) in (x..).zip(values.chunks_mut(together)) {
            let (samples, first) = self.locate([x, y, z])?;
            samples.decode(first, stride, values);
            precision = precision.max(samples.precision);
        }
        Ok(precision)
    }

    /// Whether a row along x can be seen at a glance to be all zero.
    pub fn is_blank(&self, y: usize, z: usize) -> bool {
        let ((axis, reversed), width) = (self.sources[0], self.grid.size[0]);
        let lowest = [if reversed { width - 1 } else { 0 }, y, z];
        axis == 0 && self.locate(lowest).is_ok_and(|(samples, first)| samples.all_zero(first, width))
    }
}
