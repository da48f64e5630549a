//! Whose a file is, and what its sender needs in an answer.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Error, Result, checked_text, refuse};

/// Such as a medical record number, with who assigned it. Both are compared exactly.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Identifier {
    /// FHIR's `system`, HL7 v2's assigning authority, or DICOM's Issuer of Patient ID.
    pub system: String,
    pub value: String,
}

impl Identifier {
    /// One for each name that its issuer goes by: a local one, and an OID or URI. With neither, the system is empty.
    pub fn issued_by(value: &str, local: Option<String>, universal: Option<String>) -> Vec<Self> {
        let is_oid = |id: &str| id.contains('.') && id.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        let universal = universal.map(|id| if is_oid(&id) { format!("urn:oid:{id}") } else { id });
        let unstated = (local.is_none() && universal.is_none()).then(String::new);
        let systems = [local, universal, unstated].into_iter().flatten();
        systems.map(|system| Self { system, value: value.trim().to_owned() }).collect()
    }

    pub fn checked(&self) -> Result<Self> {
        let system = checked_text(&self.system).map_err(|error| error.at("an identifier's system"))?;
        if system.contains('|') {
            refuse!("an identifier's system may not contain '|'");
        }
        Ok(Self { system, value: checked_text(&self.value).map_err(|error| error.at("an identifier's value"))? })
    }
}

impl FromStr for Identifier {
    type Err = Error;

    /// As in a FHIR search.
    fn from_str(text: &str) -> Result<Self> {
        let Some((system, value)) = text.split_once('|') else { refuse!("write an identifier as SYSTEM|VALUE") };
        Self { system: system.to_owned(), value: value.to_owned() }.checked()
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Patient {
    pub identifiers: Vec<Identifier>,
}

impl Patient {
    pub fn shares_identifier(&self, others: &[Identifier]) -> bool {
        self.identifiers.iter().any(|own| others.contains(own))
    }

    /// Whether some system knows the two by different values only.
    pub fn contradicts(&self, others: &[Identifier]) -> bool {
        let agree_in = |system: &str| self.identifiers.iter().any(|own| own.system == system && others.contains(own));
        let is_in_both = |system: &&str| !system.is_empty() && others.iter().any(|other| other.system == *system);
        self.identifiers.iter().map(|own| own.system.as_str()).filter(is_in_both).any(|system| !agree_in(system))
    }

    /// Gives `system` to the identifiers that state none.
    pub fn assuming(mut self, system: Option<&str>) -> Self {
        for unstated in self.identifiers.iter_mut().filter(|identifier| identifier.system.is_empty()) {
            unstated.system.extend(system);
        }
        self
    }
}

/// Fields of an HL7 v2 message's MSH segment, written with the usual separators.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct MessageHeader {
    pub sending_application: String,
    pub sending_facility: String,
    pub receiving_application: String,
    pub receiving_facility: String,
    pub message_type: String,
    pub control_id: String,
    pub processing_id: String,
    pub version: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct BundleHeader {
    pub kind: String,
    pub entries: u32,
}

/// A DICOM file. What it does not state is empty.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Instance {
    pub patient: Option<Patient>,
    pub class_uid: String,
    pub uid: String,
    pub study_uid: String,
    pub modality: String,
    pub study_date: Option<chrono::NaiveDate>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Envelope {
    /// Why a FHIR or HL7 file cannot be read. Its `messages` are still given.
    pub refusal: Option<String>,
    /// Of a FHIR or HL7 file.
    pub patients: Vec<Patient>,
    /// Whether it has results for the service that read it, and whether it withdraws any that may be elsewhere.
    pub has_results: bool,
    pub withdraws: bool,
    /// Up to the first two.
    pub messages: Vec<MessageHeader>,
    pub bundle: Option<BundleHeader>,
    /// One for each file of a folder or zip. A file that is not DICOM has an empty one.
    pub instances: Vec<Instance>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_another_value_in_the_same_system_is_a_contradiction() {
        let list = |text: &str| Vec::from_iter(text.split(' ').map(|one| one.parse::<Identifier>().unwrap()));
        let patient = Patient { identifiers: list("mrn|1 mrn|old nhs|7") };
        let verdicts = ["mrn|1", "ssn|2", "mrn|2", "mrn|1 nhs|8"].map(|other| patient.contradicts(&list(other)));
        assert_eq!(verdicts, [false, false, true, true]);
        assert_eq!(Identifier::issued_by("1", Some("H".into()), Some("1.2".into())), list("H|1 urn:oid:1.2|1"));
    }
}
