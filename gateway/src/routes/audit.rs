use axum::Json;

use super::extract::Listing;
use crate::auth::Caller;
use crate::problem::Answer;
use crate::records::audit::{self, AuditEntry, AuditFilter};
use crate::records::page::{Page, Paging};

/// Read who did what, and to which case.
#[utoipa::path(get, path = "/v1/audit", tag = "access", security(("bearer" = ["audit"])), params(AuditFilter, Paging),
    responses((status = OK, description = "Newest first.", body = Page<AuditEntry>)))]
pub async fn list_audit(
    caller: Caller,
    Listing(paging, filter): Listing<AuditFilter>,
) -> Answer<Json<Page<AuditEntry>>> {
    audit::page(&caller, filter, &paging).await.map(Json)
}
