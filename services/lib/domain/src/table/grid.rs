use std::ops::Range;

use wide::u8x32;

use crate::text::Lines;
use crate::{Result, refuse};

const MAX_ROWS: usize = 10_000_000;
const MAX_CELLS: usize = 300_000_000;

/// Says whether a row, given by its cells, is the header.
pub type IsHeader<'a> = &'a dyn Fn(&mut dyn Iterator<Item = &str>) -> bool;

/// The cells under a header, in one buffer with a byte between them, so that memory stays near the size of the text.
#[derive(Default)]
pub struct Grid {
    pub header: Vec<String>,
    /// The header's cells, without the empty ones that end it.
    pub width: usize,
    text: String,
    cell_ends: Vec<u32>,
    /// Each row's places in `cell_ends`, and its line.
    rows: Vec<(Range<u32>, u32)>,
    short_rows: usize,
    last_short_line: u32,
}

/// A bit for each of 64 bytes that equals `byte`.
fn places(chunk: &[[u8; 32]], byte: u8) -> u64 {
    let half = |half: usize| u64::from(u8x32::from_array(chunk[half]).simd_eq(u8x32::splat(byte)).to_bitmask());
    half(0) | half(1) << 32
}

impl Grid {
    pub fn under<'a>(header: impl Iterator<Item = &'a str>) -> Self {
        let header: Vec<String> = header.map(|cell| cell.trim().to_owned()).collect();
        let width = header.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        Self { header, width, ..Self::default() }
    }

    /// Forgets the rows, but not how many were short.
    pub fn clear(&mut self) {
        self.text.clear();
        self.cell_ends.clear();
        self.rows.clear();
    }

    pub fn push<'a>(&mut self, line: u64, cells: impl Iterator<Item = &'a str>) -> Result<()> {
        let first = self.cell_ends.len();
        for cell in cells {
            self.text.push_str(cell);
            self.cell_ends.push(self.text.len() as u32);
            self.text.push('\n');
            self.check_size()?;
        }
        self.keep(first..self.cell_ends.len(), line);
        Ok(())
    }

    /// Adds lines in which no cell is quoted.
    pub fn push_unquoted(&mut self, lines: &Lines, separator: u8) -> Result<()> {
        let (mut offset, mut first, mut line) = (self.text.len() as u32, self.cell_ends.len(), lines.first);
        let (whole, rest) = lines.text.as_bytes().as_chunks::<64>();
        let mut last = [0; 64];
        last[..rest.len()].copy_from_slice(rest);
        self.text.push_str(lines.text);
        if lines.text.as_bytes().last() != Some(&lines.newline) {
            last[rest.len()] = lines.newline;
            self.text.push('\n');
        }
        for chunk in whole.iter().chain([&last]) {
            let (halves, before) = (chunk.as_chunks().0, self.cell_ends.len());
            let mut row_ends = places(halves, lines.newline);
            let cell_ends = places(halves, separator) | row_ends;
            let mut left = cell_ends;
            self.cell_ends.extend((0..cell_ends.count_ones()).map(|_| {
                let end = offset + left.trailing_zeros();
                left &= left - 1;
                end
            }));
            while row_ends != 0 {
                let end = before + (cell_ends & (row_ends ^ (row_ends - 1))).count_ones() as usize;
                self.keep(first..end, line);
                (first, line, row_ends) = (end, line + 1, row_ends & (row_ends - 1));
            }
            offset += 64;
        }
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        if self.cell_ends.len() > MAX_CELLS || self.rows.len() > MAX_ROWS || self.text.len() > i32::MAX as usize {
            refuse!("has more than the limit of {MAX_ROWS} rows, {MAX_CELLS} cells or 2 GiB of text");
        }
        Ok(())
    }

    /// Keeps a row unless it is blank, a comment, or the header again as in files joined with `cat`.
    fn keep(&mut self, span: Range<usize>, line: u64) {
        let cells = span.clone().map(|index| self.at(index));
        let mut filled = cells.clone().filter(|cell| !cell.is_empty());
        let blank_or_comment = filled.next().is_none_or(|first| first.starts_with('#') && filled.next().is_none());
        if blank_or_comment || (span.len() == self.header.len() && cells.eq(&self.header)) {
            return;
        }
        if span.len() < self.width {
            (self.short_rows, self.last_short_line) = (self.short_rows + 1, line as u32);
        }
        self.rows.push((span.start as u32..span.end as u32, line as u32));
    }

    /// Some programs drop the empty cells that end a row, but then from many rows. One short row is damage.
    pub fn only_short_line(&self) -> Option<u32> {
        (self.short_rows == 1).then_some(self.last_short_line)
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub fn line(&self, row: usize) -> u32 {
        self.rows[row].1
    }

    #[inline]
    fn at(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.cell_ends[before] + 1);
        let cell = &self.text[start as usize..self.cell_ends[index] as usize];
        let is_bare = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_graphic);
        if is_bare(cell.as_bytes().first()) && is_bare(cell.as_bytes().last()) { cell } else { cell.trim() }
    }

    /// Trimmed, from a column onwards.
    #[inline]
    pub fn cells(&self, row: usize, from: usize) -> impl Iterator<Item = &str> {
        let span = &self.rows[row].0;
        (span.start as usize + from..span.end as usize).map(|index| self.at(index))
    }
}
