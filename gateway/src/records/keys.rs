//! API keys. Only their SHA-256 is stored, which is enough for keys that are long and random.

use anyhow::ensure;
use chrono::{DateTime, Utc};
use serde::Serialize;
use sha2::{Digest, Sha256};
use sqlx::{FromRow, PgPool};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::idempotency::Idempotency;
use crate::problem::{Answer, Problem};

pub const ADMIN: Uuid = Uuid::nil();
const SAFE_KEY_CHARS: usize = 20;

#[derive(Serialize, FromRow, ToSchema)]
pub struct ApiKey {
    id: Uuid,
    name: String,
    created_at: DateTime<Utc>,
    revoked_at: Option<DateTime<Utc>>,
    /// Only in the answer that creates it.
    #[sqlx(default)]
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

fn generate() -> String {
    format!("ifk_{}", hex::encode(rand::random::<[u8; 24]>()))
}

fn hash(key: &str) -> Vec<u8> {
    Sha256::digest(key).to_vec()
}

/// A configured key replaces the admin key, which is also the way back from a lost one. With none configured, the
/// first start makes a key and returns it.
pub async fn establish_admin(pool: &PgPool, configured: Option<&str>) -> anyhow::Result<Option<String>> {
    let key = configured.map_or_else(generate, |key| key.trim().to_owned());
    ensure!(
        !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic()),
        "IMMUNOFUSE_ADMIN_KEY must be ASCII with no spaces, and not empty"
    );
    if key.len() < SAFE_KEY_CHARS {
        tracing::warn!("IMMUNOFUSE_ADMIN_KEY is short enough to guess; use {SAFE_KEY_CHARS} or more random characters");
    }
    let written = sqlx::query(
        "INSERT INTO api_keys (id, name, sha256) VALUES ($1, 'admin', $2)
         ON CONFLICT (id) DO UPDATE SET sha256 = excluded.sha256 WHERE $3",
    );
    let written = written.bind(ADMIN).bind(hash(&key)).bind(configured.is_some()).execute(pool).await?;
    Ok((configured.is_none() && written.rows_affected() == 1).then_some(key))
}

pub async fn identify(pool: &PgPool, key: &str) -> Answer<Option<Uuid>> {
    let query = sqlx::query_scalar("SELECT id FROM api_keys WHERE sha256 = $1 AND revoked_at IS NULL");
    Ok(query.bind(hash(key)).fetch_optional(pool).await?)
}

pub async fn create(pool: &PgPool, name: &str, idempotency: &Idempotency) -> Answer<ApiKey> {
    let (id, key, mut transaction) = (Uuid::new_v4(), generate(), pool.begin().await?);
    if let Some(earlier) = idempotency.claim(&mut transaction, name.as_bytes(), id, None).await? {
        return Ok(sqlx::query_as("SELECT * FROM api_keys WHERE id = $1")
            .bind(earlier)
            .fetch_one(&mut *transaction)
            .await?);
    }
    let insert = sqlx::query_as("INSERT INTO api_keys (id, name, sha256) VALUES ($1, $2, $3) RETURNING *");
    let record: ApiKey = insert.bind(id).bind(name).bind(hash(&key)).fetch_one(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(ApiKey { key: Some(key), ..record })
}

pub async fn list(pool: &PgPool) -> Answer<Vec<ApiKey>> {
    Ok(sqlx::query_as("SELECT * FROM api_keys ORDER BY created_at").fetch_all(pool).await?)
}

pub async fn revoke(pool: &PgPool, id: Uuid) -> Answer<()> {
    if id == ADMIN {
        return Err(
            immunofuse_domain::Error::invalid("replace the admin key by starting with IMMUNOFUSE_ADMIN_KEY").into()
        );
    }
    let revoke = sqlx::query("UPDATE api_keys SET revoked_at = coalesce(revoked_at, now()) WHERE id = $1 RETURNING id");
    revoke.bind(id).fetch_optional(pool).await?.map(drop).ok_or_else(|| Problem::not_found("key"))
}
