//! Tables of ready features, with a row per case or per lesion and perturbation.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use super::{ID_COLUMNS, Member, Rename, renamed};
use crate::table::{self, Row, Table};
use crate::{Block, BlockRow, Case, Error, Recipe, Recorded, Result, RowKey, Site, refuse};

/// The names in the tables of Vanguri 2022 come after ours.
const STUDY_ID: &str = "main_index";
const LESION_COLUMNS: [&str; 3] = ["lesion", "lesion_id", "lesion_index"];
const NOT_LESION_FEATURES: [&str; 6] = ["label", "name", "site", "perturbation", "job_tag", "warnings"];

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

fn add_facts(case: &mut Case, rows: &[Row], table: &Table, names: &[String], features: &[usize]) -> Result<()> {
    let [row] = rows else {
        refuse!("line {}: repeats a case; a table of lesions needs a lesion column", rows[1].line());
    };
    let cells = features.iter().filter_map(|&column| Some((&names[column], row.text(column)?)));
    let added =
        cells.into_iter().try_for_each(|(name, text)| case.clinical.insert_cell(name, text, &|| table.decimals()));
    added.map_err(|error| error.at(format_args!("line {}", row.line())))
}

/// Adds a table's features to the cases, with a note if some of its ids are not in the cohort. `name` is what
/// messages call the table.
pub fn add_features(members: &mut [Member], path: &Path, name: &str, renames: &[Rename]) -> Result<Option<String>> {
    let id_among = |names: &[String]| {
        ID_COLUMNS.into_iter().chain([STUDY_ID]).find_map(|id| names.iter().position(|name| name == id))
    };
    let named = |keys: &[String]| {
        renamed(keys, &Vec::from_iter(renames.iter().filter(|rename| keys.contains(&rename.theirs)).cloned()))
    };
    let table = Table::read(path, "a case_id column", |keys| id_among(&named(keys)).is_some());
    let table = table.and_then(|table| table.each_row(|_| Ok(())).map(|()| table)).map_err(|error| error.at(name))?;
    let (names, mut seen) = (named(table.keys()), HashSet::new());
    if let Some(twice) = names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
        refuse!("{name}: has two columns named {twice}; keep one");
    }
    let (id, lesions) = (id_among(&names).unwrap_or_default(), LesionColumns::find(&names));
    let is_feature = |column: &usize| {
        let name = names[*column].as_str();
        let describes_lesion = LESION_COLUMNS.contains(&name) || NOT_LESION_FEATURES.contains(&name);
        let is_reserved = [&ID_COLUMNS[..], &Recorded::COLUMNS, &[STUDY_ID, ""]].iter().any(|set| set.contains(&name));
        !(is_reserved || name.starts_with("diagnostics_") || lesions.is_some() && describes_lesion)
    };
    let features: Vec<usize> = (0..names.len()).filter(is_feature).collect();

    let mut by_case = HashMap::<&str, Vec<Row>>::new();
    table.rows().for_each(|row| by_case.entry(row.raw(id)).or_default().push(row));
    let listed = by_case.len();
    for member in members {
        let (Some(rows), Ok(case)) = (by_case.remove(member.case_id.as_str()), &mut member.case) else { continue };
        let added = match &lesions {
            None => add_facts(case, &rows, &table, &names, &features),
            Some(_) if case.lesions.is_some() => Err(Error::invalid("the case's lesions are in two tables; join them")),
            Some(columns) => columns.block(&rows, &names, &features).map(|block| case.lesions = Some(block.into())),
        };
        if let Err(error) = added {
            member.case = Err(error.at(name));
        }
    }
    if by_case.len() == listed {
        refuse!("{name}: no value of {} is a case of the cohort", table.header(id));
    }
    Ok((!by_case.is_empty())
        .then(|| format!("{name}: {} id(s) are not in the cohort, and were not used", by_case.len())))
}
