use hayro_jpeg2000::{DecodeSettings, DecoderContext, Image};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;

use super::Rgb;
use crate::picture::is_whole_jpeg;

pub enum Codec {
    /// `tables` is a JPEG stream with the tables that all tiles share.
    Jpeg {
        tables: Vec<u8>,
        is_rgb: bool,
    },
    Jpeg2000 {
        is_ycbcr: bool,
    },
}

const WRONG_SHAPE: &str = "it is not an RGB image of the stated size";
/// In a JPEG 2000 codestream's SIZ segment: the second component's horizontal subsampling.
const CHROMA_STEP_OFFSET: usize = 46;

fn jpeg(tile: &[u8], tables: &[u8], is_rgb: bool, size: [usize; 2]) -> Result<Vec<u8>, String> {
    if !is_whole_jpeg(tile) {
        return Err("its JPEG stream is cut short".into());
    }
    let stream = match (tables.strip_suffix(&[0xff, 0xd9]), tile.strip_prefix(&[0xff, 0xd8])) {
        (Some(tables), Some(tile)) => [tables, tile].concat(),
        _ => tile.to_vec(),
    };
    let mut decoder = JpegDecoder::new(ZCursor::new(&stream));
    decoder.decode_headers().map_err(|error| error.to_string())?;
    if decoder.dimensions() != Some(size.into()) || decoder.info().is_none_or(|info| info.components != 3) {
        return Err(WRONG_SHAPE.into());
    }
    // Nothing in Aperio's RGB streams says that they are RGB, so the decoder is told to convert nothing.
    let colours = decoder.input_colorspace().filter(|_| is_rgb).unwrap_or(ColorSpace::RGB);
    decoder.set_options(decoder.options().jpeg_set_out_colorspace(colours));
    decoder.decode().map_err(|error| error.to_string())
}

fn jpeg_2000(tile: &[u8], is_ycbcr: bool, size: [usize; 2]) -> Result<Vec<u8>, String> {
    let image = Image::new(tile, &DecodeSettings::default()).map_err(|error| error.to_string())?;
    if [image.width() as usize, image.height() as usize] != size || image.color_space().num_channels() != 3 {
        return Err(WRONG_SHAPE.into());
    }
    let mut context = DecoderContext::default();
    let decoded = image.decode(&mut context).map_err(|error| error.to_string())?;
    let mut samples = decoded.data_u8().map_err(|_| "decoding was cancelled")?;
    // The decoder takes subsampled chroma for YCbCr and converts it; full chroma it leaves alone.
    if is_ycbcr && tile.get(CHROMA_STEP_OFFSET) == Some(&1) {
        for pixel in samples.as_chunks_mut::<3>().0 {
            let (y, cb, cr) = (f32::from(pixel[0]), f32::from(pixel[1]) - 128.0, f32::from(pixel[2]) - 128.0);
            *pixel = [y + 1.402 * cr, y - 0.344_136 * cb - 0.714_136 * cr, y + 1.772 * cb].map(|c| c.round() as u8);
        }
    }
    Ok(samples)
}

impl Codec {
    pub fn decode(&self, tile: &[u8], size: [usize; 2]) -> Result<Vec<Rgb>, String> {
        let samples = match self {
            Self::Jpeg { tables, is_rgb } => jpeg(tile, tables, *is_rgb, size)?,
            Self::Jpeg2000 { is_ycbcr } => jpeg_2000(tile, *is_ycbcr, size)?,
        };
        (samples.len() == 3 * size[0] * size[1]).then(|| samples.as_chunks().0.to_vec()).ok_or(WRONG_SHAPE.into())
    }
}
