use axum::http::StatusCode;
use chrono::{DateTime, NaiveDate, Utc};
use immunofuse_domain::{Case, Clinical};
use serde::Serialize;
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection};
use utoipa::ToSchema;
use uuid::Uuid;

use super::files::{self, StoredFile};
use crate::App;
use crate::idempotency::Idempotency;
use crate::jobs::Erase;
use crate::problem::{Answer, Problem};

#[derive(Serialize, FromRow, ToSchema)]
pub struct StoredCase {
    pub id: Uuid,
    case_id: Option<String>,
    cancer_type: Option<String>,
    index_date: Option<NaiveDate>,
    test_case: bool,
    #[sqlx(json)]
    #[schema(value_type = Object)]
    clinical: Clinical,
    created_at: DateTime<Utc>,
    #[sqlx(skip)]
    files: Vec<StoredFile>,
    /// Their ids, oldest first.
    predictions: Vec<Uuid>,
}

impl From<StoredCase> for Case {
    fn from(stored: StoredCase) -> Self {
        let StoredCase { cancer_type, index_date, test_case, clinical, files, .. } = stored;
        let files = files.into_iter().map(Into::into).collect();
        Self { cancer_type, index_date, test_case, clinical, files, ..Self::default() }
    }
}

pub async fn get(database: &mut PgConnection, id: Uuid) -> Answer<StoredCase> {
    let query = sqlx::query_as(
        r#"SELECT *, array(SELECT id FROM predictions WHERE "case" = $1 ORDER BY created_at) AS predictions
           FROM cases WHERE id = $1"#,
    );
    let case: StoredCase =
        query.bind(id).fetch_optional(&mut *database).await?.ok_or_else(|| Problem::not_found("case"))?;
    Ok(StoredCase { files: files::of_case(database, id).await?, ..case })
}

/// Those of these `case_id`s that are stored.
pub async fn by_case_id(database: &mut PgConnection, case_ids: &[String]) -> Answer<Vec<(String, Case)>> {
    let query = sqlx::query_as("SELECT *, '{}'::uuid[] AS predictions FROM cases WHERE case_id = ANY($1)");
    let (found, mut cases): (Vec<StoredCase>, _) = (query.bind(case_ids).fetch_all(&mut *database).await?, Vec::new());
    for case in found {
        let (case_id, files) = (case.case_id.clone().unwrap_or_default(), files::of_case(database, case.id).await?);
        cases.push((case_id, StoredCase { files, ..case }.into()));
    }
    Ok(cases)
}

pub async fn create(app: &App, case_id: Option<String>, case: Case, idempotency: &Idempotency) -> Answer<StoredCase> {
    let (id, mut transaction) = (Uuid::new_v4(), app.pool.begin().await?);
    let request = serde_json::json!([case_id, case]).to_string();
    if let Some(earlier) = idempotency.claim(&mut transaction, request.as_bytes(), id, Some(id)).await? {
        return get(&mut transaction, earlier).await;
    }
    let created: StoredCase = sqlx::query_as(
        "INSERT INTO cases (id, case_id, cancer_type, index_date, test_case, clinical) VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (case_id) DO UPDATE SET case_id = excluded.case_id RETURNING *, '{}'::uuid[] AS predictions",
    )
    .bind(id)
    .bind(case_id)
    .bind(case.cancer_type)
    .bind(case.index_date)
    .bind(case.test_case)
    .bind(Json(case.clinical))
    .fetch_one(&mut *transaction)
    .await?;
    if created.id != id {
        return Err(Problem::new(StatusCode::CONFLICT, format!("this case_id is taken, by /v1/cases/{}", created.id)));
    }
    transaction.commit().await?;
    Ok(created)
}

pub async fn erase(app: &App, id: Uuid) -> Answer<()> {
    let mut transaction = app.pool.begin().await?;
    let deleted =
        sqlx::query("DELETE FROM cases WHERE id = $1 RETURNING id").bind(id).fetch_optional(&mut *transaction).await?;
    deleted.ok_or_else(|| Problem::not_found("case"))?;
    Erase { case: id, file: None }.commit(app, transaction).await
}
