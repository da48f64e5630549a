use axum::extract::State;
use immunofuse_domain::Error;

use crate::App;
use crate::problem::Answer;

/// Whether the process is alive.
#[utoipa::path(get, path = "/healthz", tag = "health", responses((status = OK, description = "Alive.", body = String)))]
pub async fn healthz() -> &'static str {
    "ok"
}

/// Whether Postgres and fusion answer.
#[utoipa::path(get, path = "/readyz", tag = "health", responses((status = OK, description = "Ready.", body = String)))]
pub async fn readyz(State(app): State<App>) -> Answer<&'static str> {
    sqlx::Connection::ping(&mut *app.pool.acquire().await?).await?;
    Ok(crate::fusion::is_serving(&app.fusion)
        .await
        .then_some("ok")
        .ok_or_else(|| Error::unavailable("the fusion service is unavailable"))?)
}
