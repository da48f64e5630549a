//! Results as CSV or JSON on standard output.

use std::io::{self, BufWriter, Write};

use clap::ValueEnum;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    /// CSV, or a readable table for validation results
    #[default]
    #[value(alias = "csv", alias = "table")]
    Text,
    Json,
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        // A spreadsheet would run this text as a formula.
        Value::String(text) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => format!("'{text}"),
        Value::String(text) => text.clone(),
        // The shortest digits that read back as the same number, with no `.0` on counts and flags.
        other => other.to_string().trim_end_matches(".0").to_owned(),
    }
}

pub fn print_csv(header: &[String], rows: impl Iterator<Item = Vec<Value>>) -> io::Result<()> {
    let as_io = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    let mut writer = csv::Writer::from_writer(io::stdout().lock());
    writer.write_record(header).map_err(as_io)?;
    for row in rows {
        writer.write_record(row.iter().map(cell)).map_err(as_io)?;
    }
    writer.flush()
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut writer = BufWriter::new(io::stdout().lock());
    serde_json::to_writer_pretty(&mut writer, value)?;
    writeln!(writer).and_then(|()| writer.flush())
}
