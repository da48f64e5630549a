//! How a case's disease stood over time, and so what a prediction on any day should have said.

use serde::{Deserialize, Serialize};

use crate::cohort::Member;
use crate::dated::assessments;
use crate::{Observed, Outcome, Result, refuse, table};

const DAYS_PER_MONTH: f64 = 365.25 / 12.0;
/// Two missed scans. A progression or death this soon after the last assessment is why there was no other.
const UNSEEN_DAYS: i32 = 120;

/// From the best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Recist {
    Response,
    Stable,
    Progression,
}

impl Recist {
    /// `None` if it is missing or was not evaluable.
    pub(crate) fn read(text: Option<&str>) -> Result<Option<Self>> {
        Ok(Some(match text.map(table::key).as_deref() {
            Some("cr" | "pr" | "cr_pr" | "complete_response" | "partial_response") => Self::Response,
            Some("sd" | "stable_disease" | "non_cr_non_pd") => Self::Stable,
            Some("pd" | "pod" | "progressive_disease") => Self::Progression,
            // As in `POD/brain`.
            Some(detailed) if detailed.starts_with("pod_") => Self::Progression,
            None | Some("ne" | "not_evaluable") => return Ok(None),
            Some(other) => refuse!("bor: '{other}' is not CR, PR, SD, PD or NE"),
        }))
    }

    pub fn is_benefit(self, outcome: Outcome) -> bool {
        self == Self::Response || self == Self::Stable && outcome == Outcome::DiseaseControl
    }
}

/// A case's assessments after the first dose, in order, by their days from it.
pub struct FollowUp(pub Vec<(i32, Recist)>);

impl FollowUp {
    fn assessed(member: &Member) -> Result<Self> {
        let index_date = member.case.as_ref().map_err(Clone::clone)?.index_date;
        let all = assessments::by_day(&member.recorded.assessments, index_date)?;
        if let Some(two) = all.windows(2).find(|two| two[0].0 == two[1].0) {
            refuse!("two assessments on day {} after the first dose disagree; keep one", two[0].0);
        }
        Ok(Self(all))
    }

    /// A PFS or OS event that cut the assessments short counts as one more, of progression.
    pub fn of(member: &Member) -> Result<Self> {
        let Self(mut all) = Self::assessed(member)?;
        let (last, stood) = all.last().copied().unwrap_or((0, Recist::Stable));
        let event = |outcome: Outcome| match outcome.observed(&member.recorded) {
            Ok(Some(Observed::Timed { months, event: true })) => Some((months * DAYS_PER_MONTH).round() as i32),
            _ => None,
        };
        let ended =
            Outcome::TIMED.into_iter().filter_map(event).find(|day| (last + 1..=last + UNSEEN_DAYS).contains(day));
        all.extend(ended.filter(|_| stood != Recist::Progression).map(|day| (day, Recist::Progression)));
        Ok(Self(all))
    }

    /// At the first assessment on or after a day. Those who progress are not assessed again, and to leave them out
    /// would make every later probability too hopeful.
    pub fn status(&self, day: i32) -> Option<Recist> {
        let next = self.0.get(self.0.partition_point(|(assessed, _)| *assessed < day));
        next.or(self.0.last().filter(|(_, recist)| *recist == Recist::Progression)).map(|(_, recist)| *recist)
    }

    /// The days until the first progression, or else the last assessment.
    pub fn days_unprogressed(&self) -> i32 {
        self.0.iter().find(|(_, recist)| *recist == Recist::Progression).or(self.0.last()).map_or(0, |(day, _)| *day)
    }

    /// Whether the first assessment, or with none the best response, was stable disease.
    pub fn starts_stable(member: &Member) -> bool {
        let first = Self::assessed(member).ok().and_then(|Self(all)| all.first().map(|(_, recist)| *recist));
        first.or(member.recorded.best_response().ok().flatten()) == Some(Recist::Stable)
    }
}

/// An outcome, and when it is judged.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub outcome: Outcome,
    /// At the first assessment this many days ahead, and not over the whole course.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub horizon_days: Option<u16>,
    /// Patients with stable disease count as having no outcome.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub without_stable: bool,
}

impl From<Outcome> for Target {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, horizon_days: None, without_stable: false }
    }
}

impl Target {
    pub fn definition(self) -> String {
        if self.without_stable {
            return "response: best RECIST response CR or PR, among patients whose disease is not merely stable".into();
        }
        let Some(days) = self.horizon_days else { return self.outcome.definition().to_owned() };
        let what =
            if self.outcome == Outcome::Response { "response: CR or PR" } else { "disease control: CR, PR or SD" };
        format!("{what} at the first RECIST assessment at least {days} days ahead, if not already progressed")
    }

    /// What a cohort needs to record it.
    pub fn columns(self) -> String {
        if self.without_stable {
            return "a bor or assessments that show a response or progression".into();
        }
        let assessed = |days| format!("assessments that reach day {days}, or end in progression");
        self.horizon_days.map_or_else(|| self.outcome.columns(), assessed)
    }

    /// As of the first dose. A best response that the cohort does not state is taken from the assessments.
    pub fn observed(self, member: &Member) -> Result<Option<Observed>> {
        if self.without_stable {
            let [response, control] =
                [Outcome::Response, Outcome::DiseaseControl].map(|it| Self::from(it).observed(member));
            let control = control.map_err(|error| error.at("stable disease cannot be left out"))?;
            return Ok(response?.filter(|response| Some(*response) == control));
        }
        let recist = match (self.horizon_days, self.outcome.observed(&member.recorded)) {
            (Some(days), _) => FollowUp::of(member)?.status(days.into()),
            (None, Ok(None)) if !self.outcome.is_timed() => {
                let follow_up = FollowUp::assessed(member)?;
                let until = follow_up.days_unprogressed();
                follow_up.0.iter().filter(|(day, _)| *day <= until).map(|(_, recist)| *recist).min()
            }
            (None, stated) => return stated,
        };
        Ok(recist.map(|recist| Observed::Benefit(recist.is_benefit(self.outcome))))
    }
}
