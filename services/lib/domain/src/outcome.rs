use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, refuse, table};

/// What a model predicts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Response,
    DiseaseControl,
}

/// A cohort row's outcome cells. They are read only in training, so that a slip in one cannot block scoring.
#[derive(Debug, Clone, Default)]
pub struct Recorded {
    pub bor: Option<String>,
    pub responder: Option<String>,
}

impl Outcome {
    pub fn definition(self) -> &'static str {
        match self {
            Self::Response => "response: best RECIST response CR or PR; stable disease counts as no response",
            Self::DiseaseControl => "disease control: best RECIST response CR, PR or SD",
        }
    }

    /// Whether the patient had this outcome; `None` if it was not recorded or not evaluable.
    pub fn label(self, recorded: &Recorded) -> Result<Option<bool>> {
        let responder = recorded.responder.as_deref().map(table::parse_flag).transpose();
        let responder = responder.map_err(|error| error.at("responder"))?;
        let (responded, controlled) = match recorded.bor.as_deref().map(table::key).as_deref() {
            Some("cr" | "pr" | "cr_pr" | "complete_response" | "partial_response") => (true, true),
            Some("sd" | "stable_disease") => (false, true),
            Some("pd" | "pod" | "progressive_disease") => (false, false),
            // As in `POD/brain`.
            Some(detailed) if detailed.starts_with("pod_") => (false, false),
            None | Some("ne" | "not_evaluable") => {
                return match (self, responder) {
                    (Self::DiseaseControl, Some(false)) => {
                        refuse!("disease-control needs `bor`: `responder` does not tell SD from PD")
                    }
                    _ => Ok(responder),
                };
            }
            Some(other) => refuse!("bor: '{other}' is not CR, PR, SD, PD or NE"),
        };
        if responder.is_some_and(|responder| responder != responded) {
            refuse!("`bor` and `responder` disagree; responder is 1 for CR or PR and 0 for SD or PD");
        }
        Ok(Some(if self == Self::Response { responded } else { controlled }))
    }
}

impl FromStr for Outcome {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match table::key(text).as_str() {
            "response" => Ok(Self::Response),
            "disease_control" => Ok(Self::DiseaseControl),
            _ => refuse!("no method predicts '{text}'; use response or disease-control"),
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
        };
        assert_eq!(Outcome::Response.label(&recorded(Some("sd"), None)), Ok(Some(false)));
        assert_eq!(Outcome::DiseaseControl.label(&recorded(Some("SD"), Some("0"))), Ok(Some(true)));
        assert_eq!(Outcome::Response.label(&recorded(Some("NE"), None)), Ok(None));
        assert!(Outcome::DiseaseControl.label(&recorded(None, Some("0"))).is_err());
        assert!(Outcome::Response.label(&recorded(Some("PR"), Some("0"))).is_err());
    }
}
