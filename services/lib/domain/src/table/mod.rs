//! The one reader of tables: CSV, TSV and xlsx, as people really save them.

mod date;
mod delimited;
mod grid;
mod number;
mod workbook;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::OnceLock;

use chrono::NaiveDateTime;
pub use date::parse_time;
use flate2::read::MultiGzDecoder;
use grid::Grid;
pub(crate) use number::{Decimals, number_with};
pub use number::{parse_flag, parse_number};

use crate::{Error, Result, refuse};

/// After decompression. A cohort's exome MAF is a few hundred megabytes.
pub const MAX_TABLE_BYTES: u64 = 1 << 30;
/// Titles and comments may stand above the header; a GDC MAF has fewer than ten lines of them.
const MAX_ROWS_ABOVE_HEADER: usize = 200;

/// A name with case, spaces and punctuation made uniform: `Albumin (g/dL)` is `albumin_g_dl`.
pub fn key(name: &str) -> String {
    let lower = name.to_lowercase();
    lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// Whether a header, given as [`key`]s, has any of these columns.
pub fn has_any(keys: &[String], names: &[&str]) -> bool {
    keys.iter().any(|key| names.contains(&key.as_str()))
}

pub fn is_missing(text: &str) -> bool {
    const SPELLINGS: [&str; 13] =
        ["", "na", "n/a", "#n/a", "nan", "null", "-", "--", ".", "?", "unk", "unknown", "[not available]"];
    let text = text.trim();
    SPELLINGS.iter().any(|spelling| text.eq_ignore_ascii_case(spelling))
}

fn read_limited(source: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = source.take(MAX_TABLE_BYTES + 1).read_to_end(&mut bytes);
    match read.map_err(|error| Error::invalid(format!("cannot be read; it may be truncated: {error}")))? as u64 {
        0 => refuse!("is empty"),
        1..=MAX_TABLE_BYTES => Ok(bytes),
        _ => refuse!("is larger than the limit of {} GiB for a table", MAX_TABLE_BYTES >> 30),
    }
}

pub struct Table {
    /// Row 0 is the header.
    grid: Grid,
    keys: Vec<String>,
    decimals: OnceLock<Decimals>,
    /// Per column: whether its dates put the day first, if any of them shows it.
    day_first: Vec<OnceLock<Option<bool>>>,
}

impl Table {
    /// Reads from the first row whose [`key`]s satisfy `is_header`. `expected` describes that row for the refusal.
    pub fn read(path: &Path, expected: &str, is_header: impl Fn(&[String]) -> bool) -> Result<Self> {
        let file = File::open(path).map_err(|error| Error::invalid(format!("cannot be opened: {error}")))?;
        let mut bytes = read_limited(file)?;
        if bytes.starts_with(&[0x1f, 0x8b]) {
            bytes = read_limited(MultiGzDecoder::new(&bytes[..]))?;
        }
        let is_header = |cells: &mut dyn Iterator<Item = &str>| is_header(&cells.map(key).collect::<Vec<_>>());
        let reader = if bytes.starts_with(b"PK\x03\x04") { workbook::read } else { delimited::read };
        let grid =
            reader(&bytes, &is_header).map_err(|error| Error::invalid(format!("{error}; expected {expected}")))?;
        let keys: Vec<_> = grid.cells(0).map(key).collect();
        Ok(Self { day_first: vec![OnceLock::new(); keys.len()], keys, grid, decimals: OnceLock::new() })
    }

    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// A column's name as written.
    pub fn header(&self, column: usize) -> &str {
        self.grid.cell(0, column)
    }

    /// The first of these [`key`]s that the table has.
    pub fn column(&self, names: &[&str]) -> Result<Option<usize>> {
        for name in names {
            let mut found = self.keys.iter().enumerate().filter(|(_, key)| key == name);
            match (found.next(), found.next()) {
                (Some(_), Some(_)) => refuse!("has two columns named {name}; keep one"),
                (Some((column, _)), None) => return Ok(Some(column)),
                _ => {}
            }
        }
        Ok(None)
    }

    pub fn required(&self, names: &[&str]) -> Result<usize> {
        self.column(names)?.ok_or_else(|| Error::invalid(format!("has no {} column", names[0])))
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        (1..self.grid.len()).map(|index| Row { table: self, index })
    }

    /// Visits every row, stopping at the first that is malformed or refused, and names its line.
    pub fn each_row<'a>(&'a self, mut visit: impl FnMut(Row<'a>) -> Result<()>) -> Result<()> {
        self.rows().try_for_each(|row| row.check_width().and_then(|()| visit(row)).map_err(|error| row.locate(error)))
    }

    pub(crate) fn decimals(&self) -> Decimals {
        *self.decimals.get_or_init(|| Decimals::shown_by((1..self.grid.len()).flat_map(|row| self.grid.cells(row))))
    }
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    table: &'a Table,
    index: usize,
}

impl<'a> Row<'a> {
    /// The line of the file, or row of the sheet, from 1.
    pub fn line(&self) -> u32 {
        self.table.grid.line(self.index)
    }

    pub fn locate(&self, error: Error) -> Error {
        error.at(format_args!("line {}", self.line()))
    }

    /// Refuses a row whose cells may have slipped out of their columns.
    pub fn check_width(&self) -> Result<()> {
        let (grid, width) = (&self.table.grid, self.table.keys.len());
        if grid.cells(self.index).skip(width).any(|cell| !cell.is_empty()) {
            refuse!("has more cells than the header's {width}; quote any value that contains the separator");
        }
        if grid.cut_short == Some(self.index) {
            let cells = grid.cells(self.index).count();
            refuse!("has {cells} cells where the other rows have {width}; the file may be truncated");
        }
        Ok(())
    }

    /// A trimmed cell as written.
    pub fn raw(&self, column: usize) -> &'a str {
        self.table.grid.cell(self.index, column)
    }

    /// A trimmed cell, unless it is missing or the table has no such column.
    pub fn text(&self, column: impl Into<Option<usize>>) -> Option<&'a str> {
        column.into().map(|column| self.raw(column)).filter(|text| !is_missing(text))
    }

    pub fn number(&self, column: impl Into<Option<usize>>) -> Result<Option<f64>> {
        self.parsed(column.into(), |text, _| self.number_in(text))
    }

    /// Reads part of a cell, such as the 5 of `<5`, with the table's decimal mark.
    pub fn number_in(&self, text: &str) -> Result<f64> {
        number_with(text, &|| self.table.decimals())
    }

    /// A date, with its time of day if it has one. The column's other dates settle whether 03/04 is in March.
    pub fn time(&self, column: impl Into<Option<usize>>) -> Result<Option<NaiveDateTime>> {
        self.parsed(column.into(), |text, column| {
            let shown = || date::day_first(self.table.rows().map(|row| row.raw(column)));
            date::time_with(text, &|| *self.table.day_first[column].get_or_init(shown))
        })
    }

    fn parsed<T>(&self, column: Option<usize>, parse: impl Fn(&str, usize) -> Result<T>) -> Result<Option<T>> {
        let (Some(column), Some(text)) = (column, self.text(column)) else { return Ok(None) };
        parse(text, column).map(Some).map_err(|error| error.at(self.table.header(column)))
    }
}

#[cfg(test)]
mod tests;
