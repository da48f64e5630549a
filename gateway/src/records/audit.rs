//! Reading the audit trail.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, QueryBuilder};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::page::{Page, Paging, and};
use crate::problem::Answer;
use crate::realm::Realm;

#[derive(Serialize, FromRow, ToSchema)]
pub struct AuditEntry {
    id: Uuid,
    /// A key's id, or an issuer's with the token's subject.
    actor: String,
    /// The `operationId`.
    action: String,
    resource: Option<Uuid>,
    /// The server's id of the case. A request that touched several has an entry for each.
    case: Option<Uuid>,
    /// The HTTP status, if the request did not succeed.
    refused: Option<i16>,
    created_at: DateTime<Utc>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct AuditFilter {
    /// The server's id of a case, even an erased one. Or of a resource that is no one case's, such as a key.
    case: Option<Uuid>,
    actor: Option<String>,
    action: Option<String>,
    created_from: Option<DateTime<Utc>>,
    created_before: Option<DateTime<Utc>>,
}

pub async fn page(realm: &Realm, filter: AuditFilter, paging: &Paging) -> Answer<Page<AuditEntry>> {
    let mut select = realm.narrow(QueryBuilder::new("SELECT * FROM audit"));
    and(&mut select, r#"coalesce("case", resource) = "#, filter.case);
    and(&mut select, "actor = ", filter.actor);
    and(&mut select, "action = ", filter.action);
    and(&mut select, "created_at >= ", filter.created_from);
    and(&mut select, "created_at < ", filter.created_before);
    paging.fetch(realm, select).await
}
