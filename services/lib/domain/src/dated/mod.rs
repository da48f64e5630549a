//! Tables with a row per date: whose each row is, and when. They hold lab results, visits or assessments.

pub mod assessments;
pub mod visits;

use std::collections::HashMap;

use crate::table::{Row, Table};
use crate::{CaseFile, Moment, Result, refuse};

/// Each in order of preference.
#[rustfmt::skip]
pub const TIME: [&str; 23] = [
    "collection_date", "collection_datetime", "collection_date_time", "date_collected", "collected_date",
    "collected_at", "specimen_date", "sample_date", "draw_date", "date", "time", "collection_time", "collected",
    "datetime", "date_time", "timestamp", "charttime", "lab_date", "test_date", "result_date", "visit_date",
    "assessment_date", "scan_date",
];
#[rustfmt::skip]
const PATIENT: [&str; 17] = [
    "patient_id", "patientid", "mrn", "medical_record_number", "patient_number", "patient_no", "pat_id", "pid",
    "subject_id", "usubjid", "person_id", "hospital_number", "nhs_number", "patient", "subject", "case_id",
    "patient_name",
];
/// Without one of those, these may be all that tells patients apart.
const MAY_BE_PATIENT: [&str; 7] = ["id", "record_id", "study_id", "last_name", "surname", "date_of_birth", "dob"];

/// Of a long table, which has a row per value.
pub const NAME: [&str; 9] =
    ["analyte", "test", "test_name", "parameter", "component", "component_name", "lab", "lab_name", "variable"];
pub const VALUE: [&str; 3] = ["value", "result", "result_value"];
pub const UNIT: [&str; 6] = ["unit", "units", "result_unit", "result_units", "uom", "valueuom"];

pub fn patient_column(table: &Table) -> Result<Option<usize>> {
    let varies = |&column: &usize| {
        let mut values = table.rows().filter_map(|row| row.text(column));
        values.next().is_some_and(|first| values.any(|other| other != first))
    };
    let possible = (0..table.keys().len()).filter(|&column| MAY_BE_PATIENT.contains(&table.keys()[column].as_str()));
    Ok(table.column(&PATIENT)?.or_else(|| possible.into_iter().find(varies)).or(table.column(&["id"])?))
}

/// A table's rows by the text of one column, or all together.
pub(crate) fn rows_by(table: &Table, column: Option<usize>) -> Result<HashMap<&str, Vec<Row<'_>>>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    table.each_row(|row| {
        groups.entry(column.map_or("", |column| row.raw(column))).or_default().push(row);
        Ok(())
    })?;
    Ok(groups)
}

/// Each file's rows of a table that they all name. They differ only in `patient`.
fn rows_of_each<'a>(table: &'a Table, files: &[&CaseFile]) -> Result<Vec<Result<Vec<Row<'a>>>>> {
    let column = patient_column(table)?;
    let by_patient = rows_by(table, column)?;
    let rows = |file: &&CaseFile| match (&file.facts.patient, column) {
        (Some(ids), Some(_)) => {
            Ok(ids.split(';').filter_map(|id| by_patient.get(id.trim())).flatten().copied().collect())
        }
        (_, None) if files.len() > 1 => refuse!("several patients name this file, but it has no patient_id column"),
        _ if by_patient.len() > 1 => refuse!("holds several patients; say which is meant in `patient`"),
        _ => Ok(table.rows().collect()),
    };
    Ok(files.iter().map(rows).collect())
}

/// Hands each row to `visit` with its time, and names the line in any error.
fn each_dated<'a>(
    rows: &[Row<'a>],
    time: usize,
    mut visit: impl FnMut(Row<'a>, &dyn Fn() -> Result<Moment>) -> Result<()>,
) -> Result<()> {
    for &row in rows {
        let moment = row.time(time);
        let when = || moment.clone()?.map_or_else(|| refuse!("has a value but no date"), Ok);
        visit(row, &when).map_err(|error| error.at(format_args!("line {}", row.line())))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests;
