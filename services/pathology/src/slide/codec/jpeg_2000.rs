//! JPEG 2000 tiles (ITU-T T.800).

use hayro_jpeg2000::{DecodeSettings, DecoderContext, Image};

use super::{Decoded, WRONG_SHAPE, cause, from_ycbcr, jpeg};

/// In the SIZ segment's contents: the second component's horizontal step.
const CHROMA_STEP: usize = 40;
/// In the COD segment's contents: whether the codestream has a colour transform of its own.
const OWN_TRANSFORM: usize = 4;

/// The decoder undoes the codestream's own colour transform, and takes subsampled chroma for YCbCr. Only when neither
/// applies is the container asked.
pub fn decode(tile: &[u8], is_ycbcr: bool, size: [usize; 2], channels: usize, glance: bool) -> Decoded {
    // Some writers wrap the codestream in a JP2 file.
    let stream = &tile[tile.windows(4).position(|start| start == [0xff, 0x4f, 0xff, 0x51]).unwrap_or(0)..];
    let target_resolution = glance.then(|| (size[0].div_ceil(8) as u32, size[1].div_ceil(8) as u32));
    let image = Image::new(stream, &DecodeSettings { strict: true, target_resolution, ..DecodeSettings::default() })
        .map_err(cause)?;
    let found = [image.width() as usize, image.height() as usize];
    if found[0] > size[0]
        || found[1] > size[1]
        || usize::from(image.color_space().num_channels()) != channels
        || image.has_alpha()
    {
        return Err(WRONG_SHAPE.into());
    }
    let mut context = DecoderContext::default();
    let mut samples = image.decode(&mut context).map_err(cause)?.data_u8().map_err(|_| "decoding was cancelled")?;
    let field = |marker: u8, place: usize| {
        stream[jpeg::segments(stream).find(|(found, _)| *found == marker)?.1].get(place).copied()
    };
    if is_ycbcr && field(0x51, CHROMA_STEP) == Some(1) && field(0x52, OWN_TRANSFORM) == Some(0) {
        from_ycbcr(&mut samples);
    }
    Ok((found, samples))
}
