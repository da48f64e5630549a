//! Clears away what has been abandoned, in every tenant. Any number of gateways may do so at once.

use std::time::Duration;

use crate::App;
use crate::problem::Answer;
use crate::records::{uploads, webhooks};

const INTERVAL: Duration = Duration::from_mins(10);
/// Longer than a request's body can stall, or fusion take to read it.
const INCOMING_KEPT: Duration = Duration::from_hours(1);

async fn sweep(app: &App) -> Answer<()> {
    app.limits.forget_idle_callers();
    app.stores.sweep_incoming(INCOMING_KEPT).await?;
    uploads::expire(app).await?;
    webhooks::expire(&app.pool).await
}

pub async fn forever(app: &App) {
    loop {
        // Its causes are logged where they arise, and the next sweep tries again.
        sweep(app).await.ok();
        tokio::time::sleep(INTERVAL).await;
    }
}
