//! Dated RECIST assessments. They are outcomes, so no score and no feature service reads them.

use std::collections::HashMap;
use std::path::PathBuf;

use chrono::NaiveDate;

use super::{TIME, each_dated, rows_of_each};
use crate::cohort::Member;
use crate::table::{Row, Table, has_any};
use crate::{CaseFile, FileKind, Inspection, Recist, Result, refuse};

pub(crate) const RESPONSE: [&str; 5] = ["bor", "recist", "overall_response", "response", "assessment"];

pub type Assessment = (NaiveDate, Recist);

/// Those that were not evaluable are left out.
pub(crate) fn of_rows(rows: &[Row], time: usize, response: usize) -> Result<Vec<Assessment>> {
    let mut assessments = Vec::new();
    each_dated(rows, time, |row, when| {
        if let Some(recist) = Recist::read(row.text(response))? {
            assessments.push((when()?.date(), recist));
        }
        Ok(())
    })?;
    Ok(assessments)
}

/// Those of a case's tables that are after the first dose, by their days from it, in order and each once.
pub fn by_day(tables: &[Result<Vec<Assessment>>], index_date: Option<NaiveDate>) -> Result<Vec<(i32, Recist)>> {
    let mut all = Vec::new();
    for table in tables {
        for &(date, recist) in table.as_ref().map_err(Clone::clone)? {
            let Some(first_dose) = index_date else {
                refuse!("the case has assessments but no index_date; give the date of its first dose");
            };
            all.extend((date > first_dose).then(|| ((date - first_dose).num_days() as i32, recist)));
        }
    }
    all.sort();
    all.dedup();
    Ok(all)
}

/// For each of some files that differ only in `patient`.
fn read(files: &[&CaseFile]) -> Vec<Result<Vec<Assessment>>> {
    let all = files[0].read(|path| {
        let table =
            Table::read(path, "the columns time and bor", |keys| has_any(keys, &TIME) && has_any(keys, &RESPONSE))?;
        let (time, response) = (table.required(&TIME)?, table.required(&RESPONSE)?);
        let own = |rows: Result<Vec<Row>>| rows.and_then(|rows| of_rows(&rows, time, response));
        Ok(rows_of_each(&table, files)?.into_iter().map(|rows| own(rows).map_err(|error| error.at(files[0]))).collect())
    });
    all.unwrap_or_else(|error| vec![Err(error); files.len()])
}

pub fn of_file(file: &CaseFile) -> Result<Vec<Assessment>> {
    read(&[file]).swap_remove(0)
}

pub fn inspect(file: &CaseFile) -> Result<Inspection> {
    match of_file(file)?.len() {
        0 => refuse!("{file}: holds no CR, PR, SD or PD of this patient"),
        count => Ok(format!("{count} RECIST assessment(s)").into()),
    }
}

/// Reads every member's files of assessments into their outcomes, a shared file once.
pub fn load(members: &mut [Member]) {
    let mut by_path = HashMap::<&PathBuf, Vec<(usize, &CaseFile)>>::new();
    for (place, member) in members.iter().enumerate() {
        let files = member.case.iter().flat_map(|case| &case.files).filter(|file| file.kind == FileKind::Assessments);
        files.for_each(|file| by_path.entry(&file.path).or_default().push((place, file)));
    }
    let of_file = |owners: Vec<(usize, &CaseFile)>| {
        // One patient's several cases may share a file that names nobody.
        let is_own = owners.iter().all(|(_, file)| file.facts.patient.is_none());
        let (places, files): (Vec<usize>, Vec<&CaseFile>) = owners.into_iter().unzip();
        let read = if is_own { vec![of_file(files[0]); files.len()] } else { read(&files) };
        places.into_iter().zip(read)
    };
    let found: Vec<_> = by_path.into_values().flat_map(of_file).collect();
    found.into_iter().for_each(|(place, assessments)| members[place].recorded.assessments.push(assessments));
}
