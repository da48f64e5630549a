//! API keys. Only their SHA-256 is stored, which is enough for keys that are long and random.

use anyhow::ensure;
use axum::http::StatusCode;
use chrono::{DateTime, Utc};
use immunofuse_domain::{Error, checked_text};
use immunofuse_runtime::Tenant;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::types::Json;
use sqlx::{FromRow, PgPool};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::auth::{Caller, Claim, Principal, Scope};
use crate::problem::{Answer, Problem};

const ADMIN: Uuid = Uuid::nil();
const SAFE_KEY_CHARS: usize = 20;
const USUAL_GRACE_SECONDS: u32 = 86_400;
const LONGEST_GRACE_SECONDS: u32 = 30 * 86_400;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    /// Who will use it.
    name: String,
    /// By default read, write and predict. A key can pass on only what it has.
    scopes: Option<Vec<Scope>>,
    expires_at: Option<DateTime<Utc>>,
}

#[derive(Serialize, FromRow, ToSchema)]
pub struct ApiKey {
    id: Uuid,
    name: String,
    #[sqlx(json)]
    scopes: Vec<Scope>,
    /// Until when the secret from before the last rotation works.
    previous_expires_at: Option<DateTime<Utc>>,
    expires_at: Option<DateTime<Utc>>,
    revoked_at: Option<DateTime<Utc>>,
    created_at: DateTime<Utc>,
    /// Only in the answer that makes it.
    #[sqlx(default)]
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

fn generate() -> String {
    format!("ifk_{}", hex::encode(rand::random::<[u8; 24]>()))
}

pub fn hash(key: &str) -> Vec<u8> {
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
        "INSERT INTO api_keys VALUES ($1, $2, 'admin', $3, $4) ON CONFLICT (tenant, id) DO UPDATE SET sha256 = $4 WHERE $5",
    );
    let scopes = Json([&Scope::OF_TENANT[..], &Scope::OF_SERVER].concat());
    let written = written.bind(Tenant::default().to_string()).bind(ADMIN).bind(scopes).bind(hash(&key));
    let written = written.bind(configured.is_some()).execute(pool).await?;
    Ok((configured.is_none() && written.rows_affected() == 1).then_some(key))
}

/// In any tenant.
pub async fn identify(pool: &PgPool, sha256: &[u8]) -> Answer<Option<Principal>> {
    let query = sqlx::query_as(
        "SELECT tenant, id::text, scopes FROM api_keys WHERE (sha256 = $1 OR previous_sha256 = $1 AND previous_expires_at > now())
             AND revoked_at IS NULL AND coalesce(expires_at > now(), true)",
    );
    let found: Option<(String, _, Json<_>)> = query.bind(sha256).fetch_optional(pool).await?;
    found.map(|(tenant, actor, Json(scopes))| Ok(Principal { tenant: tenant.parse()?, actor, scopes })).transpose()
}

async fn get(caller: &Caller, id: Uuid) -> Answer<ApiKey> {
    let query = caller.rows("SELECT * FROM api_keys WHERE tenant = $1 AND id = $2").bind(id);
    query.fetch_optional(caller.pool()).await?.ok_or_else(|| Problem::not_found("key"))
}

/// The operator may give any scope of a tenant's own.
pub fn check_may_give(caller: &Caller, scopes: &[Scope]) -> Answer<()> {
    let is_operator = caller.may(Scope::Operator);
    let beyond =
        scopes.iter().find(|scope| !(caller.scopes.contains(scope) || is_operator && Scope::OF_TENANT.contains(scope)));
    let refusal = |scope| {
        Problem::new(StatusCode::FORBIDDEN, format!("only a caller with the scope '{scope}' may give or take it"))
    };
    beyond.map(refusal).map_or(Ok(()), Err)
}

pub async fn create(caller: &Caller, new: &NewKey) -> Answer<ApiKey> {
    let (name, scopes) =
        (checked_text(&new.name).map_err(|error| error.at("name"))?, new.scopes.as_deref().unwrap_or(&Scope::USUAL));
    check_may_give(caller, scopes)?;
    let (id, mut transaction) = match caller.claim(serde_json::json!(new).to_string().as_bytes(), None).await? {
        Claim::New(id, transaction) => (id, transaction),
        Claim::Repeat(earlier) => return get(caller, earlier).await,
    };
    let insert = "INSERT INTO api_keys (tenant, id, name, scopes, sha256, expires_at) VALUES ($1, $2, $3, $4, $5, $6) RETURNING *";
    let (key, scopes) = (generate(), Json(std::collections::BTreeSet::from_iter(scopes)));
    let insert = caller.rows(insert).bind(id).bind(name).bind(scopes).bind(hash(&key)).bind(new.expires_at);
    let record = ApiKey { key: Some(key), ..insert.fetch_one(&mut *transaction).await? };
    caller.commit(transaction, id).await.map(|()| record)
}

pub async fn list(caller: &Caller) -> Answer<Vec<ApiKey>> {
    Ok(caller.rows("SELECT * FROM api_keys WHERE tenant = $1 ORDER BY created_at").fetch_all(caller.pool()).await?)
}

/// Rotating a key gives its secret away, so nobody may change one that can do more than they can.
async fn changeable(caller: &Caller, id: Uuid) -> Answer<ApiKey> {
    let key = get(caller, id).await?;
    check_may_give(caller, &key.scopes)?;
    if id == ADMIN {
        return Err(Error::invalid("replace the admin key by starting with IMMUNOFUSE_ADMIN_KEY").into());
    }
    Ok(key)
}

/// Its id, and so its audit trail and idempotency keys, stay.
pub async fn rotate(caller: &Caller, id: Uuid, grace_seconds: Option<u32>) -> Answer<ApiKey> {
    let (known, grace, key) = (changeable(caller, id).await?, grace_seconds.unwrap_or(USUAL_GRACE_SECONDS), generate());
    if grace > LONGEST_GRACE_SECONDS || known.revoked_at.is_some() {
        return Err(
            Error::invalid(format!("the key is revoked, or grace_seconds is over {LONGEST_GRACE_SECONDS}")).into()
        );
    }
    let Claim::New(_, mut transaction) = caller.claim(&grace.to_le_bytes(), None).await? else { return Ok(known) };
    let update = caller.rows(
        "UPDATE api_keys SET (sha256, previous_sha256, previous_expires_at) = ($3, sha256, now() + $4 * interval '1 s')
         WHERE tenant = $1 AND id = $2 RETURNING *",
    );
    let record = update.bind(id).bind(hash(&key)).bind(f64::from(grace)).fetch_one(&mut *transaction).await?;
    caller.commit(transaction, id).await?;
    caller.app.credentials.forget();
    Ok(ApiKey { key: Some(key), ..record })
}

pub async fn revoke(caller: &Caller, id: Uuid) -> Answer<()> {
    changeable(caller, id).await?;
    let mut transaction = caller.begin().await?;
    let revoke =
        caller.query("UPDATE api_keys SET revoked_at = coalesce(revoked_at, now()) WHERE tenant = $1 AND id = $2");
    revoke.bind(id).execute(&mut *transaction).await?;
    caller.commit(transaction, id).await.map(|()| caller.app.credentials.forget())
}
