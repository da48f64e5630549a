//! RFC 7240's `Prefer: wait=SECONDS`.

use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};

use crate::records::progress::Status;

const LONGEST_WAIT_SECONDS: u64 = 300;

/// A preference that is not understood is ignored.
pub fn patience(headers: &HeaderMap) -> Duration {
    let preferences = headers
        .get_all("prefer")
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|text| text.split([',', ';']));
    let mut waits = preferences
        .filter_map(|preference| preference.split_once('='))
        .filter(|(name, _)| name.trim().eq_ignore_ascii_case("wait"));
    let seconds: u64 = waits.next().and_then(|(_, seconds)| seconds.trim_matches([' ', '"']).parse().ok()).unwrap_or(0);
    Duration::from_secs(seconds.min(LONGEST_WAIT_SECONDS))
}

/// For a request that starts work.
pub fn status(work: Status, patience: Duration) -> StatusCode {
    if work.is_finished() && !patience.is_zero() { StatusCode::CREATED } else { StatusCode::ACCEPTED }
}
