use immunofuse_domain::ledger::shortened;
use immunofuse_domain::{Moment, Place, table};

use crate::{Quantity, Value};

pub const NO_DAY: &str = "has a date that does not give a day";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Coding {
    pub system: Option<String>,
    pub code: Option<String>,
    pub display: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Concept {
    pub codings: Vec<Coding>,
    pub text: Option<String>,
}

impl Concept {
    pub fn codes(&self) -> impl Iterator<Item = &str> {
        self.codings.iter().filter_map(|coding| coding.code.as_deref()).map(str::trim)
    }

    pub fn has_any(&self, codes: &[&str]) -> bool {
        self.codes().any(|code| codes.contains(&code))
    }

    /// What people call it.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.text.iter().chain(self.codings.iter().filter_map(|coding| coding.display.as_ref())).map(String::as_str)
    }

    pub fn label(&self) -> String {
        self.codes().take(1).chain(self.words().take(1)).collect::<Vec<_>>().join(" ")
    }
}

/// In the order in which one version of a result replaces another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Pending,
    Preliminary,
    Final,
    Corrected,
    Cancelled,
    /// Entered in error, or deleted.
    Withdrawn,
}

impl Status {
    pub const UNKNOWN: &str = "has a status that we do not know";

    /// FHIR's words, the letters of HL7's table 0085, and what people write in a table.
    pub fn named(text: &str) -> Option<Self> {
        if text == "final" {
            return Some(Self::Final);
        }
        Some(match table::key(text).trim_end_matches("_result") {
            "registered" | "pending" | "in_progress" | "in_process" | "ordered" | "i" | "o" => Self::Pending,
            "preliminary" | "prelim" | "partial" | "unverified" | "unknown" | "p" | "r" | "s" => Self::Preliminary,
            "final" | "verified" | "validated" | "complete" | "completed" | "resulted" | "f" | "u" | "v" => Self::Final,
            // Some tables' status is only a flag.
            "normal" | "abnormal" | "high" | "low" | "critical" | "ok" | "h" | "l" | "n" => Self::Final,
            "corrected" | "amended" | "appended" | "edited" | "modified" | "c" | "a" | "b" => Self::Corrected,
            "cancelled" | "canceled" | "rejected" | "x" => Self::Cancelled,
            "entered_in_error" | "in_error" | "error" | "deleted" | "retracted" | "withdrawn" | "d" | "w" => {
                Self::Withdrawn
            }
            _ => return None,
        })
    }

    /// Why a result of this status is not used.
    pub fn objection(self) -> Option<&'static str> {
        match self {
            Self::Pending => Some("not resulted yet"),
            Self::Cancelled | Self::Withdrawn => Some("withdrawn by the laboratory"),
            _ => None,
        }
    }
}

/// What only some observations have.
#[derive(Debug, Clone, Default)]
pub struct Details {
    /// The assay.
    pub method: Option<String>,
    pub components: Vec<(Concept, Value)>,
    /// The top of the normal range.
    pub upper_limit: Option<Quantity>,
}

/// One result. `T` is what its reader took its code for.
#[derive(Debug, Clone)]
pub struct Observation<T> {
    pub place: Place,
    pub test: T,
    pub status: Status,
    pub value: Value,
    pub collected: Option<Moment>,
    pub issued: Option<Moment>,
    pub details: Option<Box<Details>>,
    /// The resource or order, which later versions share.
    pub id: Option<String>,
    /// Tells apart an order's results of one test.
    pub(crate) part: String,
    /// The Bundle that its references hold within, or 0.
    pub(crate) scope: u32,
    pub(crate) specimen: Option<String>,
}

impl<T> Observation<T> {
    pub fn new(place: Place, test: T, status: Option<Status>, value: Value) -> Self {
        Self {
            place,
            test,
            status: status.unwrap_or(Status::Final),
            value: if status.is_some() { value } else { Value::Unusable(Status::UNKNOWN, value.to_string()) },
            collected: None,
            issued: None,
            details: None,
            id: None,
            part: String::new(),
            scope: 0,
            specimen: None,
        }
    }

    /// When it was collected, or failing that reported.
    pub fn time(&self) -> Option<Moment> {
        self.collected.or(self.issued)
    }

    pub fn assay(&self) -> Option<String> {
        self.details.as_ref()?.method.as_deref().map(shortened)
    }

    pub fn spoil(&mut self, reason: &'static str) {
        self.value = Value::Unusable(reason, self.value.to_string());
    }
}
