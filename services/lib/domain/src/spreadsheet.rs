//! Values as the cells of a CSV file that is safe to open.

use std::io;

use serde_json::Value;

/// A spreadsheet would run text that starts with one of these as a formula, even after spaces.
fn as_text(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    // One that splits on semicolons or tabs sees a new cell after each.
    let starts_cell = |before: &str| before.trim_end_matches([' ', '"']).ends_with([';', '\t', '\n', '\r']);
    let mut safe = String::from(if is_formula { "'" } else { "" });
    let mut copied = 0;
    for (place, _) in
        text.bytes().enumerate().filter(|&(place, byte)| b"=+-@".contains(&byte) && starts_cell(&text[..place]))
    {
        safe.extend([&text[std::mem::replace(&mut copied, place)..place], "'"]);
    }
    safe.push_str(&text[copied..]);
    safe
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => as_text(text),
        Value::Array(items) => as_text(&items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("; ")),
        // The shortest digits that read back as the same number, with no `.0` on counts and flags.
        other => {
            let mut digits = serde_json::to_string(other).unwrap_or_default();
            digits.truncate(digits.strip_suffix(".0").unwrap_or(&digits).len());
            digits
        }
    }
}

pub fn write_rows(to: impl io::Write, rows: impl Iterator<Item = Vec<Value>>) -> io::Result<()> {
    let as_io = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    let mut writer = csv::Writer::from_writer(to);
    for row in rows {
        writer.write_record(row.iter().map(cell)).map_err(as_io)?;
    }
    writer.flush()
}
