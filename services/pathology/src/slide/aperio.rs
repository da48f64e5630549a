//! Aperio SVS, and any tiled TIFF laid out like it (openslide.org/formats/aperio).

use std::fs::File;
use std::io::BufReader;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use immunofuse_domain::{Error, Result, refuse};
use tiff::decoder::Decoder;
use tiff::tags::Tag;
use tiff::{TiffError, TiffFormatError, TiffResult};

use super::codec::Codec;
use super::{GLASS, Level, Pixels, Rgb, plausible_mpp};

/// A 40x scan of a whole glass slide is 300,000 pixels long.
const MAX_SIDE_PIXELS: usize = 400_000;
const TILE_SIDE_PIXELS: std::ops::RangeInclusive<usize> = 16..=2_048;
const MAX_TILE_BYTES: u64 = 64 << 20;
const MAX_DIRECTORIES: usize = 64;
const PHOTOMETRIC_RGB: u16 = 2;

pub struct Tiles {
    pub size: [usize; 2],
    file: Arc<File>,
    codec: Codec,
    offsets: Vec<u64>,
    lengths: Vec<u64>,
}

impl Tiles {
    pub fn decode(&self, index: usize) -> Result<Vec<Rgb>> {
        let mut bytes = vec![0; self.lengths[index] as usize];
        if bytes.is_empty() {
            return Ok(vec![GLASS; self.size[0] * self.size[1]]);
        }
        let damaged = |cause| Error::invalid(format!("tile {index} is damaged: {cause}"));
        self.file.read_exact_at(&mut bytes, self.offsets[index]).map_err(|error| damaged(error.to_string()))?;
        self.codec.decode(&bytes, self.size).map_err(damaged)
    }
}

/// `None` for a directory that is not tiled, or not in a slide's compression.
fn read_level(tiff: &mut Decoder<BufReader<&File>>, file: &Arc<File>) -> TiffResult<Option<Level>> {
    let Some(tile_width) = tiff.find_tag_unsigned::<usize>(Tag::TileWidth)? else { return Ok(None) };
    let codec = match tiff.get_tag_unsigned::<u16>(Tag::Compression)? {
        7 => Codec::Jpeg {
            tables: tiff.find_tag_unsigned_vec(Tag::JPEGTables)?.unwrap_or_default(),
            is_rgb: tiff.get_tag_unsigned::<u16>(Tag::PhotometricInterpretation)? == PHOTOMETRIC_RGB,
        },
        33003 => Codec::Jpeg2000 { is_ycbcr: true },
        33005 => Codec::Jpeg2000 { is_ycbcr: false },
        _ => return Ok(None),
    };
    let tiles = Tiles {
        size: [tile_width, tiff.get_tag_unsigned(Tag::TileLength)?],
        file: Arc::clone(file),
        codec,
        offsets: tiff.get_tag_u64_vec(Tag::TileOffsets)?,
        lengths: tiff.get_tag_u64_vec(Tag::TileByteCounts)?,
    };
    let (width, height) = tiff.dimensions()?;
    Ok(Some(Level { size: [width as usize, height as usize], pixels: Pixels::Tiled(tiles) }))
}

fn check(level: &Level, file_bytes: u64) -> Result<()> {
    let Pixels::Tiled(tiles) = &level.pixels else { return Ok(()) };
    if level.size.iter().any(|side| *side > MAX_SIDE_PIXELS)
        || !tiles.size.iter().all(|side| TILE_SIDE_PIXELS.contains(side))
    {
        refuse!(
            "is {:?} pixels in tiles of {:?}; the limits are {MAX_SIDE_PIXELS} and {TILE_SIDE_PIXELS:?}",
            level.size,
            tiles.size
        );
    }
    let expected = level.size[0].div_ceil(tiles.size[0]) * level.size[1].div_ceil(tiles.size[1]);
    if tiles.offsets.len() != expected
        || tiles.lengths.len() != expected
        || tiles.lengths.iter().any(|n| *n > MAX_TILE_BYTES)
    {
        refuse!("is damaged: its list of tiles does not fit its size");
    }
    if tiles.offsets.iter().zip(&tiles.lengths).any(|(offset, length)| offset.saturating_add(*length) > file_bytes) {
        refuse!("is truncated: some tiles lie beyond its end");
    }
    Ok(())
}

/// The levels and the recorded pixel size; `None` if this is no such file.
pub fn read(path: &Path) -> Result<Option<(Vec<Level>, Option<f64>)>> {
    let unreadable = |error| Error::invalid(format!("cannot be read: {error}"));
    let damaged = |error| Error::invalid(format!("is a truncated or damaged TIFF: {error}"));
    let file = Arc::new(File::open(path).map_err(unreadable)?);
    let file_bytes = file.metadata().map_err(unreadable)?.len();
    let mut tiff = match Decoder::new(BufReader::new(&*file)) {
        Err(TiffError::FormatError(TiffFormatError::TiffSignatureNotFound)) => return Ok(None),
        _ if file_bytes == 0 => refuse!("is empty"),
        opened => opened.map_err(damaged)?,
    };
    let Some(full) = read_level(&mut tiff, &file).map_err(damaged)? else { return Ok(None) };
    let description = tiff.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default();
    let mut fields = description.split('|').filter_map(|field| field.split_once('='));
    let mpp = fields.find(|(name, _)| name.trim() == "MPP").and_then(|(_, value)| plausible_mpp(value));

    let [width, height] = full.size;
    let mut levels = vec![full];
    for _ in 0..MAX_DIRECTORIES {
        if !tiff.more_images() {
            break;
        }
        tiff.next_image().map_err(damaged)?;
        let is_reduction = |level: &Level| (level.size[0] * height).abs_diff(level.size[1] * width) <= width + height;
        levels.extend(read_level(&mut tiff, &file).map_err(damaged)?.filter(is_reduction));
    }
    levels.iter().try_for_each(|level| check(level, file_bytes))?;
    Ok(Some((levels, mpp)))
}
