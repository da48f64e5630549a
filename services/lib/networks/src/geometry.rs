//! Where a sliding window lies on its input.

use candle_core::{Result, Shape, bail};

/// Depth, height and width.
pub type Axes = [usize; 3];

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Window {
    pub kernel: Axes,
    pub stride: Axes,
    pub padding: Axes,
    pub dilation: Axes,
}

impl Window {
    /// That of a dense layer.
    pub const POINT: Self = Self { kernel: [1; 3], stride: [1; 3], padding: [0; 3], dilation: [1; 3] };

    pub fn plane([height, width]: [usize; 2], stride: usize) -> Self {
        Self { kernel: [1, height, width], stride: [1, stride, stride], ..Self::POINT }
    }

    pub fn cube(side: usize, stride: usize) -> Self {
        Self { kernel: [side; 3], stride: [stride; 3], ..Self::POINT }
    }

    /// With the padding that centres it on each of its places.
    pub fn centred(self) -> Self {
        Self { padding: self.reach().map(|reach| reach / 2), ..self }
    }

    /// From its first tap to its last.
    pub(crate) fn reach(&self) -> Axes {
        [0, 1, 2].map(|axis| (self.kernel[axis] - 1) * self.dilation[axis])
    }

    pub(crate) fn taps(&self) -> usize {
        self.kernel.iter().product()
    }
}

/// Every place of a box, the last axis fastest.
pub fn places([depth, height, width]: Axes) -> impl Iterator<Item = Axes> + Clone {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [z, y, x])))
}

/// A window over a batch of a given size.
#[derive(Debug, Clone, Copy)]
pub struct Grid {
    pub window: Window,
    pub batch: usize,
    pub input: Axes,
    pub output: Axes,
    /// Of the input.
    pub channels: usize,
    axes: usize,
}

impl Grid {
    pub fn new(dims: &[usize], window: Window) -> Result<Self> {
        let (&[batch, ref spatial @ .., channels], 2..=5, false) = (dims, dims.len(), dims.contains(&0)) else {
            bail!("{dims:?} is not a batch with up to three axes and channels")
        };
        let (mut input, mut output, reach) = ([1; 3], [0; 3], window.reach());
        input[3 - spatial.len()..].copy_from_slice(spatial);
        for axis in 0..3 {
            let Some(room) = (input[axis] + 2 * window.padding[axis]).checked_sub(reach[axis] + 1) else {
                bail!("{dims:?} is smaller than {window:?}")
            };
            output[axis] = room / window.stride[axis] + 1;
        }
        Ok(Self { window, batch, input, output, channels, axes: spatial.len() })
    }

    fn shape(&self, size: Axes, channels: usize) -> Shape {
        [&[self.batch], &size[3 - self.axes..], &[channels]].concat().into()
    }

    pub fn input_shape(&self) -> Shape {
        self.shape(self.input, self.channels)
    }

    pub fn output_shape(&self, channels: usize) -> Shape {
        self.shape(self.output, channels)
    }

    /// The window's places over the whole batch.
    pub fn positions(&self) -> usize {
        self.batch * self.output.iter().product::<usize>()
    }

    /// The values in one item of the batch.
    pub fn item_length(&self) -> usize {
        self.channels * self.input.iter().product::<usize>()
    }

    /// The values under the window.
    pub fn patch_length(&self) -> usize {
        self.channels * self.window.taps()
    }

    /// Where a tap lies along one axis of the input, unless that is in the padding.
    #[inline(always)]
    pub fn source(&self, axis: usize, position: usize, tap: usize) -> Option<usize> {
        let Window { stride, padding, dilation, .. } = &self.window;
        (position * stride[axis] + tap * dilation[axis]).checked_sub(padding[axis]).filter(|at| *at < self.input[axis])
    }
}
