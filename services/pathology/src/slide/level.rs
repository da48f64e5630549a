//! One resolution of a slide: areas of tiles, and where each tile's bytes lie.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use immunofuse_domain::{Error, Result, refuse};

use super::codec::{Codec, jpeg};
use crate::picture::{GLASS, Picture, Window, overlap, size_of};

/// A 40x scan of a whole glass slide is 300,000 pixels long.
pub const MAX_SIDE_PIXELS: usize = 400_000;
pub const MAX_TILES: usize = 1 << 25;
/// A TIFF in one strip is one tile.
const MAX_TILE_PIXELS: usize = 1 << 27;
/// Glass compresses to under a byte for this many pixels, and tissue does not.
const GLASS_PIXELS_PER_BYTE: u64 = 10;
/// Scanners and converters fill unscanned tiles with black.
const BLACK: u8 = 4;

/// How a tile's bytes are laid out.
pub enum Packing {
    /// One extent each.
    Together,
    /// All the tiles' red, then their green, then their blue.
    Planes,
    /// One extent each, of DICOM fragments with their headers.
    Fragments,
    /// A JPEG's restart intervals, each this many rows high, with the header that they share and where its size is.
    Restarts { rows: usize, header: Vec<u8>, size_at: usize },
}

pub enum Source {
    Decoded(Picture),
    /// An empty extent is a tile that was not scanned.
    Stored {
        file: Arc<File>,
        extents: Vec<Range<u64>>,
        packing: Packing,
        codec: Codec,
    },
}

pub struct Area {
    /// In the level.
    pub window: Window,
    pub tile: [usize; 2],
    pub source: Source,
}

pub struct Level {
    pub size: [usize; 2],
    pub areas: Vec<Area>,
}

/// An area, and a row and column in it.
pub type TileId = [usize; 3];

pub fn tile_count(size: [usize; 2], tile: [usize; 2]) -> Result<usize> {
    let is_possible = size.iter().chain(&tile).all(|side| (1..=MAX_SIDE_PIXELS).contains(side));
    match is_possible.then(|| size[0].div_ceil(tile[0]) * size[1].div_ceil(tile[1])) {
        Some(count) if count <= MAX_TILES && tile[0] * tile[1] <= MAX_TILE_PIXELS => Ok(count),
        _ => refuse!(
            "is {size:?} pixels in tiles of {tile:?}; the limits are {MAX_SIDE_PIXELS} pixels a side, {MAX_TILES} tiles \
             and {MAX_TILE_PIXELS} pixels a tile"
        ),
    }
}

impl Area {
    /// `end` is where the file's bytes end.
    pub fn stored(size: [usize; 2], tile: [usize; 2], source: Source, end: u64) -> Result<Self> {
        let count = tile_count(size, tile)?;
        if let Source::Stored { extents, packing, .. } = &source {
            let expected = match packing {
                Packing::Planes => 3 * count,
                Packing::Restarts { rows, .. } => tile_count(size, [tile[0], *rows])?,
                _ => count,
            };
            let most_bytes = 8 * (tile[0] * tile[1]) as u64 + (4 << 20);
            if extents.len() != expected
                || extents.iter().any(|extent| extent.end.wrapping_sub(extent.start) > most_bytes)
            {
                refuse!("is damaged: its list of tiles does not fit its size");
            }
            if let Some(first) = extents.iter().position(|extent| !extent.is_empty() && extent.end > end) {
                refuse!("is truncated: tile {first} of its {} x {} image lies beyond its end", size[0], size[1]);
            }
        }
        Ok(Self { window: [0..size[0], 0..size[1]], tile, source })
    }

    fn extents(&self, row: usize, column: usize) -> Vec<Range<u64>> {
        let Source::Stored { extents, packing, .. } = &self.source else { return Vec::new() };
        let across = self.window[0].len().div_ceil(self.tile[0]);
        let (first, step, count) = match packing {
            Packing::Planes => (row * across + column, extents.len() / 3, 3),
            Packing::Restarts { rows, .. } => {
                (row * (self.tile[1] / rows) * across + column, across, self.tile[1] / rows)
            }
            _ => (row * across + column, 1, 1),
        };
        extents[first..].iter().step_by(step).take(count).cloned().collect()
    }

    fn bytes(&self, row: usize, column: usize) -> io::Result<Vec<Vec<u8>>> {
        let Source::Stored { file, .. } = &self.source else { return Ok(Vec::new()) };
        let read = |extent: Range<u64>| {
            let mut bytes = vec![0; (extent.end - extent.start) as usize];
            file.read_exact_at(&mut bytes, extent.start).map(|()| bytes)
        };
        self.extents(row, column).into_iter().map(read).collect()
    }
}

fn without_fragment_headers(mut items: &[u8]) -> Vec<u8> {
    let mut stream = Vec::new();
    while let Some(([_, _, _, _, length @ ..], rest)) = items.split_first_chunk::<8>() {
        let fragment;
        (fragment, items) = rest.split_at(rest.len().min(u32::from_le_bytes(*length) as usize));
        stream.extend_from_slice(fragment);
    }
    stream
}

/// A JPEG of one column of restart intervals. Each ends with a marker, which is renumbered.
fn from_restarts(header: &[u8], size_at: usize, size: [usize; 2], intervals: Vec<Vec<u8>>) -> Result<Vec<u8>, String> {
    let mut stream = header.to_vec();
    stream[size_at..size_at + 4].copy_from_slice([size[1] as u16, size[0] as u16].map(u16::to_be_bytes).as_flattened());
    for (number, interval) in intervals.iter().enumerate() {
        let [data @ .., 0xff, 0xd0..=0xd9] = &interval[..] else {
            return Err("a restart marker is not where the index says".into());
        };
        stream.extend_from_slice(data);
        stream.extend(if number + 1 == intervals.len() { jpeg::END } else { [0xff, 0xd0 + (number % 8) as u8] });
    }
    Ok(stream)
}

impl Level {
    pub fn of(area: Area) -> Self {
        Self { size: size_of(&area.window), areas: vec![area] }
    }

    pub fn tiles_under(&self, window: &Window) -> Vec<TileId> {
        let mut tiles = Vec::new();
        for (number, area) in self.areas.iter().enumerate() {
            let shared = overlap(window, &area.window);
            if !shared.iter().any(Range::is_empty) {
                let [columns, rows] = [0, 1].map(|axis| {
                    let (start, tile) = (area.window[axis].start, area.tile[axis]);
                    (shared[axis].start - start) / tile..(shared[axis].end - start).div_ceil(tile)
                });
                tiles.extend(rows.flat_map(|row| columns.clone().map(move |column| [number, row, column])));
            }
        }
        tiles
    }

    /// Without any padding beyond its area.
    pub fn window_of(&self, [area, row, column]: TileId) -> Window {
        let Area { window, tile, .. } = &self.areas[area];
        let starts = [window[0].start + column * tile[0], window[1].start + row * tile[1]];
        overlap(&[0, 1].map(|axis| starts[axis]..starts[axis] + tile[axis]), window)
    }

    /// Whether a tile is small enough that a glance at it costs little, and may spare decoding it.
    pub fn may_be_glass(&self, [area, row, column]: TileId) -> bool {
        let area = &self.areas[area];
        let bytes: u64 = area.extents(row, column).iter().map(|extent| extent.end - extent.start).sum();
        matches!(area.source, Source::Stored { .. })
            && bytes * GLASS_PIXELS_PER_BYTE < (area.tile[0] * area.tile[1]) as u64
    }

    /// Equal for tiles of equal bytes and size.
    pub fn fingerprint(&self, tile: TileId) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        (self.areas[tile[0]].bytes(tile[1], tile[2]).map_err(Error::unreadable)?, size_of(&self.window_of(tile)))
            .hash(&mut hasher);
        Ok(hasher.finish())
    }

    /// `None` for a tile that is not stored. A glance may be smaller than the tile, and has no padding either.
    pub fn read(&self, tile: TileId, glance: bool) -> Result<Option<Picture>> {
        let (area, window) = (&self.areas[tile[0]], self.window_of(tile));
        let (packing, codec) = match &area.source {
            Source::Stored { packing, codec, .. } => (packing, codec),
            Source::Decoded(whole) => return Ok(Some(whole.part(&window))),
        };
        let mut streams = area.bytes(tile[1], tile[2]).map_err(Error::unreadable)?;
        if streams.iter().all(Vec::is_empty) {
            return Ok(None);
        }
        let decode = || {
            match packing {
                Packing::Fragments => streams[0] = without_fragment_headers(&streams[0]),
                Packing::Restarts { rows, header, size_at } => {
                    streams = vec![from_restarts(header, *size_at, [area.tile[0], rows * streams.len()], streams)?];
                }
                _ => {}
            }
            codec.decode(streams, area.tile, size_of(&window), glance)
        };
        let [x, y] = [window[0].start, window[1].start];
        let damaged = |cause| {
            format!("the tile at ({x}, {y}) of its {} x {} image is damaged: {cause}", self.size[0], self.size[1])
        };
        Ok(Some(decode().map_err(|cause| Error::invalid(damaged(cause)))?))
    }
}

/// Paints a tile that is black throughout as the glass that it stands for.
pub fn unless_black(mut tile: Picture) -> Picture {
    if tile.samples.iter().all(|&sample| sample <= BLACK) {
        tile.samples.fill(GLASS[0]);
    }
    tile
}
