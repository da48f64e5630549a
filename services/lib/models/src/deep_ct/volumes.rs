//! A chest as the networks take it, and the paper's augmentation.

use candle_core::{Device, Result, Tensor};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

pub const WINDOWS: usize = 3;
/// Of each kind of distortion.
const CHANCE: f64 = 0.25;

/// A cube of voxels from 0 to 1, slice by slice and row by row, with each voxel's windows together.
#[derive(Debug, Clone, PartialEq)]
pub struct Volume {
    pub side: usize,
    pub voxels: Vec<[f32; WINDOWS]>,
}

impl Volume {
    pub fn byte_count(side: usize) -> usize {
        2 * WINDOWS * side.pow(3)
    }

    /// From little-endian numbers of 16 bits. There are as many as fill the cube.
    pub fn from_bytes(bytes: &[u8], side: usize) -> Self {
        let share = |bytes: [u8; 2]| f32::from(u16::from_le_bytes(bytes)) / f32::from(u16::MAX);
        let voxels = bytes.as_chunks().0.as_chunks().0.iter().map(|voxel| voxel.map(share));
        Self { side, voxels: voxels.collect() }
    }

    fn resampled(&self, side: usize, voxel: impl Fn([usize; 3]) -> [f32; WINDOWS]) -> Self {
        let mut voxels = Vec::with_capacity(side.pow(3));
        (0..side * side).for_each(|row| voxels.extend((0..side).map(|x| voxel([row / side, row % side, x]))));
        Self { side, voxels }
    }

    fn at(&self, [z, y, x]: [usize; 3]) -> [f32; WINDOWS] {
        self.voxels[(z * self.side + y) * self.side + x]
    }

    /// A cube from anywhere within it.
    pub fn cropped(&self, side: usize, random: &mut ChaCha8Rng) -> Self {
        let corner = [(); 3].map(|()| random.random_range(0..=self.side - side));
        self.resampled(side, |[z, y, x]| self.at([corner[0] + z, corner[1] + y, corner[2] + x]))
    }

    /// About its middle, by linear interpolation along each axis in turn. The edge is repeated.
    fn zoomed(self, factor: f32) -> Self {
        let last = self.side - 1;
        let source = |at: usize| ((at as f32 - last as f32 / 2.0) / factor + last as f32 / 2.0).clamp(0.0, last as f32);
        let sources = Vec::from_iter((0..=last).map(source).map(|at| (at as usize, at.fract())));
        (0..3).fold(self, |volume, axis| {
            volume.resampled(volume.side, |mut place| {
                let (below, share) = sources[place[axis]];
                let [below, above] = [below, last.min(below + 1)].map(|at| {
                    place[axis] = at;
                    volume.at(place)
                });
                std::array::from_fn(|window| below[window] + share * (above[window] - below[window]))
            })
        })
    }

    /// Perhaps mirrored along each axis, turned about the body's, zoomed, and changed in contrast.
    pub fn distorted(mut self, random: &mut ChaCha8Rng) -> Self {
        let ([flips @ .., turns, zooms, brightens], last) =
            ([(); 6].map(|()| random.random_bool(CHANCE)), self.side - 1);
        if turns || flips.contains(&true) {
            self = self.resampled(self.side, |place| {
                let [z, y, x] = [0, 1, 2].map(|axis| if flips[axis] { last - place[axis] } else { place[axis] });
                self.at(if turns { [z, x, last - y] } else { [z, y, x] })
            });
        }
        if zooms {
            self = self.zoomed(random.random_range(0.9..1.1));
        }
        if brightens {
            let gain = random.random_range(0.9..1.1);
            self.voxels.as_flattened_mut().iter_mut().for_each(|value| *value = (*value * gain).min(1.0));
        }
        self
    }

    pub fn into_tensor(self) -> Result<Tensor> {
        Tensor::from_vec(self.voxels.into_flattened(), (self.side, self.side, self.side, WINDOWS), &Device::Cpu)
    }
}
