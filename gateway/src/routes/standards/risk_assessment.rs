//! A prediction as FHIR R4's RiskAssessment.

use chrono::{Months, NaiveDate, SecondsFormat};
use immunofuse_domain::envelope::Identifier;
use immunofuse_domain::scores::LANDMARK_MONTHS;
use immunofuse_domain::{CaseFile, Prediction, RESEARCH_NOTICE};
use serde_json::{Value, json};

use super::markdown::markdown;
use crate::records::cases::CaseFacts;
use crate::records::predictions::StoredPrediction;
use crate::records::progress::Status;
use immunofuse_domain::wording::{headline, percent};

/// FHIR's JSON has no null, and nothing empty.
pub fn pruned(value: Value) -> Value {
    let kept = |value| Some(pruned(value)).filter(|value| !value.is_null());
    let value = match value {
        Value::Object(fields) => {
            Value::Object(fields.into_iter().filter_map(|(name, value)| Some((name, kept(value)?))).collect())
        }
        Value::Array(items) => Value::Array(items.into_iter().filter_map(kept).collect()),
        other => other,
    };
    if [json!({}), json!([]), json!("")].contains(&value) { Value::Null } else { value }
}

/// A system must be a URI, which a local name such as HL7 v2's is not.
fn subject(facts: &CaseFacts) -> Value {
    let is_uri = |it: &&Identifier| url::Url::parse(&it.system).is_ok() && !it.system.contains(char::is_whitespace);
    let identifier = match (facts.identifiers.iter().find(is_uri), facts.identifiers.first()) {
        (Some(identifier), _) => json!(identifier),
        (None, Some(local)) => json!({"value": local.value, "assigner": {"display": local.system}}),
        (None, None) => Value::Null,
    };
    json!({"type": "Patient", "identifier": identifier, "display": facts.case_id.as_deref().unwrap_or("a case with no case_id")})
}

/// A probability is from 0 to 1, as in the specification's own examples, and its rationale says it again in per cent.
fn forecasts(scored: &Prediction, first_dose: Option<NaiveDate>) -> Vec<Value> {
    let usual =
        scored.base_rate.map(|rate| format!("; {} among the model's patients", percent(rate))).unwrap_or_default();
    let mut all = vec![json!({
        "outcome": {"text": scored.outcome},
        "probabilityDecimal": scored.response_probability,
        "qualitativeRisk": {"text": scored.group},
        "relativeRisk": scored.risk,
        "rationale": headline(scored) + &usual,
    })];
    for curve in &scored.survival {
        let state = if curve.outcome == "os" { "alive" } else { "alive and free of progression" };
        for point in curve.points.iter().filter(|point| LANDMARK_MONTHS.contains(&point.months)) {
            let end = first_dose.and_then(|start| start.checked_add_months(Months::new(point.months as u32)));
            let [chance, low, high] = [point.probability, point.low, point.high].map(percent);
            all.push(json!({
                "outcome": {"text": format!("{state} {} months after the first dose", point.months)},
                "probabilityDecimal": point.probability,
                "whenPeriod": {"start": first_dose, "end": end},
                "rationale": format!("{chance} (95% interval {low} to {high})"),
            }));
        }
    }
    all
}

pub fn of(prediction: &StoredPrediction, facts: &CaseFacts) -> Value {
    let ((name, version), scored, snapshot) = (prediction.model(), prediction.scored(), &prediction.snapshot);
    let superseded =
        prediction.superseded.then_some("Superseded. The case's data have changed since this was computed.");
    let warnings = scored.iter().flat_map(|scored| &scored.warnings).map(|warning| warning.message.as_str());
    let notes =
        superseded.into_iter().chain(prediction.error.as_ref().map(|error| error.detail.as_str())).chain(warnings);
    let read = scored
        .iter()
        .flat_map(|scored| &scored.inputs)
        .map(|(name, value)| json!({"display": format!("{name} = {value}")}));
    let is_used = |file: &&CaseFile| scored.is_some_and(|scored| !scored.unused.contains(&file.to_string()));
    let file = |it: &CaseFile| json!({"identifier": {"system": "urn:ietf:rfc:3986", "value": format!("urn:uuid:{}", it.name)}, "display": format!("{} file", it.kind)});
    let test_data = json!({"system": "http://terminology.hl7.org/CodeSystem/v3-ActReason", "code": "HTEST"});
    pruned(json!({
        "resourceType": "RiskAssessment",
        "id": prediction.id,
        "meta": {"tag": [{"code": superseded.and(Some("superseded"))}], "security": [snapshot.test_case.then_some(test_data)]},
        "contained": [{
            "resourceType": "Device",
            "id": "model",
            "deviceName": [{"name": format!("immunofuse {name}"), "type": "model-name"}],
            "version": [{"value": version}],
        }],
        "status": match prediction.status {
            Status::Succeeded => "final",
            Status::Queued | Status::Running => "registered",
            Status::Failed | Status::Cancelled => "cancelled",
        },
        "method": {"text": version.map_or(name.to_owned(), |version| format!("{name}@{version}"))},
        "subject": subject(facts),
        "occurrenceDateTime": prediction.created_at.to_rfc3339_opts(SecondsFormat::Secs, true),
        "performer": {"reference": "#model"},
        "basis": Value::from_iter(read.chain(snapshot.files.iter().filter(is_used).map(file))),
        "prediction": scored.map(|scored| forecasts(scored, snapshot.index_date)),
        "note": Value::from_iter(notes.chain([RESEARCH_NOTICE]).map(|text| json!({"text": markdown(text)}))),
    }))
}
