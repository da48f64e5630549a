//! HL7 v2 over HTTP, with an acknowledgement in original mode (chapter 2.9).

use axum::body::Body;
use axum::extract::Query;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use immunofuse_domain::envelope::MessageHeader;
use uuid::Uuid;

use super::fhir::described;
use super::{Issuer, MAX_MESSAGE_BYTES, Site};
use crate::auth::Caller;
use crate::problem::{Answer, Problem};
use crate::records::messages::Message;
use crate::routes::extract;

const MEDIA_TYPE: &str = "x-application/hl7-v2+er7; charset=utf-8";
/// Of ERR-8 and MSH-10.
const MAX_TEXT_CHARS: usize = 250;
const MAX_ID_CHARS: usize = 20;

/// MSA-1, a condition from table 0357, and why.
struct Verdict(&'static str, &'static str, Vec<String>);

fn escaped(text: &str) -> String {
    let escape = |c: char| match "|^~\\&".find(c) {
        Some(place) => format!("\\{}\\", ['F', 'S', 'R', 'E', 'T'][place]),
        None => if c.is_control() { ' ' } else { c }.into(),
    };
    text.chars().take(MAX_TEXT_CHARS).map(escape).collect()
}

fn acknowledgement(to: &MessageHeader, Verdict(code, condition, texts): Verdict) -> String {
    let or = |given: &'_ str, usual: &str| if given.is_empty() { usual.to_owned() } else { given.to_owned() };
    let ends = [&to.receiving_application, &to.receiving_facility, &to.sending_application, &to.sending_facility];
    let (now, id) = (chrono::Utc::now().format("%Y%m%d%H%M%S%z"), Uuid::new_v4().simple().to_string());
    let (trigger, severity) =
        (to.message_type.split('^').nth(1).unwrap_or_default(), if code == "AA" { 'I' } else { 'E' });
    let (processing, version) = (or(&to.processing_id, "P"), or(&to.version, "2.5.1"));
    let (ends, id) = (ends.map(String::as_str).join("|"), &id[..MAX_ID_CHARS]);
    let head = format!("MSH|^~\\&|{ends}|{now}||ACK^{trigger}^ACK|{id}|{processing}|{version}||||||UNICODE UTF-8\r");
    let notes = texts.iter().map(|text| format!("ERR|||{condition}^HL70357|{severity}||||{}\r", escaped(text)));
    head + &format!("MSA|{code}|{}\r", to.control_id) + &String::from_iter(notes)
}

async fn judge(caller: Caller, message: Message, system: Option<String>) -> Answer<Verdict> {
    let reject = |condition, cause: &str| Ok(Verdict("AR", condition, vec![cause.into()]));
    let [header] = &message.envelope.messages[..] else {
        return reject("100^Segment sequence error", "the body must be one message, which starts with MSH");
    };
    if !header.message_type.starts_with("ORU") {
        return reject("200^Unsupported message type", "only ORU messages are taken");
    }
    let cases = message.cases(&caller, system.as_deref()).await?;
    if header.processing_id.starts_with(['T', 'D']) && cases.iter().any(|case| !case.facts.test_case) {
        return reject("202^Unsupported processing id", "a training or debugging message is added only to test cases");
    }
    Ok(Verdict("AA", "0^Message accepted", described(&message.add_to(caller, &cases).await?)))
}

/// Add an ORU message's results to each case that has its patient's identifier.
///
/// AE and AR come with a 200, like AA. Any other status has no ACK, and a 429 or 503 is worth retrying.
#[utoipa::path(post, path = "/hl7", tag = "hl7", security(("bearer" = ["write"])), params(Site, Issuer),
    request_body(description = "One message.", content(("x-application/hl7-v2+er7"))),
    responses((status = OK, description = "The ACK.", content_type = "x-application/hl7-v2+er7")))]
pub async fn add_message(caller: Caller, Query(site): Query<Site>, headers: HeaderMap, body: Body) -> Answer<Response> {
    let (system, body) = (
        extract::identifier_system(&headers)?,
        extract::file(&caller, &headers, body, "a message", MAX_MESSAGE_BYTES)?,
    );
    let message = Message::read(&caller, site.site_map, body).await?;
    let header = message.envelope.messages.first().cloned().unwrap_or_default();
    let verdict = match judge(caller.clone(), message, system).await {
        Ok(verdict) => verdict,
        Err(Problem { status: 404, detail, .. }) => Verdict("AE", "204^Unknown key identifier", vec![detail]),
        Err(Problem { status: 409, detail, .. }) => Verdict("AE", "205^Duplicate key identifier", vec![detail]),
        Err(Problem { status: 422, detail, .. }) => Verdict("AE", "102^Data type error", vec![detail]),
        Err(other) => return Err(other),
    };
    if verdict.0 != "AA" {
        caller.conclude(None, axum::http::StatusCode::UNPROCESSABLE_ENTITY).await?;
    }
    Ok(([(header::CONTENT_TYPE, MEDIA_TYPE)], acknowledgement(&header, verdict)).into_response())
}
