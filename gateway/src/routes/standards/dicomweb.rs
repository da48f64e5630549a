//! DICOMweb's Store transaction, STOW-RS (DICOM PS3.18, section 10.5).

use axum::body::Body;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use immunofuse_domain::FileKind;
use immunofuse_runtime::Stored;
use mime::Mime;
use serde_json::{Value, json};

use super::Issuer;
use crate::auth::Caller;
use crate::limits::max_file_bytes;
use crate::problem::{Answer, Problem};
use crate::records::studies::{self, Failure, MAX_INSTANCES, Part};
use crate::routes::extract::{self, header_text};
use crate::routes::multipart::Parts;
use crate::staging::Staged;

const MEDIA_TYPE: &str = "application/dicom+json";
const DICOM: &str = "application/dicom";
/// Of an LO.
const MAX_COMMENT_CHARS: usize = 64;

fn unsupported() -> Problem {
    Problem::new(
        StatusCode::UNSUPPORTED_MEDIA_TYPE,
        format!("send multipart/related; type=\"{DICOM}\" with its boundary"),
    )
}

fn boundary(headers: &HeaderMap) -> Option<String> {
    // Clients often leave the quotation marks off this value, which has a slash.
    let media: Mime =
        header_text(headers, "content-type")?.replace(&format!("={DICOM}"), &format!("=\"{DICOM}\"")).parse().ok()?;
    let is_dicom =
        media.essence_str() == "multipart/related" && media.get_param("type").is_none_or(|kind| kind == DICOM);
    media.get_param(mime::BOUNDARY).filter(|_| is_dicom).map(|boundary| boundary.as_str().to_owned())
}

/// Writes each part under `staged`, by its number.
async fn stage(caller: &Caller, staged: &Staged, headers: &HeaderMap, body: Body) -> Answer<Vec<Stored>> {
    let (limit, mut stored) = (max_file_bytes(FileKind::Ct), Vec::new());
    let mut parts = Parts::new(caller, headers, body, boundary(headers).ok_or_else(unsupported)?, limit)?;
    while let Some(part) = parts.next().await? {
        if part.content_type().is_some_and(|media| media.essence_str() != DICOM) {
            return Err(unsupported());
        }
        if stored.len() == MAX_INSTANCES {
            return Err(Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("a request may have {MAX_INSTANCES} instances"),
            ));
        }
        let content = parts.content(part, "an instance", limit);
        stored.push(caller.store().write(&format!("{}/{}", staged.key, stored.len()), content).await?);
    }
    Some(stored)
        .filter(|all| !all.is_empty())
        .ok_or_else(|| Problem::new(StatusCode::BAD_REQUEST, "the body has no part"))
}

/// As DICOM's JSON (annex F).
fn attribute(vr: &str, values: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    match Vec::from_iter(values.into_iter().map(Into::into).filter(|value| value != "")) {
        values if values.is_empty() => json!({"vr": vr}),
        values => json!({"vr": vr, "Value": values}),
    }
}

fn item(part: &Part) -> Value {
    let [class, instance] = [&part.instance.class_uid, &part.instance.uid]
        .map(|uid| attribute("UI", [String::from_iter(uid.chars().take(64))]));
    match &part.failure {
        // Nothing can be retrieved from here, so the URL is empty.
        None => json!({"00081150": class, "00081155": instance, "00081190": attribute("UR", [""])}),
        Some(Failure(reason, cause)) => {
            let comment = attribute("LO", [String::from_iter(cause.chars().take(MAX_COMMENT_CHARS))]);
            json!({"00000902": comment, "00081150": class, "00081155": instance, "00081197": attribute("US", [*reason])})
        }
    }
}

async fn store(caller: Caller, study: Option<String>, headers: HeaderMap, body: Body) -> Answer<Response> {
    let (system, staged) = (extract::identifier_system(&headers)?, Staged::new(&caller));
    let stored = stage(&caller, &staged, &headers, body).await?;
    let parts = studies::add(caller, staged, stored, study, system).await?;
    let (failed, kept): (Vec<_>, Vec<_>) = parts.iter().partition(|part| part.failure.is_some());
    let status = match (failed.len(), kept.len()) {
        (0, _) => StatusCode::OK,
        (_, 0) => StatusCode::CONFLICT,
        _ => StatusCode::ACCEPTED,
    };
    let mut answer = json!({"00081190": attribute("UR", [""])});
    for (tag, parts) in [("00081198", failed), ("00081199", kept)].into_iter().filter(|(_, parts)| !parts.is_empty()) {
        answer[tag] = attribute("SQ", parts.into_iter().map(item));
    }
    Ok((status, [(header::CONTENT_TYPE, MEDIA_TYPE)], answer.to_string()).into_response())
}

/// Add CT, RTSTRUCT and SEG instances to each case that has their Patient ID and its issuer as an identifier.
#[utoipa::path(post, path = "/dicomweb/studies", tag = "dicomweb", security(("bearer" = ["write"])), params(Issuer),
    request_body(description = "Parts of the type application/dicom.", content(("multipart/related"))),
    responses(
        (status = OK, description = "All were stored.", content_type = "application/dicom+json", body = Object),
        (status = ACCEPTED, description = "Some were; (0008,1198) lists the others.", content_type = "application/dicom+json", body = Object),
        (status = CONFLICT, description = "None was.", content_type = "application/dicom+json", body = Object),
    ))]
pub async fn store_instances(caller: Caller, headers: HeaderMap, body: Body) -> Answer<Response> {
    store(caller, None, headers, body).await
}

/// The same, for the instances of one study only.
#[utoipa::path(post, path = "/dicomweb/studies/{study}", tag = "dicomweb", security(("bearer" = ["write"])), params(("study" = String, Path), Issuer),
    request_body(description = "Parts of the type application/dicom.", content(("multipart/related"))),
    responses(
        (status = OK, description = "All were stored.", content_type = "application/dicom+json", body = Object),
        (status = ACCEPTED, description = "Some were; (0008,1198) lists the others.", content_type = "application/dicom+json", body = Object),
        (status = CONFLICT, description = "None was.", content_type = "application/dicom+json", body = Object),
    ))]
pub async fn store_study(
    caller: Caller,
    Path(study): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Answer<Response> {
    store(caller, Some(study), headers, body).await
}
