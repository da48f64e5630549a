//! The days of a course on which a series model is taught or judged, beside the first dose.

use immunofuse_domain::cohort::Member;
use immunofuse_domain::{FollowUp, Outcome, Result};
use immunofuse_stats::Outcomes;

use super::fit::Risks;
use super::patients::{MIN_EVIDENCE, Sample};
use super::scored::Scored;
use crate::messages::all_good;

const MONTH_DAYS: i32 = 30;
const MOST_MONTHS: i32 = 60;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Occasion {
    /// A horizon before an assessment. Training uses these.
    Assessment,
    /// Every month until progression, as the model will be asked in use. Calibration uses these, because only they count
    /// a patient whose progression within the horizon ended the assessments.
    Month,
}

#[derive(Debug, Clone, Copy)]
pub struct Checkpoint {
    pub occasion: Occasion,
    /// The last day whose data may be used.
    pub day: i32,
    pub failed: bool,
}

/// Each case's.
#[derive(Default)]
pub struct Checkpoints(pub Vec<Vec<Checkpoint>>);

/// For each of some cases, its risk at each of its checkpoints.
pub type LaterRisks = Vec<Option<Risks>>;

fn of_member(member: &Member, outcome: Outcome, horizon: i32, with_months: bool) -> Result<Vec<Checkpoint>> {
    let follow_up = FollowUp::of(member)?;
    let assessed = follow_up.0.iter().map(|(day, _)| (Occasion::Assessment, day - horizon));
    let end = if with_months { follow_up.days_unprogressed() } else { 0 };
    let months = (1..=MOST_MONTHS).map(|month| (Occasion::Month, month * MONTH_DAYS)).take_while(|(_, day)| *day < end);
    let judged = |(occasion, day)| {
        Some(Checkpoint { occasion, day, failed: !follow_up.status(day + horizon)?.is_benefit(outcome) })
    };
    Ok(assessed.chain(months).filter_map(judged).collect())
}

impl Checkpoints {
    /// `horizon` is `None` where nothing is to be learnt from assessments.
    pub fn of(members: &[&Member], outcome: Outcome, horizon: Option<u16>, with_months: bool) -> Result<Self> {
        let own = |member: &Member| {
            horizon.map_or(Ok(Vec::new()), |days| of_member(member, outcome, days.into(), with_months))
        };
        all_good(members.iter().map(|member| (member.line, own(member)))).map(Self)
    }

    pub fn days(&self, case: usize) -> Vec<i32> {
        self.0[case].iter().map(|checkpoint| checkpoint.day).collect()
    }

    pub fn on(&self, case: usize, occasion: Occasion) -> impl Iterator<Item = &Checkpoint> {
        self.0[case].iter().filter(move |checkpoint| checkpoint.occasion == occasion)
    }

    /// The last day whose data any of a case's checkpoints, or its first dose, may use.
    pub fn last_day(&self, case: usize) -> i32 {
        self.0[case].iter().fold(0, |last, checkpoint| last.max(checkpoint.day))
    }

    /// The end of the last month in which enough patients were still unprogressed for a probability to be known.
    pub fn last_day_known(&self) -> i32 {
        let lasts = (0..self.0.len()).filter_map(|case| self.on(case, Occasion::Month).last().map(|last| last.day));
        let mut lasts: Vec<i32> = lasts.collect();
        lasts.sort();
        lasts.iter().nth_back(MIN_EVIDENCE - 1).map_or(0, |last| last + MONTH_DAYS)
    }

    /// A case appears once for each of its checkpoints. `None` if too few patients had either outcome.
    pub fn scored(&self, occasion: Occasion, repeats: Vec<LaterRisks>) -> Option<Scored> {
        let all = || self.0.iter().enumerate().flat_map(|(case, own)| own.iter().map(move |one| (case, one)));
        let wanted = |risks: LaterRisks| {
            let risks = risks.into_iter().flatten().flatten().zip(all());
            Vec::from_iter(risks.map(|(risk, (_, checkpoint))| risk.filter(|_| checkpoint.occasion == occasion)))
        };
        let (cases, failed): (Vec<usize>, _) = all().map(|(case, checkpoint)| (case, checkpoint.failed)).unzip();
        let repeats: Vec<Risks> = repeats.into_iter().map(wanted).collect();
        let scored = (repeats[0].len() == cases.len())
            .then(|| Scored::new(&Sample { cases, outcomes: Outcomes::Binary(failed) }, repeats))?;
        [false, true].iter().all(|&failed| scored.sample.cases_with(failed).len() >= MIN_EVIDENCE).then_some(scored)
    }
}
