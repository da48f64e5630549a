//! A request whose body is a file.

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, StatusCode, header};
use futures::{Stream, StreamExt};

use crate::problem::{Answer, Problem};

/// The body, which fails once it is over the limit for `what` it is.
pub fn chunks(
    headers: &HeaderMap,
    body: Body,
    what: String,
    max_bytes: u64,
) -> Answer<impl Stream<Item = Answer<Bytes>> + use<>> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    if header(header::CONTENT_TYPE).is_some_and(|media| media.starts_with("multipart/")) {
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send the file itself as the body, not a form"));
    }
    let check_size = move |bytes: u64| match bytes > max_bytes {
        true => {
            Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("{what} may be at most {} GiB", max_bytes >> 30)))
        }
        false => Ok(()),
    };
    check_size(header(header::CONTENT_LENGTH).and_then(|length| length.parse().ok()).unwrap_or(0))?;
    let mut received = 0;
    Ok(body.into_data_stream().map(move |chunk| {
        let chunk =
            chunk.map_err(|error| Problem::new(StatusCode::BAD_REQUEST, format!("the upload broke off: {error}")))?;
        received += chunk.len() as u64;
        check_size(received).map(|()| chunk)
    }))
}
