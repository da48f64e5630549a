//! A file's Pixel Data as stored values (PS3.5 section 8).

use std::io::{self, Read};

use immunofuse_dicom::{Codec, File, ITEM, Layout, SEQUENCE_END, VR, damaged, tags};
use immunofuse_domain::{Error, Result, refuse};

use super::codecs;
use crate::samples::check_size;

const MAX_PIXEL_BYTES: u64 = 1 << 32;

#[derive(Debug, Clone, Copy)]
pub struct Format {
    pub columns: usize,
    pub rows: usize,
    pub bits_allocated: usize,
    pub bits_stored: u32,
    pub signed: bool,
}

impl Format {
    pub fn pixels(&self) -> usize {
        self.columns * self.rows
    }
}

pub struct Pixels {
    pub format: Format,
    codec: Codec,
    /// Unused bits below the stored ones.
    low_bits: u32,
    /// Each frame's compressed bytes, or all frames together if they are native.
    data: Vec<Vec<u8>>,
}

/// Gathers fragments into frames (annex A.4). Where a frame has several, the first starts with its codec's marker.
fn encapsulated(file: &mut File, frames: usize) -> Result<Vec<Vec<u8>>> {
    let mut fragments = Vec::new();
    loop {
        match file.reader.element(Layout::Explicit)? {
            end if end.tag == SEQUENCE_END => break,
            item if item.tag == ITEM => fragments.push(file.reader.value(item.len.0.into())?),
            _ => return Err(damaged("its pixel fragments are out of step")),
        }
    }
    let (one_each, mut gathered) = (fragments.len() == frames + 1, Vec::<Vec<u8>>::new());
    // The first is a table of offsets.
    for fragment in fragments.into_iter().skip(1) {
        let starts_frame =
            frames > 1 && (one_each || matches!(fragment[..], [0xff, 0xd8, ..] | [0xff, 0x4f, 0xff, 0x51, ..]));
        match gathered.last_mut() {
            Some(frame) if !starts_frame => frame.extend(fragment),
            _ => gathered.push(fragment),
        }
    }
    if gathered.len() != frames {
        return Err(damaged(format!("it has pixels for {} of its {frames} frames", gathered.len())));
    }
    Ok(gathered)
}

impl Pixels {
    pub fn read(mut file: File, frames: usize) -> Result<Self> {
        let short = |tag| file.header.short(tag).ok_or_else(|| damaged(format!("it lacks element {tag}")));
        let (allocated, stored) = (short(tags::BITS_ALLOCATED)?, short(tags::BITS_STORED)?);
        if ![1, 8, 16].contains(&allocated)
            || !(1..=allocated).contains(&stored)
            || short(tags::SAMPLES_PER_PIXEL)? != 1
        {
            refuse!(
                "has pixels of {stored} bits in {allocated}, or in colour; expected grey pixels of at most 16 bits"
            );
        }
        let format = Format {
            columns: short(tags::COLUMNS)?.into(),
            rows: short(tags::ROWS)?.into(),
            bits_allocated: allocated.into(),
            bits_stored: stored.into(),
            signed: short(tags::PIXEL_REPRESENTATION)? == 1,
        };
        check_size([format.columns, format.rows, 1], 2)?;
        let Some(codec) = file.syntax.codec else {
            refuse!(
                "has transfer syntax {}, which is not read; export it uncompressed or as JPEG 2000",
                file.syntax.uid
            )
        };
        let high_bit = file.header.short(tags::HIGH_BIT).filter(|&bit| bit < allocated && codec == Codec::Native);
        let low_bits = high_bit.map_or(0, |bit| (bit + 1).saturating_sub(stored)).into();
        let element = file.pixel_element.ok_or_else(|| damaged("it ends before its pixels"))?;

        let native_bytes = (format.pixels() * frames * format.bits_allocated).div_ceil(8) as u64;
        if native_bytes > MAX_PIXEL_BYTES {
            refuse!("holds more than the limit of {} GiB of pixels", MAX_PIXEL_BYTES >> 30);
        }
        file.reader.source.set_limit(MAX_PIXEL_BYTES);
        let mut data = match (codec, element.len.get()) {
            (Codec::Native, Some(length)) if u64::from(length) >= native_bytes => {
                vec![file.reader.value(native_bytes.next_multiple_of(2).min(length.into()))?]
            }
            (Codec::Native, _) | (_, Some(_)) => {
                return Err(damaged("its pixels do not fit its size and transfer syntax"));
            }
            _ => encapsulated(&mut file, frames)?,
        };
        if file.syntax.layout == Layout::BigEndian && (element.vr == VR::OW || allocated == 16) {
            data[0].as_chunks_mut::<2>().0.iter_mut().for_each(|bytes| bytes.reverse());
        }
        // Reading on makes a zip verify its checksum.
        io::copy(&mut file.reader.source.take(1 << 20), &mut io::sink()).map_err(damaged)?;
        Ok(Self { format, codec, low_bits, data })
    }

    /// A frame's stored values, as the bits of an `i16` if the format is signed.
    pub fn frame(&self, index: usize) -> Result<Vec<u16>> {
        let format = &self.format;
        let (mut words, precision) = match self.codec {
            Codec::Native => Ok((codecs::unpack(&self.data[0], index * format.pixels(), format), 16)),
            codec => codecs::decode(codec, &self.data[index], format),
        }
        .and_then(
            |decoded| if decoded.0.len() == format.pixels() { Ok(decoded) } else { Err(codecs::WRONG_SIZE.into()) },
        )
        .map_err(|cause: String| Error::invalid(format!("has pixels that cannot be decoded: {cause}")))?;
        // Codecs know nothing of signs, and unused bits may hold an overlay.
        let unused = 16 - format.bits_stored.min(precision.max(1));
        let raised = |word: u16| word << (unused - self.low_bits);
        match format.signed {
            true => words.iter_mut().for_each(|word| *word = (raised(*word) as i16 >> unused) as u16),
            false => words.iter_mut().for_each(|word| *word = raised(*word) >> unused),
        }
        Ok(words)
    }
}
