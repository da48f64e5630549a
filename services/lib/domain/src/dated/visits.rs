//! A user's own dated variables, as a wide table or a long one. They are numbers, or yes and no, and keep their units.

use std::collections::BTreeMap;

use super::{MAY_BE_PATIENT, NAME, PATIENT, TIME, UNIT, VALUE, each_dated, rows_of_each};
use crate::table::{self, Row, Table, has_any};
use crate::{Block, BlockRow, CaseFile, Clinical, Moment, Recipe, Result, RowKey, Warning, names_an_outcome, refuse};

pub const RECIPE: &str = "visits";
/// One patient's dates times their variables: above 1,688 radiomics at each of a thousand scans.
const MAX_CELLS: usize = 5_000_000;
/// Beside ids and dates. The lesions of one date are averaged.
const NOT_VARIABLES: [&str; 8] =
    ["", "sample_id", "index_date", "label", "lesion", "lesion_id", "lesion_index", "perturbation"];

enum Shape {
    /// Each variable's column and name.
    Wide(Vec<(usize, String)>),
    Long {
        name: usize,
        value: usize,
        unit: Option<usize>,
    },
}

pub(crate) struct Reader {
    time: usize,
    shape: Shape,
    warnings: Vec<Warning>,
}

fn value(row: Row, text: &str) -> Result<f64> {
    let number = row.number_in(text.strip_suffix('%').unwrap_or(text));
    number.or_else(|error| table::parse_flag(text).map(f64::from).map_err(|_| error))
}

fn is_variable(name: &str) -> bool {
    ![&NOT_VARIABLES[..], &TIME, &PATIENT, &MAY_BE_PATIENT].iter().any(|names| names.contains(&name))
        && !names_an_outcome(name)
        && !name.starts_with("diagnostics_")
}

impl Reader {
    /// `names` are ours for the table's columns.
    pub fn new(table: &Table, names: &[String], time: usize) -> Result<Self> {
        if let Some((name, value)) = table.column(&NAME)?.zip(table.column(&VALUE)?) {
            return Ok(Self {
                time,
                shape: Shape::Long { name, value, unit: table.column(&UNIT)? },
                warnings: Vec::new(),
            });
        }
        let (mut variables, mut warnings) = (Vec::new(), Vec::new());
        for (column, name) in names.iter().enumerate().filter(|(_, name)| is_variable(name)) {
            let mut cells = table.rows().filter_map(|row| Some(value(row, row.text(column)?))).peekable();
            // A column without one number is remarks. Among numbers, a word is a slip, and is reported.
            if cells.peek().is_some() && cells.all(|cell| cell.is_err()) {
                warnings.push(Warning::new("dropped", format!("the visits' {name} is left out: it holds no number")));
            } else {
                variables.push((column, name.clone()));
            }
        }
        let mut sorted: Vec<&String> = variables.iter().map(|(_, name)| name).collect();
        sorted.sort();
        if let Some(two) = sorted.windows(2).find(|two| two[0] == two[1]) {
            refuse!("has two columns named {}; keep one", two[0]);
        }
        Ok(Self { time, shape: Shape::Wide(variables), warnings })
    }

    /// Each variable's results.
    fn results(&self, rows: &[Row]) -> Result<BTreeMap<String, Vec<(Moment, f64)>>> {
        let mut results = BTreeMap::<String, Vec<_>>::new();
        each_dated(rows, self.time, |row, when| {
            let mut add = |name: &str, column: usize| {
                let Some(text) = row.text(column) else { return Ok(()) };
                let checked = value(row, text).and_then(|number| Clinical::check_number(name, number).map(|()| number));
                let result = (when()?, checked.map_err(|error| error.at(name))?);
                match results.get_mut(name) {
                    Some(earlier) => earlier.push(result),
                    None => drop(results.insert(name.to_owned(), vec![result])),
                }
                Ok(())
            };
            match self.shape {
                Shape::Wide(ref variables) => variables.iter().try_for_each(|(column, name)| add(name, *column)),
                // A value in another unit is another variable, since nothing is known of how to convert it.
                Shape::Long { name, value, unit } if is_variable(&table::key(row.raw(name))) => add(
                    &Clinical::canonical_name(&format!("{} {}", row.raw(name), row.text(unit).unwrap_or(""))),
                    value,
                ),
                Shape::Long { .. } => Ok(()),
            }
        })?;
        Ok(results)
    }

    /// A row for each time, and more where a variable has several values at one.
    pub fn block(&self, rows: &[Row]) -> Result<Block> {
        let (results, mut by_time) = (self.results(rows)?, BTreeMap::new());
        let (columns, width) = (results.keys().cloned().collect(), results.len());
        for (column, mut results) in results.into_values().enumerate() {
            results.sort_by_key(|(time, _)| time.local);
            for together in results.chunk_by(|one, other| one.0.local == other.0.local) {
                for (repeat, &(time, value)) in together.iter().enumerate() {
                    let (key, warnings) = (RowKey::Visit { time: Some(time) }, Vec::new());
                    let row = by_time.entry((time.local, repeat));
                    row.or_insert_with(|| BlockRow { key, values: vec![None; width], warnings }).values[column] =
                        Some(value);
                    if by_time.len() * width > MAX_CELLS {
                        refuse!("a patient's visits times their variables may come to at most {MAX_CELLS}");
                    }
                }
            }
        }
        Ok(Block::new(Recipe::named(RECIPE), columns, by_time.into_values().collect(), self.warnings.clone()))
    }
}

/// A block for each of some files that differ only in `patient`.
pub fn read(files: &[&CaseFile]) -> Result<Vec<Result<Block>>> {
    files[0].read(|path| {
        let expected = "a time column with dates, and a column for each variable or the columns variable and value";
        let table = Table::read(path, expected, |keys| keys.len() > 1 && has_any(keys, &TIME))?;
        let names: Vec<String> = table.keys().iter().map(|key| Clinical::canonical_name(key)).collect();
        let reader = Reader::new(&table, &names, table.required(&TIME)?)?;
        let block = |rows: Result<Vec<Row>>| match reader.block(&rows?)? {
            block if block.rows.is_empty() => {
                refuse!("holds no dated number of this patient; check the id in `patient`")
            }
            block => Ok(block),
        };
        Ok(rows_of_each(&table, files)?
            .into_iter()
            .map(|rows| block(rows).map_err(|error| error.at(files[0])))
            .collect())
    })
}
