//! Results as CSV or JSON on standard output.

use std::io::{self, BufWriter, Write};

use clap::ValueEnum;
use immunofuse_domain::spreadsheet;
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

pub fn print_csv(header: &[String], rows: impl Iterator<Item = Vec<Value>>) -> io::Result<()> {
    let header = header.iter().map(|name| name.as_str().into()).collect();
    spreadsheet::write_rows(io::stdout().lock(), [header].into_iter().chain(rows))
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut writer = BufWriter::new(io::stdout().lock());
    serde_json::to_writer_pretty(&mut writer, value)?;
    writeln!(writer).and_then(|()| writer.flush())
}
