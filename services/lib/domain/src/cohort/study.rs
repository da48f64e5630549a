//! A cBioPortal study folder as a cohort table: a row per sample, with its patient's columns and the study's files.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::table::{self, Row, Table, has_any};
use crate::text::Text;
use crate::{Error, Result, refuse};

pub const SAMPLES: &str = "data_clinical_sample.txt";
const PATIENTS: &str = "data_clinical_patient.txt";
const SEQUENCED: &str = "case_lists/cases_sequenced.txt";

/// Each kind of file, with the names that cBioPortal has given it.
const FILES: [(&str, &[&str]); 4] = [
    ("mutations", &["data_mutations.txt", "data_mutations_extended.txt"]),
    ("copy_number", &["data_cna.txt", "data_CNA.txt"]),
    ("fusions", &["data_sv.txt", "data_fusions.txt"]),
    ("panel_matrix", &["data_gene_panel_matrix.txt", "data_gene_matrix.txt", SEQUENCED]),
];

/// Our names for columns of MSK's studies. An albumin in g/L fails the check on g/dL, so it cannot slip in.
pub const USUAL_NAMES: [(&str, &str); 6] = [
    ("pdl1_tps", "clinical_pdl1_score"),
    ("albumin_g_dl", "albumin"),
    ("therapy_line", "io_line"),
    ("regimen", "io_drug"),
    ("pfs_event", "pfs_status"),
    ("os_event", "os_status"),
];

fn read_clinical(folder: &Path, name: &str, id: &str) -> Result<Table> {
    let read = Table::read(&folder.join(name), &format!("a {id} column"), |keys| has_any(keys, &[id]));
    read.and_then(|table| table.each_row(|_| Ok(())).map(|()| table)).map_err(|error| error.at(name))
}

/// The samples in a cBioPortal case list; `None` if the text is not one.
pub fn case_list(text: &mut Text) -> Result<Option<Vec<String>>> {
    const IDS: &str = "case_list_ids:";
    if memchr::memmem::find(text.start(), IDS.as_bytes()).is_none() {
        return Ok(None);
    }
    let ids = text.peek(64 << 20)?.iter().find_map(|(_, line)| line.strip_prefix(IDS));
    Ok(ids.map(|ids| ids.split_whitespace().map(str::to_owned).collect()))
}

pub fn read(folder: &Path) -> Result<Table> {
    if !folder.join(SAMPLES).exists() {
        refuse!("is a folder, but not a cBioPortal study: it has no {SAMPLES}");
    }
    let samples = read_clinical(folder, SAMPLES, "sample_id")?;
    let patients = folder.join(PATIENTS).exists().then(|| read_clinical(folder, PATIENTS, "patient_id")).transpose()?;
    let (id, patient_id) = (samples.required(&["sample_id"])?, samples.required(&["patient_id"])?);
    let (mut by_id, mut patient_columns) = (HashMap::<&str, Row>::new(), Vec::new());
    let mut header: Vec<&str> = samples.keys().iter().map(String::as_str).collect();
    if let Some(patients) = &patients {
        let id = patients.required(&["patient_id"])?;
        let index =
            |row| by_id.insert(Row::raw(&row, id), row).map_or(Ok(()), |_| Err(Error::invalid("repeats a patient")));
        patients.each_row(index).map_err(|error| error.at(PATIENTS))?;
        // Where both have a column, the sample's is the more particular.
        let taken: HashSet<&str> = header.iter().copied().collect();
        patient_columns.extend((0..patients.keys().len()).filter(|&column| !taken.contains(&*patients.keys()[column])));
        header.extend(patient_columns.iter().map(|&column| patients.keys()[column].as_str()));
    }
    let found = |(kind, names): (&'static str, &[&'static str])| {
        Some((kind, *names.iter().find(|name| folder.join(name).exists())?))
    };
    let files: Vec<(&str, &str)> = FILES.into_iter().filter_map(found).collect();
    header.extend(files.iter().map(|(kind, _)| *kind));

    // Studies write words such as "Cigars" or "Not Applicable" among these numbers.
    let pack_years = header.iter().position(|key| *key == "pack_years");
    header.extend(pack_years.map(|_| "pack_years_remark"));
    let sequenced = folder.join(SEQUENCED).exists().then(|| case_list(&mut Text::open(&folder.join(SEQUENCED))?));
    let sequenced: Option<HashSet<String>> =
        sequenced.transpose().map_err(|error| error.at(SEQUENCED))?.flatten().map(HashSet::from_iter);
    let rows = samples.rows().map(|sample| {
        let patient = by_id.get(sample.raw(patient_id));
        let mut cells: Vec<&str> = (0..samples.keys().len()).map(|column| sample.raw(column)).collect();
        cells.extend(patient_columns.iter().map(|&column| patient.map_or("", |patient| patient.raw(column))));
        let is_sequenced = sequenced.as_ref().is_none_or(|ids| ids.contains(sample.raw(id)));
        cells.extend(files.iter().map(|&(_, name)| if is_sequenced { name } else { "" }));
        if let Some(column) = pack_years {
            let is_remark = table::parse_number(cells[column]).is_err();
            let remark = if is_remark { std::mem::take(&mut cells[column]) } else { "" };
            cells.push(remark);
        }
        (sample.line(), cells)
    });
    Table::from_rows(&header, rows)
}
