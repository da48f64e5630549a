//! A seeded generator of a synthetic cohort with every kind of file and a planted signal. It is for tests and for a
//! first try; nothing in it is like a real patient's biology.
//!
//! Each patient has a hidden tendency to respond. The outcome and every modality see it through noise of their own, so
//! each modality predicts a little and together they predict more.

mod chest;
mod course;
mod he;
mod images;
mod tables;

use std::io;
use std::path::Path;

pub use chest::write_chest_cohort;
use chrono::{Days, NaiveDate};
pub use he::write_he_cohort;
use immunofuse_domain::FileKind;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng as Random;
use rand_distr::{Exp1, StandardNormal};
use rayon::prelude::*;

pub const COHORT_FILE: &str = "cohort.csv";
/// Of a serial cohort.
const FILES_FILE: &str = "files.csv";
pub const MPP: f64 = 0.5;
pub const PANEL: &str = "IMPACT468";

const FILES: [(FileKind, &str); 6] = [
    (FileKind::Ct, "ct.nii.gz"),
    (FileKind::CtMask, "ct_mask.nii.gz"),
    (FileKind::IhcSlide, "ihc_slide.jpg"),
    (FileKind::IhcMask, "ihc_mask.png"),
    (FileKind::Mutations, "mutations.maf"),
    (FileKind::Labs, "labs.csv"),
];
const FACTS: [&str; 5] = ["age", "ecog", "pack_years", "therapy_line", "pdl1_tps"];
/// The share of patients who lack each of CT, slide, sequencing and labs. The first patient lacks none.
const MISSING: f64 = 0.1;

pub struct Patient {
    pub case_id: String,
    pub index_date: NaiveDate,
    pub facts: Vec<(&'static str, f64)>,
    /// Paths are relative to the cohort table.
    pub files: Vec<(FileKind, String)>,
    dated: Vec<(FileKind, String, NaiveDate)>,
    best_response: &'static str,
    /// Months and whether they end in the event, for PFS and then OS.
    followed: [(f64, bool); 2],
}

fn normal(random: &mut Random) -> f64 {
    random.sample(StandardNormal)
}

fn recist(signal: f64) -> &'static str {
    let thresholds = [(1.9, "CR"), (0.55, "PR"), (0.0, "SD")];
    thresholds.into_iter().find(|(above, _)| signal > *above).map_or("PD", |(_, name)| name)
}

fn write_patient(folder: &Path, number: usize, seed: u64, is_serial: bool) -> io::Result<Patient> {
    let random = &mut Random::seed_from_u64(seed);
    random.set_stream(number as u64);
    let case_id = format!("SYN-{:04}", number + 1);
    let index_date = NaiveDate::from_ymd_opt(2024, 3, 18).unwrap_or_default() + Days::new(number as u64 % 365);
    let tendency = normal(random);
    let [outcome, ct, slide, genomics, labs, pdl1] =
        [0.4, 0.8, 0.8, 0.8, 0.8, 1.0].map(|noise| tendency + noise * normal(random));

    let values = [
        (66.0 + 9.0 * normal(random)).clamp(35.0, 90.0),
        random.random_range(0.0..2.0),
        random.random_range(0.0..60.0),
        random.random_range(1.0..3.0),
        (35.0 + 25.0 * pdl1).clamp(0.0, 100.0),
    ];
    let ([scan, lesion], [stain, tumour]) = (images::ct(ct, random)?, images::slide(slide, random)?);
    let contents = [
        scan,
        lesion,
        stain,
        tumour,
        tables::maf(genomics, &case_id, random),
        // Only the second is baseline, and the third gives the outcome away to any model that peeks.
        tables::labs(index_date, &[(-40, normal(random)), (-3, labs), (21, 1.5 * outcome)], random),
    ];
    let has_service = [(); 4].map(|()| number == 0 || !random.random_bool(MISSING));

    let [progression, afterwards] =
        [4.0, 8.0].map(|months| months * (0.6 * outcome).exp() * random.sample::<f64, _>(Exp1));
    let follow_up: f64 = random.random_range(12.0..48.0);
    let followed = [progression, progression + afterwards].map(|months| (months.min(follow_up), months < follow_up));

    std::fs::create_dir_all(folder.join(&case_id))?;
    let mut files = Vec::new();
    for ((kind, name), bytes) in FILES.into_iter().zip(contents) {
        if kind.service().is_some_and(|service| has_service[service as usize]) {
            let path = format!("{case_id}/{name}");
            std::fs::write(folder.join(&path), bytes)?;
            files.push((kind, path));
        }
    }
    let (facts, best_response) = (FACTS.into_iter().zip(values.map(f64::round)).collect(), recist(outcome));
    let mut patient = Patient { case_id, index_date, facts, files, dated: Vec::new(), best_response, followed };
    if is_serial {
        course::follow(&mut patient, folder, tendency, random)?;
    }
    Ok(patient)
}

fn write_dated_files(folder: &Path, cohort: &[Patient]) -> io::Result<()> {
    let mut table = csv::Writer::from_path(folder.join(FILES_FILE))?;
    table.write_record(["case_id", "kind", "path", "date"])?;
    for Patient { case_id, dated, .. } in cohort {
        dated
            .iter()
            .try_for_each(|(kind, path, date)| table.write_record([case_id, kind.name(), path, &date.to_string()]))?;
    }
    table.flush()
}

/// Writes a cohort table and a folder of files per patient. A smaller cohort is the start of a larger one.
pub fn write_cohort(folder: &Path, patients: usize, seed: u64, is_serial: bool) -> io::Result<Vec<Patient>> {
    let cohort: Vec<Patient> = (0..patients)
        .into_par_iter()
        .map(|number| write_patient(folder, number, seed, is_serial))
        .collect::<io::Result<_>>()?;
    let mut kinds = FILES.map(|(kind, _)| kind).to_vec();
    if is_serial {
        write_dated_files(folder, &cohort)?;
        kinds.splice(..2, [FileKind::Assessments]);
    }
    let mut table = csv::Writer::from_path(folder.join(COHORT_FILE))?;
    let fixed = ["case_id", "index_date", "cancer_type", "test_case", "bor", "gene_panel", "mpp"];
    let timed = ["pfs_months", "pfs_event", "os_months", "os_event"];
    table.write_record(fixed.into_iter().chain(FACTS).chain(timed).chain(kinds.iter().map(|kind| kind.name())))?;
    for patient in &cohort {
        let (date, mpp) = (patient.index_date.to_string(), MPP.to_string());
        let fixed = [&patient.case_id, &date, "NSCLC", "1", patient.best_response, PANEL, &mpp].map(str::to_owned);
        let path =
            |kind| patient.files.iter().find(|(own, _)| *own == kind).map(|(_, path)| path.clone()).unwrap_or_default();
        let facts = patient.facts.iter().map(|(_, value)| value.to_string());
        let timed = patient
            .followed
            .into_iter()
            .flat_map(|(months, event)| [format!("{months:.2}"), u8::from(event).to_string()]);
        table.write_record(fixed.into_iter().chain(facts).chain(timed).chain(kinds.iter().map(|&kind| path(kind))))?;
    }
    table.flush()?;
    Ok(cohort)
}
