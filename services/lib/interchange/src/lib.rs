//! Observations from FHIR R4 and HL7 v2, sorted by patient and with their versions settled. Genomics and the lab
//! series each say which codes they want, and test it through their own results. It may not depend on tokio or tonic.

mod envelope;
mod fhir;
mod hl7;
mod intake;
mod observation;
mod patients;
mod value;
mod versions;

pub use envelope::envelope;
use immunofuse_domain::{Result, refuse};
pub use intake::{Intake, Pile, Recognise};
pub use observation::{Coding, Concept, Details, Observation, Status};
pub use patients::Owners;
pub use value::{Censored, NOT_A_NUMBER, Quantity, RANGE, Value, upper_end};
pub use versions::{REPEATED, SUPERSEDED, superseded};

/// LOINC's code for a genetic variant.
pub const VARIANT: &str = "69548-6";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Fhir,
    Hl7,
    /// Whatever the caller reads itself.
    Other,
}

impl Format {
    /// By a file's first bytes.
    pub fn of(start: &[u8]) -> Result<Self> {
        let start = &start[start.iter().take_while(|byte| **byte <= b' ').count()..];
        Ok(match start {
            [b'{', ..] => Self::Fhir,
            [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => Self::Fhir,
            [b'M', b'S', b'H', b'|', ..] | [b'F' | b'B', b'H', b'S', b'|', ..] => Self::Hl7,
            [b'M', b'S', b'H', _, b'^', b'~', ..] => Self::Hl7,
            [b'<', ..] if memchr::memmem::find(start, b"hl7").is_some() => {
                refuse!("is XML; send FHIR as JSON, or HL7 v2 with its usual bars")
            }
            _ => Self::Other,
        })
    }
}
