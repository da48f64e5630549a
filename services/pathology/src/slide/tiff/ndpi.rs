//! Hamamatsu NDPI. Each level is one JPEG, whose restart intervals can be decoded apart.

use std::ops::Range;

use immunofuse_domain::{Error, Result, refuse};

use super::directory::Directory;
use super::{SIZE, STRIPS, area, codec, pair, resolution_mpp};
use crate::slide::Pyramid;
use crate::slide::codec::jpeg;
use crate::slide::level::{Area, Level, MAX_TILES, Packing, Source};

/// Negative for the macro image and the map of scanned regions.
const MAGNIFICATION: u16 = 65_421;
const FOCUS_OFFSET: u16 = 65_424;
/// Where each restart interval starts in the JPEG: the low 32 bits, and the high.
const RESTARTS: [u16; 2] = [65_426, 65_432];
const FILTER: u16 = 65_434;
const RESTART_INTERVAL: u8 = 0xdd;
const TILE_ROWS: usize = 256;
const SEARCH_BYTES: u64 = 1 << 22;

/// For a level that has no index.
fn find_restarts(directory: &Directory, data: Range<u64>) -> Result<Vec<u64>> {
    let mut starts = vec![data.start];
    for at in data.clone().step_by(SEARCH_BYTES as usize) {
        let bytes = directory.tiff.bytes(at, (SEARCH_BYTES + 1).min(data.end - at))?;
        starts.extend(
            (at + 2..)
                .zip(bytes.windows(2))
                .filter(|(_, marker)| matches!(marker, [0xff, 0xd0..=0xd7]))
                .map(|(start, _)| start),
        );
        if starts.len() > MAX_TILES {
            break;
        }
    }
    Ok(starts)
}

fn level(directory: &Directory) -> Result<Area> {
    let [start, length] = pair(directory, STRIPS)?.map(|bytes| bytes as u64);
    if start.saturating_add(length) > directory.tiff.length {
        refuse!("is truncated: one of its levels runs beyond its end");
    }
    let mut header = directory.tiff.bytes(start, length.min(1 << 16))?;
    let segment = |test: &dyn Fn(u8) -> bool| {
        jpeg::segments(&header).find(|(marker, _)| test(*marker)).map(|(_, contents)| contents)
    };
    let interval =
        segment(&|marker| marker == RESTART_INTERVAL).and_then(|contents| header[contents].first_chunk().copied());
    let Some(interval) = interval.map(u16::from_be_bytes).filter(|units| *units > 0) else {
        return area(std::slice::from_ref(directory));
    };
    let parts = segment(&jpeg::is_frame_header)
        .filter(|frame| frame.len() > 7)
        .zip(segment(&|marker| marker == jpeg::START_OF_SCAN));
    let (frame, scan) = parts.ok_or_else(|| Error::invalid("is damaged: a level's JPEG header is incomplete"))?;
    let [unit_width, rows] =
        [header[frame.start + 7] >> 4, header[frame.start + 7] & 15].map(|factor| 8 * usize::from(factor.max(1)));
    header.truncate(scan.end);

    let (size, width) = (pair(directory, SIZE)?, usize::from(interval) * unit_width);
    if size[0].next_multiple_of(unit_width) % width != 0 || width > u16::MAX.into() {
        return area(std::slice::from_ref(directory));
    }
    let high = directory.numbers(RESTARTS[1])?.into_iter().chain(std::iter::repeat(0));
    let mut starts: Vec<u64> = directory
        .numbers(RESTARTS[0])?
        .into_iter()
        .zip(high)
        .map(|(low, high)| start.saturating_add(high << 32 | low))
        .collect();
    if starts.is_empty() {
        starts = find_restarts(directory, start + header.len() as u64..start + length)?;
    }
    let extents =
        starts.iter().zip(starts.iter().skip(1).chain([&(start + length)])).map(|(&start, &end)| start..end).collect();
    let packing = Packing::Restarts { rows, header, size_at: frame.start + 1 };
    let source = Source::Stored { file: directory.tiff.file.clone(), extents, packing, codec: codec(directory)? };
    Area::stored(size, [width, TILE_ROWS.next_multiple_of(rows)], source, directory.tiff.length)
}

pub fn read(directories: &[Directory]) -> Result<Pyramid> {
    let mut levels = Vec::new();
    for directory in directories {
        let magnification = f32::from_bits(directory.number(MAGNIFICATION)?.unwrap_or(0) as u32);
        let off_focus = (directory.number(FOCUS_OFFSET)?.unwrap_or(0) as i32).unsigned_abs();
        levels.extend((magnification > 0.0).then_some((
            off_focus,
            std::cmp::Reverse(pair(directory, SIZE)?),
            directory,
        )));
    }
    levels.sort_by_key(|(off_focus, size, _)| (*off_focus, *size));
    let Some(&(best_focus, _, full)) = levels.first() else { refuse!("holds only a label or an overview") };
    let filter = full.text(FILTER)?;
    if ["DAPI", "FITC", "TRITC", "CY3", "CY5", "TXRED"].iter().any(|dye| filter.to_uppercase().contains(dye)) {
        refuse!("is a fluorescence scan ({filter:.32}); expected a stained brightfield slide");
    }
    let in_focus = levels.iter().filter(|(off_focus, ..)| *off_focus == best_focus);
    Ok(Pyramid {
        levels: in_focus.map(|(.., directory)| level(directory).map(Level::of)).collect::<Result<_>>()?,
        mpp: resolution_mpp(full)?,
        frame: None,
    })
}
