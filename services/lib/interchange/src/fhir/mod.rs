//! FHIR R4 as JSON: a resource, a Bundle, an array of either, or one to a line as in a bulk export.

mod fields;
mod json;
mod references;
mod resources;

use immunofuse_domain::text::{BLOCK_BYTES, Text};
use immunofuse_domain::{Error, Result};
use json::Json;
use resources::Reader;
use serde_json::value::RawValue;
use simd_json::{Buffers, Tape};

use crate::intake::{Intake, Recognise};

fn not_json(error: impl std::fmt::Display) -> Error {
    Error::invalid(format!("is not valid JSON; it may be truncated: {error}"))
}

pub fn read<T: Clone>(intake: &mut Intake<T>, file: usize, mut text: Text, recognise: Recognise<T>) -> Result<()> {
    let mut reader = Reader::new(intake, recognise, file);
    // The parser works in place, and keeps its memory from one line to the next.
    let (mut copy, mut buffers, mut spare) = (Vec::new(), Buffers::default(), None::<Tape>);
    let mut document = |line: u64, json: &str| {
        json.as_bytes().clone_into(&mut copy);
        let mut tape = spare.take().unwrap_or_else(Tape::null).reset();
        simd_json::fill_tape(&mut copy, &mut buffers, &mut tape).map_err(not_json)?;
        reader.document(line, Json(Some(tape.as_value())), json)?;
        spare = Some(tape.reset());
        Ok(())
    };
    let first = text.peek(BLOCK_BYTES)?.iter().map(|(_, line)| line).find(|line| !line.trim().is_empty());
    if first.is_some_and(|line| serde_json::from_str::<&RawValue>(line).is_ok()) {
        return text.each_line(document);
    }
    // Documents that span lines may still be several, as from `cat` or `jq`.
    let mut documents = serde_json::Deserializer::from_str(text.whole()?).into_iter::<&RawValue>();
    documents.try_for_each(|json| document(1, json.map_err(not_json)?.get()))
}
