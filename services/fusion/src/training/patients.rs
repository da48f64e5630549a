//! The patients of an analysis: their outcomes, and the facts that results are set against.

use std::collections::{BTreeMap, BTreeSet};

use immunofuse_domain::analysis::Breakdown;
use immunofuse_domain::cohort::Member;
use immunofuse_domain::{FollowUp, Observed, Outcome, Result, Target, refuse};
use immunofuse_stats::{Followed, Outcomes, pick, quartiles, stratified_group_folds};

use super::duplicates;
use super::facts::Facts;
use super::scored::Scored;
use crate::bundle::sha256;
use crate::inputs::Inputs;
use crate::messages::{all_good, summarise};
use crate::population::Population;

/// The fewest patients with each outcome, or events, from which anything is trained or calibrated.
pub const MIN_EVIDENCE: usize = 5;
/// Twenty years.
const LONGEST_LIKELY_MONTHS: f64 = 240.0;

/// Those for whom an outcome is recorded, in an order that the table's does not affect.
pub fn with_outcome<'a>(members: &'a [Member], target: Target, notes: &mut Vec<String>) -> Result<Vec<&'a Member>> {
    let mut everyone: Vec<&Member> = members.iter().collect();
    everyone.sort_by_key(|member| (&member.patient_id, &member.case_id));
    let observed = |member: &Member| member.case.as_ref().map_err(Clone::clone).and_then(|_| target.observed(member));
    let observed = all_good(everyone.iter().map(|member| (member.line, observed(member))))?;
    let known: Vec<&Member> =
        everyone.into_iter().zip(observed).filter_map(|(member, seen)| seen.and(Some(member))).collect();
    match members.len() - known.len() {
        _ if known.is_empty() => {
            refuse!("no patient has an outcome; for {} the cohort needs {}", target.outcome, target.columns())
        }
        0 => {}
        lacking => {
            let needed = target.horizon_days.map_or(String::new(), |_| format!(": that needs {}", target.columns()));
            let stable = if target.without_stable { "stable disease or " } else { "" };
            notes.push(format!("{lacking} patient(s) left out for {stable}lack of an outcome{needed}"));
        }
    }
    Ok(known)
}

/// Some of the cases, in order, with one outcome of each. The event of a binary outcome is that the patient did *not*
/// benefit, so that a higher risk is always worse. A case that is judged on several days appears once for each.
#[derive(Debug, Clone)]
pub struct Sample {
    pub cases: Vec<usize>,
    pub outcomes: Outcomes,
}

impl Sample {
    pub fn pick(&self, places: &[usize]) -> Self {
        Self { cases: pick(&self.cases, places), outcomes: self.outcomes.pick(places) }
    }

    /// The places of the cases that pass a test.
    pub fn places(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..self.cases.len()).filter(|&place| is_wanted(self.cases[place])).collect()
    }

    pub fn contains(&self, case: usize) -> bool {
        self.cases.binary_search(&case).is_ok()
    }

    /// Whether anything can be learnt from the cases that pass a test.
    pub fn has_enough(&self, is_wanted: impl Fn(usize) -> bool) -> bool {
        self.outcomes.pick(&self.places(is_wanted)).evidence() >= MIN_EVIDENCE
    }

    /// The cases that had the event, or did not, each once.
    pub fn cases_with(&self, event: bool) -> Vec<usize> {
        let having = self.cases.iter().zip(self.outcomes.events()).filter(|(_, had)| *had == event);
        let mut cases: Vec<usize> = having.map(|(&case, _)| case).collect();
        cases.dedup();
        cases
    }

    /// Those who benefited, or who had the event.
    pub fn count(&self) -> usize {
        self.cases_with(matches!(self.outcomes, Outcomes::Timed(_))).len()
    }

    pub fn distinct(&self) -> usize {
        self.cases.chunk_by(PartialEq::eq).count()
    }

    /// Refuses too little to learn from. A patient's several cases count once.
    pub fn require(&self, patients: &Patients, least: usize, what: &str) -> Result<()> {
        let count = |event: bool| BTreeSet::from_iter(pick(&patients.numbers, &self.cases_with(event))).len();
        match (&self.outcomes, count(true), count(false)) {
            (Outcomes::Timed(_), 0, _) => {
                refuse!("the cohort has no events: every patient is censored; {what} needs {least}")
            }
            (Outcomes::Timed(_), events, _) if events < least => {
                refuse!("the cohort has {events} events; {what} needs {least}")
            }
            (Outcomes::Binary(_), without, with) if with.min(without) < least => {
                let one_class = if with.min(without) == 0 { ", which is one class only" } else { "" };
                refuse!(
                    "the cohort has {with} patients with the outcome and {without} without{one_class}; {what} needs {least} of each"
                )
            }
            _ => Ok(()),
        }
    }
}

pub struct Patients {
    pub outcome: Outcome,
    pub horizon_days: Option<u16>,
    without_stable: bool,
    /// The outcome, and any of PFS and OS that the cohort records.
    pub samples: BTreeMap<Outcome, Sample>,
    /// Each case's patient.
    pub numbers: Vec<usize>,
    /// Whether each case's disease was stable at first.
    pub starts_stable: Vec<bool>,
    pub facts: Facts,
    pub population: Population,
    /// What was left out or assumed, and why.
    pub notes: Vec<String>,
}

fn sample(members: &[&Member], target: Target) -> Result<Sample> {
    let observed = all_good(members.iter().map(|member| (member.line, target.observed(member))))?;
    let (mut failed, mut followed) = (Vec::new(), Vec::new());
    for observed in observed.iter().flatten() {
        match *observed {
            Observed::Benefit(benefited) => failed.push(!benefited),
            Observed::Timed { months, event } => followed.push(Followed { time: months, event }),
        }
    }
    let outcomes = if target.outcome.is_timed() { Outcomes::Timed(followed) } else { Outcomes::Binary(failed) };
    Ok(Sample { cases: (0..members.len()).filter(|&case| observed[case].is_some()).collect(), outcomes })
}

impl Patients {
    /// Every member has the outcome.
    pub fn new(
        members: &[&Member],
        cases: &[&Inputs],
        target: Target,
        breakdown: &Breakdown,
        mut notes: Vec<String>,
    ) -> Result<Self> {
        let Target { outcome, horizon_days, without_stable } = target;
        let mut samples = BTreeMap::from([(outcome, sample(members, target)?)]);
        for other in Outcome::TIMED.into_iter().filter(|other| *other != outcome) {
            match sample(members, other.into()) {
                Ok(sample) => samples.extend((!sample.cases.is_empty()).then_some((other, sample))),
                Err(error) => notes.push(format!("{other} is not analysed: {error}")),
            }
        }
        for (outcome, sample) in &samples {
            if let Outcomes::Timed(followed) = &sample.outcomes
                && quartiles(&Vec::from_iter(followed.iter().map(|one| one.time)))[2] > LONGEST_LIKELY_MONTHS
            {
                notes.push(format!(
                    "{outcome}_months runs to over 20 years; if it holds days, so do the curves' months"
                ));
            }
        }
        let warnings = members
            .iter()
            .zip(cases)
            .flat_map(|(member, inputs)| inputs.warnings.iter().map(move |one| (*member, one)));
        // Each case is read only as far as its outcomes need.
        notes.extend(summarise(warnings.filter(|(_, warning)| warning.code != "after_as_of")));
        let numbers = duplicates::patient_numbers(members, cases, &mut notes);
        Ok(Self {
            outcome,
            horizon_days,
            without_stable,
            samples,
            numbers,
            starts_stable: members.iter().map(|member| FollowUp::starts_stable(member)).collect(),
            facts: Facts::of(cases, breakdown)?,
            population: Population::observed(cases),
            notes,
        })
    }

    pub fn target(&self) -> Target {
        Target { outcome: self.outcome, horizon_days: self.horizon_days, without_stable: self.without_stable }
    }

    /// Everyone, with the outcome.
    pub fn sample(&self) -> &Sample {
        &self.samples[&self.outcome]
    }

    /// The same risks against PFS, if the cohort records it.
    pub fn pfs_of(&self, scored: &Scored) -> Option<Scored> {
        self.samples.get(&Outcome::Pfs).map(|sample| scored.against(sample))
    }

    pub fn count(&self, sample: &Sample) -> usize {
        sample.cases.iter().map(|&case| self.numbers[case]).collect::<BTreeSet<_>>().len()
    }

    /// Each case's fold. A patient's cases stay together.
    pub fn folds(&self, sample: &Sample, folds: usize, seed: u64) -> Vec<usize> {
        let (mut renumbered, mut next) = (vec![None; self.numbers.len()], 0..);
        let mut number =
            |&case: &usize| *renumbered[self.numbers[case]].get_or_insert_with(|| next.next().unwrap_or(0));
        let patients: Vec<usize> = sample.cases.iter().map(&mut number).collect();
        let benefited: Vec<bool> = sample.outcomes.events().iter().map(|event| !event).collect();
        stratified_group_folds(&patients, &benefited, folds, seed)
    }

    pub fn outcomes_sha256(&self) -> String {
        sha256(format!("{:?}", self.sample().outcomes).as_bytes())
    }
}
