//! Sign-ins to the console. A browser holds a session's token, and never the key.

use chrono::TimeDelta;
use sqlx::PgPool;

use super::keys;
use crate::auth::Principal;
use crate::problem::Answer;

/// A shift.
pub const LIFETIME: TimeDelta = TimeDelta::hours(8);

/// Gives the session's token.
pub async fn open(pool: &PgPool, key: &str) -> Answer<String> {
    let token = hex::encode(rand::random::<[u8; 32]>());
    let insert = sqlx::query(
        "WITH expired AS (DELETE FROM sessions WHERE expires_at < now()) INSERT INTO sessions VALUES ($1, $2, now() + $3)",
    );
    insert.bind(keys::hash(&token)).bind(keys::hash(key)).bind(LIFETIME).execute(pool).await?;
    Ok(token)
}

pub async fn identify(pool: &PgPool, token: &str) -> Answer<Option<Principal>> {
    let query = sqlx::query_scalar("SELECT key_sha256 FROM sessions WHERE sha256 = $1 AND expires_at > now()");
    match query.bind(keys::hash(token)).fetch_optional(pool).await? {
        Some::<Vec<u8>>(key) => keys::identify(pool, &key).await,
        None => Ok(None),
    }
}

pub async fn close(pool: &PgPool, token: &str) -> Answer<()> {
    Ok(sqlx::query("DELETE FROM sessions WHERE sha256 = $1").bind(keys::hash(token)).execute(pool).await.map(drop)?)
}
