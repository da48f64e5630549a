//! A cohort table, and its optional table of files, as cases.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::table::{self, Row, Table};
use crate::{Case, CaseFile, Clinical, Error, FileFacts, FileKind, Recorded, Result, canonical_cancer_type, refuse};

/// In order of preference.
const ID_COLUMNS: [&str; 3] = ["case_id", "patient_id", "sample_id"];
/// Never facts of a case, so that no choice of columns can feed an outcome to a model.
const SURVIVAL_COLUMNS: [&str; 4] = ["pfs_months", "pfs_event", "os_months", "os_event"];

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
        Ok(Self { ours: Clinical::canonical_name(ours), theirs: table::key(theirs) })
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

fn beside(table: &Path, kind: FileKind, written: &str) -> CaseFile {
    // A table saved on Windows has backslashes in its paths.
    let path = table.parent().unwrap_or(Path::new("")).join(written.replace('\\', "/"));
    CaseFile { name: written.to_owned(), ..CaseFile::local(kind, &path) }
}

fn set_fact(facts: &mut FileFacts, name: &str, row: Row, column: usize) -> Result<()> {
    let settled = match name {
        "date" => row.time(column)?.map(|time| time.to_string()),
        "mpp" | "panel_mb" => row.number(column)?.map(|number| number.to_string()),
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
            "" | "case_id" | "patient_id" | "bor" | "responder" => {}
            name if SURVIVAL_COLUMNS.contains(&name) => {}
            "index_date" => case.index_date = row.time(column)?.map(|time| time.date()),
            "cancer_type" => case.cancer_type = Some(canonical_cancer_type(text)?),
            "test_case" => case.test_case = table::parse_flag(text).map_err(|error| error.at(name))?,
            "mpp" | "panel_mb" | "tumour_sample" | "series" | "lesion_sites" | "layers" => {
                set_fact(&mut facts, name, row, column)?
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

/// A spreadsheet may save 100% as 1, which alone would pass for 1%.
fn refuse_fractional_tps(table: &Table, names: &[String], members: &mut [Member]) {
    let Some(column) = names.iter().position(|name| name == "pdl1_tps") else { return };
    let score = |row: Row| row.number(column).ok().flatten();
    if table.rows().filter_map(score).all(|tps| tps <= 1.0)
        && table.rows().filter_map(score).any(|tps| tps.fract() > 0.0)
    {
        for (member, _) in members.iter_mut().zip(table.rows()).filter(|(_, row)| score(*row) == Some(1.0)) {
            member.case = Err(Error::invalid("pdl1_tps: this column holds fractions; write 100 for 100%"));
        }
    }
}

fn read_members(path: &Path, renames: &[Rename]) -> Result<Vec<Member>> {
    let has_id = |keys: &[String]| renamed(keys, renames).iter().any(|name| ID_COLUMNS.contains(&name.as_str()));
    let table = Table::read(path, "a case_id or patient_id column (name yours with --map case_id=COLUMN)", has_id)?;
    if let Some(rename) = renames.iter().find(|rename| !table.keys().contains(&rename.theirs)) {
        refuse!("has no column '{}' to read as {}", rename.theirs, rename.ours);
    }
    let names = renamed(table.keys(), renames);
    let mut seen = HashSet::new();
    if let Some(name) = names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
        refuse!("has two columns named {name}; keep one");
    }
    let column = |name: &str| names.iter().position(|ours| ours == name);
    let id = ID_COLUMNS.into_iter().find_map(column).ok_or_else(|| Error::internal("the header has no id"))?;
    let [patient, bor, responder] = ["patient_id", "bor", "responder"].map(column);

    let mut first_lines = HashMap::new();
    let member = |row: Row| {
        let case_id = row.raw(id).to_owned();
        let case = match *first_lines.entry(case_id.clone()).or_insert(row.line()) {
            _ if case_id.is_empty() => Err(Error::invalid(format!("{} is empty", names[id]))),
            first if first != row.line() => Err(Error::invalid(format!("{} repeats line {first}", names[id]))),
            _ => read_case(path, &table, &names, row),
        };
        let text = |column| row.text(column).map(str::to_owned);
        Member {
            patient_id: text(patient).unwrap_or_else(|| case_id.clone()),
            case_id,
            line: row.line(),
            case,
            recorded: Recorded { bor: text(bor), responder: text(responder) },
        }
    };
    let mut members: Vec<Member> = table.rows().map(member).collect();
    if members.is_empty() {
        refuse!("has a header but no patients");
    }
    refuse_fractional_tps(&table, &names, &mut members);
    Ok(members)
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
                set_fact(&mut file.facts, name, row, column)?;
            }
        }
        Ok(file)
    };
    table.each_row(|row| {
        // A mistyped id would otherwise leave its patient scored without the file.
        let Some(&place) = places.get(row.raw(id)) else { refuse!("case '{}' is not in the cohort", row.raw(id)) };
        match (read_file(row), &mut members[place].case) {
            (Ok(file), Ok(case)) => case.files.push(file),
            (Err(error), case @ Ok(_)) => *case = Err(row.locate(error).at(path.display())),
            _ => {}
        }
        Ok(())
    })
}

pub fn read(path: &Path, renames: &[Rename], files: Option<&Path>) -> Result<Vec<Member>> {
    let mut members = read_members(path, renames).map_err(|error| error.at(path.display()))?;
    if let Some(files) = files {
        attach_files(files, &mut members).map_err(|error| error.at(files.display()))?;
    }
    Ok(members)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Value;

    fn cohort(patients: &str, renames: &[&str], files: Option<&str>) -> Result<Vec<Member>> {
        let folder = tempfile::tempdir().unwrap();
        let save = |name: &str, text: &str| {
            std::fs::write(folder.path().join(name), text).unwrap();
            folder.path().join(name)
        };
        let renames: Vec<Rename> = renames.iter().map(|rename| rename.parse().unwrap()).collect();
        read(&save("cohort.csv", patients), &renames, files.map(|files| save("files.csv", files)).as_deref())
    }

    #[test]
    fn a_bad_row_spoils_no_other_and_outcomes_are_not_facts() {
        let members =
            cohort("patient_id,pdl1_tps,bor,os_months\nA,140,PR,3\nB,60,PD,4\nB,5,PD,4\n", &[], None).unwrap();
        assert!(members[0].case.as_ref().unwrap_err().message.contains("140 is impossible"));
        let facts: Vec<_> = members[1].case.as_ref().unwrap().clinical.iter().collect();
        assert_eq!(facts, [("pdl1_tps", &Value::Number(60.0))]);
        assert!(members[2].case.as_ref().unwrap_err().message.contains("repeats line 3"));
    }

    #[test]
    fn a_renamed_column_displaces_its_namesake() {
        let members =
            cohort("MRN,pdl1_tps,Report\nA,,80\nB,10,20\n", &["case_id=MRN", "pdl1_tps=report"], None).unwrap();
        let tps = |member: &Member| member.case.as_ref().unwrap().clinical.number("pdl1_tps").unwrap();
        assert_eq!(members.iter().map(tps).collect::<Vec<_>>(), [Some(80.0), Some(20.0)]);
    }

    #[test]
    fn percentages_stored_as_fractions_are_not_scored_as_one_percent() {
        let members = cohort("case_id,pdl1_tps\nA,0.6\nB,1\nC,0\n", &[], None).unwrap();
        assert_eq!(members.iter().map(|member| member.case.is_ok()).collect::<Vec<_>>(), [false, false, true]);
    }

    #[test]
    fn the_files_table_adds_dated_files_to_known_cases_only() {
        let files = "case_id;kind;path;date;mpp\nA;IHC slide;slides\\a.png;14.03.2024;0,5\n";
        let members = cohort("case_id\nA\n", &[], Some(files)).unwrap();
        let file = &members[0].case.as_ref().unwrap().files[0];
        assert!(file.path.ends_with("slides/a.png"));
        assert_eq!((file.facts.date.unwrap().to_string().as_str(), file.facts.mpp), ("2024-03-14", Some(0.5)));
        assert!(cohort("case_id\nB\n", &[], Some(files)).err().unwrap().message.contains("not in the cohort"));
    }
}
