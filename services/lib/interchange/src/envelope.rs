//! Whom a file names, as the reader of its results sees it.

use immunofuse_domain::envelope::{Envelope, Identifier, MessageHeader, Patient};
use immunofuse_domain::text::Text;
use immunofuse_domain::{CaseFile, Result};

use crate::{Intake, Recognise};

/// Of patients, and of one patient's identifiers. Two patients are already too many.
pub const MOST_IDENTIFIERS: usize = 100;

#[derive(Default)]
pub struct Heard {
    pub envelope: Envelope,
    /// With the id that the file knows each by.
    patients: Vec<(String, Patient)>,
}

impl Heard {
    pub fn message(&mut self, header: MessageHeader) {
        if self.envelope.messages.len() < 2 {
            self.envelope.messages.push(header);
        }
    }

    /// A mention is of a known patient if it shares their id or an identifier, and contradicts none.
    pub fn patient(&mut self, id: &str, mut identifiers: Vec<Identifier>) {
        identifiers.truncate(MOST_IDENTIFIERS);
        let is_same = |(known, patient): &(String, Patient)| {
            (known == id || patient.shares_identifier(&identifiers)) && !patient.contradicts(&identifiers)
        };
        match self.patients.iter().position(is_same) {
            Some(place) => {
                let known = &mut self.patients[place].1.identifiers;
                identifiers.retain(|identifier| !known.contains(identifier));
                known.extend(identifiers);
                known.truncate(MOST_IDENTIFIERS);
            }
            None if self.patients.len() < MOST_IDENTIFIERS => self.patients.push((id.into(), Patient { identifiers })),
            None => {}
        }
    }
}

pub fn envelope<T: Clone>(file: &CaseFile, recognise: Recognise<T>) -> Result<Envelope> {
    let mut intake = Intake::new(1, 0);
    intake.heard = Some(Heard::default());
    let read = Text::open(&file.path).and_then(|text| intake.read(&[std::slice::from_ref(file)], 0, text, recognise));
    let (Heard { envelope, patients }, pile) =
        (intake.heard.take().unwrap_or_default(), intake.finish().swap_remove(0));
    Ok(Envelope {
        refusal: read.err().map(|error| error.message),
        patients: patients.into_iter().map(|(_, patient)| patient).collect(),
        has_results: !pile.observations.is_empty(),
        withdraws: pile.withdraws,
        ..envelope
    })
}
