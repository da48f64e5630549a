//! Slides in TIFF: Aperio, generic, and the layouts of OME, Leica and Hamamatsu (openslide.org/formats).

mod directory;
mod leica;
mod ndpi;
mod ome;

use std::fs::File;

use immunofuse_domain::{Error, FileFacts, Result, refuse};

use super::codec::{Codec, Compression};
use super::level::{Area, Level, Packing, Source};
use super::{NOT_BRIGHTFIELD, Pyramid};
use directory::Directory;

const SUBFILE_TYPE: u16 = 254;
const SIZE: [u16; 2] = [256, 257];
const BITS: u16 = 258;
const COMPRESSION: u16 = 259;
const PHOTOMETRIC: u16 = 262;
const DESCRIPTION: u16 = 270;
const STRIPS: [u16; 2] = [273, 279];
const SAMPLES: u16 = 277;
const ROWS_PER_STRIP: u16 = 278;
const RESOLUTION: [u16; 2] = [282, 283];
const PLANAR: u16 = 284;
const RESOLUTION_UNIT: u16 = 296;
const PREDICTOR: u16 = 317;
const TILE: [u16; 2] = [322, 323];
const TILES: [u16; 2] = [324, 325];
const SUB_DIRECTORIES: u16 = 330;
const JPEG_TABLES: u16 = 347;
const XMP: u16 = 700;
const YCBCR: u64 = 6;

fn pair(directory: &Directory, tags: [u16; 2]) -> Result<[usize; 2]> {
    Ok([directory.number(tags[0])?, directory.number(tags[1])?].map(|side| side.unwrap_or(0) as usize))
}

fn parse_xml(text: &str) -> Result<roxmltree::Document<'_>> {
    crate::regions::parse_xml(text).map_err(|error| error.at("its description"))
}

fn codec(directory: &Directory) -> Result<Codec> {
    let (number, is_ycbcr) =
        (directory.number(COMPRESSION)?.unwrap_or(1), directory.number(PHOTOMETRIC)? == Some(YCBCR));
    let compression = match number {
        1 => Compression::None,
        5 => Compression::Lzw,
        7 => Compression::Jpeg(directory.bytes(JPEG_TABLES)?),
        8 | 32_946 => Compression::Deflate,
        32_773 => Compression::PackBits,
        33_003..=33_005 | 34_712 => Compression::Jpeg2000,
        _ => refuse!("has TIFF compression {number}, which is not read; save it as JPEG, JPEG 2000, LZW or deflate"),
    };
    let differenced =
        directory.number(PREDICTOR)? == Some(2) && matches!(compression, Compression::Lzw | Compression::Deflate);
    Ok(Codec { differenced, ..Codec::of(compression, is_ycbcr || number == 33_003) })
}

/// One image, from a directory with all its channels or from one for each.
fn area(channels: &[Directory]) -> Result<Area> {
    let (first, mut extents) = (&channels[0], Vec::new());
    let (samples, bits) =
        (first.number(SAMPLES)?.unwrap_or(first.numbers(BITS)?.len() as u64), first.number(BITS)?.unwrap_or(1));
    let (is_planar, colours) =
        (channels.len() == 3 || first.number(PLANAR)? == Some(2), samples as usize * channels.len());
    let has_alpha = colours == 4 && !is_planar && first.number(PHOTOMETRIC)? == Some(2);
    if bits != 8 || (colours != 3 && !has_alpha) {
        refuse!("has {colours} channel(s) of {bits} bits, {NOT_BRIGHTFIELD}");
    }
    let size = pair(first, SIZE)?;
    let (tile, [offsets, lengths]) = match first.has(TILE[0]) {
        true => (pair(first, TILE)?, TILES),
        false => ([size[0], first.number(ROWS_PER_STRIP)?.map_or(size[1], |rows| size[1].min(rows as usize))], STRIPS),
    };
    for channel in channels {
        let stored = channel.numbers(offsets)?.into_iter().zip(channel.numbers(lengths)?);
        extents.extend(stored.map(|(offset, length)| offset..offset.saturating_add(length)));
    }
    let (file, packing) = (first.tiff.file.clone(), if is_planar { Packing::Planes } else { Packing::Together });
    Area::stored(
        size,
        tile,
        Source::Stored { file, extents, packing, codec: Codec { has_alpha, ..codec(first)? } },
        first.tiff.length,
    )
}

/// An image, and the reductions in its sub-directories.
fn levels(channels: &[Directory]) -> Result<Vec<Level>> {
    let (mut levels, offsets) =
        (vec![Level::of(area(channels)?)], channels.iter().map(|channel| channel.numbers(SUB_DIRECTORIES)));
    let offsets: Vec<Vec<u64>> = offsets.collect::<Result<_>>()?;
    for level in 0..offsets.iter().map(Vec::len).fold(32, usize::min) {
        let reduced = offsets.iter().map(|offsets| Ok(channels[0].tiff.directory(offsets[level])?.0));
        levels.push(Level::of(area(&reduced.collect::<Result<Vec<_>>>()?)?));
    }
    Ok(levels)
}

/// Image editors write 72 or 300 dots an inch whatever the image, so an implausible resolution is no record at all.
fn resolution_mpp(directory: &Directory) -> Result<Option<[f64; 2]>> {
    let unit_um = match directory.number(RESOLUTION_UNIT)?.unwrap_or(2) {
        2 => 25_400.0,
        3 => 10_000.0,
        _ => return Ok(None),
    };
    let mpp = |fraction: Vec<u64>| match fraction[..] {
        [pixels, units] => {
            Some(unit_um * units as f64 / pixels as f64).filter(|mpp| FileFacts::POSSIBLE_MPP.contains(mpp))
        }
        _ => None,
    };
    Ok(mpp(directory.numbers(RESOLUTION[0])?).zip(mpp(directory.numbers(RESOLUTION[1])?)).map(Into::into))
}

fn generic(directories: &[Directory], description: &str) -> Result<Pyramid> {
    let is_aperio = description.starts_with("Aperio");
    let mut images = Vec::new();
    for directory in directories {
        let text = directory.text(DESCRIPTION)?.to_lowercase();
        let is_named =
            text.lines().take(2).any(|line| ["label", "macro", "thumbnail"].iter().any(|name| line.starts_with(name)));
        // A GT450 marks its label and macro image by type alone. Other writers mark their reductions so.
        let kind = directory.number(SUBFILE_TYPE)?.unwrap_or(0);
        let is_level = images.is_empty() || (directory.has(TILE[0]) && kind == u64::from(!is_aperio));
        images.extend((is_level && !is_named).then_some(directory.clone()));
    }
    let Some((full, reduced)) = images.split_first() else { refuse!("holds only a label or an overview") };
    let mut levels = levels(std::slice::from_ref(full))?;
    for directory in reduced {
        levels.push(Level::of(area(std::slice::from_ref(directory))?));
    }
    let mut fields = description.split('|').filter_map(|field| field.split_once('='));
    let stated = fields
        .find(|(name, _)| is_aperio && name.trim() == "MPP")
        .and_then(|(_, value)| value.trim().replace(',', ".").parse().ok());
    Ok(Pyramid { levels, mpp: stated.map(|mpp| [mpp; 2]).or(resolution_mpp(full)?), frame: None })
}

pub fn read(file: File) -> Result<Pyramid> {
    let directories = directory::read_all(file)?;
    let (first, description) = (&directories[0], directories[0].text(DESCRIPTION)?);
    if first.text(XMP)?.contains("<iScan") {
        return Err(Error::invalid(
            "is a Ventana slide, whose overlapping tiles are not read; export it as a tiled TIFF",
        ));
    }
    match description {
        _ if first.has(directory::NDPI_FLAG) => ndpi::read(&directories),
        xml if xml.contains("leica-microsystems.com/scn") => leica::read(&directories, &parse_xml(&xml)?),
        xml if xml.contains("<OME") => ome::read(&directories, &parse_xml(&xml)?),
        description => generic(&directories, &description),
    }
}
