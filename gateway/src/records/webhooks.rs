//! Where the operator allows events to go, who has asked for them, and what became of each.

use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use immunofuse_domain::Error;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{FromRow, PgPool, QueryBuilder};
use utoipa::ToSchema;
use uuid::Uuid;

use super::page::{Page, Paging, and};
use super::progress::Status;
use crate::auth::{Caller, Claim};
use crate::outbound::{checked_url, is_within};
use crate::problem::{Answer, Problem};
use crate::realm::Realm;

const MOST_WEBHOOKS: usize = 20;

#[derive(Serialize, FromRow, ToSchema)]
pub struct Destination {
    id: Uuid,
    url: String,
    created_at: DateTime<Utc>,
}

#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
pub enum Event {
    /// Not of a batch's own predictions.
    #[serde(rename = "prediction.finished")]
    Prediction,
    #[serde(rename = "job.finished")]
    Job,
    #[serde(rename = "batch.finished")]
    Batch,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWebhook {
    /// At or below a destination that the operator has allowed.
    url: String,
    /// By default, all.
    events: Option<Vec<Event>>,
}

#[derive(Serialize, FromRow, ToSchema)]
pub struct Webhook {
    id: Uuid,
    url: String,
    #[sqlx(json)]
    events: Vec<Event>,
    created_at: DateTime<Utc>,
    /// What its calls are signed with. Only in the answer that makes it.
    #[sqlx(default)]
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
}

#[derive(Serialize, FromRow, ToSchema)]
pub struct Delivery {
    /// Its `webhook-id`, the same in every attempt.
    id: Uuid,
    pub webhook: Uuid,
    pub event: String,
    pub resource: Uuid,
    pub resource_status: Status,
    pub case: Option<Uuid>,
    status: Status,
    pub attempts: i32,
    last_answer: Option<String>,
    pub created_at: DateTime<Utc>,
}

#[derive(FromRow)]
pub struct Due {
    #[sqlx(flatten)]
    pub delivery: Delivery,
    pub url: String,
    pub signing_key: Vec<u8>,
}

pub async fn destinations(realm: &Realm) -> Answer<Vec<Destination>> {
    Ok(realm.rows("SELECT * FROM destinations WHERE tenant = $1 ORDER BY created_at").fetch_all(realm.pool()).await?)
}

pub async fn allow(caller: &Caller, url: &str) -> Answer<Destination> {
    let url = checked_url(url).map_err(|error| error.at("url"))?;
    let (id, mut transaction) = match caller.claim(url.as_str().as_bytes(), None).await? {
        Claim::New(id, transaction) => (id, transaction),
        Claim::Repeat(id) => {
            return destinations(caller)
                .await?
                .into_iter()
                .find(|it| it.id == id)
                .ok_or(Problem::not_found("destination"));
        }
    };
    let insert = caller.rows("INSERT INTO destinations VALUES ($1, $2, $3) RETURNING *").bind(id).bind(url.as_str());
    let made = insert.fetch_one(&mut *transaction).await?;
    caller.commit(transaction, id).await.map(|()| made)
}

/// Its webhooks go with it.
pub async fn disallow(caller: &Caller, id: Uuid) -> Answer<()> {
    caller.delete("destination", "DELETE FROM destinations WHERE tenant = $1 AND id = $2", id).await
}

pub async fn list(realm: &Realm) -> Answer<Vec<Webhook>> {
    Ok(realm.rows("SELECT * FROM webhooks WHERE tenant = $1 ORDER BY created_at").fetch_all(realm.pool()).await?)
}

async fn get(realm: &Realm, id: Uuid) -> Answer<Webhook> {
    list(realm).await?.into_iter().find(|webhook| webhook.id == id).ok_or_else(|| Problem::not_found("webhook"))
}

pub async fn create(caller: &Caller, new: &NewWebhook) -> Answer<Webhook> {
    let (url, count) = (checked_url(&new.url).map_err(|error| error.at("url"))?, list(caller).await?.len());
    let covers = |allowed: &Destination| allowed.url.parse().is_ok_and(|allowed| is_within(&url, &allowed));
    let Some(destination) = destinations(caller).await?.into_iter().find(covers) else {
        let remedy = format!("the operator allows it at /v1/tenants/{}/destinations", caller.tenant);
        return Err(Problem::new(StatusCode::FORBIDDEN, format!("this url is not an allowed destination; {remedy}")));
    };
    let (id, mut transaction) = match caller.claim(serde_json::json!(new).to_string().as_bytes(), None).await? {
        Claim::New(..) if count >= MOST_WEBHOOKS => {
            return Err(Error::invalid(format!("a tenant may have {MOST_WEBHOOKS} webhooks")).into());
        }
        Claim::New(id, transaction) => (id, transaction),
        Claim::Repeat(earlier) => return get(caller, earlier).await,
    };
    let (key, events) =
        (rand::random::<[u8; 32]>(), new.events.as_deref().unwrap_or(&[Event::Prediction, Event::Job, Event::Batch]));
    let insert =
        caller.rows("INSERT INTO webhooks VALUES ($1, $2, $3, $4, $5, $6) RETURNING *").bind(id).bind(destination.id);
    let made = insert.bind(url.as_str()).bind(Json(events)).bind(key).fetch_one(&mut *transaction).await?;
    caller.commit(transaction, id).await?;
    Ok(Webhook { secret: Some(format!("whsec_{}", BASE64_STANDARD.encode(key))), ..made })
}

pub async fn delete(caller: &Caller, id: Uuid) -> Answer<()> {
    caller.delete("webhook", "DELETE FROM webhooks WHERE tenant = $1 AND id = $2", id).await
}

pub async fn deliveries(realm: &Realm, webhook: Uuid, paging: &Paging) -> Answer<Page<Delivery>> {
    let mut select = realm.narrow(QueryBuilder::new("SELECT * FROM deliveries"));
    and(&mut select, "webhook = ", Some(get(realm, webhook).await?.id));
    paging.fetch(realm, select).await
}

/// `None` if it is settled, or it or its webhook is gone.
pub async fn due(realm: &Realm, id: Uuid) -> Answer<Option<Due>> {
    let query = realm.rows(
        "SELECT deliveries.*, url, signing_key FROM deliveries JOIN webhooks ON (webhooks.tenant, webhooks.id) = ($1, webhook)
         WHERE (deliveries.tenant, deliveries.id, status) = ($1, $2, 'queued')",
    );
    Ok(query.bind(id).fetch_optional(realm.pool()).await?)
}

pub async fn attempted(realm: &Realm, id: Uuid, status: Status, answer: String) -> Answer<()> {
    let update =
        "UPDATE deliveries SET (attempts, status, last_answer) = (attempts + 1, $3, $4) WHERE tenant = $1 AND id = $2";
    Ok(realm.query(update).bind(id).bind(status).bind(answer).execute(realm.pool()).await.map(drop)?)
}

/// In every tenant.
pub async fn expire(pool: &PgPool) -> Answer<()> {
    Ok(sqlx::query("DELETE FROM deliveries WHERE created_at < now() - interval '30 days'")
        .execute(pool)
        .await
        .map(drop)?)
}
