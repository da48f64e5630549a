//! Results as a long table (a row per result) or a wide one (a row per collection).

use std::collections::HashMap;

use chrono_tz::Tz;
use immunofuse_domain::analyte::{FINDINGS, LDH, Test};
use immunofuse_domain::dated::visits::name_with_unit;
use immunofuse_domain::dated::{NAME, TIME, UNIT, VALUE, patient_column};
use immunofuse_domain::table::{self, Opened, Row, Table, has_any};
use immunofuse_domain::text::Text;
use immunofuse_domain::{Clinical, Moment, Place, Result};
use immunofuse_interchange::{Details, Intake, Observation, Owners, Status, Value, upper_end};

use crate::codes::{self, Codes};
use crate::others::OtherTests;

const EXPECTED: &str = "FHIR, HL7 v2, or a table with the columns time, analyte, value and unit, or with time and one \
    column per test such as Albumin (g/dL)";

/// Each in order of preference.
const CODE: [&str; 4] = ["loinc", "loinc_code", "code", "test_code"];
const STATUS: [&str; 2] = ["result_status", "status"];
const SPECIMEN: [&str; 5] = ["specimen", "specimen_type", "sample_type", "fluid", "material"];
const NOT_BLOOD: [&str; 10] =
    ["urin", "csf", "spinal", "fluid", "pleura", "ascit", "stool", "marrow", "lavage", "dialys"];

fn is_long(keys: &[String]) -> bool {
    (has_any(keys, &NAME) || has_any(keys, &CODE)) && has_any(keys, &VALUE)
}

/// The columns that every result of a row shares.
struct Reader<'a> {
    intake: &'a mut Intake<Test>,
    /// For each case, if they are wanted.
    others: &'a mut [OtherTests],
    zone: Option<Tz>,
    file: usize,
    /// With its name.
    patient: Option<(usize, &'a str)>,
    date: Option<usize>,
    /// A time of day in a column of its own, beside the date.
    time_of_day: Option<usize>,
    status: Option<usize>,
    specimen: Option<usize>,
    /// For a table that names no patient.
    everyone: Option<Owners>,
}

impl Reader<'_> {
    fn place(&self, row: Row) -> Place {
        Place { file: self.file, unit: "line", number: row.line().into() }
    }

    fn owners(&mut self, row: Row) -> Result<Option<Owners>> {
        match self.patient {
            Some((column, name)) => self.intake.owners(row.text(column)).map_err(|error| error.at(name)),
            None => Ok(Some(self.everyone.get_or_insert_with(|| self.intake.everyone()).clone())),
        }
    }

    fn collected(&self, row: Row) -> Result<Option<Moment>> {
        let date = row.time(self.date)?;
        let Some((day, text)) = date.zip(row.text(self.time_of_day)) else { return Ok(date) };
        // A workbook gives a bare time of day a date in 1899.
        let text = text.strip_prefix("1899-12-31").unwrap_or(text);
        table::parse_moment(&format!("{} {text}", day.date())).or_else(|_| table::parse_moment(text)).map(Some)
    }

    fn status(&self, row: Row) -> Option<Status> {
        row.text(self.status).map_or(Some(Status::Final), Status::named)
    }

    fn is_of_blood(&self, row: Row) -> bool {
        let specimen = row.text(self.specimen).unwrap_or_default().to_lowercase();
        !NOT_BLOOD.iter().any(|word| specimen.contains(word))
    }

    /// Says whether it had a number. One of our own names is never taken, since it would pass for that test.
    fn keep_other(&mut self, row: Row, owners: &Owners, label: &str, cell: usize, unit: Option<usize>) -> Result<bool> {
        let name = name_with_unit(label, row.text(unit).unwrap_or_default());
        let name = name.filter(|name| !Clinical::is_known(name) && self.is_of_blood(row));
        let (Some(name), Some(time), Some(status)) = (name, self.collected(row)?, self.status(row)) else {
            return Ok(false);
        };
        let written = Value::written(row.raw(cell), [None, None], |digits| row.number_in(digits))?;
        let value = if let Value::Quantity(quantity) = written { Some(quantity.number) } else { None };
        owners.iter().for_each(|&case| self.others[case].add(&name, time.in_zone(self.zone), status, value));
        Ok(value.is_some())
    }

    fn observation(&self, row: Row, test: Test, cell: usize, unit: Option<&str>) -> Result<Observation<Test>> {
        let value = Value::written(row.raw(cell), [unit.map(str::to_owned), None], |digits| row.number_in(digits))?;
        let is_blood_test = !FINDINGS.contains(&test.usual());
        let mut observation = Observation::new(self.place(row), test, self.status(row), value);
        observation.collected = self.collected(row)?;
        if is_blood_test && !self.is_of_blood(row) {
            observation.spoil("not from blood");
        }
        Ok(observation)
    }

    fn long(&mut self, table: &Table, codes: &Codes) -> Result<()> {
        let (name, code, value) = (table.column(&NAME)?, table.column(&CODE)?, table.required(&VALUE)?);
        let unit = table.column(&UNIT)?;
        let limit = table.column(&["upper_limit", "reference_high", "ref_high", "uln"])?;
        let range = table.column(&["reference_range", "ref_range", "normal_range", "range"])?;
        let mut tests = HashMap::new();
        table.each_row(|row| {
            let Some(owners) = self.owners(row)? else { return Ok(()) };
            let (name, code) = (row.text(name), row.text(code));
            let known = tests.entry((name, code)).or_insert_with(|| {
                // Another LOINC code under a familiar name is another test, such as creatinine in urine.
                let is_loinc = |code: &str| {
                    code.split_once('-')
                        .is_some_and(|(number, check)| number.parse::<u32>().is_ok() && check.len() == 1)
                };
                let name = name.filter(|_| !code.is_some_and(is_loinc));
                code.into_iter().chain(name).find_map(|label| codes.labelled(label))
            });
            let Some(test) = known.clone() else {
                let label = || Vec::from_iter(name.into_iter().chain(code)).join(" ");
                if self.others.is_empty() || !self.keep_other(row, &owners, &label(), value, unit)? {
                    self.intake
                        .leave(&owners, codes::UNKNOWN, self.place(row), || name.or(code).unwrap_or_default().into());
                }
                return Ok(());
            };
            let top = row.text(limit).or_else(|| upper_end(row.text(range)?)).filter(|_| *test.usual() == LDH);
            let mut observation = self.observation(row, test, value, row.text(unit))?;
            if let Some(Ok(Value::Quantity(top))) =
                top.map(|top| Value::written(top, [None, None], |digits| row.number_in(digits)))
            {
                observation.details = Some(Box::new(Details { upper_limit: Some(top), ..Details::default() }));
            }
            self.intake.take(&owners, observation);
            Ok(())
        })
    }

    fn wide(&mut self, table: &Table, codes: &Codes) -> Result<()> {
        let bookkeeping =
            [self.patient.map(|(column, _)| column), self.date, self.time_of_day, self.status, self.specimen];
        let places: HashMap<&str, usize> = table.keys().iter().map(String::as_str).zip(0..).collect();
        let unit_column =
            |key: &str| ["unit", "units"].iter().find_map(|word| places.get(&*format!("{key}_{word}")).copied());
        let mut columns = Vec::new();
        for (column, key) in table.keys().iter().enumerate() {
            let is_unit = key.ends_with("_unit") || key.ends_with("_units");
            if !(key.is_empty() || is_unit || bookkeeping.contains(&Some(column))) {
                columns.push((column, codes.labelled(table.header(column)), unit_column(key)));
            }
        }
        table.each_row(|row| {
            let Some(owners) = self.owners(row)? else { return Ok(()) };
            for (column, test, unit) in columns.iter().filter(|(column, ..)| row.text(*column).is_some()) {
                match test.clone() {
                    Some(test) => self.intake.take(&owners, self.observation(row, test, *column, row.text(*unit))?),
                    None => {
                        self.intake.leave(&owners, codes::UNKNOWN, self.place(row), || table.header(*column).into())
                    }
                }
            }
            Ok(())
        })
    }
}

pub fn read(
    text: Text,
    file: usize,
    codes: &Codes,
    intake: &mut Intake<Test>,
    others: &mut [OtherTests],
) -> Result<()> {
    let is_header = |keys: &[String]| {
        let tests = keys.iter().filter(|key| codes.is_known_key(key)).take(2).count();
        is_long(keys) || tests == 2 || (tests == 1 && has_any(keys, &TIME))
    };
    let table = Opened::new(text, EXPECTED, is_header)?.whole()?;
    let (patient, date) = (patient_column(&table)?, table.column(&TIME)?);
    let mut reader = Reader {
        everyone: None,
        intake,
        others,
        zone: codes.zone,
        file,
        patient: patient.map(|column| (column, table.header(column))),
        date,
        time_of_day: table.column(&["collection_time", "time"])?.filter(|&other| Some(other) != date),
        status: table.column(&STATUS)?,
        specimen: table.column(&SPECIMEN)?,
    };
    if is_long(table.keys()) { reader.long(&table, codes) } else { reader.wide(&table, codes) }
}
