//! Voxels stay as the file's bytes until a lesion's box is wanted: a whole chest as `f64` would be gigabytes.

use std::io::Read;

use immunofuse_domain::{Error, Result, refuse};
use immunofuse_radiomics::Precision;

/// 1,024 x 1,024 x 2,048 voxels of 16 bits.
const MAX_VOLUME_BYTES: usize = 1 << 32;
const MAX_AXIS_VOXELS: usize = 8_192;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SampleType {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
}

impl SampleType {
    fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }
}

pub struct Samples {
    /// Little-endian.
    bytes: Vec<u8>,
    kind: SampleType,
    slope: f64,
    intercept: f64,
    /// What ITK would hold the values in.
    pub precision: Precision,
}

pub fn check_size(size: [usize; 3], sample_bytes: usize) -> Result<usize> {
    if !size.iter().all(|voxels| (1..=MAX_AXIS_VOXELS).contains(voxels)) {
        refuse!("has a size of {size:?} voxels; each axis must have from 1 to {MAX_AXIS_VOXELS}");
    }
    match size.iter().product::<usize>() * sample_bytes {
        bytes if bytes > MAX_VOLUME_BYTES => {
            refuse!("holds more than the limit of {} GiB of voxels", MAX_VOLUME_BYTES >> 30)
        }
        bytes => Ok(bytes),
    }
}

impl Samples {
    pub fn new(bytes: Vec<u8>, kind: SampleType) -> Self {
        let precision = match kind {
            SampleType::F32 => Precision::Single,
            SampleType::F64 => Precision::Double,
            _ => Precision::Whole,
        };
        Self { bytes, kind, slope: 1.0, intercept: 0.0, precision }
    }

    /// `fractional` is the precision that whole samples take on if the scale is not in whole numbers.
    pub fn scaled(self, slope: f64, intercept: f64, fractional: Precision) -> Self {
        let promoted = self.precision == Precision::Whole && (slope.fract(), intercept.fract()) != (0.0, 0.0);
        Self { slope, intercept, precision: if promoted { fractional } else { self.precision }, ..self }
    }

    pub fn read(mut source: impl Read, size: [usize; 3], kind: SampleType, big_endian: bool) -> Result<Self> {
        let expected = check_size(size, kind.bytes())?;
        // Reserved pages cost nothing until they are written, so a header that overstates its size is harmless.
        let mut bytes = Vec::with_capacity(expected);
        let damaged = |error| Error::invalid(format!("is truncated or damaged: {error}"));
        source.by_ref().take(expected as u64).read_to_end(&mut bytes).map_err(damaged)?;
        if bytes.len() < expected {
            refuse!("is truncated: it has {} of the {expected} bytes of voxels that its header promises", bytes.len());
        }
        // Reading on makes a decompressor verify its checksum.
        source.take(1).read_to_end(&mut Vec::new()).map_err(damaged)?;
        if big_endian {
            bytes.chunks_exact_mut(kind.bytes()).for_each(<[u8]>::reverse);
        }
        Ok(Self::new(bytes, kind))
    }

    /// Whether `count` samples from `first` are all zero, at the speed of a memory scan.
    pub fn all_zero(&self, first: usize, count: usize) -> bool {
        let bytes = &self.bytes[first * self.kind.bytes()..][..count * self.kind.bytes()];
        self.intercept == 0.0 && bytes.iter().fold(0, |any, byte| any | byte) == 0
    }

    /// Fills `values` from every `stride`th sample, starting at `first`.
    pub fn decode(&self, first: usize, stride: isize, values: &mut [f64]) {
        macro_rules! decode {
            ($($variant:ident $number:ty),*) => {
                match self.kind {
                    $(SampleType::$variant => {
                        let samples = self.bytes.as_chunks().0;
                        let scaled = |stored| <$number>::from_le_bytes(stored) as f64 * self.slope + self.intercept;
                        if stride == 1 {
                            values.iter_mut().zip(&samples[first..]).for_each(|(value, stored)| *value = scaled(*stored));
                        } else {
                            for (step, value) in (0..).zip(&mut *values) {
                                *value = scaled(samples[first.wrapping_add_signed(step * stride)]);
                            }
                        }
                    })*
                }
            };
        }
        decode!(U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F32 f32, F64 f64);
        if self.precision == Precision::Single {
            values.iter_mut().for_each(|value| *value = f64::from(*value as f32));
        }
    }
}
