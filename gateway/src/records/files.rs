use std::sync::Arc;

use axum::body::Bytes;
use chrono::{DateTime, Utc};
use futures::Stream;
use immunofuse_domain::ledger::{Item, Total};
use immunofuse_domain::{CaseFile, Error, FileFacts, FileKind, SiteMap};
use immunofuse_runtime::Store;
use serde::Serialize;
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{cases, site_maps};
use crate::App;
use crate::idempotency::Idempotency;
use crate::jobs::Erase;
use crate::problem::{Answer, Problem};

const MAX_FILES_PER_CASE: usize = 1_000;

#[derive(Clone, Serialize, FromRow, ToSchema)]
pub struct StoredFile {
    id: Uuid,
    #[serde(skip)]
    case: Uuid,
    #[sqlx(try_from = "String")]
    kind: FileKind,
    #[sqlx(json)]
    #[serde(flatten)]
    facts: FileFacts,
    sha256: String,
    bytes: i64,
    /// What the file holds. Null if its service was down at upload; it is then first read by a prediction.
    summary: Option<String>,
    created_at: DateTime<Utc>,
    #[sqlx(json(nullable))]
    #[serde(skip)]
    site: Option<SiteMap>,
}

pub struct Upload {
    pub kind: FileKind,
    pub facts: FileFacts,
    pub dry_run: bool,
}

#[derive(Serialize, ToSchema)]
pub struct Receipt {
    #[serde(flatten)]
    file: StoredFile,
    /// How many results or variants were used, converted or dropped, by reason.
    totals: Vec<Total>,
    /// Each of them, up to 10,000 for a reason. Other patients' are only counted.
    items: Vec<Item>,
}

impl From<StoredFile> for CaseFile {
    fn from(file: StoredFile) -> Self {
        let path = Store::file_key(file.case, file.id).into();
        let (digest, site) = (Some(file.sha256), file.site.map(Arc::new));
        Self { kind: file.kind, name: file.id.to_string(), path, digest, facts: file.facts, site }
    }
}

pub async fn of_case(database: &mut PgConnection, case: Uuid) -> Answer<Vec<StoredFile>> {
    let query = sqlx::query_as(
        r#"SELECT files.*, map AS site FROM files LEFT JOIN site_maps ON name = facts ->> 'site_map'
           WHERE "case" = $1 ORDER BY created_at"#,
    );
    Ok(query.bind(case).fetch_all(database).await?)
}

/// Has a file in the store read by its service, and records it unless this is a dry run.
async fn receive(app: &App, mut file: StoredFile, dry_run: bool, idempotency: &Idempotency) -> Answer<Receipt> {
    if file.bytes == 0 {
        return Err(
            Error::invalid("the request has no body; send the file itself, as with curl --data-binary @FILE").into()
        );
    }
    let found = app.fusion.inspect(CaseFile { name: "(this upload)".into(), ..file.clone().into() }).await?;
    if dry_run && found.is_none() {
        return Err(Error::unavailable("the service that reads this kind of file is down or busy; try again").into());
    }
    file.summary = found.as_ref().map(|found| found.summary.clone());
    let (totals, items) = found.map(|found| (found.totals, found.items)).unwrap_or_default();
    Ok(Receipt { file: if dry_run { file } else { record(app, file, idempotency).await? }, totals, items })
}

/// The answer may be an earlier file with the same content and facts.
async fn record(app: &App, file: StoredFile, idempotency: &Idempotency) -> Answer<StoredFile> {
    let mut transaction = app.pool.begin().await?;
    // Uploads to one case take turns here, so that a duplicate is always seen.
    let locked = sqlx::query("SELECT id FROM cases WHERE id = $1 FOR NO KEY UPDATE").bind(file.case);
    locked.fetch_optional(&mut *transaction).await?.ok_or_else(|| Problem::not_found("case"))?;
    let existing = of_case(&mut transaction, file.case).await?;
    let twin = existing
        .iter()
        .find(|other| (other.kind, &other.sha256, &other.facts) == (file.kind, &file.sha256, &file.facts));
    // Content is what makes an upload repeatable, so the key has only to be checked against other requests.
    idempotency.claim(&mut transaction, file.sha256.as_bytes(), file.id, Some(file.case)).await?;
    let recorded = match twin {
        Some(twin) => twin.clone(),
        None if existing.len() >= MAX_FILES_PER_CASE => {
            return Err(Error::invalid(format!("a case may have at most {MAX_FILES_PER_CASE} files")).into());
        }
        None => {
            sqlx::query_as(r#"INSERT INTO files (id, "case", kind, facts, sha256, bytes, summary) VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING *, NULL::jsonb AS site"#)
                .bind(file.id)
                .bind(file.case)
                .bind(file.kind.name())
                .bind(Json(&file.facts))
                .bind(&file.sha256)
                .bind(file.bytes)
                .bind(&file.summary)
                .fetch_one(&mut *transaction)
                .await?
        }
    };
    transaction.commit().await?;
    Ok(recorded)
}

pub async fn upload(
    app: App,
    case: Uuid,
    Upload { kind, facts, dry_run }: Upload,
    body: impl Stream<Item = Answer<Bytes>>,
    idempotency: Idempotency,
) -> Answer<Receipt> {
    let known = cases::get(&mut *app.pool.acquire().await?, case).await?;
    if facts
        .belongs_to
        .as_ref()
        .is_some_and(|owner| immunofuse_domain::Case::from(known).files.iter().all(|file| file.name != *owner))
    {
        return Err(Error::invalid("belongs_to is not the id of a file of this case").into());
    }
    let unknown = |name| Error::invalid(format!("there is no site map '{name}'; an admin sets it at /v1/site-maps"));
    let site = match &facts.site_map {
        Some(name) => Some(site_maps::get(&app.pool, name).await?.ok_or_else(|| unknown(name))?),
        None => None,
    };
    let id = Uuid::new_v4();
    let stored = app.store.write(&Store::file_key(case, id), body).await?;
    let file = StoredFile {
        id,
        case,
        kind,
        facts,
        sha256: stored.sha256,
        bytes: stored.bytes as i64,
        summary: None,
        created_at: Utc::now(),
        site,
    };
    // A task of its own, so that a client who hangs up now leaves nothing unrecorded in the store.
    let settle = async move {
        let recorded = receive(&app, file, dry_run, &idempotency).await;
        // The database decides, because a commit can succeed and still be reported as failed.
        let kept = sqlx::query("SELECT id FROM files WHERE id = $1").bind(id).fetch_optional(&app.pool).await;
        if dry_run || matches!(kept, Ok(None)) {
            app.store.discard(case, id).await.ok();
        }
        recorded
    };
    tokio::spawn(settle).await.map_err(Error::internal)?
}

pub async fn erase(app: &App, case: Uuid, id: Uuid) -> Answer<()> {
    let mut transaction = app.pool.begin().await?;
    let delete = sqlx::query(r#"DELETE FROM files WHERE id = $1 AND "case" = $2 RETURNING id"#).bind(id).bind(case);
    delete.fetch_optional(&mut *transaction).await?.ok_or_else(|| Problem::not_found("file"))?;
    Erase { case, file: Some(id) }.commit(app, transaction).await
}
