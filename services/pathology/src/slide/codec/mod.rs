//! A tile's bytes to pixels.

pub mod jpeg;
mod jpeg_2000;

use std::io::Read;

use immunofuse_dicom::run_length;

use crate::picture::{Picture, on_glass};

const WRONG_SHAPE: &str = "it is not an 8-bit colour image of the stated size";

#[derive(Clone)]
pub enum Compression {
    None,
    PackBits,
    Lzw,
    Deflate,
    DicomRle,
    /// With a stream of the tables that all tiles share.
    Jpeg(Vec<u8>),
    Jpeg2000,
}

#[derive(Clone)]
pub struct Codec {
    pub compression: Compression,
    /// What the container says of the samples. A JPEG or JPEG 2000 stream that says otherwise is believed.
    pub is_ycbcr: bool,
    /// Each sample is stored less the one to its left.
    pub differenced: bool,
    /// A fourth sample is opacity.
    pub has_alpha: bool,
}

/// A decoded stream's size, and its samples.
type Decoded = Result<([usize; 2], Vec<u8>), String>;

fn cause(error: impl ToString) -> String {
    error.to_string()
}

fn from_ycbcr(samples: &mut [u8]) {
    for pixel in samples.as_chunks_mut::<3>().0 {
        let (y, cb, cr) = (f32::from(pixel[0]) + 0.5, f32::from(pixel[1]) - 128.0, f32::from(pixel[2]) - 128.0);
        *pixel = [y + 1.402 * cr, y - 0.344_136 * cb - 0.714_136 * cr, y + 1.772 * cb].map(|channel| channel as u8);
    }
}

fn interleaved(planes: &[Vec<u8>]) -> Vec<u8> {
    planes[0].iter().zip(&planes[1]).zip(&planes[2]).flat_map(|((&r, &g), &b)| [r, g, b]).collect()
}

impl Codec {
    pub fn of(compression: Compression, is_ycbcr: bool) -> Self {
        Self { compression, is_ycbcr, differenced: false, has_alpha: false }
    }

    fn lossless(&self, bytes: Vec<u8>, [width, height]: [usize; 2], channels: usize) -> Decoded {
        let (length, mut samples) = (width * height * channels, Vec::new());
        match self.compression {
            Compression::PackBits => samples = run_length::unpack_bits(&bytes, length).unwrap_or_default(),
            Compression::DicomRle => samples = interleaved(&run_length::segments(&bytes, 3, width * height)?),
            Compression::Deflate => {
                // One byte more, so that a whole tile's checksum is reached.
                flate2::bufread::ZlibDecoder::new(&bytes[..])
                    .take(length as u64 + 1)
                    .read_to_end(&mut samples)
                    .map_err(cause)?;
            }
            Compression::Lzw => {
                let (mut decoder, mut rest, mut filled) =
                    (weezl::decode::Decoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8), &bytes[..], 0);
                samples.resize(length, 0);
                while filled < length {
                    let step = decoder.decode_bytes(rest, &mut samples[filled..]);
                    (rest, filled) = (&rest[step.consumed_in..], filled + step.consumed_out);
                    if !matches!(step.status, Ok(weezl::LzwStatus::Ok)) {
                        break;
                    }
                }
                samples.truncate(filled);
            }
            _ => samples = bytes,
        }
        if samples.len() < length {
            return Err("it is cut short".into());
        }
        samples.truncate(length);
        for row in samples.chunks_mut(width * channels).filter(|_| self.differenced) {
            (channels..row.len()).for_each(|at| row[at] = row[at].wrapping_add(row[at - channels]));
        }
        Ok(([width, height], samples))
    }

    /// `streams` are one with all three channels, or one for each. They hold at most `size` pixels, of which `used` are
    /// not padding. A glance is at an eighth of the size where the codec makes that cheaper.
    pub fn decode(
        &self,
        streams: Vec<Vec<u8>>,
        size: [usize; 2],
        used: [usize; 2],
        glance: bool,
    ) -> Result<Picture, String> {
        let channels = 3 / streams.len();
        let one = |bytes: Vec<u8>| match &self.compression {
            Compression::Jpeg(tables) => jpeg::decode(&bytes, tables, !self.is_ycbcr, size, channels, glance),
            Compression::Jpeg2000 => jpeg_2000::decode(&bytes, self.is_ycbcr, size, channels, glance),
            _ if self.has_alpha => {
                self.lossless(bytes, [size[0], used[1]], 4).map(|(size, samples)| (size, on_glass(&samples)))
            }
            _ => self.lossless(bytes, [size[0], used[1]], channels),
        };
        let (sizes, mut planes): (Vec<_>, Vec<_>) = streams.into_iter().map(one).collect::<Result<_, _>>()?;
        if sizes
            .iter()
            .zip(&planes)
            .any(|(size, plane)| *size != sizes[0] || plane.len() != size[0] * size[1] * channels)
        {
            return Err(WRONG_SHAPE.into());
        }
        let mut samples = if channels == 1 { interleaved(&planes) } else { planes.remove(0) };
        let is_lossy = matches!(self.compression, Compression::Jpeg(_) | Compression::Jpeg2000);
        if self.is_ycbcr && (channels == 1 || !is_lossy) {
            from_ycbcr(&mut samples);
        }
        let (whole, is_reduced) = (Picture { width: sizes[0][0], samples }, glance && is_lossy);
        let wanted = if is_reduced { [0, 1].map(|axis| used[axis].div_ceil(8).min(sizes[0][axis])) } else { used };
        if wanted[0] > sizes[0][0] || wanted[1] > sizes[0][1] {
            return Err(WRONG_SHAPE.into());
        }
        Ok(if wanted == sizes[0] { whole } else { whole.part(&wanted.map(|side| 0..side)) })
    }
}
