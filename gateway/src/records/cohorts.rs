use axum::body::Bytes;
use chrono::{DateTime, Utc};
use futures::{Stream, TryStreamExt};
use immunofuse_domain::{Case, Error, Recorded, Reported};
use immunofuse_proto::Cohort;
use immunofuse_runtime::Store;
use serde::Serialize;
use sqlx::types::Json;
use sqlx::{FromRow, QueryBuilder};
use utoipa::ToSchema;
use uuid::Uuid;

use super::cases::StoredCase;
use super::erasure;
use super::page::{Page, Paging};
use super::search::CaseFilter;
use crate::auth::Caller;
use crate::problem::{Answer, Problem};
use crate::realm::Realm;
use crate::staging::seen_through;

const MAX_TABLES: usize = 20;
/// Of a cohort that is made from stored cases.
const MOST_CASES: usize = 200_000;

/// A cohort's tables, and how they are read.
#[derive(Clone, Default, Serialize, FromRow, ToSchema)]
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
    pub cases: i64,
    /// Their ids, oldest first.
    pub jobs: Vec<Uuid>,
    /// In the answer to an upload: what reading the tables had to say.
    #[sqlx(skip)]
    notes: Vec<String>,
    pub created_at: DateTime<Utc>,
}

macro_rules! select {
    ($($rest:literal)?) => {
        concat!(
            "SELECT *, (SELECT count(*) FROM members WHERE (members.tenant, cohort) = (cohorts.tenant, cohorts.id)) AS cases,
                 array(SELECT jobs.id FROM jobs WHERE (jobs.tenant, cohort) = (cohorts.tenant, cohorts.id) ORDER BY jobs.created_at) AS jobs
             FROM cohorts ",
            $($rest)?
        )
    };
}

pub async fn get(realm: &Realm, id: Uuid) -> Answer<StoredCohort> {
    let query = realm.rows(select!("WHERE tenant = $1 AND id = $2")).bind(id);
    query.fetch_optional(realm.pool()).await?.ok_or_else(|| Problem::not_found("cohort"))
}

pub async fn page(realm: &Realm, paging: &Paging) -> Answer<Page<StoredCohort>> {
    paging.fetch(realm, realm.narrow(QueryBuilder::new(select!()))).await
}

/// Has fusion read the tables, of which the last is new, and records that one. The first table's id is the cohort's.
async fn record(caller: &Caller, tables: &Tables, request: &str) -> Answer<StoredCohort> {
    let (id, table) = (tables.tables[0], tables.tables[tables.tables.len() - 1]);
    // Judged after the key, since a repeated table would clash with its first copy.
    let contents = caller.fusion().inspect_cohort(tables.message(id)).await;
    let mut transaction = caller.begin().await?;
    if let Some(earlier) = caller.claim_for(&mut transaction, request.as_bytes(), table, None).await? {
        drop(transaction);
        return get(caller, if table == id { earlier } else { id }).await;
    }
    let contents = contents?;
    let change = match table == id {
        true => caller
            .query(
                "WITH made AS (INSERT INTO cohorts VALUES ($1, $2, ARRAY[$2], $3, $4))
                 INSERT INTO members SELECT $1, $2, unnest($5)",
            )
            .bind(id)
            .bind(&tables.map)
            .bind(tables.stored_cases)
            .bind(contents.case_ids),
        // A new table may have rows of patients who were erased from the others.
        false => caller
            .query("UPDATE cohorts SET tables = tables || $3, redactions = 0 WHERE tenant = $1 AND id = $2")
            .bind(id)
            .bind(table),
    };
    change.execute(&mut *transaction).await?;
    caller.commit(transaction, id).await?;
    redact(caller, id).await.ok();
    Ok(StoredCohort { notes: contents.notes, ..get(caller, id).await? })
}

/// Adds a table to those given. With none, it is a new cohort's own. `request` stands for it if its content may differ
/// when the request is repeated.
pub async fn upload(
    caller: Caller,
    mut tables: Tables,
    body: impl Stream<Item = Answer<Bytes>>,
    request: Option<String>,
) -> Answer<StoredCohort> {
    if tables.tables.len() >= MAX_TABLES {
        return Err(Error::invalid(format!("a cohort may have at most {MAX_TABLES} tables")).into());
    }
    let table = *tables.tables.push_mut(Uuid::new_v4());
    let id = tables.tables[0];
    let stored = caller.store().write(&Store::file_key(id, table), body).await?;
    seen_through(async move {
        let recorded = record(&caller, &tables, &request.unwrap_or(stored.sha256)).await;
        let kept =
            caller.values("SELECT $3 = ANY(tables) FROM cohorts WHERE tenant = $1 AND id = $2").bind(id).bind(table);
        match kept.fetch_optional(caller.pool()).await {
            Ok(None) => caller.store().remove(&Store::case_key(id)).await.ok(),
            Ok(Some(false)) => caller.store().remove(&Store::file_key(id, table)).await.ok(),
            _ => None,
        };
        recorded
    })
    .await
}

/// A table of the chosen cases' outcomes as they stand. Cases that share an identifier are one patient's, and so stay
/// in one fold.
pub async fn of_cases(caller: Caller, filter: CaseFilter) -> Answer<StoredCohort> {
    let select = QueryBuilder::new(
        "SELECT id, coalesce(case_id, id::text), outcome, (
             SELECT min(coalesce(other.case_id, other.id::text)) FROM jsonb_array_elements(cases.identifiers) AS own
             JOIN cases AS other ON other.identifiers <> '[]' AND other.identifiers @> jsonb_build_array(own)
             WHERE other.tenant = cases.tenant
         ) FROM cases",
    );
    let (mut select, request) = (filter.narrow(&caller, select)?, serde_json::json!(filter).to_string());
    select.push(" AND outcome IS NOT NULL ORDER BY created_at, id LIMIT ").push(MOST_CASES + 1);
    let found: Vec<(Uuid, String, Json<Reported>, Option<String>)> =
        select.build_query_as().persistent(false).fetch_all(caller.pool()).await?;
    if !(1..=MOST_CASES).contains(&found.len()) {
        return Err(
            Error::invalid(format!("the filter must choose 1 to {MOST_CASES} cases that have an outcome")).into()
        );
    }
    caller.saw(found.iter().map(|(id, ..)| *id));
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(["case_id", "patient_id"].iter().chain(&Recorded::COLUMNS)).map_err(Error::internal)?;
    for (_, case_id, Json(Reported { bor, pfs_months, pfs_event, os_months, os_event }), patient) in found {
        // The zeros keep 1.234 from being a doubtful thousand.
        let [pfs, os] = [pfs_months, os_months].map(|months| months.map(|months| format!("{months:.10}")));
        table.serialize((case_id, patient, bor, (), pfs, pfs_event, os, os_event)).map_err(Error::internal)?;
    }
    let body = futures::stream::iter([Ok(table.into_inner().map_err(Error::internal)?.into())]);
    upload(caller, Tables { stored_cases: true, ..Tables::default() }, body, Some(request)).await
}

/// Those of its members that are stored, by the name that its table gives them.
pub async fn stored_cases(caller: &Caller, cohort: Uuid, job: Uuid) -> Answer<Vec<(String, Case)>> {
    let query = caller.rows(
        "SELECT * FROM cases_with_files WHERE tenant = $1
         AND coalesce(case_id, id::text) IN (SELECT case_id FROM members WHERE tenant = $1 AND cohort = $2)",
    );
    let named = |case: StoredCase| {
        caller.saw([case.listed.id]);
        (case.listed.facts.case_id.clone().unwrap_or_else(|| case.listed.id.to_string()), case.inputs())
    };
    let cases = query.bind(cohort).fetch(caller.pool()).map_ok(named).try_collect().await?;
    caller.conclude(Some(job), axum::http::StatusCode::OK).await.map(|()| cases)
}

/// Takes erased members' rows out of its tables, and drops the networks that were being trained on them.
pub async fn redact(realm: &Realm, id: Uuid) -> Answer<()> {
    let mut transaction = realm.begin().await?;
    // Held throughout, so that an older list of members can never be written last.
    let lock =
        realm.rows("SELECT * FROM cohorts WHERE tenant = $1 AND id = $2 AND erasures > redactions FOR NO KEY UPDATE");
    let Some(tables): Option<Tables> = lock.bind(id).fetch_optional(&mut *transaction).await? else { return Ok(()) };
    let kept = realm.values("SELECT case_id FROM members WHERE tenant = $1 AND cohort = $2").bind(id);
    realm.store().remove(&Store::checkpoints_key(id)).await?;
    realm.fusion().redact(tables.message(id), kept.fetch_all(&mut *transaction).await?).await?;
    let done = realm.query("UPDATE cohorts SET redactions = erasures WHERE tenant = $1 AND id = $2").bind(id);
    done.execute(&mut *transaction).await?;
    Ok(transaction.commit().await?)
}

pub async fn erase(caller: &Caller, id: Uuid) -> Answer<()> {
    let (StoredCohort { tables, jobs, .. }, mut transaction) = (get(caller, id).await?, caller.begin().await?);
    caller.forget_claims(&mut transaction, &[tables.tables, jobs].concat()).await?;
    caller.query("DELETE FROM cohorts WHERE tenant = $1 AND id = $2").bind(id).execute(&mut *transaction).await?;
    erasure::commit(caller, transaction, id, None).await
}
