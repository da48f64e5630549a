use crate::{Result, refuse};

const MAX_ROWS: usize = 10_000_000;
const MAX_CELLS: usize = 300_000_000;

/// Says whether a row, given by its cells, is the header.
pub type IsHeader<'a> = &'a dyn Fn(&mut dyn Iterator<Item = &str>) -> bool;

/// Trimmed cells in one buffer, so that memory stays near the size of the file.
#[derive(Default)]
pub struct Grid {
    text: String,
    cell_ends: Vec<u32>,
    /// Each row's end in `cell_ends`, and its line.
    rows: Vec<(u32, u32)>,
    /// A row that lacks cells which the others have.
    pub cut_short: Option<usize>,
}

impl Grid {
    /// Keeps a row unless it is blank, a comment, or the header again as in files joined with `cat`.
    pub fn push<'a>(&mut self, line: u64, cells: impl Iterator<Item = &'a str> + Clone) -> Result<bool> {
        let cells = cells.map(str::trim);
        let mut filled = cells.clone().filter(|cell| !cell.is_empty());
        let blank_or_comment = filled.next().is_none_or(|first| first.starts_with('#') && filled.next().is_none());
        if blank_or_comment || (self.len() > 0 && cells.clone().eq(self.cells(0))) {
            return Ok(false);
        }
        for cell in cells {
            self.text.push_str(cell);
            if self.cell_ends.len() >= MAX_CELLS || self.text.len() > u32::MAX as usize {
                refuse!("has more than the limit of {MAX_CELLS} cells or 4 GiB of text");
            }
            self.cell_ends.push(self.text.len() as u32);
        }
        if self.len() > MAX_ROWS {
            refuse!("has more than the limit of {MAX_ROWS} rows");
        }
        self.rows.push((self.cell_ends.len() as u32, line as u32));
        Ok(true)
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn line(&self, row: usize) -> u32 {
        self.rows[row].1
    }

    fn span(&self, row: usize) -> std::ops::Range<usize> {
        row.checked_sub(1).map_or(0, |above| self.rows[above].0 as usize)..self.rows[row].0 as usize
    }

    fn at(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.cell_ends[before]);
        &self.text[start as usize..self.cell_ends[index] as usize]
    }

    pub fn cells(&self, row: usize) -> impl Iterator<Item = &str> {
        self.span(row).map(|index| self.at(index))
    }

    /// Empty beyond the end of a short row.
    pub fn cell(&self, row: usize, column: usize) -> &str {
        self.span(row).nth(column).map_or("", |index| self.at(index))
    }
}
