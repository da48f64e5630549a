//! The fields of FHIR resources that we read.

use immunofuse_domain::envelope::Identifier;
use immunofuse_domain::{Moment, Result, table};

use super::json::Json;
use crate::{Coding, Concept, Details, Quantity, RANGE, Status, Value};

pub fn concept(json: Json) -> Concept {
    let coding = |one: Json| Coding {
        system: one.at("system").owned(),
        code: one.at("code").owned(),
        display: one.at("display").owned(),
    };
    Concept { codings: json.at("coding").items().map(coding).collect(), text: json.at("text").owned() }
}

/// A resource with no status is taken as final.
pub fn status(resource: Json) -> Option<Status> {
    let status = resource.at("status");
    if status.exists() { Status::named(status.text()?) } else { Some(Status::Final) }
}

pub fn identifiers(patient: Json) -> impl Iterator<Item = String> {
    patient.at("identifier").items().filter_map(|identifier| identifier.at("value").owned())
}

/// A retired number may since have been given to someone else.
pub fn current_identifier(json: Json) -> Option<Identifier> {
    let value = json.at("value").owned().filter(|_| json.at("use").text() != Some("old"))?;
    Identifier::issued_by(&value, json.at("system").owned(), None).pop()
}

/// Stated beside its reference, or within it as in `Patient?identifier=SYSTEM|VALUE`.
pub fn subject_identifiers(subject: Json) -> Vec<Identifier> {
    let searched = || subject.at("reference").text()?.strip_prefix("Patient?identifier=")?.parse().ok();
    current_identifier(subject.at("identifier")).into_iter().chain(searched()).collect()
}

fn moment(json: Json) -> Result<Option<Moment>> {
    json.written().map(|text| table::parse_moment(&text)).transpose()
}

/// Of an Observation, a DiagnosticReport or a Specimen.
pub fn collected(resource: Json) -> Result<Option<Moment>> {
    let time = resource.at("effectiveDateTime").or(|| resource.at("effectiveInstant"));
    moment(time.or(|| resource.at("collection").at("collectedDateTime")).or(|| {
        let period = resource.at("effectivePeriod").or(|| resource.at("collection").at("collectedPeriod"));
        period.at("start").or(|| period.at("end"))
    }))
}

pub fn issued(resource: Json) -> Option<Moment> {
    moment(resource.at("issued")).ok().flatten()
}

fn quantity(json: Json) -> Value {
    let (number, sign, units) =
        (json.at("value"), json.at("comparator").text(), [json.at("code").owned(), json.at("unit").owned()]);
    match (number.number(), number.text()) {
        (Some(number), _) => Value::compared(sign, number, units),
        (_, Some(quoted)) => Value::in_message(&format!("{}{quoted}", sign.unwrap_or_default()), units),
        _ => Value::Absent,
    }
}

/// Of an Observation or of one of its components.
pub fn value(holder: Json) -> Value {
    let (amount, answer) = (holder.at("valueQuantity"), || holder.at("valueCodeableConcept"));
    if amount.exists() {
        quantity(amount)
    } else if let Some(text) = holder.at("valueInteger").or(|| holder.at("valueString")).written() {
        Value::in_message(&text, [None, None])
    } else if answer().exists() {
        Value::Concept(Box::new(concept(answer())))
    } else if holder.at("valueRange").exists() {
        Value::Unusable(RANGE, String::new())
    } else {
        Value::Absent
    }
}

/// The top of the normal range, unless there are several ranges to choose from.
fn upper_limit(holder: Json) -> Option<Quantity> {
    let mut ranges = holder.at("referenceRange").items();
    let range = ranges.next().filter(|_| ranges.next().is_none())?;
    quantity(range.at("high")).into_quantity().or_else(|| Quantity::top_of(range.at("text").text()?))
}

pub fn details(holder: Json) -> Option<Box<Details>> {
    let components: Vec<_> =
        holder.at("component").items().map(|part| (concept(part.at("code")), value(part))).collect();
    let method = holder
        .at("device")
        .at("display")
        .owned()
        .or_else(|| Some(concept(holder.at("method")).words().next()?.to_owned()));
    let upper_limit = upper_limit(holder);
    let has_any = method.is_some() || upper_limit.is_some() || !components.is_empty();
    has_any.then(|| Box::new(Details { method, components, upper_limit }))
}
