use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use uuid::Uuid;

use super::extract::{JsonBody, Listing};
use crate::auth::Caller;
use crate::problem::Answer;
use crate::records::page::{Page, Paging};
use crate::records::webhooks::{self, Delivery, NewWebhook, Webhook};

/// Ask for a signed call whenever work finishes.
#[utoipa::path(post, path = "/v1/webhooks", tag = "webhooks", security(("bearer" = ["admin"])), request_body = NewWebhook,
    responses((status = CREATED, description = "The webhook, with its secret shown this once.", body = Webhook)))]
pub async fn create_webhook(
    caller: Caller,
    JsonBody(new): JsonBody<NewWebhook>,
) -> Answer<(StatusCode, Json<Webhook>)> {
    Ok((StatusCode::CREATED, Json(webhooks::create(&caller, &new).await?)))
}

/// List the webhooks, without their secrets.
#[utoipa::path(get, path = "/v1/webhooks", tag = "webhooks", security(("bearer" = ["admin"])),
    responses((status = OK, description = "Oldest first.", body = [Webhook])))]
pub async fn list_webhooks(caller: Caller) -> Answer<Json<Vec<Webhook>>> {
    webhooks::list(&caller).await.map(Json)
}

/// Delete a webhook, and what it has yet to be sent.
#[utoipa::path(delete, path = "/v1/webhooks/{id}", tag = "webhooks", security(("bearer" = ["admin"])), params(("id" = Uuid, Path)),
    responses((status = NO_CONTENT, description = "Deleted.")))]
pub async fn delete_webhook(caller: Caller, Path(id): Path<Uuid>) -> Answer<StatusCode> {
    webhooks::delete(&caller, id).await.map(|()| StatusCode::NO_CONTENT)
}

/// List what became of a webhook's events, for 30 days.
#[utoipa::path(get, path = "/v1/webhooks/{id}/deliveries", tag = "webhooks", security(("bearer" = ["admin"])), params(("id" = Uuid, Path), Paging),
    responses((status = OK, description = "Newest first.", body = Page<Delivery>)))]
pub async fn list_deliveries(
    caller: Caller,
    Path(id): Path<Uuid>,
    Listing(paging, _): Listing,
) -> Answer<Json<Page<Delivery>>> {
    webhooks::deliveries(&caller, id, &paging).await.map(Json)
}
