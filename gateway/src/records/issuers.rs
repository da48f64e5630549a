//! Whose tokens a tenant accepts.

use chrono::{DateTime, Utc};
use immunofuse_domain::{Error, checked_text};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{FromRow, PgPool};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::auth::{Caller, Claim, Scope};
use crate::outbound::checked_url;
use crate::problem::{Answer, Problem};

#[derive(Serialize, Deserialize, FromRow, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewIssuer {
    /// A token's `iss`.
    pub issuer: String,
    /// One of a token's `aud`. With the issuer, it chooses the tenant.
    pub audience: String,
    pub jwks_url: String,
    /// Those that a token may claim in `scope`, `scp` or `roles`.
    #[serde(default)]
    #[sqlx(json)]
    pub scopes: Vec<Scope>,
    /// Those that every token has. A CDS Hooks client's tokens claim none.
    #[serde(default)]
    #[sqlx(json)]
    pub implied_scopes: Vec<Scope>,
}

#[derive(Serialize, FromRow, ToSchema)]
pub struct Issuer {
    pub id: Uuid,
    pub tenant: String,
    #[sqlx(flatten)]
    pub terms: NewIssuer,
    created_at: DateTime<Utc>,
}

/// In any tenant.
pub async fn named(pool: &PgPool, issuer: Option<&str>) -> Answer<Vec<Issuer>> {
    Ok(sqlx::query_as("SELECT * FROM issuers WHERE issuer = $1").bind(issuer).fetch_all(pool).await?)
}

pub async fn list(caller: &Caller) -> Answer<Vec<Issuer>> {
    Ok(caller.rows("SELECT * FROM issuers WHERE tenant = $1 ORDER BY created_at").fetch_all(caller.pool()).await?)
}

pub async fn create(caller: &Caller, new: &NewIssuer) -> Answer<Issuer> {
    if new.scopes.iter().chain(&new.implied_scopes).any(|scope| Scope::OF_SERVER.contains(scope)) {
        return Err(Error::invalid("a token cannot have the scope operator or metrics; use a key").into());
    }
    let url = checked_url(&new.jwks_url).map_err(|error| error.at("jwks_url"))?;
    let issuer = checked_text(&new.issuer).map_err(|error| error.at("issuer"))?;
    let audience = checked_text(&new.audience).map_err(|error| error.at("audience"))?;
    let (id, mut transaction) = match caller.claim(serde_json::json!(new).to_string().as_bytes(), None).await? {
        Claim::New(id, transaction) => (id, transaction),
        Claim::Repeat(id) => {
            return list(caller).await?.into_iter().find(|it| it.id == id).ok_or(Problem::not_found("issuer"));
        }
    };
    let insert =
        caller.rows("INSERT INTO issuers VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING RETURNING *");
    let insert = insert.bind(id).bind(issuer).bind(audience).bind(url.as_str()).bind(Json(&new.scopes));
    let made = insert.bind(Json(&new.implied_scopes)).fetch_optional(&mut *transaction).await?;
    let made = made.ok_or_else(|| Problem::conflict("a tenant already has this issuer with this audience"))?;
    caller.commit(transaction, id).await.map(|()| made)
}

pub async fn delete(caller: &Caller, id: Uuid) -> Answer<()> {
    caller.delete("issuer", "DELETE FROM issuers WHERE tenant = $1 AND id = $2", id).await?;
    caller.app.credentials.forget();
    Ok(())
}
