//! Tables of ready features, with a row per case, per visit, or per lesion and perturbation.

use std::borrow::Borrow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;
use std::path::Path;

use super::{ID_COLUMNS, Member, Rename, id_column, members_of, renamed};
use crate::dated::{assessments, rows_by, visits};
use crate::table::{self, Row, Table};
use crate::{Block, BlockRow, Case, Error, Recipe, Recorded, Result, RowKey, Site, Value, refuse};

/// The names in the tables of Vanguri 2022 come after ours.
const STUDY_ID: &str = "main_index";
const IDS: [&str; 4] = [ID_COLUMNS[0], ID_COLUMNS[1], ID_COLUMNS[2], STUDY_ID];
const LESION_COLUMNS: [&str; 3] = ["lesion", "lesion_id", "lesion_index"];
/// Not a bare `date`, which a table of baseline features may well have.
const VISIT_COLUMNS: [&str; 2] = ["time", "visit_date"];
const NOT_FEATURES: [&str; 7] = ["", "label", "name", "site", "perturbation", "job_tag", "warnings"];

struct LesionColumns {
    lesion: usize,
    site: Option<usize>,
    perturbation: Option<usize>,
    job_tag: Option<usize>,
}

impl LesionColumns {
    /// `features ct` calls a lesion `label`, which in a table with no `site` may be anything.
    fn find(names: &[String]) -> Option<Self> {
        let column = |name: &str| names.iter().position(|ours| ours == name);
        let [site, perturbation, job_tag] = ["site", "perturbation", "job_tag"].map(column);
        let lesion = LESION_COLUMNS.into_iter().find_map(column).or(site.or(perturbation).and(column("label")))?;
        Some(Self { lesion, site, perturbation, job_tag })
    }

    /// `None` for a row that is neither the drawn contour's nor a perturbed one's.
    fn is_perturbed(&self, row: Row) -> Result<Option<bool>> {
        match row.text(self.job_tag).map(table::key).as_deref() {
            None => Ok(Some(row.number(self.perturbation)?.is_some_and(|number| number != 0.0))),
            Some("filtered_radiomics") => Ok(Some(false)),
            // The study's own spelling lacks an r.
            Some("pertubation_radiomics" | "perturbation_radiomics") => Ok(Some(true)),
            Some("unfiltered_radiomics") => Ok(None),
            Some(other) => refuse!("job_tag: '{other}' is neither filtered-radiomics nor pertubation-radiomics"),
        }
    }

    /// One case's rows as radiology would give them, whatever their order.
    fn block(&self, rows: &[Row], names: &[String], features: &[usize]) -> Result<Block> {
        let mut lesions = BTreeMap::<&str, (Option<Site>, [Vec<Vec<Option<f64>>>; 2])>::new();
        for &row in rows {
            let mut add = || {
                let Some(name) = row.text(self.lesion) else { refuse!("{} is empty", names[self.lesion]) };
                let Some(is_perturbed) = self.is_perturbed(row)? else { return Ok(()) };
                let ((site, contours), given) = (lesions.entry(name).or_default(), row.text(self.site));
                if let Some(given) = given.map(str::parse).transpose()?
                    && site.replace(given).is_some_and(|earlier| earlier != given)
                {
                    refuse!("lesion {name} has two sites");
                }
                let values = features.iter().map(|&column| row.number(column)).collect::<Result<_>>()?;
                contours[usize::from(is_perturbed)].push(values);
                Ok(())
            };
            add().map_err(|error: Error| error.at(format_args!("line {}", row.line())))?;
        }
        let mut block_rows = Vec::new();
        for (label, (name, (site, [drawn, perturbed]))) in (1..).zip(lesions) {
            if drawn.len() != 1 {
                refuse!(
                    "lesion {name} has {} rows for its contour as drawn; one must have perturbation 0",
                    drawn.len()
                );
            }
            block_rows.extend((0..).zip(drawn.into_iter().chain(perturbed)).map(|(perturbation, values)| BlockRow {
                key: RowKey::Lesion { label, name: Some(name.to_owned()), site, perturbation },
                values,
                warnings: Vec::new(),
            }));
        }
        let columns = features.iter().map(|&column| names[column].clone()).collect();
        Ok(Block::new(Recipe::named("table"), columns, block_rows, Vec::new()))
    }
}

/// Two tables may repeat a fact, but not disagree on it.
fn add_facts(case: &mut Case, more: Case) -> Result<()> {
    let differs = |(name, value): &(&str, &Value)| case.clinical.get(name).is_some_and(|known| known != *value);
    if let Some((name, _)) = more.clinical.iter().find(differs) {
        refuse!("{name} is not what an earlier table gives");
    }
    if let Some(file) = more.files.first() {
        refuse!("{} is a column of files, which belongs in the cohort's own table", file.kind);
    }
    if more.cancer_type.is_some() && more.cancer_type != case.cancer_type
        || more.index_date.is_some() && more.index_date != case.index_date
        || more.as_of.is_some() && more.as_of != case.as_of
        || more.test_case && !case.test_case
    {
        refuse!("cancer_type, index_date, as_of and test_case belong in the cohort's own table");
    }
    case.clinical.fill_from(more.clinical);
    Ok(())
}

/// Hands each case its entry, and gives how many entries there were and how many no case has.
fn join<K: Borrow<str> + Eq + Hash, T>(
    members: &mut [Member],
    name: &str,
    mut by_case: HashMap<K, T>,
    add: impl Fn(&mut Case, &mut Recorded, T) -> Result<()>,
) -> [usize; 2] {
    let listed = by_case.len();
    for member in members {
        if let (Some(entry), Ok(case)) = (by_case.remove(&member.case_id), &mut member.case)
            && let Err(error) = add(case, &mut member.recorded, entry)
        {
            member.case = Err(error.at(name));
        }
    }
    [listed, by_case.len()]
}

/// With our names for its columns, and the place of the one that names a case.
fn read_table(path: &Path, renames: &[Rename]) -> Result<(Table, Vec<String>, usize)> {
    let own = |keys: &[String]| Vec::from_iter(renames.iter().filter(|rename| keys.contains(&rename.theirs)).cloned());
    let table = Table::read(path, "a case_id column", |keys| table::has_any(&renamed(keys, &own(keys)), &IDS))?;
    let names = renamed(table.keys(), &own(table.keys()));
    id_column(&names, &IDS).map(|id| (table, names, id))
}

/// Any table of a cohort as CSV, with the rows of these cases only.
pub fn with_only(path: &Path, renames: &[Rename], kept: &HashSet<String>) -> Result<Vec<u8>> {
    let ((table, names, id), mut writer) = (read_table(path, renames)?, csv::Writer::from_writer(Vec::new()));
    writer.write_record((0..names.len()).map(|column| table.header(column))).map_err(Error::internal)?;
    for row in table.rows().filter(|row| kept.contains(row.raw(id))) {
        writer.write_record((0..names.len()).map(|column| row.raw(column))).map_err(Error::internal)?;
    }
    writer.into_inner().map_err(Error::internal)
}

fn add_table(members: &mut [Member], path: &Path, name: &str, renames: &[Rename]) -> Result<usize> {
    let (table, names, id) = read_table(path, renames)?;
    let column = |among: &[&str]| among.iter().find_map(|wanted| names.iter().position(|name| name == wanted));
    let [listed, strangers] = match (column(&VISIT_COLUMNS), LesionColumns::find(&names)) {
        (Some(time), _) => {
            let (reader, response) = (visits::Reader::new(&table, &names, time)?, column(&assessments::RESPONSE));
            join(members, name, rows_by(&table, Some(id))?, |case, recorded, rows| {
                let assessed = |response| assessments::of_rows(&rows, time, response).map_err(|error| error.at(name));
                recorded.assessments.extend(response.map(assessed));
                reader.block(&rows).map(|block| case.visits.push(block))
            })
        }
        (None, Some(columns)) => {
            let is_feature = |column: &usize| {
                let (name, reserved) =
                    (&names[*column], [&IDS[..], &Recorded::COLUMNS, &LESION_COLUMNS, &NOT_FEATURES]);
                // A column without one number is remarks. Among numbers, a word is a slip, and is reported.
                let has_numbers = || table.rows().any(|row| matches!(row.number(*column), Ok(Some(_))));
                has_numbers()
                    && !name.starts_with("diagnostics_")
                    && !reserved.iter().any(|names| names.contains(&name.as_str()))
            };
            let features = Vec::from_iter((0..names.len()).filter(is_feature));
            join(members, name, rows_by(&table, Some(id))?, |case, _, rows| {
                match case.lesions.replace(columns.block(&rows, &names, &features)?.into()) {
                    Some(_) => refuse!("the case's lesions are in two tables; join them"),
                    None => Ok(()),
                }
            })
        }
        (None, None) => {
            let names =
                names.iter().map(|name| if name == STUDY_ID && names[id] == STUDY_ID { "case_id" } else { name });
            // A repeat comes last, and so its error stands.
            let rows = members_of(path, &table, &[], names.map(str::to_owned).collect(), &IDS)?;
            let by_case =
                rows.map(|row| (row.case_id, row.case.map_err(|error| error.at(format_args!("line {}", row.line)))));
            join(members, name, by_case.collect(), |case, _, more| add_facts(case, more?))
        }
    };
    if strangers == listed {
        refuse!("no value of {} is a case of the cohort", table.header(id));
    }
    Ok(strangers)
}

/// Adds a table's features to the cases, with a note if some of its ids are not in the cohort. `name` is what messages
/// call the table.
pub fn add_features(members: &mut [Member], path: &Path, name: &str, renames: &[Rename]) -> Result<Option<String>> {
    let strangers = add_table(members, path, name, renames).map_err(|error| error.at(name))?;
    Ok((strangers > 0).then(|| format!("{name}: {strangers} id(s) are not in the cohort, and were not used")))
}
