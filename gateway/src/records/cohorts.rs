use axum::body::Bytes;
use chrono::{DateTime, Utc};
use futures::Stream;
use immunofuse_domain::Error;
use immunofuse_proto::Cohort;
use immunofuse_runtime::Store;
use serde::Serialize;
use sqlx::{FromRow, PgExecutor};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::App;
use crate::idempotency::Idempotency;
use crate::jobs::Erase;
use crate::problem::{Answer, Problem};

const MAX_TABLES: usize = 20;

/// A cohort's tables, and how they are read.
#[derive(Clone, Serialize, FromRow, ToSchema)]
pub struct Tables {
    /// The cohort's own, and then those of features.
    pub tables: Vec<Uuid>,
    pub map: Vec<String>,
    pub stored_cases: bool,
}

impl Tables {
    pub fn message(&self, cohort: Uuid) -> Cohort {
        let tables = self.tables.iter().map(|&table| Store::file_key(cohort, table)).collect();
        Cohort { tables, renames: self.map.clone(), stored_cases: self.stored_cases }
    }
}

#[derive(Serialize, FromRow, ToSchema)]
pub struct StoredCohort {
    pub id: Uuid,
    #[sqlx(flatten)]
    #[serde(flatten)]
    pub tables: Tables,
    cases: i32,
    /// Their ids, oldest first.
    jobs: Vec<Uuid>,
    /// In the answer to an upload: what reading the tables had to say.
    #[sqlx(skip)]
    notes: Vec<String>,
    created_at: DateTime<Utc>,
}

pub async fn get(database: impl PgExecutor<'_>, id: Uuid) -> Answer<StoredCohort> {
    let query = sqlx::query_as(
        "SELECT *, array(SELECT id FROM jobs WHERE cohort = $1 ORDER BY created_at) AS jobs FROM cohorts WHERE id = $1",
    );
    query.bind(id).fetch_optional(database).await?.ok_or_else(|| Problem::not_found("cohort"))
}

/// Has fusion read the tables, of which the last is new, and records that one. The first table's id is the cohort's.
async fn record(app: &App, tables: &Tables, sha256: &str, idempotency: &Idempotency) -> Answer<StoredCohort> {
    let (id, table) = (tables.tables[0], tables.tables[tables.tables.len() - 1]);
    // Judged after the key, since a repeated table would clash with its first copy.
    let contents = app.fusion.inspect_cohort(tables.message(id)).await;
    let mut transaction = app.pool.begin().await?;
    if let Some(earlier) = idempotency.claim(&mut transaction, sha256.as_bytes(), table, None).await? {
        return get(&mut *transaction, if table == id { earlier } else { id }).await;
    }
    let contents = contents?;
    let change = match table == id {
        true => {
            sqlx::query("INSERT INTO cohorts (id, tables, map, stored_cases, cases) VALUES ($1, ARRAY[$2], $3, $4, $5)")
                .bind(id)
                .bind(table)
                .bind(&tables.map)
                .bind(tables.stored_cases)
                .bind(contents.case_ids.len() as i32)
        }
        false => sqlx::query("UPDATE cohorts SET tables = tables || $2 WHERE id = $1").bind(id).bind(table),
    };
    change.execute(&mut *transaction).await?;
    let cohort = get(&mut *transaction, id).await?;
    transaction.commit().await?;
    Ok(StoredCohort { notes: contents.notes, ..cohort })
}

/// Adds a table to those given. With none, it is a new cohort's own.
pub async fn upload(
    app: App,
    mut tables: Tables,
    body: impl Stream<Item = Answer<Bytes>>,
    idempotency: Idempotency,
) -> Answer<StoredCohort> {
    if tables.tables.len() >= MAX_TABLES {
        return Err(Error::invalid(format!("a cohort may have at most {MAX_TABLES} tables")).into());
    }
    let table = Uuid::new_v4();
    tables.tables.push(table);
    let id = tables.tables[0];
    let stored = app.store.write(&Store::file_key(id, table), body).await?;
    // A task of its own, so that a client who hangs up now leaves nothing unrecorded in the store.
    let settle = async move {
        let recorded = record(&app, &tables, &stored.sha256, &idempotency).await;
        let kept = sqlx::query_scalar("SELECT $2 = ANY(tables) FROM cohorts WHERE id = $1").bind(id).bind(table);
        match kept.fetch_optional(&app.pool).await {
            Ok(None) => app.store.erase(id, None).await.ok(),
            Ok(Some(false)) => app.store.discard(id, table).await.ok(),
            _ => None,
        };
        recorded
    };
    tokio::spawn(settle).await.map_err(Error::internal)?
}

pub async fn erase(app: &App, id: Uuid) -> Answer<()> {
    let mut transaction = app.pool.begin().await?;
    let StoredCohort { tables, jobs, .. } = get(&mut *transaction, id).await?;
    let forget =
        sqlx::query("DELETE FROM idempotency_keys WHERE resource = ANY($1)").bind([tables.tables, jobs].concat());
    forget.execute(&mut *transaction).await?;
    sqlx::query("DELETE FROM cohorts WHERE id = $1").bind(id).execute(&mut *transaction).await?;
    Erase { case: id, file: None }.commit(app, transaction).await
}
