//! A cohort table or study folder, and its optional table of files, as cases.

mod features;
mod study;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use features::{add_features, with_only};
pub use study::case_list;

use crate::table::{self, Row, Table};
use crate::{
    AsOf, Case, CaseFile, Clinical, Error, FileFacts, FileKind, Recorded, Result, SiteMap, canonical_cancer_type,
    names_an_outcome, refuse,
};

/// In order of preference.
const ID_COLUMNS: [&str; 3] = ["case_id", "patient_id", "sample_id"];

pub struct Member {
    pub case_id: String,
    /// Cases of one patient stay in one fold.
    pub patient_id: String,
    pub line: u32,
    /// A bad row spoils no other.
    pub case: Result<Case>,
    pub recorded: Recorded,
}

/// `OURS=THEIRS`: read their column under our name.
#[derive(Debug, Clone)]
pub struct Rename {
    ours: String,
    theirs: String,
}

impl std::str::FromStr for Rename {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((ours, theirs)) = text.split_once('=') else { refuse!("expected OURS=THEIRS") };
        let (ours, theirs) = (Clinical::canonical_name(ours), table::key(theirs));
        if Recorded::COLUMNS.contains(&theirs.as_str()) && !Recorded::COLUMNS.contains(&ours.as_str()) {
            refuse!("{theirs} is an outcome, and cannot be read as {ours}: a model would be given the answer");
        }
        Ok(Self { ours, theirs })
    }
}

/// Our name for each column. One that a rename displaces gets none.
fn renamed(keys: &[String], renames: &[Rename]) -> Vec<String> {
    let name = |key: &String| match renames.iter().find(|rename| rename.theirs == *key) {
        Some(rename) => rename.ours.clone(),
        None => Some(Clinical::canonical_name(key))
            .filter(|name| renames.iter().all(|rename| rename.ours != *name))
            .unwrap_or_default(),
    };
    keys.iter().map(name).collect()
}

fn located(table: &Path, written: &str) -> PathBuf {
    // A table saved on Windows has backslashes in its paths.
    table.parent().unwrap_or(Path::new("")).join(written.replace('\\', "/"))
}

fn beside(table: &Path, kind: FileKind, written: &str) -> CaseFile {
    CaseFile { name: written.to_owned(), ..CaseFile::local(kind, &located(table, written)) }
}

fn set_fact(table: &Path, facts: &mut FileFacts, name: &str, row: Row, column: usize) -> Result<()> {
    let settled = match name {
        "date" => row.time(column)?.map(|time| time.date().to_string()),
        "mpp" | "panel_mb" => row.number(column)?.map(|number| number.to_string()),
        "site_map" => row.text(column).map(|written| located(table, written).display().to_string()),
        _ => row.text(column).map(str::to_owned),
    };
    settled.map_or(Ok(()), |text| facts.set(name, &text))
}

fn read_case(path: &Path, table: &Table, names: &[String], row: Row) -> Result<Case> {
    row.check_width()?;
    let (mut case, mut facts) = (Case::default(), FileFacts::default());
    for (column, name) in names.iter().enumerate() {
        let Some(text) = row.text(column) else { continue };
        match name.as_str() {
            "" | "case_id" | "patient_id" => {}
            name if Recorded::COLUMNS.contains(&name) => {}
            "index_date" => case.index_date = row.time(column)?.map(|time| time.date()),
            "as_of" => {
                let dated = || row.time(column).map(|time| time.map(|time| AsOf::Date(time.date())));
                case.as_of = text.parse().map(Some).or_else(|_| dated())?;
            }
            "cancer_type" => case.cancer_type = Some(canonical_cancer_type(text)?),
            "test_case" => case.test_case = table::parse_flag(text).map_err(|error| error.at(name))?,
            "mpp" | "panel_mb" | "tumour_sample" | "series" | "lesion_sites" | "layers" | "patient" | "site_map" => {
                set_fact(path, &mut facts, name, row, column)?
            }
            name => match FileKind::named(name) {
                Some(kind) => case.files.push(beside(path, kind, text)),
                None => case.clinical.insert_cell(name, text, &|| table.decimals())?,
            },
        }
    }
    case.files.iter_mut().for_each(|file| file.facts = facts.clone());
    Ok(case)
}

/// The PD-L1 column, if it holds fractions. A spreadsheet may save 100% as 1, which alone would pass for 1%.
fn fractional_tps(table: &Table, names: &[String]) -> Option<usize> {
    let column = names.iter().position(|name| name == "pdl1_tps")?;
    let scores = || table.rows().filter_map(|row| row.number(column).ok().flatten());
    (scores().all(|tps| tps <= 1.0) && scores().any(|tps| tps.fract() > 0.0)).then_some(column)
}

/// Hands over a table's members one at a time. It opens no file that the table names.
pub fn each_member(path: &Path, renames: &[Rename], visit: impl FnMut(Member) -> Result<()>) -> Result<()> {
    let has_id = |keys: &[String]| renamed(keys, renames).iter().any(|name| ID_COLUMNS.contains(&name.as_str()));
    let table = Table::read(path, "a case_id or patient_id column (name yours with --map case_id=COLUMN)", has_id)?;
    members_of(path, &table, renames, renamed(table.keys(), renames), &ID_COLUMNS)?.try_for_each(visit)
}

/// The table alone. It opens no file that the table names.
pub fn read_members(path: &Path, renames: &[Rename]) -> Result<Vec<Member>> {
    if !path.is_dir() {
        let mut members = Vec::new();
        each_member(path, renames, |member| {
            members.push(member);
            Ok(())
        })?;
        return Ok(members);
    }
    let table = study::read(path)?;
    let mut names = renamed(table.keys(), renames);
    for (ours, theirs) in study::USUAL_NAMES {
        if !names.iter().any(|name| name == ours) {
            names.iter_mut().filter(|name| *name == theirs).for_each(|name| *name = ours.to_owned());
        }
    }
    let is_unread_outcome = |name: &&mut String| names_an_outcome(name) && !Recorded::COLUMNS.contains(&name.as_str());
    names.iter_mut().filter(is_unread_outcome).for_each(String::clear);
    members_of(&path.join(study::SAMPLES), &table, renames, names, &["case_id", "sample_id"]).map(Iterator::collect)
}

/// The place of the first of `ids` among a table's names, no two of which may be the same.
fn id_column(names: &[String], ids: &[&str]) -> Result<usize> {
    table::check_distinct(names)?;
    let place = |id: &&str| names.iter().position(|name| name == id);
    ids.iter().find_map(place).ok_or_else(|| Error::invalid("has no case_id column"))
}

/// `names` are ours for the table's columns, and the first of `ids` among them names a case.
fn members_of<'a>(
    path: &'a Path,
    table: &'a Table,
    renames: &[Rename],
    names: Vec<String>,
    ids: &[&str],
) -> Result<impl Iterator<Item = Member> + use<'a>> {
    if let Some(rename) = renames.iter().find(|rename| !table.keys().contains(&rename.theirs)) {
        refuse!("has no column '{}' to read as {}", rename.theirs, rename.ours);
    }
    let (id, column) = (id_column(&names, ids)?, |name: &str| names.iter().position(|ours| ours == name));
    let (patient, outcomes) = (column("patient_id"), Recorded::COLUMNS.map(column));

    if table.rows().len() == 0 {
        refuse!("has a header but no patients");
    }
    let (mut first_lines, fractions) = (HashMap::new(), fractional_tps(table, &names));
    let member = move |row: Row<'a>| {
        let case_id = row.raw(id).to_owned();
        let case = match *first_lines.entry(row.raw(id)).or_insert(row.line()) {
            _ if row.number(fractions) == Ok(Some(1.0)) => {
                Err(Error::invalid("pdl1_tps: this column holds fractions; write 100 for 100%"))
            }
            _ if case_id.is_empty() => Err(Error::invalid(format!("{} is empty", names[id]))),
            first if first != row.line() => {
                Err(Error::invalid(format!("{} repeats line {first}; remove the duplicate", names[id])))
            }
            _ => read_case(path, table, &names, row),
        };
        Member {
            patient_id: row.text(patient).unwrap_or(&case_id).to_owned(),
            case_id,
            line: row.line(),
            case,
            recorded: Recorded::read(row, outcomes),
        }
    };
    Ok(table.rows().map(member))
}

fn attach_files(path: &Path, members: &mut [Member]) -> Result<()> {
    let is_header = |keys: &[String]| table::has_any(keys, &["kind"]) && table::has_any(keys, &["path"]);
    let table = Table::read(path, "the columns case_id, kind and path", is_header)?;
    let (id, kind, location) = (table.required(&ID_COLUMNS)?, table.required(&["kind"])?, table.required(&["path"])?);
    let places: HashMap<String, usize> =
        members.iter().enumerate().rev().map(|(place, member)| (member.case_id.clone(), place)).collect();
    let read_file = |row: Row| {
        let Some(written) = row.text(location) else { refuse!("path is empty") };
        let mut file = beside(path, row.raw(kind).parse()?, written);
        for (column, name) in table.keys().iter().enumerate() {
            let name = if name == "tumor_sample" { "tumour_sample" } else { name };
            if FileFacts::NAMES.contains(&name) {
                set_fact(path, &mut file.facts, name, row, column)?;
            }
        }
        Ok(file)
    };
    table.each_row(|row| {
        // A mistyped id would otherwise leave its patient scored without the file.
        let Some(&place) = places.get(row.raw(id)) else { refuse!("case '{}' is not in the cohort", row.raw(id)) };
        match (read_file(row), &mut members[place].case) {
            (Ok(file), Ok(case)) => case.files.push(file),
            (Err(error), case @ Ok(_)) => {
                *case = Err(error.at(format_args!("{}: line {}", path.display(), row.line())))
            }
            _ => {}
        }
        Ok(())
    })
}

/// A file that several patients name may hold them all, so each looks for their own id in it.
fn name_patients_in_shared_files(members: &mut [Member]) {
    let mut owners = HashMap::<PathBuf, Option<String>>::new();
    let may_hold_many = |file: &&mut CaseFile| {
        [FileKind::Labs, FileKind::Visits, FileKind::Assessments, FileKind::Mutations].contains(&file.kind)
    };
    for Member { patient_id, case, .. } in members.iter_mut() {
        for file in case.iter_mut().flat_map(|case| &mut case.files).filter(may_hold_many) {
            let owner = owners.entry(file.path.clone()).or_insert_with(|| Some(patient_id.clone()));
            owner.take_if(|owner| owner != patient_id);
        }
    }
    for Member { patient_id, case, .. } in members {
        for file in case.iter_mut().flat_map(|case| &mut case.files).filter(may_hold_many) {
            if owners[&file.path].is_none() {
                file.facts.patient.get_or_insert_with(|| patient_id.clone());
            }
        }
    }
}

fn load_site_maps(members: &mut [Member], default: Option<&Path>) -> Result<()> {
    let mut loaded = HashMap::new();
    for file in members.iter_mut().flat_map(|member| &mut member.case).flat_map(|case| &mut case.files) {
        file.facts.site_map = file.facts.site_map.take().or(default.map(|path| path.display().to_string()));
        if let Some(path) = &file.facts.site_map {
            let map = loaded.entry(path.clone()).or_insert_with(|| SiteMap::read(Path::new(path)).map(Arc::new));
            file.site = Some(map.clone()?);
        }
    }
    Ok(())
}

/// `site_map` serves the files that name none.
pub fn read(path: &Path, renames: &[Rename], files: Option<&Path>, site_map: Option<&Path>) -> Result<Vec<Member>> {
    let mut members = read_members(path, renames).map_err(|error| error.at(path.display()))?;
    if let Some(files) = files {
        attach_files(files, &mut members).map_err(|error| error.at(files.display()))?;
    }
    name_patients_in_shared_files(&mut members);
    load_site_maps(&mut members, site_map).map(|()| members)
}

#[cfg(test)]
mod tests;
