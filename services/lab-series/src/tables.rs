//! One patient's results as a long table (a row per result) or a wide one (a row per collection).

use chrono::{NaiveDate, NaiveDateTime, NaiveTime};
use immunofuse_domain::analyte::{LDH, LDH_UPPER_LIMIT};
use immunofuse_domain::table::{self, Row, Table, has_any};
use immunofuse_domain::{Result, refuse};

use crate::names::{Measure, Test, split_label};
use crate::series::Series;

pub const EXPECTED: &str =
    "the columns time, analyte, value and unit, or time and one column per test such as Albumin (g/dL)";

const TIME: [&str; 9] = [
    "collection_date",
    "date",
    "time",
    "collection_time",
    "collected",
    "datetime",
    "date_time",
    "sample_date",
    "timestamp",
];
const ANALYTE: [&str; 6] = ["analyte", "test", "test_name", "parameter", "component", "loinc"];
const VALUE: [&str; 3] = ["value", "result", "result_value"];
const PATIENT: [&str; 4] = ["patient_id", "case_id", "mrn", "patient"];
/// Results that the laboratory has withdrawn, in words and as HL7 codes.
const RETRACTED: [&str; 7] = ["cancelled", "canceled", "entered_in_error", "deleted", "x", "d", "w"];

fn is_long(keys: &[String]) -> bool {
    has_any(keys, &ANALYTE) && has_any(keys, &VALUE)
}

pub fn is_header(keys: &[String]) -> bool {
    let tests = keys.iter().filter(|key| split_label(key).is_some()).count();
    is_long(keys) || tests >= 2 || (tests == 1 && has_any(keys, &TIME))
}

/// Finds when each row was collected.
struct Clock {
    column: Option<usize>,
    /// A time of day in a column of its own, beside the date.
    time_of_day: Option<usize>,
    file_date: Option<NaiveDate>,
}

impl Clock {
    fn read(&self, row: Row) -> Result<NaiveDateTime> {
        let from_file = self.file_date.filter(|_| self.column.is_none()).map(|date| date.and_time(NaiveTime::MIN));
        let Some(time) = row.time(self.column)?.or(from_file) else {
            refuse!("has no collection date; add it in a time column, or give the file a date");
        };
        match row.text(self.time_of_day) {
            Some(text) => table::parse_time(&format!("{} {text}", time.date())).or_else(|_| table::parse_time(text)),
            None => Ok(time),
        }
    }
}

fn add(
    series: &mut Series,
    row: Row,
    clock: &Clock,
    column: usize,
    measure: impl Fn() -> Result<Measure>,
) -> Result<()> {
    let Some(text) = row.text(column) else { return Ok(()) };
    if text.starts_with(['<', '>', '≤', '≥']) {
        series.drop("beyond the measuring range", text);
    } else if !text.contains(|c: char| c.is_ascii_digit()) {
        series.drop("not a number", text);
    } else {
        let measure = measure()?;
        let digits = text.strip_suffix('%').filter(|_| measure.0.unit == "%").unwrap_or(text);
        series.add(clock.read(row)?, measure, row.number_in(digits)?)?;
    }
    Ok(())
}

fn read_long(table: &Table, clock: &Clock, series: &mut Series) -> Result<()> {
    let (name, value, unit) = (table.required(&ANALYTE)?, table.required(&VALUE)?, table.column(&["unit", "units"])?);
    let status = table.column(&["status", "result_status"])?;
    let upper_limit = table.column(&["upper_limit", "reference_high", "ref_high", "uln"])?;
    let mut labels = std::collections::HashMap::new();
    table.each_row(|row| {
        let label = row.raw(name);
        let Some((test, own_unit)) = *labels.entry(label).or_insert_with(|| split_label(label)) else {
            series.drop("not a test that we use", label);
            return Ok(());
        };
        if row.text(status).is_some_and(|status| RETRACTED.contains(&table::key(status).as_str())) {
            series.drop("withdrawn by the laboratory", label);
            return Ok(());
        }
        let measure = || test.in_unit(row.text(unit).or(own_unit));
        add(series, row, clock, value, measure)?;
        match (upper_limit, measure()) {
            (Some(column), Ok((analyte, factor))) if *analyte == LDH => {
                add(series, row, clock, column, || Ok((&LDH_UPPER_LIMIT, factor)))
            }
            _ => Ok(()),
        }
    })
}

fn read_wide(table: &Table, clock: &Clock, series: &mut Series) -> Result<()> {
    let mut tests: Vec<(usize, &Test, Option<&str>, Option<usize>)> = Vec::new();
    for (column, key) in table.keys().iter().enumerate() {
        let is_bookkeeping =
            key.is_empty() || key.ends_with("_unit") || TIME.contains(&key.as_str()) || PATIENT.contains(&key.as_str());
        match split_label(table.header(column)) {
            Some((test, unit)) => tests.push((column, test, unit, table.column(&[&format!("{key}_unit")])?)),
            None if is_bookkeeping => {}
            None => series.drop("not a test that we use", table.header(column)),
        }
    }
    table.each_row(|row| {
        tests.iter().try_for_each(|&(column, test, unit, unit_column)| {
            add(series, row, clock, column, || test.in_unit(row.text(unit_column).or(unit)))
        })
    })
}

pub fn read(table: &Table, file_date: Option<NaiveDate>, series: &mut Series) -> Result<()> {
    let patient = table.column(&PATIENT)?;
    table.each_row(|row| row.text(patient).map_or(Ok(()), |id| series.belongs_to(id)))?;
    let column = table.column(&TIME)?;
    let time_of_day = table.column(&["time", "collection_time"])?.filter(|&other| Some(other) != column);
    let clock = Clock { column, time_of_day, file_date };
    if is_long(table.keys()) { read_long(table, &clock, series) } else { read_wide(table, &clock, series) }
}
