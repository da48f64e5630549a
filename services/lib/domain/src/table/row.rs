use super::grid::Cells;
use super::{Table, date, is_missing, number_with};
use crate::{Moment, Result, refuse};

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub(super) table: &'a Table,
    pub(super) cells: Cells<'a>,
    pub(super) line: u32,
}

impl<'a> Row<'a> {
    /// The line of the file, or row of the sheet, from 1.
    #[inline]
    pub fn line(&self) -> u32 {
        self.line
    }

    /// Refuses a row whose cells may have slipped out of their columns.
    #[inline(always)]
    pub fn check_width(self) -> Result<()> {
        if self.cells.len() == self.table.keys.len() { Ok(()) } else { self.check_odd_width() }
    }

    #[cold]
    fn check_odd_width(self) -> Result<()> {
        let width = self.table.keys.len();
        if self.cells.from(width).any(|cell| !cell.is_empty()) {
            refuse!("has more cells than the header's {width}; quote any value that contains the separator");
        }
        if self.table.cut_short == Some(self.line()) {
            let cells = self.cells.len();
            refuse!("has {cells} cells where the other rows have {width}; the file may be truncated");
        }
        Ok(())
    }

    /// A trimmed cell as written.
    #[inline(always)]
    pub fn raw(&self, column: usize) -> &'a str {
        self.cells.get(column)
    }

    /// A trimmed cell, unless it is missing or the table has no such column.
    #[inline(always)]
    pub fn text(&self, column: impl Into<Option<usize>>) -> Option<&'a str> {
        let text = self.raw(column.into()?);
        if is_missing(text) { None } else { Some(text) }
    }

    pub fn number(&self, column: impl Into<Option<usize>>) -> Result<Option<f64>> {
        self.parsed(column.into(), |text, _| self.number_in(text))
    }

    /// Reads part of a cell, such as the 5 of `<5`, with the table's decimal mark.
    pub fn number_in(&self, text: &str) -> Result<f64> {
        number_with(text, &|| self.table.decimals())
    }

    /// A date, with its time of day if it has one. The column's other dates settle whether 03/04 is in March.
    pub fn time(&self, column: impl Into<Option<usize>>) -> Result<Option<Moment>> {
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
