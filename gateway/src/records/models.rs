//! Which version of each model serves. The versions themselves are in fusion's registry.

use axum::body::Bytes;
use axum::http::StatusCode;
use chrono::{DateTime, Utc};
use futures::{Stream, TryStreamExt};
use immunofuse_domain::{DEFAULT_MODEL, Error, ErrorKind, ModelCard, Reported, checked_text};
use immunofuse_proto::monitor_request::Followed;
use immunofuse_proto::{Analysis, ModelName, MonitorRequest};
use prost::Message;
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use sqlx::types::Json;
use utoipa::{IntoParams, ToSchema};

use crate::auth::{Caller, Claim};
use crate::problem::{Answer, Problem};
use crate::realm::Realm;
use crate::staging::Staged;

/// In each of monitoring's two samples.
const MOST_MONITORED: i64 = 10_000;

/// The version to score with.
#[derive(Clone)]
pub struct Choice {
    pub model: ModelName,
    /// The promotion that chose it: 0 before any, and `None` if the client did.
    pub promotion: Option<i64>,
}

#[derive(Serialize, FromRow, ToSchema)]
pub struct Promotion {
    version: String,
    created_at: DateTime<Utc>,
    rolled_back_at: Option<DateTime<Utc>>,
}

#[derive(Serialize, ToSchema)]
pub struct StoredModel {
    pub name: String,
    /// The version that scores when none is asked for.
    pub serving: String,
    /// The first that the name was given comes first.
    pub versions: Vec<ModelCard>,
    /// Oldest first.
    promotions: Vec<Promotion>,
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Monitored {
    /// By default, the one that serves.
    pub version: Option<String>,
    /// Of the predictions.
    pub created_from: Option<DateTime<Utc>>,
    pub created_before: Option<DateTime<Utc>>,
}

/// From `NAME` or `NAME@VERSION`.
pub fn wanted(text: Option<&str>) -> Answer<ModelName> {
    Ok(checked_text(text.unwrap_or(DEFAULT_MODEL)).map_err(|error| error.at("model"))?.as_str().into())
}

impl Choice {
    /// `serving` is the name's promotion and its version, if it has one.
    pub fn of(wanted: ModelName, serving: Option<(i64, String)>) -> Self {
        let (promotion, version) = serving.unzip();
        match wanted.version {
            Some(_) => Self { model: wanted, promotion: None },
            None => Self { model: ModelName { version, ..wanted }, promotion: promotion.or(Some(0)) },
        }
    }
}

pub async fn choose(realm: &Realm, wanted: ModelName) -> Answer<Choice> {
    let query =
        realm.rows("SELECT promotion, version FROM serving WHERE tenant = $1 AND model = $2").bind(&wanted.name);
    let serving = query.fetch_optional(realm.pool()).await?;
    Ok(Choice::of(wanted, serving))
}

/// For a model that a path names.
async fn card(realm: &Realm, model: ModelName) -> Answer<ModelCard> {
    realm.fusion().card(model).await.map_err(|error| match error.kind {
        ErrorKind::Invalid => Problem::new(StatusCode::NOT_FOUND, error.message),
        _ => error.into(),
    })
}

/// The card of each name's version that serves.
pub async fn serving(realm: &Realm) -> Answer<Vec<ModelCard>> {
    let query = realm.rows("SELECT model, version FROM serving WHERE tenant = $1");
    let (promoted, mut cards): (Vec<(String, String)>, _) =
        (query.fetch_all(realm.pool()).await?, realm.fusion().cards().await?);
    cards.retain(|card| promoted.iter().all(|(name, version)| *name != card.name || *version == card.version));
    cards.dedup_by(|later, first| later.name == first.name);
    Ok(cards)
}

pub async fn get(realm: &Realm, name: String) -> Answer<StoredModel> {
    let versions = Vec::from_iter(realm.fusion().cards().await?.into_iter().filter(|card| card.name == name));
    let first = versions.first().ok_or_else(|| Problem::not_found("model"))?;
    let query = realm.rows("SELECT * FROM promotions WHERE tenant = $1 AND model = $2 ORDER BY number").bind(&name);
    let promotions: Vec<Promotion> = query.fetch_all(realm.pool()).await?;
    let serving = promotions.iter().rfind(|it| it.rolled_back_at.is_none()).map_or(&first.version, |it| &it.version);
    Ok(StoredModel { name, serving: serving.clone(), versions, promotions })
}

pub async fn promote(caller: &Caller, name: &str, version: String) -> Answer<()> {
    let first = card(caller, ModelName { name: name.into(), version: None }).await?;
    let next = caller.fusion().card(ModelName { name: name.into(), version: Some(version) }).await?;
    // Clients read `response_probability` by the model's name, and its meaning must not change under them.
    if next.outcome != first.outcome || next.synthetic && !first.synthetic {
        let cause =
            "predicts another outcome than the model's first, or was trained on synthetic data; give it another name";
        return Err(Error::invalid(format!("version {} {cause}", next.version)).into());
    }
    let Claim::New(id, mut transaction) = caller.claim(next.version.as_bytes(), None).await? else { return Ok(()) };
    let insert = caller.query(
        "INSERT INTO promotions (tenant, model, version) SELECT $1, $2, $3
         WHERE $3 <> coalesce((SELECT version FROM serving WHERE tenant = $1 AND model = $2), $4)",
    );
    insert.bind(name).bind(next.version).bind(first.version).execute(&mut *transaction).await?;
    caller.commit(transaction, id).await
}

/// Undoes the latest promotion that stands.
pub async fn roll_back(caller: &Caller, name: &str) -> Answer<()> {
    let Claim::New(id, mut transaction) = caller.claim(&[], None).await? else { return Ok(()) };
    let undo = caller.query(
        "UPDATE promotions SET rolled_back_at = now() WHERE tenant = $1 AND model = $2 AND rolled_back_at IS NULL
         AND number = (SELECT promotion FROM serving WHERE tenant = $1 AND model = $2)",
    );
    if undo.bind(name).execute(&mut *transaction).await?.rows_affected() == 0 {
        drop(transaction);
        get(caller, name.into()).await?;
        return Err(Problem::conflict("the model's first version serves, so there is nothing to roll back"));
    }
    caller.commit(transaction, id).await
}

pub async fn import(caller: &Caller, name: String, zip: impl Stream<Item = Answer<Bytes>>) -> Answer<ModelCard> {
    let staged = Staged::new(caller);
    let stored = caller.store().write(&staged.key, zip).await?;
    // A bundle is its own identity, so the key has only to be checked against other requests.
    caller.earlier(stored.sha256.as_bytes()).await?;
    let card = caller.fusion().import(name, staged.key.clone()).await?;
    if let Claim::New(id, transaction) = caller.claim(stored.sha256.as_bytes(), None).await? {
        caller.commit(transaction, id).await?;
    }
    Ok(card)
}

pub async fn export(realm: &Realm, model: ModelName) -> Answer<impl Stream<Item = Answer<Bytes>> + use<>> {
    let (staged, card) = (Staged::new(realm), card(realm, model).await?);
    realm.fusion().export(ModelName::from(&card), staged.key.clone()).await?;
    // An open file outlives its name.
    Ok(realm.store().read(&staged.key).await?.err_into())
}

/// The newest cases' last predictions as of their first dose. Test cases count only for a model that scores no others.
async fn sample(realm: &Realm, card: &ModelCard, filter: &Monitored, needs_outcome: bool) -> Answer<Vec<Followed>> {
    let query = realm.rows(
        r#"WITH eligible AS NOT MATERIALIZED (
               SELECT * FROM predictions WHERE (tenant, model, model_version, status) = ($1, $2, $3, 'succeeded')
                   AND NOT snapshot ? 'as_of' AND reproduces IS NULL
                   AND created_at >= coalesce($5, '-infinity') AND created_at < coalesce($6, 'infinity')
           )
           SELECT result, outcome FROM eligible JOIN cases ON (cases.tenant, cases.id) = ($1, "case")
           WHERE test_case = $4 AND (outcome IS NOT NULL OR NOT $7) AND NOT EXISTS (
               SELECT FROM eligible AS later WHERE later."case" = eligible."case" AND later.created_at > eligible.created_at
           ) ORDER BY eligible.created_at DESC LIMIT $8"#,
    );
    let query = query.bind(&card.name).bind(&card.version).bind(card.synthetic).bind(filter.created_from);
    let query = query.bind(filter.created_before).bind(needs_outcome).bind(MOST_MONITORED).persistent(false);
    let followed = |(result, outcome): (Vec<u8>, Option<Json<Reported>>)| Followed {
        prediction: Message::decode(&result[..]).ok(),
        outcome: outcome.map(|Json(outcome)| outcome.into()),
    };
    Ok(query.fetch(realm.pool()).map_ok(followed).try_collect().await?)
}

pub async fn monitor(realm: &Realm, name: String, filter: &Monitored) -> Answer<Analysis> {
    let card = card(realm, choose(realm, ModelName { name, version: filter.version.clone() }).await?.model).await?;
    let recent = sample(realm, &card, filter, false).await?.into_iter().filter_map(|case| case.prediction).collect();
    let request =
        MonitorRequest { model: Some((&card).into()), recent, followed: sample(realm, &card, filter, true).await? };
    Ok(realm.fusion().monitor(request).await?)
}
