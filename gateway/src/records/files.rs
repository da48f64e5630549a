use std::sync::Arc;

use axum::body::Bytes;
use chrono::{DateTime, Utc};
use futures::Stream;
use immunofuse_domain::ledger::{Item, Total};
use immunofuse_domain::{CaseFile, Error, FileFacts, FileKind, Inspection, SiteMap};
use immunofuse_runtime::{Store, Stored};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;
use utoipa::ToSchema;
use uuid::Uuid;

use super::cases::{self, StoredCase};
use super::{patients, site_maps};
use crate::auth::Caller;
use crate::fusion::unless_unavailable;
use crate::problem::{Answer, Problem};
use crate::realm::Realm;
use crate::staging::seen_through;

/// Years of a laboratory's feed.
const MAX_FILES_PER_CASE: i64 = 5_000;

#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct StoredFile {
    pub id: Uuid,
    /// The server's id of the case.
    pub case: Uuid,
    pub kind: FileKind,
    #[serde(flatten)]
    pub facts: FileFacts,
    /// Of a CT from DICOMweb, a digest of its instances' digests.
    pub sha256: String,
    pub bytes: i64,
    /// What the file holds. Null if it is yet to be read, by a prediction.
    pub summary: Option<String>,
    /// Of what came by DICOMweb.
    pub study_uid: Option<String>,
    /// Of a CT from DICOMweb: how many instances have come.
    pub parts: Option<i32>,
    pub created_at: DateTime<Utc>,
    #[serde(skip_serializing)]
    pub site: Option<SiteMap>,
}

/// What a client says of a file that it sends.
#[derive(Serialize, Deserialize)]
pub struct Expected {
    pub kind: FileKind,
    pub facts: FileFacts,
    pub sha256: Option<String>,
    /// For a patient's id that names no issuer.
    pub system: Option<String>,
    pub dry_run: bool,
}

#[derive(Serialize, ToSchema)]
pub struct Receipt {
    #[serde(flatten)]
    pub file: StoredFile,
    /// How many results or variants were used, converted or dropped, by reason.
    pub totals: Vec<Total>,
    /// Each of them, up to 10,000 for a reason. Other patients' are only counted.
    pub items: Vec<Item>,
}

impl From<StoredFile> for CaseFile {
    fn from(file: StoredFile) -> Self {
        let parts = file.parts.map(|count| format!(":{count}")).unwrap_or_default();
        let (path, digest, site) = ((file.key() + &parts).into(), Some(file.sha256), file.site.map(Arc::new));
        Self { kind: file.kind, name: file.id.to_string(), path, digest, facts: file.facts, site }
    }
}

impl StoredFile {
    pub fn new(id: Uuid, case: Uuid, kind: FileKind, facts: FileFacts, stored: &Stored) -> Self {
        let (sha256, bytes, (summary, study_uid, parts, site)) =
            (stored.sha256.clone(), stored.bytes as i64, Default::default());
        Self { id, case, kind, facts, sha256, bytes, summary, study_uid, parts, created_at: Utc::now(), site }
    }

    pub fn key(&self) -> String {
        Store::file_key(self.case, self.id)
    }
}

/// Refuses facts that name what there is not, and gives the site map that they name.
pub async fn check_facts(realm: &Realm, case: &StoredCase, facts: &FileFacts) -> Answer<Option<SiteMap>> {
    if facts.belongs_to.as_ref().is_some_and(|owner| case.files.iter().all(|file| file.id.to_string() != *owner)) {
        return Err(Error::invalid("belongs_to is not the id of a file of this case").into());
    }
    site_maps::named(realm, facts.site_map.as_deref()).await
}

/// Changes to one case's files take turns, so that a duplicate is always seen.
pub async fn lock_case(realm: &Realm, database: &mut PgConnection, case: Uuid) -> Answer<()> {
    let lock = realm.query("SELECT FROM cases WHERE tenant = $1 AND id = $2 FOR NO KEY UPDATE").bind(case);
    lock.fetch_optional(database).await?.map(drop).ok_or_else(|| Problem::not_found("case"))
}

/// The answer may be an earlier file with the same content and facts.
pub async fn insert(realm: &Realm, database: &mut PgConnection, file: &StoredFile) -> Answer<StoredFile> {
    lock_case(realm, database, file.case).await?;
    let survey = realm.rows(
        r#"SELECT count(*), jsonb_agg(to_jsonb(files) || facts) FILTER (WHERE (kind, facts, sha256) = ($3, $4, $5)) -> 0
           FROM files WHERE tenant = $1 AND "case" = $2"#,
    );
    let survey = survey.bind(file.case).bind(file.kind.name()).bind(Json(&file.facts)).bind(&file.sha256);
    match survey.fetch_one(&mut *database).await? {
        (_, Some(Json(twin))) => return Ok(twin),
        (MAX_FILES_PER_CASE.., None) => {
            return Err(Error::invalid(format!("a case may have at most {MAX_FILES_PER_CASE} files")).into());
        }
        _ => {}
    }
    let insert =
        realm.values("INSERT INTO files VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) RETURNING created_at");
    let insert = insert.bind(file.id).bind(file.case).bind(file.kind.name()).bind(Json(&file.facts)).bind(&file.sha256);
    let insert = insert.bind(file.bytes).bind(&file.summary).bind(&file.study_uid).bind(file.parts);
    Ok(StoredFile { created_at: insert.fetch_one(database).await?, ..file.clone() })
}

/// Removes a file from the store unless it was recorded. The database decides, because a commit can succeed and still
/// be reported as failed.
pub async fn settle(realm: &Realm, case: Uuid, file: Uuid) {
    let kept =
        "SELECT EXISTS (SELECT FROM files WHERE tenant = $1 AND id = $3) FROM cases WHERE tenant = $1 AND id = $2";
    let unwanted = match realm.values(kept).bind(case).bind(file).fetch_optional(realm.pool()).await {
        Ok(None) => Store::case_key(case),
        Ok(Some(false)) => Store::file_key(case, file),
        _ => return,
    };
    // The store logs a failure.
    realm.store().remove(&unwanted).await.ok();
}

/// Has a file read by its service, and refuses another patient's. `None` if the service is down.
async fn examine(
    realm: &Realm,
    case: &StoredCase,
    file: &StoredFile,
    system: Option<&str>,
) -> Answer<Option<Inspection>> {
    let (file, known) =
        (CaseFile { name: "(this upload)".into(), ..file.clone().into() }, &case.listed.facts.identifiers);
    // Unlike a file's faults, a prediction would not notice this, so an outage refuses the file.
    if !known.is_empty() && file.facts.patient.is_none() {
        let envelope = realm.fusion().envelope(file.clone()).await?;
        let mut named = envelope.patients.into_iter().chain(envelope.instances.into_iter().filter_map(|it| it.patient));
        if named.any(|patient| patient.assuming(system).contradicts(known)) {
            return Err(patients::mismatch("the file's patient has another identifier than the case's"));
        }
    }
    Ok(unless_unavailable(realm.fusion().inspect(file).await)?)
}

/// Checks a file in the store, and records it unless this is a dry run.
async fn receive(caller: &Caller, case: &StoredCase, mut file: StoredFile, expected: Expected) -> Answer<Receipt> {
    if file.bytes == 0 {
        return Err(
            Error::invalid("the request has no body; send the file itself, as with curl --data-binary @FILE").into()
        );
    }
    if expected.sha256.is_some_and(|stated| stated != file.sha256) {
        return Err(Error::invalid(format!("the checksum differs: what came has the SHA-256 {}", file.sha256)).into());
    }
    let found = examine(caller, case, &file, expected.system.as_deref()).await?;
    if expected.dry_run && found.is_none() {
        return Err(Error::unavailable("the service that reads this kind of file is down or busy; try again").into());
    }
    file.summary = found.as_ref().map(|found| found.summary.clone());
    if !expected.dry_run {
        let mut transaction = caller.begin().await?;
        // Content is what makes an upload repeatable, so the key has only to be checked against other requests.
        caller.claim_for(&mut transaction, file.sha256.as_bytes(), file.id, Some(file.case)).await?;
        file = insert(caller, &mut transaction, &file).await?;
        caller.commit(transaction, file.id).await?;
    }
    let Inspection { totals, items, .. } = found.unwrap_or_default();
    Ok(Receipt { file, totals, items })
}

pub async fn upload(
    caller: Caller,
    case: Uuid,
    expected: Expected,
    body: impl Stream<Item = Answer<Bytes>>,
) -> Answer<Receipt> {
    let (id, known) = (Uuid::new_v4(), cases::get(&caller, case).await?);
    let site = check_facts(&caller, &known, &expected.facts).await?;
    let stored = caller.store().write(&Store::file_key(case, id), body).await;
    seen_through(async move {
        let file = stored.map(|stored| StoredFile::new(id, case, expected.kind, expected.facts.clone(), &stored));
        let receipt = match file {
            Ok(file) => receive(&caller, &known, StoredFile { site, ..file }, expected).await,
            Err(problem) => Err(problem),
        };
        settle(&caller, case, id).await;
        receipt
    })
    .await
}

/// Replaces the facts about a file, and has it read again by them.
pub async fn describe(caller: &Caller, case: Uuid, id: Uuid, facts: FileFacts) -> Answer<Receipt> {
    let known = cases::get(caller, case).await?;
    let file = known.files.iter().find(|file| file.id == id).ok_or_else(|| Problem::not_found("file"))?;
    let file = StoredFile { site: check_facts(caller, &known, &facts).await?, facts, ..file.clone() };
    let found = examine(caller, &known, &file, None).await?;
    let file = StoredFile { summary: found.as_ref().map(|found| found.summary.clone()), ..file };
    let mut transaction = caller.begin().await?;
    let update = caller.query("UPDATE files SET facts = $3, summary = $4 WHERE tenant = $1 AND id = $2");
    update.bind(id).bind(Json(&file.facts)).bind(&file.summary).execute(&mut *transaction).await?;
    caller.commit(transaction, id).await?;
    let Inspection { totals, items, .. } = found.unwrap_or_default();
    Ok(Receipt { file, totals, items })
}
