//! Which of the results of one test at one time is used.

use immunofuse_domain::analyte::Test;
use immunofuse_interchange::{Observation, REPEATED, SUPERSEDED, Status, Value};

use crate::reading::Reading;

/// Two results are the same if they differ by no more than rounding, which is coarser between units.
const SAME_RESULT: f64 = 0.005;
const SAME_IN_ANOTHER_UNIT: f64 = 0.05;

pub struct Candidate<'a> {
    pub observation: &'a Observation<Test>,
    /// What it reads as, whatever its status.
    pub reading: Result<Reading, &'static str>,
    /// Why it is left out.
    pub objection: Option<&'static str>,
}

fn agree(one: &Reading, other: &Reading) -> bool {
    let tolerance = if one.factor == other.factor { SAME_RESULT } else { SAME_IN_ANOTHER_UNIT };
    (one.value - other.value).abs() <= tolerance * one.value.max(other.value)
}

impl Candidate<'_> {
    pub fn used(&self) -> Option<Reading> {
        self.reading.ok().filter(|_| self.objection.is_none())
    }
}

/// With no id to go by, a retraction takes away the results that equal it, or all of them if it has no value.
fn apply_retractions(rivals: &mut [Candidate]) {
    let (mut of_all, mut values) = (false, std::collections::HashMap::<u64, bool>::new());
    for Candidate { observation, reading, .. } in rivals.iter().filter(|rival| rival.objection != Some(SUPERSEDED)) {
        let has_no_id = observation.id.is_none();
        match reading {
            Ok(reading) if observation.status >= Status::Cancelled => {
                *values.entry(reading.value.to_bits()).or_default() |= has_no_id
            }
            _ => of_all |= has_no_id && observation.status == Status::Withdrawn && observation.value == Value::Absent,
        }
    }
    for rival in rivals {
        let retracted = rival.used().and_then(|reading| values.get(&reading.value.to_bits()));
        if of_all || retracted.is_some_and(|&has_no_id| has_no_id || rival.observation.id.is_none()) {
            rival.objection = rival.objection.or(Status::Withdrawn.objection());
        }
    }
}

/// Leaves at most one without an objection.
pub fn choose(rivals: &mut [Candidate]) {
    if rivals.len() < 2 {
        return;
    }
    apply_retractions(rivals);
    // A correction that we cannot read still shows that the result before it was wrong.
    let stands = |rival: &&Candidate| {
        rival.objection.is_none()
            || (rival.observation.status == Status::Corrected && rival.objection != Some(SUPERSEDED))
    };
    let best = rivals.iter().filter(stands).map(|rival| rival.observation.status).max();
    for rival in rivals.iter_mut().filter(|rival| Some(rival.observation.status) < best) {
        rival.objection = rival.objection.or(Some(SUPERSEDED));
    }
    // An order that does not depend on that of the files.
    let preference =
        |reading: &Reading| (reading.factor != 1.0, reading.upper_limit.is_none(), reading.value.to_bits());
    let readings = rivals.iter().enumerate().filter_map(|(place, rival)| Some((place, rival.used()?)));
    let Some((chosen, reading)) = readings.clone().min_by_key(|(_, reading)| preference(reading)) else { return };
    let all_agree = readings.into_iter().all(|(_, other)| agree(&reading, &other));
    for (place, rival) in rivals.iter_mut().enumerate().filter(|(_, rival)| rival.objection.is_none()) {
        rival.objection = match all_agree {
            true => (place != chosen).then_some(REPEATED),
            false => Some("one of two different results at one time; add the time of day, or remove one"),
        };
    }
}
