use csv::{Reader, ReaderBuilder, StringRecord};

use super::MAX_ROWS_ABOVE_HEADER;
use super::grid::{Grid, IsHeader};
use crate::{Error, Result, refuse};

const SEPARATORS: [u8; 4] = *b"|;,\t";
/// Room for a copy-number header with a hundred thousand samples.
const HEADER_SEARCH_BYTES: usize = 4 << 20;

fn reader(text: &str, separator: u8) -> Reader<&[u8]> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

/// The separator that splits the header into the most columns, and the header's place among the records.
fn find_header(text: &str, is_header: IsHeader) -> Option<(u8, usize)> {
    let start = &text[..text.floor_char_boundary(HEADER_SEARCH_BYTES)];
    let candidates = SEPARATORS.into_iter().filter_map(|separator| {
        let records = reader(start, separator).into_records().map_while(|record| record.ok());
        // cBioPortal's clinical files repeat their column labels on `#` lines above the header.
        let mut uncommented = records
            .take(MAX_ROWS_ABOVE_HEADER)
            .enumerate()
            .filter(|(_, record)| !record[0].starts_with('#') || record[0].trim() == "#");
        let (place, header) = uncommented.find(|(_, record)| is_header(&mut record.iter()))?;
        Some((header.len(), separator, place))
    });
    candidates.max_by_key(|(columns, ..)| *columns).map(|(_, separator, place)| (separator, place))
}

pub fn read(bytes: &[u8], is_header: IsHeader) -> Result<Grid> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        refuse!("is not a table: it holds binary data");
    }
    if malformed {
        let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)).unwrap_or(0) + 1;
        refuse!("line {line} is not UTF-8 text; save the file as \"CSV UTF-8\" or xlsx");
    }
    let Some((separator, place)) = find_header(&text, is_header) else { refuse!("has no header row that we know") };

    let (mut records, mut record, mut grid) = (reader(&text, separator), StringRecord::new(), Grid::default());
    let (mut width, mut short_rows, mut last_short, mut line, mut counted) = (0, 0, None, 1, 0);
    for index in 0.. {
        let start = records.position().byte() as usize;
        if !records.read_record(&mut record).map_err(Error::invalid)? {
            break;
        }
        // The reader's own line count is off after CRLF and blank lines.
        let start = text.len() - text[start..].trim_start_matches(['\r', '\n']).len();
        line += text.as_bytes()[counted..start].iter().filter(|&&byte| byte == b'\n').count() as u64;
        counted = start;
        if index < place || !grid.push(line, record.iter())? {
            continue;
        }
        if index == place {
            width = record.len() - record.iter().rev().take_while(|cell| cell.trim().is_empty()).count();
        } else if record.len() < width {
            (short_rows, last_short) = (short_rows + 1, Some(grid.len() - 1));
        }
        let swallowed_rows = |cell: &str| cell.contains('\n') && cell.matches(separator as char).count() + 1 >= width;
        if record.as_slice().contains('\n') && record.iter().any(swallowed_rows) {
            refuse!("line {line} opens a quotation mark that is not closed");
        }
    }
    // Some programs drop the empty cells that end a row, but then from many rows. One short row is damage.
    grid.cut_short = last_short.filter(|_| short_rows == 1);
    Ok(grid)
}
