use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::FromRow;
use utoipa::ToSchema;

use crate::auth::Caller;
use crate::problem::Answer;
use crate::realm::Realm;

#[derive(Serialize, FromRow, ToSchema)]
pub struct StoredTenant {
    name: String,
    created_at: DateTime<Utc>,
}

/// The one that the caller is within.
pub async fn establish(caller: &Caller) -> Answer<StoredTenant> {
    let mut transaction = caller.begin().await?;
    let upsert = caller.rows("INSERT INTO tenants VALUES ($1) ON CONFLICT (name) DO UPDATE SET name = $1 RETURNING *");
    let tenant = upsert.fetch_one(&mut *transaction).await?;
    caller.commit(transaction, None).await.map(|()| tenant)
}

pub async fn all(operator: &Realm) -> Answer<Vec<StoredTenant>> {
    Ok(sqlx::query_as("SELECT * FROM tenants ORDER BY name").fetch_all(operator.pool()).await?)
}
