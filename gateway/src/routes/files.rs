use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use immunofuse_domain::{Error, FileFacts, FileKind, Origin, Result, Service, table, text};
use uuid::Uuid;

use crate::App;
use crate::idempotency::Idempotency;
use crate::problem::Answer;
use crate::records::files::{self, Receipt, Upload};

fn max_bytes(kind: FileKind) -> u64 {
    match kind.service() {
        Some(Service::Pathology) => 32 << 30,
        Some(Service::Radiology) => 5 << 30,
        _ => text::MAX_STREAMED_BYTES,
    }
}

fn read_query(parameters: Vec<(String, String)>) -> Result<Upload> {
    let (mut kind, mut facts, mut dry_run) = (None, FileFacts::default(), false);
    for (name, text) in parameters {
        match name.as_str() {
            "kind" => kind = Some(text.parse()?),
            "dry_run" => dry_run = text.is_empty() || table::parse_flag(&text).map_err(|error| error.at(name))?,
            _ => facts.set(&name, &text)?,
        }
    }
    Ok(Upload { kind: kind.ok_or_else(|| Error::invalid("say what the file is, as in ?kind=ct"))?, facts, dry_run })
}

/// Add a file to a case.
///
/// The body is streamed to the store and then read by its service. A file that cannot be read is refused and not kept.
#[utoipa::path(post, path = "/v1/cases/{id}/files", tag = "cases",
    request_body(description = "The file's own bytes.", content(("application/octet-stream"))),
    params(
        ("id" = Uuid, Path),
        ("kind" = FileKind, Query),
        ("date" = Option<chrono::NaiveDate>, Query, description = "When the scan or sample was taken."),
        ("mpp" = Option<f64>, Query, description = "Micrometres per pixel, for a slide that does not record it."),
        ("panel" = Option<String>, Query, description = "The sequencing panel, such as IMPACT468."),
        ("panel_mb" = Option<f64>, Query, description = "The coding size of any other panel."),
        ("tumour_sample" = Option<String>, Query, description = "This patient's sample in a file of many."),
        ("series" = Option<String>, Query, description = "The number or UID of the series, in a DICOM study with several."),
        ("lesion_sites" = Option<String>, Query, description = "A CT mask's lesions, as in 1=parenchymal;2=nodal."),
        ("layers" = Option<String>, Query, description = "Which layers or classes of a slide's annotations to use."),
        ("origin" = Option<Origin>, Query, description = "The corner that a slide's annotations count from."),
        ("belongs_to" = Option<Uuid>, Query, description = "The id of the scan or slide that a mask was drawn on."),
        ("patient" = Option<String>, Query, description = "This patient's id in a file of many."),
        ("site_map" = Option<String>, Query, description = "The name of the site's local codes and time zone."),
        ("dry_run" = Option<bool>, Query, description = "Say what would be used, and keep nothing."),
    ),
    responses(
        (status = CREATED, description = "The stored file, and what became of its items.", body = Receipt),
        (status = OK, description = "A dry run's answer. Its id is of no file.", body = Receipt),
    ))]
pub async fn upload_file(
    State(app): State<App>,
    Path(case): Path<Uuid>,
    Query(parameters): Query<Vec<(String, String)>>,
    headers: HeaderMap,
    idempotency: Idempotency,
    body: Body,
) -> Answer<(StatusCode, Json<Receipt>)> {
    let upload = read_query(parameters)?;
    let (kind, status) = (upload.kind, if upload.dry_run { StatusCode::OK } else { StatusCode::CREATED });
    let chunks = super::upload::chunks(&headers, body, format!("a {kind} file"), max_bytes(kind))?;
    Ok((status, Json(files::upload(app, case, upload, chunks, idempotency).await?)))
}

/// Erase one file. Finished predictions are kept.
#[utoipa::path(delete, path = "/v1/cases/{id}/files/{file}", tag = "cases", params(("id" = Uuid, Path), ("file" = Uuid, Path)),
    responses((status = NO_CONTENT, description = "Erased.")))]
pub async fn erase_file(State(app): State<App>, Path((case, file)): Path<(Uuid, Uuid)>) -> Answer<StatusCode> {
    files::erase(&app, case, file).await.map(|()| StatusCode::NO_CONTENT)
}
