//! JPEG tiles (ITU-T T.81).

use libjpeg_turbo_rs::{Decoder, PixelFormat, ScalingFactor};

use super::{Decoded, WRONG_SHAPE, cause};
use crate::picture::is_whole_jpeg;

pub const START: [u8; 2] = [0xff, 0xd8];
pub const END: [u8; 2] = [0xff, 0xd9];
pub const START_OF_SCAN: u8 = 0xda;
/// Adobe's segment, saying that the channels are RGB as they stand.
const UNTRANSFORMED: &[u8] = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\0";

pub fn is_frame_header(marker: u8) -> bool {
    matches!(marker, 0xc0..=0xc3)
}

/// The marker of each segment up to the first scan's header, with where its contents lie.
pub fn segments(stream: &[u8]) -> impl Iterator<Item = (u8, std::ops::Range<usize>)> {
    let at = |start: usize| match stream.get(start..)? {
        [0xff, marker, high, low, ..] => {
            Some((*marker, start + 4..start + 2 + usize::from(u16::from_be_bytes([*high, *low]))))
        }
        _ => None,
    };
    let all =
        std::iter::successors(at(2), move |(marker, contents)| at(contents.end).filter(|_| *marker != START_OF_SCAN));
    all.take_while(|(_, contents)| stream.get(contents.clone()).is_some())
}

/// Aperio's RGB streams do not say that they are RGB, so the container is believed unless the stream shows otherwise: by
/// subsampled chroma, or by a JFIF or Adobe segment, which the decoder ranks above the one that is added here.
pub fn decode(tile: &[u8], tables: &[u8], is_rgb: bool, size: [usize; 2], channels: usize, glance: bool) -> Decoded {
    let Some(body) = tile.strip_prefix(&START).filter(|_| is_whole_jpeg(tile)) else {
        return Err("its JPEG stream has lost its start or end".into());
    };
    let frame = segments(tile).find(|(marker, _)| is_frame_header(*marker)).map(|(_, contents)| &tile[contents]);
    let is_subsampled = matches!(frame, Some([_, _, _, _, _, 3, _, first, _, _, second, ..]) if first != second);
    let tables = tables.strip_prefix(&START).map_or(&[][..], |tables| tables.strip_suffix(&END).unwrap_or(tables));
    let stream = [&START[..], if is_rgb && !is_subsampled { UNTRANSFORMED } else { &[] }, tables, body].concat();

    let mut decoder = Decoder::new(&stream).map_err(cause)?;
    let header = decoder.header();
    if header.width() > size[0]
        || header.height() > size[1]
        || header.components.len() != channels
        || header.precision != 8
    {
        return Err(WRONG_SHAPE.into());
    }
    decoder.set_output_format(if channels == 1 { PixelFormat::Grayscale } else { PixelFormat::Rgb });
    decoder.set_stop_on_warning(true);
    decoder.set_scale(ScalingFactor::try_new(1, if glance { 8 } else { 1 }).map_err(cause)?);
    let image = decoder.decode_image().map_err(cause)?;
    Ok(([image.width, image.height], image.data))
}
