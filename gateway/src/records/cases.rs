use axum::http::StatusCode;
use chrono::{DateTime, NaiveDate, Utc};
use immunofuse_domain::envelope::Identifier;
use immunofuse_domain::{Case, Clinical, Error, Reported};
use serde::Serialize;
use sqlx::FromRow;
use sqlx::types::Json;
use utoipa::ToSchema;
use uuid::Uuid;

use super::files::StoredFile;
use crate::auth::{Caller, Stamp, stamped};
use crate::postgres::convoy::{Passenger, Statement, column};
use crate::problem::{Answer, Problem};
use crate::realm::Realm;

/// What a client states about a case, once it has been checked.
#[derive(Clone, Serialize, FromRow, ToSchema)]
pub struct CaseFacts {
    pub case_id: Option<String>,
    #[sqlx(json)]
    pub identifiers: Vec<Identifier>,
    pub cancer_type: Option<String>,
    pub index_date: Option<NaiveDate>,
    pub test_case: bool,
    #[sqlx(json)]
    #[schema(value_type = Object)]
    pub clinical: Clinical,
    #[sqlx(json(nullable))]
    pub outcome: Option<Reported>,
}

#[derive(Clone, Serialize, FromRow, ToSchema)]
pub struct ListedCase {
    pub id: Uuid,
    #[sqlx(flatten)]
    #[serde(flatten)]
    pub facts: CaseFacts,
    /// It rises with each edit. In quotation marks it is the ETag.
    pub revision: i32,
    pub created_at: DateTime<Utc>,
}

#[derive(Clone, Serialize, FromRow, ToSchema)]
pub struct StoredCase {
    #[sqlx(flatten)]
    #[serde(flatten)]
    pub listed: ListedCase,
    #[sqlx(json)]
    pub files: Vec<StoredFile>,
}

impl ListedCase {
    /// For people.
    pub fn name(&self) -> String {
        self.facts.case_id.clone().unwrap_or_else(|| format!("unnamed {}", &self.id.to_string()[..8]))
    }
}

impl StoredCase {
    /// All that a model may see of it.
    pub fn inputs(&self) -> Case {
        let CaseFacts { cancer_type, index_date, test_case, clinical, .. } = self.listed.facts.clone();
        let files = self.files.iter().cloned().map(Into::into).collect();
        Case { cancer_type, index_date, test_case, clinical, files, ..Case::default() }
    }
}

/// Those of them that there are.
pub async fn among(realm: &Realm, ids: &[Uuid]) -> Answer<Vec<StoredCase>> {
    Ok(realm
        .rows("SELECT * FROM cases_with_files WHERE tenant = $1 AND id = ANY($2)")
        .bind(ids)
        .fetch_all(realm.by_key())
        .await?)
}

pub async fn get(caller: &Caller, id: Uuid) -> Answer<StoredCase> {
    let query = caller.rows("SELECT * FROM cases_with_files WHERE tenant = $1 AND id = $2").bind(id);
    let case = query.fetch_optional(caller.pool()).await?.ok_or_else(|| Problem::not_found("case"))?;
    caller.saw([id]);
    Ok(case)
}

async fn taken(caller: &Caller, case_id: &Option<String>) -> Answer<Problem> {
    let query = caller.values("SELECT id FROM cases WHERE tenant = $1 AND case_id = $2").bind(case_id);
    let owner: Option<Uuid> = query.fetch_optional(caller.pool()).await?;
    caller.saw(owner);
    Ok(Problem::conflict(
        owner.map_or("this case_id was taken; try again".into(), |id| {
            format!("this case_id is taken, by /v1/cases/{id}")
        }),
    ))
}

pub struct NewRow(Stamp, CaseFacts);

impl Passenger for NewRow {
    fn statement(all: &[Self]) -> Statement {
        let insert = stamped!(
            "$8, $9, $10, $11, $12, $13, $14",
            "case_id, identifiers, cancer_type, index_date, test_case, clinical, outcome",
            "INSERT INTO cases SELECT tenant, id, case_id, identifiers, cancer_type, index_date, test_case, clinical, outcome
             FROM given ON CONFLICT DO NOTHING"
        );
        Stamp::bind(insert, &column(all, |it| &it.0))
            .bind(column(all, |it| it.1.case_id.as_deref()))
            .bind(column(all, |it| Json(&it.1.identifiers)))
            .bind(column(all, |it| it.1.cancer_type.as_deref()))
            .bind(column(all, |it| it.1.index_date))
            .bind(column(all, |it| it.1.test_case))
            .bind(column(all, |it| Json(&it.1.clinical)))
            .bind(column(all, |it| it.1.outcome.as_ref().map(Json)))
    }
}

pub async fn create(caller: &Caller, facts: CaseFacts) -> Answer<StoredCase> {
    let (id, request) = (Uuid::new_v4(), serde_json::to_string(&facts).map_err(Error::internal)?);
    let row = NewRow(caller.stamp(id, id, request.as_bytes()), facts.clone());
    if let Some(created_at) = caller.insert(&caller.app.convoys.new_cases, row).await? {
        return Ok(StoredCase { listed: ListedCase { id, facts, revision: 1, created_at }, files: Vec::new() });
    }
    match caller.earlier(request.as_bytes()).await? {
        Some(earlier) => get(caller, earlier).await,
        None => Err(taken(caller, &facts.case_id).await?),
    }
}

pub fn edited_meanwhile() -> Problem {
    Problem::new(StatusCode::PRECONDITION_FAILED, "the case has been edited since that ETag; read it again")
}

/// Replaces the facts of a case that is still as it was read.
pub async fn edit(caller: &Caller, mut case: StoredCase, facts: CaseFacts) -> Answer<StoredCase> {
    let (id, mut transaction) = (case.listed.id, caller.begin().await?);
    // Not left to the constraint, whose error would put the case_id in Postgres's log.
    let update = caller.values(
        "UPDATE cases SET (case_id, identifiers, cancer_type, index_date, test_case, clinical, outcome, revision)
             = ($4, $5, $6, $7, $8, $9, $10, revision + 1)
         WHERE tenant = $1 AND id = $2 AND revision = $3
             AND NOT EXISTS (SELECT FROM cases WHERE tenant = $1 AND case_id = $4 AND id <> $2) RETURNING revision",
    );
    let update = update
        .bind(id)
        .bind(case.listed.revision)
        .bind(&facts.case_id)
        .bind(Json(&facts.identifiers))
        .bind(&facts.cancer_type)
        .bind(facts.index_date)
        .bind(facts.test_case)
        .bind(Json(&facts.clinical))
        .bind(facts.outcome.as_ref().map(Json));
    let Some(revision) = update.fetch_optional(&mut *transaction).await? else {
        drop(transaction);
        let is_edited = get(caller, id).await?.listed.revision != case.listed.revision;
        return Err(if is_edited { edited_meanwhile() } else { taken(caller, &facts.case_id).await? });
    };
    caller.commit(transaction, id).await?;
    (case.listed.facts, case.listed.revision) = (facts, revision);
    Ok(case)
}
