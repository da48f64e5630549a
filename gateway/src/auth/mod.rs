//! The door of every route but health and the API description. The OpenAPI document says which scope each needs.

mod audit;
mod caller;
mod idempotency;
mod oidc;
mod scope;
mod stamp;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
pub use caller::Caller;
pub use idempotency::Claim;
use immunofuse_runtime::Tenant;
use moka::future::Cache;
pub use scope::Scope;
use serde_json::Value;
pub use stamp::Stamp;
pub(crate) use stamp::stamped;

use crate::App;
use crate::problem::{Answer, Problem};
use crate::records::keys;

/// How long another gateway may go on accepting what was revoked.
const REMEMBERED: Duration = Duration::from_secs(1);

/// Whom a key or token stands for.
#[derive(Clone)]
pub struct Principal {
    pub tenant: Tenant,
    /// A key's id, or an issuer's with the token's subject.
    pub actor: String,
    pub scopes: Vec<Scope>,
}

pub struct Credentials {
    /// By the digest of the key or token.
    known: Cache<Vec<u8>, Principal>,
    key_sets: oidc::KeySets,
}

impl Default for Credentials {
    fn default() -> Self {
        let known = Cache::builder().max_capacity(100_000).time_to_live(REMEMBERED).build();
        Self { known, key_sets: oidc::KeySets::default() }
    }
}

impl Credentials {
    /// After a revocation.
    pub fn forget(&self) {
        self.known.invalidate_all();
    }
}

pub struct Operation {
    pub name: String,
    scopes: Vec<Scope>,
}

/// By method and path.
pub struct Operations(HashMap<String, HashMap<Method, Arc<Operation>>>);

impl Operations {
    pub fn of(document: &Value) -> Self {
        let entries = |map: &Value| map.as_object().cloned().into_iter().flatten();
        let operation = |(method, described): (String, Value)| {
            let scopes = serde_json::from_value(described["security"][0]["bearer"].clone()).unwrap_or_default();
            let name = described["operationId"].as_str()?.to_owned();
            Some((method.to_uppercase().parse().ok()?, Arc::new(Operation { name, scopes })))
        };
        Self(
            entries(&document["paths"])
                .map(|(path, all)| (path, entries(&all).filter_map(operation).collect()))
                .collect(),
        )
    }

    pub fn find(&self, request: &Request) -> Option<&Arc<Operation>> {
        let methods = self.0.get(request.extensions().get::<MatchedPath>()?.as_str())?;
        methods.get(request.method()).or(methods.get(&Method::GET).filter(|_| request.method() == Method::HEAD))
    }
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

pub async fn identify(app: &App, secret: &str) -> Answer<Principal> {
    let (known, digest) = (&app.credentials.known, keys::hash(secret));
    if let Some(principal) = known.get(&digest).await {
        return Ok(principal);
    }
    let principal = match keys::identify(&app.pool, &digest).await? {
        Some(principal) => principal,
        None if jsonwebtoken::decode_header(secret).is_ok() => oidc::identify(app, secret).await?,
        None => {
            return Err(Problem::new(StatusCode::UNAUTHORIZED, "the API key is unknown or revoked, or has expired"));
        }
    };
    known.insert(digest, principal.clone()).await;
    Ok(principal)
}

/// Checks a known caller's request, runs it, and audits it before anything is answered.
pub async fn admit(caller: Caller, scopes: &[Scope], mut request: Request, next: Next) -> Answer<Response> {
    let app = &caller.app;
    app.limits.check_rate(&caller.actor)?;
    let resource = request.uri().path().split('/').find_map(|part| part.parse().ok());
    let mut allowed = scopes.iter().try_for_each(|scope| caller.require(*scope));
    // Access can be taken away whatever the state of the disk.
    if [Method::POST, Method::PUT, Method::PATCH].contains(request.method()) && scopes != [Scope::Admin] {
        allowed = allowed.and_then(|()| app.limits.check_room(&app.stores, 0));
    }
    request.extensions_mut().insert(caller.clone());
    let response = match allowed {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    if scopes != [Scope::Metrics] {
        caller.conclude(resource, response.status()).await?;
    }
    Ok(response)
}

pub async fn guard(
    State((app, operations)): State<(App, Arc<Operations>)>,
    request: Request,
    next: Next,
) -> Answer<Response> {
    // With no caller, a handler can reach nothing. This leaves axum to say which methods there are.
    let Some(operation) = operations.find(&request).filter(|operation| !operation.scopes.is_empty()) else {
        return Ok(next.run(request).await);
    };
    let Some(secret) = bearer(request.headers()) else {
        return Err(Problem::new(StatusCode::UNAUTHORIZED, "send an API key or token as `Authorization: Bearer KEY`"));
    };
    let principal = identify(&app, secret).await?;
    let mut caller = Caller::new(app, principal, &operation.name);
    caller.key = idempotency::Key::of(&request)?;
    admit(caller, &operation.scopes, request, next).await
}
