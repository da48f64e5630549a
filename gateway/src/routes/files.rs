use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query};
use axum::http::{HeaderMap, StatusCode};
use immunofuse_domain::{Error, FileFacts, FileKind, Origin, table};
use serde_json::{Map, Value};
use utoipa::IntoParams;
use uuid::Uuid;

use super::extract::{self, JsonBody};
use crate::auth::Caller;
use crate::limits::max_file_bytes;
use crate::problem::Answer;
use crate::records::erasure;
use crate::records::files::{self, Expected, Receipt};

/// For the OpenAPI document. The query itself is read as a table's cells are, in any usual spelling.
#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it only describes")]
pub struct FileQuery {
    #[param(inline)]
    kind: FileKind,
    /// The file's SHA-256, in hexadecimal. A file with another is refused.
    sha256: Option<String>,
    /// When the scan or sample was taken.
    date: Option<String>,
    /// Micrometres per pixel, for a slide that does not record it.
    mpp: Option<f64>,
    /// The sequencing panel, such as IMPACT468.
    panel: Option<String>,
    /// The coding size of any other panel.
    panel_mb: Option<f64>,
    /// This patient's sample in a file of many.
    tumour_sample: Option<String>,
    /// The number or UID of the series, in a DICOM study with several.
    series: Option<String>,
    /// A CT mask's lesions, as in 1=parenchymal;2=nodal.
    lesion_sites: Option<String>,
    /// Which layers or classes of a slide's annotations to use.
    layers: Option<String>,
    /// The corner that a slide's annotations count from.
    #[param(inline)]
    origin: Option<Origin>,
    /// The id of the scan or slide that a mask was drawn on.
    belongs_to: Option<Uuid>,
    /// This patient's id in a file of many.
    patient: Option<String>,
    /// The name of the site's local codes and time zone.
    site_map: Option<String>,
}

pub fn expected(parameters: Vec<(String, String)>, headers: &HeaderMap) -> Answer<Expected> {
    let (mut kind, mut facts, mut sha256, mut dry_run) = (None, FileFacts::default(), None, false);
    for (name, text) in parameters {
        match name.as_str() {
            "kind" => kind = Some(text.parse()?),
            "dry_run" => dry_run = text.is_empty() || table::parse_flag(&text).map_err(|error| error.at(name))?,
            "sha256" => {
                let digest = hex::decode(text.trim()).ok().filter(|digest| digest.len() == 32);
                sha256 = Some(hex::encode(digest.ok_or_else(|| Error::invalid("sha256 is 64 hexadecimal digits"))?));
            }
            _ => facts.set(&name, &text)?,
        }
    }
    let kind = kind.ok_or_else(|| Error::invalid("say what the file is, as in ?kind=ct"))?;
    Ok(Expected { kind, facts, sha256, system: extract::identifier_system(headers)?, dry_run })
}

/// Add a file to a case.
///
/// The body is streamed to the store and then read by its service. A file that cannot be read, or that names another
/// patient, is refused and not kept.
#[utoipa::path(post, path = "/v1/cases/{id}/files", tag = "cases", security(("bearer" = ["write"])),
    request_body(description = "The file's own bytes.", content(("application/octet-stream"))),
    params(("id" = Uuid, Path), FileQuery, ("dry_run" = Option<bool>, Query, description = "Say what would be used, and keep nothing.")),
    responses(
        (status = CREATED, description = "The stored file, and what became of its items.", body = Receipt),
        (status = OK, description = "A dry run's answer. Its id is of no file.", body = Receipt),
    ))]
pub async fn upload_file(
    caller: Caller,
    Path(case): Path<Uuid>,
    Query(parameters): Query<Vec<(String, String)>>,
    headers: HeaderMap,
    body: Body,
) -> Answer<(StatusCode, Json<Receipt>)> {
    let expected = expected(parameters, &headers)?;
    let (kind, status) = (expected.kind, if expected.dry_run { StatusCode::OK } else { StatusCode::CREATED });
    let chunks = extract::file(&caller, &headers, body, &format!("a {kind} file"), max_file_bytes(kind))?;
    Ok((status, Json(files::upload(caller, case, expected, chunks).await?)))
}

/// Replace the facts about a file, such as which `series` of a study is meant.
#[utoipa::path(put, path = "/v1/cases/{id}/files/{file}/facts", tag = "cases", security(("bearer" = ["write"])),
    params(("id" = Uuid, Path), ("file" = Uuid, Path)), request_body = FileFacts,
    responses((status = OK, description = "The file, as it is now read.", body = Receipt)))]
pub async fn describe_file(
    caller: Caller,
    Path((case, file)): Path<(Uuid, Uuid)>,
    JsonBody(given): JsonBody<Map<String, Value>>,
) -> Answer<Json<Receipt>> {
    let mut facts = FileFacts::default();
    for (name, value) in given {
        match value {
            Value::Null => {}
            Value::String(text) => facts.set(&name, &text)?,
            Value::Number(number) => facts.set(&name, &number.to_string())?,
            _ => return Err(Error::invalid(format!("{name}: a fact about a file is text or a number")).into()),
        }
    }
    files::describe(&caller, case, file, facts).await.map(Json)
}

/// Erase one file. Finished predictions are kept.
#[utoipa::path(delete, path = "/v1/cases/{id}/files/{file}", tag = "cases", security(("bearer" = ["erase"])),
    params(("id" = Uuid, Path), ("file" = Uuid, Path)), responses((status = NO_CONTENT, description = "Erased.")))]
pub async fn erase_file(caller: Caller, Path((case, file)): Path<(Uuid, Uuid)>) -> Answer<StatusCode> {
    erasure::file(&caller, case, file).await.map(|()| StatusCode::NO_CONTENT)
}
