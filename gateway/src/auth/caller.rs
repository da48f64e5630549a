use std::ops::Deref;
use std::sync::{Arc, Mutex};

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;

use super::audit::Trail;
use super::idempotency::Key;
use super::{Principal, Scope};
use crate::App;
use crate::problem::{Answer, Problem};
use crate::realm::Realm;

/// Someone at work in their tenant's realm, on one request.
#[derive(Clone)]
pub struct Caller {
    realm: Realm,
    pub actor: String,
    pub scopes: Vec<Scope>,
    /// The operation's id in the OpenAPI document.
    pub(super) action: String,
    pub(super) key: Option<Key>,
    pub(super) trail: Arc<Mutex<Trail>>,
}

impl Deref for Caller {
    type Target = Realm;

    fn deref(&self) -> &Realm {
        &self.realm
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        parts.extensions.remove().ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, "this route states no scope"))
    }
}

impl Caller {
    pub fn new(app: App, Principal { tenant, actor, scopes }: Principal, action: &str) -> Self {
        Self {
            realm: Realm { app, tenant },
            actor,
            scopes,
            action: action.to_owned(),
            key: None,
            trail: Arc::default(),
        }
    }

    /// For a job that goes on with what someone asked for.
    pub fn on_behalf(realm: &Realm, actor: String, action: &str) -> Self {
        let principal = Principal { tenant: realm.tenant.clone(), actor, scopes: Vec::new() };
        Self::new(realm.app.clone(), principal, action)
    }

    /// The operator at work in a tenant, in whose audit trail that then shows.
    pub fn within(&self, tenant: &str) -> Answer<Self> {
        self.require(Scope::Operator)?;
        let tenant = tenant.parse().map_err(|_| Problem::not_found("tenant"))?;
        Ok(Self { realm: Realm { app: self.app.clone(), tenant }, trail: Arc::default(), ..self.clone() })
    }

    pub fn may(&self, scope: Scope) -> bool {
        self.scopes.contains(&scope)
    }

    pub fn require(&self, scope: Scope) -> Answer<()> {
        let lacking = || Problem::new(StatusCode::FORBIDDEN, format!("this needs the scope '{scope}'"));
        self.may(scope).then_some(()).ok_or_else(lacking)
    }
}
