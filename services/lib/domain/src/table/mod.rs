//! The one reader of tables: CSV, TSV and xlsx, as people really save them.

mod date;
mod delimited;
mod grid;
mod number;
mod row;
mod workbook;

use std::collections::HashSet;
use std::path::Path;
use std::sync::OnceLock;

pub use date::{parse_moment, parse_time};
use grid::Grid;
pub(crate) use number::{Decimals, number_with};
pub use number::{parse_flag, parse_number};
pub use row::Row;

use crate::text::{MAX_HELD_BYTES, Text};
use crate::{Error, Result, refuse};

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

pub(crate) fn check_distinct(names: &[String]) -> Result<()> {
    let mut seen = HashSet::new();
    match names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
        Some(name) => refuse!("has two columns named {name}; keep one"),
        None => Ok(()),
    }
}

#[inline(never)]
fn spells_missing(text: &str) -> bool {
    const SPELLINGS: [&str; 14] = [
        "na",
        "n/a",
        "#n/a",
        "nan",
        "null",
        "-",
        "--",
        ".",
        "?",
        "unk",
        "unknown",
        "[not available]",
        "[unknown]",
        "<na>",
    ];
    let text = text.trim();
    text.is_empty() || SPELLINGS.iter().any(|spelling| text.eq_ignore_ascii_case(spelling))
}

#[inline(always)]
pub fn is_missing(text: &str) -> bool {
    let may_be = |first: u8| !first.is_ascii_alphanumeric() || matches!(first, b'n' | b'N' | b'u' | b'U');
    text.bytes().next().is_none_or(|first| may_be(first) && spells_missing(text))
}

pub struct Table {
    grid: Grid,
    keys: Vec<String>,
    /// The line of a row that lacks cells which the others have.
    cut_short: Option<u32>,
    decimals: OnceLock<Decimals>,
    /// Per column: whether its dates put the day first, if any of them shows it.
    day_first: Vec<OnceLock<Option<bool>>>,
}

/// A table whose header has been read, and the text below it with its separator. A workbook has no more to read.
pub struct Opened(Table, Option<(Text, u8)>);

impl Opened {
    /// The header is the first row whose [`key`]s satisfy `is_header`. `expected` describes it for the refusal.
    pub fn new(mut text: Text, expected: &str, is_header: impl Fn(&[String]) -> bool) -> Result<Self> {
        let is_header = |cells: &mut dyn Iterator<Item = &str>| is_header(&cells.map(key).collect::<Vec<_>>());
        let opened = match text.start() {
            [b'P', b'K', 3, 4, ..] => {
                let bytes = text.into_bytes();
                bytes.and_then(|bytes| workbook::read(&bytes, &is_header)).map(|grid| Self(Table::of(grid), None))
            }
            [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                refuse!("is an old or password-protected Excel file; save it as plain xlsx")
            }
            _ => delimited::find_header(&mut text, &is_header)
                .map(|(grid, separator)| Self(Table::of(grid), Some((text, separator)))),
        };
        opened.map_err(|error| Error::invalid(format!("{error}; expected {expected}")))
    }

    pub fn header(&self) -> &Table {
        &self.0
    }

    pub fn whole(self) -> Result<Table> {
        let Self(mut table, rest) = self;
        if let Some((text, separator)) = rest {
            text.limited_to(MAX_HELD_BYTES)
                .each_block(|lines| delimited::push_block(&mut table.grid, lines, separator))?;
        }
        Ok(Table { cut_short: table.grid.only_short_line(), ..table })
    }

    /// Like [`Table::each_row`] in constant memory, for rows that need no others to show a decimal mark or date order.
    pub fn stream(self, mut visit: impl FnMut(Row) -> Result<()>) -> Result<()> {
        let Self(mut table, Some((text, separator))) = self else { return self.0.each_row(visit) };
        text.each_block(|lines| {
            table.grid.clear();
            let taken = delimited::push_block(&mut table.grid, lines, separator)?;
            match table.grid.only_short_line() {
                Some(line) if lines.is_last => refuse!("line {line}: has too few cells; the file may be truncated"),
                _ => table.each_row(&mut visit).map(|()| taken),
            }
        })
    }
}

impl Table {
    fn of(grid: Grid) -> Self {
        let keys: Vec<_> = grid.header.iter().map(|name| key(name)).collect();
        Self { day_first: vec![OnceLock::new(); keys.len()], keys, grid, cut_short: None, decimals: OnceLock::new() }
    }

    /// See [`Opened::new`].
    pub fn read(path: &Path, expected: &str, is_header: impl Fn(&[String]) -> bool) -> Result<Self> {
        Opened::new(Text::open(path)?, expected, is_header)?.whole()
    }

    /// Each row comes with the line that messages give for it.
    pub(crate) fn from_rows<'a>(header: &[&str], rows: impl Iterator<Item = (u32, Vec<&'a str>)>) -> Result<Self> {
        let mut grid = Grid::under(header.iter().copied());
        rows.into_iter().try_for_each(|(line, cells)| grid.push(line.into(), cells.into_iter()))?;
        Ok(Self::of(grid))
    }

    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// A column's name as written.
    pub fn header(&self, column: usize) -> &str {
        &self.grid.header[column]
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

    #[inline]
    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        self.grid.rows().map(|(cells, line)| Row { table: self, cells, line })
    }

    /// Visits every row, stopping at the first that is malformed or refused, and names its line.
    pub fn each_row<'a>(&'a self, mut visit: impl FnMut(Row<'a>) -> Result<()>) -> Result<()> {
        for row in self.rows() {
            let line = row.line;
            let at_line = move |error: Error| error.at(format_args!("line {line}"));
            row.check_width().map_err(at_line)?;
            visit(row).map_err(at_line)?;
        }
        Ok(())
    }

    pub(crate) fn decimals(&self) -> Decimals {
        *self.decimals.get_or_init(|| Decimals::shown_by(self.grid.rows().flat_map(|(cells, _)| cells.from(0))))
    }
}

#[cfg(test)]
mod tests;
