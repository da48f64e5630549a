//! A user's own dated variables, as a wide table or a long one. They are numbers, or yes and no, and keep their units.

use std::collections::{BTreeMap, HashMap};

use super::{MAY_BE_PATIENT, NAME, PATIENT, TIME, UNIT, VALUE, each_dated, rows_of_each};
use crate::table::{self, Row, Table, has_any};
use crate::{Block, BlockRow, CaseFile, Clinical, Moment, Recipe, Result, RowKey, Warning, names_an_outcome, refuse};

pub const RECIPE: &str = "visits";
/// The setting of the labs' recipe that keeps the tests that we do not know.
pub const OTHER_TESTS: &str = "other_tests";
/// Of one patient in a long table, dates times variables: above 1,688 radiomics at each of a thousand scans.
const MAX_CELLS: usize = 5_000_000;
/// Beside ids and dates. The lesions of one date are averaged.
const NOT_VARIABLES: [&str; 8] =
    ["", "sample_id", "index_date", "label", "lesion", "lesion_id", "lesion_index", "perturbation"];

struct Variable {
    name: String,
    /// Whether it is one of our own columns, and so has limits.
    is_checked: bool,
}

impl Variable {
    fn new(name: String) -> Self {
        Self { is_checked: Clinical::is_known(&name), name }
    }

    fn read(&self, row: Row, column: usize) -> Result<Option<f64>> {
        let checked = |number: f64| {
            if self.is_checked { Clinical::check_number(&self.name, number).map(|()| number) } else { Ok(number) }
        };
        row.text(column)
            .map(|text| value(row, text).and_then(checked))
            .transpose()
            .map_err(|error| error.at(&self.name))
    }
}

fn visit(time: Moment, values: Vec<Option<f64>>) -> BlockRow {
    BlockRow { key: RowKey::Visit { time: Some(time) }, values, warnings: Vec::new() }
}

enum Shape {
    /// With each one's column.
    Wide(Vec<(usize, Variable)>),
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

/// What a long table's variable is called. A value in another unit is another variable, since nothing is known of how to
/// convert it. `None` for an id or an outcome.
pub fn name_with_unit(name: &str, unit: &str) -> Option<String> {
    is_variable(&table::key(name)).then(|| Clinical::canonical_name(&format!("{name} {unit}")))
}

/// The columns, and a row for each time, or more where a variable has several values at one.
pub fn by_time(results: BTreeMap<String, Vec<(Moment, f64)>>) -> Result<(Vec<String>, Vec<BlockRow>)> {
    let (columns, width, mut visits) = (results.keys().cloned().collect(), results.len(), BTreeMap::new());
    for (column, mut results) in results.into_values().enumerate() {
        results.sort_by_key(|(time, _)| time.local);
        let together = results.chunk_by(|one, other| one.0.local == other.0.local);
        for (repeat, &(time, value)) in together.flat_map(|some| some.iter().enumerate()) {
            visits.entry((time.local, repeat)).or_insert_with(|| visit(time, vec![None; width])).values[column] =
                Some(value);
            if visits.len() * width > MAX_CELLS {
                refuse!("a patient's visits times their variables may come to at most {MAX_CELLS}");
            }
        }
    }
    Ok((columns, visits.into_values().collect()))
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
                variables.push((column, Variable::new(name.clone())));
            }
        }
        Ok(Self { time, shape: Shape::Wide(variables), warnings })
    }

    fn wide(&self, rows: &[Row], variables: &[(usize, Variable)]) -> Result<(Vec<String>, Vec<BlockRow>)> {
        let mut visits = Vec::new();
        each_dated(rows, self.time, |row, when| {
            let values: Vec<_> =
                variables.iter().map(|(column, variable)| variable.read(row, *column)).collect::<Result<_>>()?;
            if values.iter().any(Option::is_some) {
                visits.push(visit(when()?, values));
            }
            Ok(())
        })?;
        Ok((variables.iter().map(|(_, variable)| variable.name.clone()).collect(), visits))
    }

    fn long(
        &self,
        rows: &[Row],
        [name, value]: [usize; 2],
        unit: Option<usize>,
    ) -> Result<(Vec<String>, Vec<BlockRow>)> {
        let (mut known, mut results) = (HashMap::new(), BTreeMap::<String, Vec<(Moment, f64)>>::new());
        each_dated(rows, self.time, |row, when| {
            let (name, unit) = (row.raw(name), row.text(unit).unwrap_or_default());
            let named = || name_with_unit(name, unit).map(Variable::new);
            if let Some(variable) = known.entry((name, unit)).or_insert_with(named)
                && let Some(value) = variable.read(row, value)?
            {
                results.entry(variable.name.clone()).or_default().push((when()?, value));
            }
            Ok(())
        })?;
        by_time(results)
    }

    /// One patient's.
    pub fn block(&self, rows: &[Row]) -> Result<Block> {
        let (columns, visits) = match self.shape {
            Shape::Wide(ref variables) => self.wide(rows, variables)?,
            Shape::Long { name, value, unit } => self.long(rows, [name, value], unit)?,
        };
        Ok(Block::new(Recipe::named(RECIPE), columns, visits, self.warnings.clone()))
    }
}

/// A block for each of some files that differ only in `patient`.
pub fn read(files: &[&CaseFile]) -> Result<Vec<Result<Block>>> {
    files[0].read(|path| {
        let expected = "a time column with dates, and a column for each variable or the columns variable and value";
        let table = Table::read(path, expected, |keys| keys.len() > 1 && has_any(keys, &TIME))?;
        let names: Vec<String> = table.keys().iter().map(|key| Clinical::canonical_name(key)).collect();
        table::check_distinct(&names)?;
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
