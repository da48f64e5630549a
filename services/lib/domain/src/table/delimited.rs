use csv::{Reader, ReaderBuilder, StringRecord};
use memchr::{memchr, memchr_iter};

use super::MAX_ROWS_ABOVE_HEADER;
use super::grid::{Grid, IsHeader};
use crate::text::{BLOCK_BYTES, Lines, Text};
use crate::{Error, Result, refuse};

const SEPARATORS: [u8; 4] = *b"|;,\t";

fn reader(text: &str, separator: u8) -> Reader<&[u8]> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

/// The header as one separator splits it, and the byte after it.
fn header_by(start: &str, separator: u8, is_header: IsHeader) -> Option<(StringRecord, usize)> {
    let (mut records, mut record) = (reader(start, separator), StringRecord::new());
    for _ in 0..MAX_ROWS_ABOVE_HEADER {
        records.read_record(&mut record).ok().filter(|&more| more)?;
        // cBioPortal's clinical files repeat their column labels on `#` lines above the header.
        if (!record[0].starts_with('#') || record[0].trim() == "#") && is_header(&mut record.iter()) {
            return Some((record, records.position().byte() as usize));
        }
    }
    None
}

/// Reads past the header, and gives the separator that splits it into the most columns.
pub fn find_header(text: &mut Text, is_header: IsHeader) -> Result<(Grid, u8)> {
    // The second has room for a copy-number header with a hundred thousand samples.
    for bytes in [BLOCK_BYTES, 4 << 20] {
        let start = text.peek(bytes)?.text;
        let found = SEPARATORS.into_iter().filter_map(|mark| Some((header_by(start, mark, is_header)?, mark)));
        if let Some(((header, end), separator)) = found.max_by_key(|((header, _), _)| header.len()) {
            let end = end + usize::from(start[end..].starts_with('\n'));
            text.consume(end);
            return Ok((Grid::under(header.iter()), separator));
        }
    }
    refuse!("has no header row that we know")
}

/// Adds a block's rows, and says how many bytes they took: a quoted cell may run on into the next block.
pub fn push_block(grid: &mut Grid, lines: &Lines, separator: u8) -> Result<usize> {
    let text = lines.text;
    if memchr(b'"', text.as_bytes()).is_none() {
        return grid.push_unquoted(lines, separator).map(|()| text.len());
    }
    let (mut records, mut record, mut line, mut counted) =
        (reader(text, separator), StringRecord::new(), lines.first, 0);
    loop {
        // The reader's own line count is off after CRLF and blank lines.
        let start = text.len() - text[records.position().byte() as usize..].trim_start_matches(['\r', '\n']).len();
        line += memchr_iter(lines.newline, &text.as_bytes()[counted..start]).count() as u64;
        counted = start;
        if !records.read_record(&mut record).map_err(Error::invalid)? {
            return Ok(text.len());
        }
        let newline = char::from(lines.newline);
        let swallowed_rows =
            |cell: &str| cell.contains(newline) && cell.matches(char::from(separator)).count() + 1 >= grid.width;
        if record.as_slice().contains(newline) && record.iter().any(swallowed_rows) {
            refuse!("line {line} opens a quotation mark that is not closed");
        }
        if !lines.is_last && records.position().byte() as usize == text.len() {
            return Ok(start);
        }
        grid.push(line, record.iter())?;
    }
}
