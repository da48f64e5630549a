//! A course of treatment: the tendency drifts, visits at uneven intervals see it as it is, and each assessment shows
//! what it was three months before. So the signal lies in the recent visits.

use std::io;
use std::path::Path;

use chrono::TimeDelta;
use immunofuse_domain::FileKind;
use rand::RngExt;
use rand_distr::Exp1;

use crate::{Patient, Random, images, normal, recist, tables};

const FIRST_DAY: i64 = -120;
const LAST_DAY: i64 = 500;
const LAG_DAYS: i64 = 90;
/// How long the tendency takes to forget where it was.
const MEMORY_DAYS: f64 = 120.0;

/// For each day from the first. It is `at_first_dose` on that day, and wanders away on both sides.
fn drift(at_first_dose: f64, random: &mut Random) -> Vec<f64> {
    let kept = (-1.0 / MEMORY_DAYS).exp();
    let mut walk = |days: i64| {
        let step = |last: &f64| Some(0.5 + kept * (last - 0.5) + (1.0 - kept * kept).sqrt() * normal(random));
        Vec::from_iter(std::iter::successors(Some(at_first_dose), step).take(days as usize + 1))
    };
    let (before, after) = (walk(-FIRST_DAY), walk(LAST_DAY));
    before.into_iter().skip(1).rev().chain(after).collect()
}

/// Gives a patient assessments, with outcomes to match, and series in place of any single scan and labs.
pub fn follow(patient: &mut Patient, folder: &Path, tendency: f64, random: &mut Random) -> io::Result<()> {
    let (state, first_dose) = (drift(tendency + 0.7, random), patient.index_date);
    let seen = |day: i64, noise: f64, random: &mut Random| state[(day - FIRST_DAY) as usize] + noise * normal(random);
    let (date, mut assessments) = (|day: i64| first_dose + TimeDelta::days(day), Vec::<(i64, &str)>::new());
    let mut day = random.random_range(42..64);
    while day < LAST_DAY && assessments.last().is_none_or(|(_, last)| *last != "PD") {
        assessments.push((day, recist(seen(day - LAG_DAYS, 0.2, random))));
        day += random.random_range(42..64);
    }
    let (end, last) = assessments[assessments.len() - 1];
    let months = end as f64 * 12.0 / 365.25;
    let death = months + 8.0 * (0.6 * tendency).exp() * random.sample::<f64, _>(Exp1);
    patient.followed = [(months, last == "PD"), (death.min(30.0), death < 30.0)];
    let is_seen = |name: &&str| assessments.iter().any(|(_, seen)| seen == name);
    patient.best_response = ["CR", "PR", "SD"].into_iter().find(is_seen).unwrap_or("PD");

    let save = |name: String, bytes: Vec<u8>| {
        let path = format!("{}/{name}", patient.case_id);
        std::fs::write(folder.join(&path), bytes).map(|()| path)
    };
    let has = |kind: FileKind| patient.files.iter().any(|(own, _)| *own == kind);
    if has(FileKind::Labs) {
        let (mut day, mut collections) = (FIRST_DAY + random.random_range(0..30), Vec::new());
        while day <= end {
            collections.push((day, seen(day, 0.4, random)));
            day += random.random_range(3..40);
        }
        save("labs.csv".into(), tables::labs(first_dose, &collections, random))?;
    }
    let scanned = [-random.random_range(1..29)].into_iter().chain(assessments.iter().map(|(day, _)| *day));
    for day in scanned.filter(|_| has(FileKind::Ct)) {
        for (kind, bytes) in
            [FileKind::Ct, FileKind::CtMask].into_iter().zip(images::ct(seen(day, 0.6, random), random)?)
        {
            patient.dated.push((kind, save(format!("{kind}_{}.nii.gz", date(day)), bytes)?, date(day)));
        }
    }
    let rows = assessments.iter().map(|&(day, name)| format!("{},{name}\n", date(day)));
    let path = save("assessments.csv".into(), format!("time,bor\n{}", String::from_iter(rows)).into_bytes())?;
    for (_, single) in patient.files.extract_if(.., |(kind, _)| matches!(kind, FileKind::Ct | FileKind::CtMask)) {
        std::fs::remove_file(folder.join(single))?;
    }
    patient.files.push((FileKind::Assessments, path));
    Ok(())
}
