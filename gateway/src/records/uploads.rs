//! Resumable uploads. What comes is kept in segments, each of which counts once the database says so, and a job then
//! joins them into a file. So any gateway can go on from where any other stopped.

use axum::body::Bytes;
use chrono::{DateTime, Utc};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use immunofuse_domain::Error;
use immunofuse_runtime::Store;
use serde::Serialize;
use sqlx::FromRow;
use sqlx::types::Json;
use utoipa::ToSchema;
use uuid::Uuid;

use super::cases;
use super::files::{self, Expected};
use super::progress::{LONGEST_WAIT, when_finished};
use crate::App;
use crate::auth::{Caller, Claim};
use crate::jobs::{Job, Kind};
use crate::limits::{check_depth, check_size, max_file_bytes};
use crate::problem::{Answer, Problem};
use crate::realm::Realm;

/// The most that is sent again after a gateway dies.
const SEGMENT_BYTES: usize = 64 << 20;
const MOST_UNFINISHED: u32 = 1_000;

#[derive(Clone, Copy, PartialEq, Serialize, sqlx::Type, ToSchema)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum UploadStatus {
    Receiving,
    /// All has come, and is being joined, checked against its checksum and read.
    Checking,
    Succeeded,
    Failed,
}

#[derive(Serialize, FromRow, ToSchema)]
pub struct StoredUpload {
    pub id: Uuid,
    case: Uuid,
    pub status: UploadStatus,
    pub length: i64,
    /// The offset to go on from.
    pub received: i64,
    /// The id of the case's file, once it has succeeded.
    file: Option<Uuid>,
    #[sqlx(json(nullable))]
    pub error: Option<Problem>,
    created_at: DateTime<Utc>,
    #[serde(skip)]
    actor: String,
    #[serde(skip)]
    #[sqlx(json)]
    expected: Expected,
}

impl StoredUpload {
    fn segment_key(&self, segment: Uuid) -> String {
        format!("{}/{segment}", Store::upload_key(self.case, self.id))
    }
}

async fn read(realm: &Realm, id: Uuid) -> Answer<Option<StoredUpload>> {
    Ok(realm.rows("SELECT * FROM uploads WHERE tenant = $1 AND id = $2").bind(id).fetch_optional(realm.pool()).await?)
}

pub async fn get(caller: &Caller, id: Uuid) -> Answer<StoredUpload> {
    read(caller, id).await?.inspect(|upload| caller.saw([upload.case])).ok_or_else(|| Problem::not_found("upload"))
}

pub async fn create(caller: &Caller, case: Uuid, expected: Expected, length: u64) -> Answer<Uuid> {
    files::check_facts(caller, &cases::get(caller, case).await?, &expected.facts).await?;
    if expected.sha256.is_none() || expected.dry_run || length == 0 {
        return Err(Error::invalid(
            "a resumable upload needs the file's sha256 and an Upload-Length, and is no dry run",
        )
        .into());
    }
    check_size(&format!("a {} file", expected.kind), length, max_file_bytes(expected.kind))?;
    // The segments and the file lie side by side for a moment.
    caller.app.limits.check_room(&caller.app.stores, 2 * length)?;
    let (id, mut transaction) = match caller.claim(&length.to_le_bytes(), Some(case)).await? {
        Claim::New(id, transaction) => (id, transaction),
        Claim::Repeat(earlier) => return Ok(earlier),
    };
    let open = caller.values("SELECT count(*) FROM uploads WHERE tenant = $1 AND status IN ('receiving', 'checking')");
    check_depth("uploads", open.fetch_one(&mut *transaction).await?, MOST_UNFINISHED)?;
    let insert = caller.query("INSERT INTO uploads VALUES ($1, $2, $3, $4, $5, $6)").bind(id).bind(case);
    insert.bind(&caller.actor).bind(Json(expected)).bind(length as i64).execute(&mut *transaction).await?;
    caller.commit(transaction, id).await.map(|()| id)
}

pub fn not_at(offset: u64) -> Problem {
    Problem::conflict(format!("the upload does not go on from offset {offset}; ask for its offset with HEAD"))
}

/// Counts a segment, unless another request got there first.
async fn count(caller: &Caller, upload: &StoredUpload, segment: Uuid, bytes: i64) -> Answer<()> {
    let mut transaction = caller.begin().await?;
    let advance = caller.values(
        "WITH advanced AS (
             UPDATE uploads SET received = $3 + $4, status = CASE WHEN $3 + $4 = length THEN 'checking' ELSE status END
             WHERE tenant = $1 AND id = $2 AND received = $3 RETURNING status
         ), counted AS (INSERT INTO segments SELECT $1, $2, $3, $5 FROM advanced) SELECT status FROM advanced",
    );
    match advance
        .bind(upload.id)
        .bind(upload.received)
        .bind(bytes)
        .bind(segment)
        .fetch_optional(&mut *transaction)
        .await?
    {
        Some(UploadStatus::Checking) => Job::new(Kind::Assemble, upload.id).enqueue(caller, &mut *transaction).await?,
        Some(_) => {}
        None => {
            drop(transaction);
            caller.store().remove(&upload.segment_key(segment)).await?;
            files::settle(caller, upload.case, segment).await;
            return Err(not_at(upload.received as u64));
        }
    }
    caller.commit(transaction, upload.id).await
}

/// Keeps as much as comes, even of a body that breaks off. After the last byte it waits for the checks.
pub async fn append(
    caller: Caller,
    mut upload: StoredUpload,
    body: impl Stream<Item = Answer<Bytes>>,
) -> Answer<StoredUpload> {
    let (mut body, mut fault) = (std::pin::pin!(body.fuse()), None);
    while fault.is_none() && !body.is_done() {
        let (segment, mut taken) = (Uuid::new_v4(), 0);
        let chunks = stream::poll_fn(|context| {
            let next = if taken < SEGMENT_BYTES { std::task::ready!(body.poll_next_unpin(context)) } else { None };
            let chunk = next.transpose().unwrap_or_else(|problem| fault.replace(problem).and(None));
            chunk.inspect(|chunk| taken += chunk.len()).map(Answer::Ok).into()
        });
        match caller.store().write(&upload.segment_key(segment), chunks).await?.bytes as i64 {
            0 => caller.store().remove(&upload.segment_key(segment)).await?,
            bytes => count(&caller, &upload, segment, bytes).await.map(|()| upload.received += bytes)?,
        }
    }
    fault.map_or(Ok(()), Err)?;
    when_finished(
        &caller,
        upload.id,
        LONGEST_WAIT,
        || get(&caller, upload.id),
        |it| it.status != UploadStatus::Checking,
    )
    .await
}

pub async fn assemble(realm: &Realm, id: Uuid) -> Answer<()> {
    let Some(upload) = read(realm, id).await? else { return Ok(()) };
    let (store, folder) = (realm.store(), Store::upload_key(upload.case, id));
    if upload.status == UploadStatus::Checking {
        let segments = realm.values("SELECT id FROM segments WHERE tenant = $1 AND upload = $2 ORDER BY start");
        let keys = Vec::from_iter(
            segments.bind(id).fetch_all(realm.pool()).await?.into_iter().map(|it| upload.segment_key(it)),
        );
        let (caller, store) = (Caller::on_behalf(realm, upload.actor, "finish_upload"), &store);
        let body = stream::iter(keys).then(|key| async move { store.read(&key).await }).try_flatten().err_into();
        let (file, error) = match files::upload(caller, upload.case, upload.expected, body.boxed()).await {
            Ok(receipt) => (Some(receipt.file.id), None),
            Err(outage @ Problem { status: 503, .. }) => return Err(outage),
            Err(refusal) => (None, Some(Json(refusal))),
        };
        let finish = realm.query(
            "WITH spent AS (DELETE FROM segments WHERE tenant = $1 AND upload = $2)
             UPDATE uploads SET (status, file, error) = ($3, $4, $5) WHERE tenant = $1 AND id = $2 AND status = 'checking'",
        );
        let status = if file.is_some() { UploadStatus::Succeeded } else { UploadStatus::Failed };
        finish.bind(id).bind(status).bind(file).bind(error).execute(realm.pool()).await?;
    }
    Ok(store.remove(&folder).await?)
}

pub async fn abandon(caller: &Caller, id: Uuid) -> Answer<()> {
    let (upload, mut transaction) = (get(caller, id).await?, caller.begin().await?);
    caller.query("DELETE FROM uploads WHERE tenant = $1 AND id = $2").bind(id).execute(&mut *transaction).await?;
    caller.commit(transaction, id).await?;
    Ok(caller.store().remove(&Store::upload_key(upload.case, id)).await?)
}

/// In every tenant.
pub async fn expire(app: &App) -> Answer<()> {
    let old = r#"DELETE FROM uploads WHERE created_at < now() - interval '7 days' RETURNING tenant, "case", id"#;
    for (tenant, case, id) in sqlx::query_as::<_, (String, Uuid, Uuid)>(old).fetch_all(&app.pool).await? {
        app.stores.of(&tenant.parse()?).remove(&Store::upload_key(case, id)).await?;
    }
    Ok(())
}
