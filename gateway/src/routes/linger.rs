//! Reads on after an early refusal. Closing with a body unread resets the connection, and a client that is still
//! sending then sees a broken pipe where it should see why it was refused (RFC 9112, section 9.6).

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::header;
use axum::middleware::Next;
use axum::response::Response;
use futures::{StreamExt, TryStreamExt, stream};

/// nginx's default.
const LINGER: Duration = Duration::from_secs(30);

pub async fn discard_unread_body(request: Request, next: Next) -> Response {
    // A client that awaits `100 Continue` sends nothing once refused, and reading would invite it to.
    if request.body().is_end_stream() || request.headers().contains_key(header::EXPECT) {
        return next.run(request).await;
    }
    let (parts, body) = request.into_parts();
    let chunks = Arc::new(Mutex::new(body.into_data_stream().fuse()));
    let unread = || {
        let chunks = chunks.clone();
        stream::poll_fn(move |context| chunks.lock().unwrap_or_else(PoisonError::into_inner).poll_next_unpin(context))
    };
    let response = next.run(Request::from_parts(parts, Body::from_stream(unread()))).await;
    tokio::spawn(tokio::time::timeout(LINGER, unread().try_for_each(async |_| Ok(()))));
    response
}
