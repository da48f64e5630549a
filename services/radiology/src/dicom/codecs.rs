//! One frame's bytes to 16-bit words.

use std::io::Read;

use flate2::bufread::DeflateDecoder;
use hayro_jpeg2000::{DecodeSettings, DecoderContext, Image};
use libjpeg_turbo_rs::{PixelFormat, precision};

use super::pixels::Format;
use immunofuse_dicom::{Codec, run_length};

pub const WRONG_SIZE: &str = "they are not a grey image of the stated size";
/// From the start of a JPEG 2000 codestream to its first component's sign and precision (T.800 table A.9).
const COMPONENT_DEPTH: usize = 42;

/// The words, and how many of their bits the codec filled.
type Decoded = Result<(Vec<u16>, u32), String>;

fn cause(error: impl ToString) -> String {
    error.to_string()
}

/// One frame of little-endian samples, from sample `first`. Frames of single bits need not start on a byte.
pub fn unpack(bytes: &[u8], first: usize, format: &Format) -> Vec<u16> {
    match format.bits_allocated {
        1 => (first..first + format.pixels())
            .map_while(|bit| Some(u16::from(bytes.get(bit / 8)? >> (bit % 8) & 1)))
            .collect(),
        8 => bytes.iter().skip(first).take(format.pixels()).copied().map(u16::from).collect(),
        _ => bytes.as_chunks().0.iter().skip(first).take(format.pixels()).copied().map(u16::from_le_bytes).collect(),
    }
}

fn run_length(bytes: &[u8], format: &Format) -> Decoded {
    let mut words = vec![0_u16; format.pixels()];
    for segment in run_length::segments(bytes, format.bits_allocated / 8, words.len())? {
        words.iter_mut().zip(segment).for_each(|(word, byte)| *word = *word << 8 | u16::from(byte));
    }
    Ok((words, 16))
}

fn jpeg(bytes: &[u8], format: &Format) -> Decoded {
    let info = libjpeg_turbo_rs::probe(bytes).map_err(cause)?;
    if (info.width, info.height, info.components) != (format.columns, format.rows, 1) {
        return Err(WRONG_SIZE.into());
    }
    let words = match info.precision {
        _ if info.lossless => precision::decompress_lossless_arbitrary(bytes).map_err(cause)?.data,
        12 => precision::decompress_12bit(bytes).map_err(cause)?.data.into_iter().map(i16::cast_unsigned).collect(),
        _ => libjpeg_turbo_rs::decompress_to(bytes, PixelFormat::Grayscale)
            .map_err(cause)?
            .data
            .into_iter()
            .map(u16::from)
            .collect(),
    };
    Ok((words, info.precision.into()))
}

fn jpeg_ls(bytes: &[u8], format: &Format) -> Decoded {
    // The frame header of one component, after which comes the precision (T.87 C.2.2).
    let header = bytes.windows(5).find(|header| header.starts_with(&[0xff, 0xf7, 0, 11])).ok_or(WRONG_SIZE)?;
    let (words, ..) = jpegls::decode(bytes, format.columns as u32, format.rows as u32).map_err(cause)?;
    Ok((words, header[4].into()))
}

fn jpeg_2000(bytes: &[u8], format: &Format) -> Decoded {
    // Some writers wrap the codestream in a JP2 file.
    let stream = &bytes[bytes.windows(4).position(|start| start == [0xff, 0x4f, 0xff, 0x51]).unwrap_or(0)..];
    let image = Image::new(stream, &DecodeSettings { strict: true, ..DecodeSettings::default() }).map_err(cause)?;
    let (size, precision) = ((image.width() as usize, image.height() as usize), u32::from(image.original_bit_depth()));
    if size != (format.columns, format.rows)
        || image.color_space().num_channels() != 1
        || !(1..=16).contains(&precision)
    {
        return Err(WRONG_SIZE.into());
    }
    let signed = stream.get(COMPONENT_DEPTH).is_some_and(|depth| depth & 0x80 > 0);
    // The decoder shifts every component as if it were unsigned. Lossy values may overshoot, and must not wrap.
    let shift = if signed { 1 << (precision - 1) } else { 0 };
    let bits = if signed && format.signed { precision.min(format.bits_stored) } else { precision };
    let lowest = if signed { -(1 << (bits - 1)) } else { 0 };
    let word = |sample: &f32| ((sample + 0.5) as i32 - shift).clamp(lowest, lowest + (1 << bits) - 1) as u16;
    let mut context = DecoderContext::default();
    let decoded = image.decode(&mut context).map_err(cause)?;
    Ok((decoded.components().iter().take(1).flat_map(|grey| grey.samples()).map(word).collect(), precision))
}

pub fn decode(codec: Codec, bytes: &[u8], format: &Format) -> Decoded {
    match codec {
        Codec::Native | Codec::Encapsulated => Ok((unpack(bytes, 0, format), 16)),
        Codec::DeflatedFrames => {
            let mut inflated = Vec::new();
            DeflateDecoder::new(bytes).take(2 * format.pixels() as u64).read_to_end(&mut inflated).map_err(cause)?;
            Ok((unpack(&inflated, 0, format), 16))
        }
        Codec::Rle => run_length(bytes, format),
        Codec::Jpeg => jpeg(bytes, format),
        Codec::JpegLs => jpeg_ls(bytes, format),
        Codec::Jpeg2000 => jpeg_2000(bytes, format),
    }
}
