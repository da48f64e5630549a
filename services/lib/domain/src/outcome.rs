use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::dated::assessments::Assessment;
use crate::table::Row;
use crate::{Error, Recist, Result, checked_text, refuse, table};

/// What a model predicts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    #[default]
    Response,
    DiseaseControl,
    Pfs,
    Os,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Observed {
    /// Whether the patient responded, or had their disease controlled.
    Benefit(bool),
    Timed {
        months: f64,
        event: bool,
    },
}

/// A cohort row's outcome cells. They are judged only in training, so that a slip in one cannot block scoring.
#[derive(Debug, Clone, Default)]
pub struct Recorded {
    bor: Option<String>,
    responder: Option<String>,
    timed: Vec<(Outcome, Result<Observed>)>,
    /// From each table that has any.
    pub assessments: Vec<Result<Vec<Assessment>>>,
}

/// What became of a stored case. No model is ever given it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = CaseOutcome)]
pub struct Reported {
    /// The best overall response: CR, PR, SD, PD or NE.
    pub bor: Option<String>,
    /// From the first dose.
    pub pfs_months: Option<f64>,
    /// False if censored.
    pub pfs_event: Option<bool>,
    pub os_months: Option<f64>,
    pub os_event: Option<bool>,
}

impl Reported {
    const MOST_MONTHS: f64 = 1_200.0;

    /// Refuses what cannot have happened.
    pub fn recorded(&self) -> Result<Recorded> {
        Recist::read(self.bor.as_deref().map(checked_text).transpose().map_err(|error| error.at("bor"))?.as_deref())?;
        let mut timed = Vec::new();
        for (outcome, given) in
            Outcome::TIMED.into_iter().zip([(self.pfs_months, self.pfs_event), (self.os_months, self.os_event)])
        {
            match given {
                (Some(months @ 0.0..=Self::MOST_MONTHS), Some(event)) => {
                    timed.push((outcome, Ok(Observed::Timed { months, event })))
                }
                (Some(months), Some(_)) => refuse!("{outcome}_months: {months} is impossible"),
                (None, None) => {}
                _ => refuse!("give {outcome}_months and {outcome}_event together"),
            }
        }
        if self.os_event == Some(true) && self.pfs_months > self.os_months {
            refuse!("pfs_months is after the death at os_months");
        }
        Ok(Recorded { bor: self.bor.clone(), timed, ..Recorded::default() })
    }
}

/// Whether a column's name suggests something that became known only after treatment.
pub fn names_an_outcome(key: &str) -> bool {
    let starts = ["os_", "pfs_", "dfs_", "dss_", "death", "vital_status", "follow_up", "drug_last", "durable_", "dcb"];
    let words = [
        "bor",
        "recist",
        "assessment",
        "overall_response",
        "best_response",
        "responder",
        "response",
        "orr",
        "dcr",
        "outcome",
        "os",
        "pfs",
        "dead",
        "event",
    ];
    let is_landmark = |start: &str| key.strip_prefix(start).is_some_and(|rest| rest.starts_with(char::is_numeric));
    words.contains(&key)
        || starts.iter().any(|start| key.starts_with(start))
        || ["os", "pfs", "surv"].into_iter().any(is_landmark)
}

fn parse_event(text: &str) -> Result<bool> {
    // cBioPortal writes `1:DECEASED`.
    let coded = table::parse_flag(text.split_once(':').map_or(text, |(code, _)| code));
    coded.or_else(|_| match table::key(text).as_str() {
        "dead" | "deceased" | "died" | "death" | "progressed" | "progression" | "event" => Ok(true),
        "alive" | "living" | "censored" => Ok(false),
        _ => refuse!("'{text}' does not say whether there was an event; write 1, or 0 if censored"),
    })
}

impl Recorded {
    /// Never facts of a case, so that no choice of columns can feed an outcome to a model.
    pub const COLUMNS: [&str; 6] = ["bor", "responder", "pfs_months", "pfs_event", "os_months", "os_event"];

    /// `places` are those of [`Self::COLUMNS`].
    pub(crate) fn read(row: Row, places: [Option<usize>; 6]) -> Self {
        let timed = |(outcome, first): (Outcome, usize)| {
            let (months, event) = (row.text(places[first])?, row.text(places[first + 1])?);
            let months = row.number_in(months).and_then(|months| match months {
                0.0.. => Ok(months),
                _ => refuse!("{months} is before the first dose"),
            });
            let event = parse_event(event).map_err(|error| error.at(Self::COLUMNS[first + 1]));
            let months = months.map_err(|error| error.at(Self::COLUMNS[first]));
            Some((outcome, months.and_then(|months| Ok(Observed::Timed { months, event: event? }))))
        };
        let [bor, responder] = [0, 1].map(|column| row.text(places[column]).map(str::to_owned));
        let timed = [(Outcome::Pfs, 2), (Outcome::Os, 4)].into_iter().filter_map(timed).collect();
        Self { bor, responder, timed, assessments: Vec::new() }
    }

    pub(crate) fn best_response(&self) -> Result<Option<Recist>> {
        Recist::read(self.bor.as_deref())
    }

    pub fn has_assessments(&self) -> bool {
        self.assessments.iter().any(|table| !table.as_ref().is_ok_and(Vec::is_empty))
    }
}

impl Outcome {
    pub const TIMED: [Self; 2] = [Self::Pfs, Self::Os];

    pub fn definition(self) -> &'static str {
        match self {
            Self::Response => "response: best RECIST response CR or PR; stable disease counts as no response",
            Self::DiseaseControl => "disease control: best RECIST response CR, PR or SD",
            Self::Pfs => "progression-free survival: months from the first dose to progression or death",
            Self::Os => "overall survival: months from the first dose to death",
        }
    }

    pub fn is_timed(self) -> bool {
        Self::TIMED.contains(&self)
    }

    /// What a cohort needs to record it.
    pub fn columns(self) -> String {
        match self {
            Self::Response => "a bor or responder column, or assessments".to_owned(),
            Self::DiseaseControl => "a bor column, or assessments".to_owned(),
            _ => format!("the columns {self}_months and {self}_event"),
        }
    }

    /// `None` if it was not recorded or not evaluable.
    pub fn observed(self, recorded: &Recorded) -> Result<Option<Observed>> {
        match self.is_timed() {
            true => {
                recorded.timed.iter().find(|(outcome, _)| *outcome == self).map(|(_, read)| read.clone()).transpose()
            }
            false => Ok(self.label(recorded)?.map(Observed::Benefit)),
        }
    }

    fn label(self, recorded: &Recorded) -> Result<Option<bool>> {
        let responder = recorded.responder.as_deref().map(table::parse_flag).transpose();
        let responder = responder.map_err(|error| error.at("responder"))?;
        let Some(best) = recorded.best_response()? else {
            return match (self, responder) {
                (Self::DiseaseControl, Some(false)) => {
                    refuse!("disease-control needs `bor`: `responder` does not tell SD from PD")
                }
                _ => Ok(responder),
            };
        };
        if responder.is_some_and(|responder| responder != (best == Recist::Response)) {
            refuse!("`bor` and `responder` disagree; responder is 1 for CR or PR and 0 for SD or PD");
        }
        Ok(Some(best.is_benefit(self)))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(["response", "disease-control", "pfs", "os"][*self as usize])
    }
}

impl FromStr for Outcome {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match table::key(text).as_str() {
            "response" => Ok(Self::Response),
            "disease_control" => Ok(Self::DiseaseControl),
            "pfs" => Ok(Self::Pfs),
            "os" => Ok(Self::Os),
            _ => refuse!("no method predicts '{text}'; use response, disease-control, pfs or os"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stable_disease_separates_the_two_outcomes() {
        let recorded = |bor: Option<&str>, responder: Option<&str>| Recorded {
            bor: bor.map(Into::into),
            responder: responder.map(Into::into),
            ..Recorded::default()
        };
        assert_eq!(Outcome::Response.label(&recorded(Some("sd"), None)), Ok(Some(false)));
        assert_eq!(Outcome::DiseaseControl.label(&recorded(Some("SD"), Some("0"))), Ok(Some(true)));
        assert_eq!(Outcome::Response.label(&recorded(Some("NE"), None)), Ok(None));
        assert!(Outcome::DiseaseControl.label(&recorded(None, Some("0"))).is_err());
        assert!(Outcome::Response.label(&recorded(Some("PR"), Some("0"))).is_err());
    }
}
