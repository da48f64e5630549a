use std::ops::Range;

use multiversion::multiversion;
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
    /// Led by one that stands just before the text.
    cell_ends: Vec<u32>,
    /// Each row's places in `cell_ends`, and its line.
    rows: Vec<(Range<u32>, u32)>,
    short_rows: usize,
    last_short_line: u32,
}

/// A bit for each of 64 bytes that equals `byte`.
#[inline(always)]
fn places(chunk: &[[u8; 32]], byte: u8) -> u64 {
    let (low, high, byte) = (u8x32::from_array(chunk[0]), u8x32::from_array(chunk[1]), u8x32::splat(byte));
    u64::from(low.simd_eq(byte).to_bitmask()) | u64::from(high.simd_eq(byte).to_bitmask()) << 32
}

/// Adds the place of each separator and newline to `cell_ends`, and to `row_ends` its length after each newline.
#[multiversion(targets("x86_64+avx2+bmi1+popcnt"))]
fn split(chunks: &[[u8; 64]], marks: [u8; 2], mut offset: u32, cell_ends: &mut Vec<u32>, row_ends: &mut Vec<u32>) {
    for chunk in chunks {
        let (halves, before) = (chunk.as_chunks().0, cell_ends.len());
        let mut newlines = places(halves, marks[1]);
        let ends = places(halves, marks[0]) | newlines;
        // Writing a fixed number and then discarding some is faster than a loop whose length varies.
        let mut left = ends;
        while left != 0 {
            let mut batch = [0; 16];
            for end in &mut batch {
                *end = offset + left.trailing_zeros();
                left &= left.wrapping_sub(1);
            }
            cell_ends.extend_from_slice(&batch);
        }
        cell_ends.truncate(before + ends.count_ones() as usize);
        while newlines != 0 {
            row_ends.push(before as u32 + (ends & (newlines ^ (newlines - 1))).count_ones());
            newlines &= newlines - 1;
        }
        offset += 64;
    }
}

/// One row's cells.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    text: &'a str,
    /// The end of the cell before the first, and then of each.
    ends: &'a [u32],
}

impl<'a> Cells<'a> {
    #[inline]
    pub fn len(self) -> usize {
        self.ends.len() - 1
    }

    /// Trimmed, and empty beyond the end of a short row.
    #[inline(always)]
    pub fn get(self, column: usize) -> &'a str {
        let Some(&[before, end]) = self.ends.get(column..).and_then(|ends| ends.first_chunk()) else { return "" };
        let cell = &self.text[before.wrapping_add(1) as usize..end as usize];
        match cell.as_bytes() {
            [] | [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => cell,
            _ => trimmed(cell),
        }
    }

    #[inline]
    pub fn from(self, column: usize) -> impl Iterator<Item = &'a str> + Clone {
        (column..self.len()).map(move |column| self.get(column))
    }
}

#[inline(never)]
fn trimmed(cell: &str) -> &str {
    cell.trim()
}

impl Grid {
    pub fn under<'a>(header: impl Iterator<Item = &'a str>) -> Self {
        let header: Vec<String> = header.map(|cell| cell.trim().to_owned()).collect();
        let width = header.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        Self { header, width, cell_ends: vec![u32::MAX], ..Self::default() }
    }

    /// Forgets the rows, but not how many were short.
    pub fn clear(&mut self) {
        self.text.clear();
        self.cell_ends.truncate(1);
        self.rows.clear();
    }

    pub fn push<'a>(&mut self, line: u64, cells: impl Iterator<Item = &'a str>) -> Result<()> {
        let first = self.cell_ends.len() as u32;
        for cell in cells {
            self.text.push_str(cell);
            self.cell_ends.push(self.text.len() as u32);
            self.text.push('\n');
            self.check_size()?;
        }
        self.keep(first..self.cell_ends.len() as u32, line);
        Ok(())
    }

    /// Adds lines in which no cell is quoted.
    pub fn push_unquoted(&mut self, lines: &Lines, separator: u8) -> Result<()> {
        let (offset, mut first, mut row_ends) = (self.text.len() as u32, self.cell_ends.len() as u32, Vec::new());
        let (whole, rest) = lines.text.as_bytes().as_chunks::<64>();
        let mut last = [0; 64];
        last[..rest.len()].copy_from_slice(rest);
        self.text.push_str(lines.text);
        if lines.text.as_bytes().last() != Some(&lines.newline) {
            last[rest.len()] = lines.newline;
            self.text.push('\n');
        }
        for (chunks, start) in [(whole, 0), (&[last], 64 * whole.len() as u32)] {
            split(chunks, [separator, lines.newline], offset + start, &mut self.cell_ends, &mut row_ends);
        }
        for (line, end) in (lines.first..).zip(row_ends) {
            self.keep(std::mem::replace(&mut first, end)..end, line);
        }
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        let cells = self.cell_ends.len().max(self.rows.len() * self.width);
        if cells > MAX_CELLS || self.rows.len() > MAX_ROWS || self.text.len() > i32::MAX as usize {
            refuse!("has more than the limit of {MAX_ROWS} rows, {MAX_CELLS} cells or 2 GiB of text");
        }
        Ok(())
    }

    /// Keeps a row unless it is blank, a comment, or the header again as in files joined with `cat`.
    #[inline]
    fn keep(&mut self, span: Range<u32>, line: u64) {
        let cells = self.spanning(&span);
        let is_plain = !matches!(cells.get(0).as_bytes(), [] | [b'#', ..])
            && self.header.first().is_none_or(|name| name != cells.get(0));
        if !is_plain {
            let mut filled = cells.from(0).filter(|cell| !cell.is_empty());
            let blank_or_comment = filled.next().is_none_or(|first| first.starts_with('#') && filled.next().is_none());
            if blank_or_comment || cells.from(0).eq(&self.header) {
                return;
            }
        }
        if span.len() < self.width {
            (self.short_rows, self.last_short_line) = (self.short_rows + 1, line as u32);
        }
        self.rows.push((span, line as u32));
    }

    /// Some programs drop the empty cells that end a row, but then from many rows. One short row is damage.
    pub fn only_short_line(&self) -> Option<u32> {
        (self.short_rows == 1).then_some(self.last_short_line)
    }

    #[inline]
    fn spanning(&self, span: &Range<u32>) -> Cells<'_> {
        Cells { text: &self.text, ends: &self.cell_ends[span.start as usize - 1..span.end as usize] }
    }

    /// Each with its line.
    #[inline]
    pub fn rows(&self) -> impl ExactSizeIterator<Item = (Cells<'_>, u32)> + Clone {
        self.rows.iter().map(|(span, line)| (self.spanning(span), *line))
    }
}
