use std::io::{self, Cursor, Read};

use calamine::{DataRef, DataType, Reader, Style, Xlsx};

use super::MAX_ROWS_ABOVE_HEADER;
use super::grid::{Grid, IsHeader};
use crate::text::MAX_HELD_BYTES;
use crate::{Error, Result, refuse};

const MAX_COLUMNS: usize = 16_384;

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::invalid(format!("is not a readable xlsx workbook; it may be truncated ({error})"))
}

/// calamine loads the shared strings whole, so the unpacked size is measured first.
fn check_unpacked_size(bytes: &[u8]) -> Result<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut room = MAX_HELD_BYTES;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(unreadable)?.take(room);
        room -= io::copy(&mut entry, &mut io::sink()).map_err(unreadable)?;
        if room == 0 {
            refuse!("unpacks to more than the limit of {} GiB for a table", MAX_HELD_BYTES >> 30);
        }
    }
    Ok(())
}

/// A cell shown as 100% holds 1, so the text follows what the user saw.
fn cell_text(cell: &DataRef, style: Option<&Style>) -> String {
    let is_percentage = style.and_then(|style| style.number_format.as_ref()).is_some_and(|format| {
        // A quoted or escaped sign is only a label.
        format.format_code.contains("0%")
    });
    match cell {
        DataRef::Float(fraction) if is_percentage => format!("{}%", (fraction * 1e12).round() / 1e10),
        DataRef::DateTime(_) => cell.as_datetime().map_or_else(|| "#DATE!".to_owned(), |time| time.to_string()),
        DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::Error(error) => error.to_string(),
        other => other.as_string().unwrap_or_default(),
    }
}

/// Streams the cells, because one stray cell far from the table would make a dense range enormous.
fn read_sheet(workbook: &mut Xlsx<Cursor<&[u8]>>, sheet: &str, is_header: IsHeader) -> Result<Option<Grid>> {
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(unreadable)?;
    let (mut grid, mut row, mut row_index) = (None::<Grid>, Vec::<String>::new(), 0);
    loop {
        let cell = cells.next_cell_with_style_id().map_err(unreadable)?;
        if cell.as_ref().is_none_or(|(cell, _)| cell.get_position().0 != row_index) {
            let mut texts = row.iter().map(String::as_str);
            match &mut grid {
                // A sheet does not store the empty cells that end a row, so no row of it is short.
                Some(grid) if !row.is_empty() => {
                    let padding = std::iter::repeat_n("", grid.width.saturating_sub(row.len()));
                    grid.push(u64::from(row_index) + 1, texts.chain(padding))?;
                }
                None if is_header(&mut texts) => grid = Some(Grid::under(row.iter().map(String::as_str))),
                _ => {}
            }
            row.clear();
        }
        let Some((cell, style)) = cell.filter(|_| grid.is_some() || (row_index as usize) < MAX_ROWS_ABOVE_HEADER)
        else {
            return Ok(grid);
        };
        let (column, text) = (cell.get_position().1 as usize, cell_text(cell.get_value(), cells.styles().get(style)));
        row_index = cell.get_position().0;
        if !text.is_empty() && column < MAX_COLUMNS {
            row.resize(row.len().max(column + 1), String::new());
            row[column] = text;
        }
    }
}

pub fn read(bytes: &[u8], is_header: IsHeader) -> Result<Grid> {
    check_unpacked_size(bytes)?;
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == calamine::SheetType::WorkSheet);
    let mut found: Option<(String, Grid)> = None;
    for sheet in sheets.map(|sheet| sheet.name.clone()).collect::<Vec<_>>() {
        let Some(grid) = read_sheet(&mut workbook, &sheet, is_header)? else { continue };
        match &found {
            Some((first, _)) => refuse!("sheets '{first}' and '{sheet}' could both be the table; keep one"),
            None => found = Some((sheet, grid)),
        }
    }
    found.map(|(_, grid)| grid).ok_or_else(|| Error::invalid("has no sheet with a header row that we know"))
}
