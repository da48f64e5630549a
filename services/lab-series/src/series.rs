//! One patient's results as a row for each collection time.

use chrono::{NaiveDateTime, TimeDelta};
use immunofuse_domain::analyte::{Analyte, BLOOD, FINDINGS, LDH_UPPER_LIMIT, TMB, Test};
use immunofuse_domain::ledger::shortened;
use immunofuse_domain::{
    Block, BlockRow, CaseFile, Fate, Inspection, Ledger, Moment, Recipe, Result, RowKey, Warning, refuse,
};
use immunofuse_interchange::{Observation, Pile, SUPERSEDED, Status, superseded};

use crate::choice::{Candidate, choose};
use crate::reading::{self, Reading};
use crate::{codes, ratios};

/// A white count and its differential are often stamped minutes apart.
const ONE_DRAW: TimeDelta = TimeDelta::hours(1);

pub struct Series {
    rows: Vec<BlockRow>,
    ledger: Ledger,
    warnings: Vec<Warning>,
    /// The patient asked for, if the files have nothing of theirs.
    absent_patient: Option<String>,
    /// Whether the files have news of a result, if not a value.
    has_news: bool,
}

fn columns() -> impl Iterator<Item = &'static str> {
    let named = |analyte: &'static Analyte| analyte.column;
    BLOOD.map(named).into_iter().chain(ratios::COLUMNS).chain(FINDINGS.map(named))
}

fn instant_of(candidate: &Candidate) -> Option<NaiveDateTime> {
    candidate.observation.time().map(Moment::instant)
}

fn describe(observation: &Observation<Test>) -> String {
    format!("{} {}", reading::analyte_of(observation).name(), observation.value).trim_end().to_owned()
}

/// The latest value of each input of the ratios, with its time.
type Recent = [Option<(NaiveDateTime, f64)>; ratios::INPUTS.len()];

fn ratios_at(visit: &mut [Candidate], recent: &mut Recent) -> [Option<f64>; 2] {
    let (mut updated, Some(now)) = (*recent, instant_of(&visit[0])) else { return [None; 2] };
    let input = |candidate: &Candidate| {
        let reading = candidate.used()?;
        Some((ratios::INPUTS.iter().position(|analyte| *analyte == reading.analyte)?, reading.value))
    };
    visit.iter().filter_map(input).for_each(|(place, value)| updated[place] = Some((now, value)));
    if updated == *recent {
        return [None; 2];
    }
    // A new count must not be paired with an old one that a new percentage outdates.
    for count in [1, 3] {
        if updated[count + 1].is_some_and(|(time, _)| time == now) {
            updated[count].take_if(|(time, _)| *time != now);
        }
    }
    let fresh = updated.map(|entry| entry.filter(|(time, _)| now - *time <= ONE_DRAW).map(|(_, value)| value));
    let Some(ratios) = ratios::of(fresh) else {
        let inputs = visit.iter_mut().filter(|candidate| input(candidate).is_some());
        inputs.for_each(|candidate| candidate.objection = Some(ratios::INCONSISTENT));
        return [None; 2];
    };
    *recent = updated;
    ratios
}

/// What the reader of a value should know about it.
fn cautions(observation: &Observation<Test>, reading: &Reading) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut warn = |code, caution: &str| {
        warnings.push(Warning::new(code, format!("{} {caution}", shortened(&describe(observation)))));
    };
    if reading.is_censored {
        warn("censored", "is beyond the measuring range; the limit is used");
    }
    if observation.status == Status::Preliminary {
        warn("preliminary", "is a preliminary result");
    }
    if observation.collected.is_none() && observation.issued.is_some() {
        warn("dated_by_report", "has no collection time, so it is dated by when it was reported");
    }
    if *reading.analyte == TMB {
        let assay = observation.assay().unwrap_or("an assay that it does not name".into());
        warn("reported_tmb", &format!("is the laboratory's own figure, by {assay}"));
    }
    warnings
}

fn row_of(visit: &mut [Candidate], recent: &mut Recent) -> Option<BlockRow> {
    let ratios = ratios_at(visit, recent);
    let mut values: Vec<(&str, Option<f64>)> = ratios::COLUMNS.into_iter().zip(ratios).collect();
    let (mut warnings, mut time) = (Vec::new(), None);
    for (observation, reading) in visit.iter().filter_map(|one| Some((one.observation, one.used()?))) {
        values.extend([(reading.analyte.column, Some(reading.value)), (LDH_UPPER_LIMIT.column, reading.upper_limit)]);
        warnings.extend(cautions(observation, &reading));
        time = time.or(Some(observation.time()));
    }
    let value = |column| values.iter().find_map(|&(name, value)| value.filter(|_| name == column));
    Some(BlockRow { key: RowKey::Visit { time: time? }, values: columns().map(value).collect(), warnings })
}

fn record(ledger: &mut Ledger, candidate: &Candidate) {
    let observation = candidate.observation;
    let (fate, reason) = match (candidate.objection, candidate.reading) {
        (Some(reason), _) | (None, Err(reason)) => (Fate::Dropped, reason),
        (None, Ok(reading)) if reading.is_censored => {
            (Fate::Converted, "beyond the measuring range; the limit is used")
        }
        (None, Ok(reading)) if reading.factor != 1.0 => (Fate::Converted, "in another unit"),
        _ if observation.status == Status::Preliminary => (Fate::Used, "preliminary"),
        _ if observation.status == Status::Corrected => (Fate::Used, "corrected"),
        _ => (Fate::Used, "as reported"),
    };
    ledger.record(fate, reason, observation.place, || match candidate.used().filter(|_| fate == Fate::Converted) {
        Some(reading) => format!("{} as {} {}", describe(observation), reading.value, reading.analyte.unit),
        None if reason == reading::IMPOSSIBLE => {
            let Analyte { possible: (low, high), unit, .. } = reading::analyte_of(observation);
            format!("{} (expected {low} to {high} {unit})", describe(observation))
        }
        None => describe(observation),
    });
}

impl Series {
    pub fn new(pile: Pile<Test>, files: &[CaseFile]) -> Self {
        let Pile { mut observations, mut ledger, warnings, found, withdraws } = pile;
        for observation in &mut observations {
            observation.collected =
                observation.collected.or(files[observation.place.file].facts.date.map(Moment::from));
        }
        let replaced = superseded(&observations, |observation| reading::analyte_of(observation).column);
        let candidate = |(observation, replaced): (_, bool)| {
            let reading = reading::read(observation);
            let is_blood = reading.is_ok_and(|reading| !FINDINGS.contains(&reading.analyte));
            let undated = (is_blood && observation.time().is_none())
                .then_some("has no collection date; add one, or give the file a date");
            let objection =
                replaced.then_some(SUPERSEDED).or(observation.status.objection()).or(reading.err()).or(undated);
            Candidate { observation, reading, objection }
        };
        let mut candidates: Vec<Candidate> = observations.iter().zip(replaced).map(candidate).collect();
        let test_of = |candidate: &Candidate| match candidate.reading {
            Ok(reading) => reading.analyte.column,
            Err(_) => reading::analyte_of(candidate.observation).column,
        };
        candidates.sort_by_cached_key(|candidate| (instant_of(candidate), test_of(candidate)));
        let (mut rows, mut recent) = (Vec::new(), Recent::default());
        for visit in candidates.chunk_by_mut(|one, other| instant_of(one) == instant_of(other)) {
            visit.chunk_by_mut(|one, other| test_of(one) == test_of(other)).for_each(choose);
            rows.extend(row_of(visit, &mut recent));
        }
        candidates.iter().for_each(|candidate| record(&mut ledger, candidate));
        let has_news = withdraws || observations.iter().any(|observation| observation.status.objection().is_some());
        let absent_patient = files.iter().find_map(|file| file.facts.patient.clone()).filter(|_| !found);
        Self { rows, ledger, warnings, absent_patient, has_news }
    }

    fn warnings(&self) -> Vec<Warning> {
        [self.warnings.clone(), self.ledger.warnings("lab item")].concat()
    }

    pub fn check_not_empty(&self) -> Result<()> {
        if let Some(patient) = &self.absent_patient {
            refuse!("the lab files hold nothing of patient '{patient}'; give the id that they use in `patient`");
        }
        if self.rows.is_empty() && !self.has_news {
            let mut warnings = self.warnings();
            // A message has a limit, and other tests are the least of the reasons.
            warnings.sort_by_key(|warning| warning.message.contains(codes::UNKNOWN));
            let reasons: String = warnings.iter().map(|warning| format!("; {}", warning.message)).collect();
            let reasons = if reasons.is_empty() { ": they have no Observation, OBX segment or row" } else { &reasons };
            refuse!("the lab files hold no result that we can use{reasons}. Variables of your own go in a visits file");
        }
        Ok(())
    }

    pub fn into_block(self, recipe: &Recipe) -> Result<Block> {
        self.check_not_empty()?;
        let warnings = self.warnings();
        Ok(Block::new(recipe.clone(), columns().map(str::to_owned).collect(), self.rows, warnings))
    }

    pub fn into_inspection(self) -> Inspection {
        let notes: String = self.warnings.iter().map(|warning| format!("; {}", warning.message)).collect();
        self.ledger.into_inspection(&format!("results from {} collection time(s){notes}", self.rows.len()))
    }
}
