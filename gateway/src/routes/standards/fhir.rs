//! FHIR R4, as JSON: Bundles in, and RiskAssessments out.

use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Query, Request};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use immunofuse_domain::Error;
use immunofuse_domain::envelope::{BundleHeader, Patient};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::IntoParams;
use uuid::Uuid;

use super::risk_assessment::{self, pruned};
use super::{Issuer, MAX_MESSAGE_BYTES, Site};
use crate::auth::Caller;
use crate::problem::{Answer, Problem};
use crate::records::files::StoredFile;
use crate::records::messages::Message;
use crate::records::predictions;
use crate::routes::extract;

pub const MEDIA_TYPE: &str = "application/fhir+json";

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Search {
    /// As `SYSTEM|VALUE`. `subject:identifier` and `patient.identifier` are read as the same.
    #[serde(
        rename = "patient:identifier",
        alias = "subject:identifier",
        alias = "patient.identifier",
        alias = "subject.identifier"
    )]
    identifier: String,
}

fn resource(resource: Value) -> Response {
    ([(header::CONTENT_TYPE, MEDIA_TYPE)], pruned(resource).to_string()).into_response()
}

fn outcome(severity: &str, code: &str, texts: impl IntoIterator<Item = String>) -> Value {
    let issue = |text| json!({"severity": severity, "code": code, "diagnostics": text});
    json!({"resourceType": "OperationOutcome", "issue": Value::from_iter(texts.into_iter().map(issue))})
}

/// A FHIR client expects its errors as an OperationOutcome.
pub async fn as_operation_outcome(request: Request, next: Next) -> Response {
    let is_fhir = request.uri().path().split('/').nth(1) == Some("fhir");
    let mut response = next.run(request).await;
    let Some(Problem { status, detail, .. }) = response.extensions_mut().remove().filter(|_| is_fhir) else {
        return response;
    };
    let code = match status {
        401 => "login",
        403 => "forbidden",
        404 => "not-found",
        405 | 415 => "not-supported",
        409 => "conflict",
        413 => "too-long",
        429 => "throttled",
        500.. => "transient",
        _ => "invalid",
    };
    let (mut parts, _) = response.into_parts();
    [header::CONTENT_TYPE, header::CONTENT_LENGTH].iter().for_each(|name| _ = parts.headers.remove(name));
    (parts, resource(outcome("error", code, [detail]))).into_response()
}

/// What a sender is told of each file that its message made.
pub fn described(files: &[StoredFile]) -> Vec<String> {
    let line = |it: &StoredFile| {
        format!("case {}, {} file {}: {}", it.case, it.kind, it.id, it.summary.as_deref().unwrap_or_default())
    };
    match files {
        [] => vec!["nothing was kept: it has no result that a model could use".into()],
        files => files.iter().map(line).collect(),
    }
}

/// Add one patient's lab and genomic Observations to each case that has their identifier, all or nothing.
#[utoipa::path(post, path = "/fhir", tag = "fhir", security(("bearer" = ["write"])), params(Site, Issuer),
    request_body(description = "A Bundle of any type.", content(("application/fhir+json"))),
    responses((status = OK, content_type = "application/fhir+json", body = Object,
        description = "An OperationOutcome that says what was used. For a transaction or batch it is in the first entry of a Bundle.")))]
pub async fn add_bundle(caller: Caller, Query(site): Query<Site>, headers: HeaderMap, body: Body) -> Answer<Response> {
    let (system, body) =
        (extract::identifier_system(&headers)?, extract::file(&caller, &headers, body, "a Bundle", MAX_MESSAGE_BYTES)?);
    let message = Message::read(&caller, site.site_map, body).await?;
    let Some(BundleHeader { kind, entries }) = message.envelope.bundle.clone() else {
        let cause = message.envelope.refusal.as_deref().unwrap_or("is not a FHIR Bundle in JSON");
        return Err(Problem::new(StatusCode::BAD_REQUEST, Error::invalid(cause).at("the body").message));
    };
    let cases = message.cases(&caller, system.as_deref()).await?;
    let outcome = outcome("information", "informational", described(&message.add_to(caller, &cases).await?));
    if !["transaction", "batch"].contains(&kind.as_str()) {
        return Ok(resource(outcome));
    }
    let entry = |place| json!({"response": {"status": "200 OK", "outcome": (place == 0).then_some(&outcome)}});
    Ok(resource(
        json!({"resourceType": "Bundle", "type": format!("{kind}-response"), "entry": Value::from_iter((0..entries).map(entry))}),
    ))
}

/// Read a prediction as a RiskAssessment.
#[utoipa::path(get, path = "/fhir/RiskAssessment/{id}", tag = "fhir", security(("bearer" = ["read"])), params(("id" = Uuid, Path)),
    responses((status = OK, description = "The RiskAssessment.", content_type = "application/fhir+json", body = Object)))]
pub async fn get_risk_assessment(caller: Caller, Path(id): Path<Uuid>) -> Answer<Response> {
    let (prediction, case) = predictions::get(&caller, id, Duration::ZERO).await?;
    Ok(resource(risk_assessment::of(&prediction, &case.listed.facts)))
}

/// Find a patient's current scores: each case's newest by each model, unless it is superseded or its version no longer serves.
#[utoipa::path(get, path = "/fhir/RiskAssessment", tag = "fhir", security(("bearer" = ["read"])), params(Search),
    responses((status = OK, description = "A searchset Bundle.", content_type = "application/fhir+json", body = Object)))]
pub async fn search_risk_assessments(caller: Caller, Query(search): Query<Search>) -> Answer<Response> {
    let mut entries = Vec::new();
    for (case, each) in predictions::latest(&caller, &Patient { identifiers: vec![search.identifier.parse()?] }).await?
    {
        for latest in each.iter().filter(|latest| latest.current().is_some()) {
            let (id, found) = (latest.prediction.id, risk_assessment::of(&latest.prediction, &case.listed.facts));
            entries.push(json!({"fullUrl": id.urn().to_string(), "resource": found, "search": {"mode": "match"}}));
        }
    }
    let used = serde_urlencoded::to_string([("patient:identifier", search.identifier)]).map_err(Error::internal)?;
    let link = json!([{"relation": "self", "url": format!("RiskAssessment?{used}")}]);
    Ok(resource(
        json!({"resourceType": "Bundle", "type": "searchset", "total": entries.len(), "link": link, "entry": entries}),
    ))
}

/// Read the CapabilityStatement, which FHIR clients ask for first.
#[utoipa::path(get, path = "/fhir/metadata", tag = "fhir", security(("bearer" = ["read"])),
    responses((status = OK, description = "The CapabilityStatement.", content_type = "application/fhir+json", body = Object)))]
pub async fn get_capabilities(_: Caller) -> Response {
    let assessments = json!({
        "type": "RiskAssessment",
        "interaction": [{"code": "read"}, {"code": "search-type"}],
        "searchParam": [{"name": "patient", "type": "reference", "documentation": "Only with the modifier identifier."}],
    });
    resource(json!({
        "resourceType": "CapabilityStatement",
        "status": "active",
        "date": chrono::Utc::now().date_naive(),
        "kind": "instance",
        "software": {"name": "immunofuse", "version": env!("CARGO_PKG_VERSION")},
        "implementation": {"description": immunofuse_domain::RESEARCH_NOTICE},
        "fhirVersion": "4.0.1",
        "format": ["json"],
        "rest": [{"mode": "server", "resource": [assessments], "interaction": [{"code": "transaction"}, {"code": "batch"}]}],
    }))
}
