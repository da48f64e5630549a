//! Signed tokens of an issuer that the operator has registered: OIDC access tokens, and CDS Hooks clients' own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use immunofuse_domain::{Error, checked_text};
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use moka::future::Cache;
use serde_json::Value;

use super::{Principal, Scope};
use crate::App;
use crate::problem::{Answer, Problem};
use crate::records::issuers;

const KEPT: Duration = Duration::from_mins(10);
/// An unknown key id asks the issuer again, as after a rotation, but no sooner than this.
const FRESH: Duration = Duration::from_secs(5);
const MAX_KEY_SET_BYTES: usize = 1 << 20;
/// Where identity providers put what a token may do, as words or as a list.
const SCOPE_CLAIMS: [&str; 3] = ["scope", "scp", "roles"];

/// When it was fetched, and its keys unless that failed.
type KeySet = (Instant, Option<Arc<[Jwk]>>);

/// By URL.
pub struct KeySets(Cache<String, KeySet>);

impl Default for KeySets {
    fn default() -> Self {
        Self(Cache::builder().time_to_live(KEPT).build())
    }
}

/// A key of a kind that we cannot read spoils no other.
async fn fetch(http: &reqwest::Client, url: &str) -> anyhow::Result<Arc<[Jwk]>> {
    let (mut response, mut body) = (http.get(url).send().await?.error_for_status()?, Vec::new());
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        anyhow::ensure!(body.len() <= MAX_KEY_SET_BYTES, "it is too large to be a JWKS");
    }
    let keys: Vec<Value> = serde_json::from_value(serde_json::from_slice::<Value>(&body)?["keys"].clone())?;
    let signs =
        |key: &Jwk| key.common.public_key_use.as_ref().is_none_or(|purpose| *purpose == PublicKeyUse::Signature);
    Ok(keys.into_iter().filter_map(|key| serde_json::from_value(key).ok()).filter(signs).collect())
}

async fn key(app: &App, url: &str, id: Option<&str>) -> Answer<Option<Jwk>> {
    let among = |keys: &[Jwk]| match (id, keys) {
        (None, [only]) => Some(only.clone()),
        _ => keys.iter().find(|key| id.is_some() && key.common.key_id.as_deref() == id).cloned(),
    };
    let fetched = async {
        let keys = fetch(&app.http, url).await.inspect_err(|error| tracing::warn!(%error, "a JWKS cannot be fetched"));
        (Instant::now(), keys.ok())
    };
    let is_wanting = |(at, keys): &KeySet| at.elapsed() > FRESH && keys.as_deref().and_then(among).is_none();
    let entry = app.credentials.key_sets.0.entry_by_ref(url).or_insert_with_if(fetched, is_wanting).await;
    Ok(among(&entry.into_value().1.ok_or_else(|| Error::unavailable("the token's issuer cannot be reached"))?))
}

fn words(claim: &Value) -> Vec<&str> {
    match claim {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().unwrap_or_default().split_whitespace().collect(),
    }
}

pub async fn identify(app: &App, token: &str) -> Answer<Principal> {
    let refused = |cause: &dyn std::fmt::Display| {
        Problem::new(StatusCode::UNAUTHORIZED, format!("the token is refused: {cause}"))
    };
    // Unchecked, these only choose what to check the token against.
    let claimed = jsonwebtoken::dangerous::insecure_decode::<Value>(token).map_err(|error| refused(&error))?;
    let (header, name) = (claimed.header, claimed.claims["iss"].as_str().and_then(|name| checked_text(name).ok()));
    let audiences = claimed.claims["aud"].as_str().map_or_else(|| words(&claimed.claims["aud"]), |one| vec![one]);
    let mut known = issuers::named(&app.pool, name.as_deref()).await?;
    known.retain(|issuer| audiences.contains(&issuer.terms.audience.as_str()));
    let [issuer] = &known[..] else { return Err(refused(&"its issuer and audience are not those of one tenant")) };
    if header.alg.family() == AlgorithmFamily::Hmac {
        return Err(refused(&"it must be signed with a private key"));
    }
    let terms = &issuer.terms;
    let key = key(app, &terms.jwks_url, header.kid.as_deref()).await?;
    let key = key.ok_or_else(|| refused(&"its key is not in the issuer's JWKS"))?;
    let mut validation = Validation::new(header.alg);
    validation.set_required_spec_claims(&["exp", "iss", "aud"]);
    validation.set_issuer(&[&terms.issuer]);
    validation.set_audience(&[&terms.audience]);
    validation.validate_nbf = true;
    let checked = DecodingKey::from_jwk(&key).and_then(|key| jsonwebtoken::decode::<Value>(token, &key, &validation));
    let claims = checked.map_err(|error| refused(&error))?.claims;
    let stated = SCOPE_CLAIMS.iter().flat_map(|claim| words(&claims[claim])).filter_map(Scope::named);
    let scopes = stated.filter(|scope| terms.scopes.contains(scope)).chain(terms.implied_scopes.iter().copied());
    let subject = claims["sub"].as_str().map(checked_text).transpose().map_err(|error| refused(&error.at("sub")))?;
    let actor = format!("{}/{}", issuer.id, subject.unwrap_or_default());
    Ok(Principal { tenant: issuer.tenant.parse()?, actor, scopes: scopes.collect() })
}
