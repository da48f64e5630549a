//! RFC 7240's `Prefer: wait=SECONDS`.

use std::convert::Infallible;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use serde::Serialize;
use utoipa::IntoParams;

use crate::records::progress::{LONGEST_WAIT, Status};

#[derive(Clone, Copy, IntoParams)]
#[into_params(parameter_in = Header)]
pub struct Prefer {
    /// `wait=30` waits up to that many seconds for the work to finish.
    #[param(rename = "Prefer", value_type = Option<String>)]
    pub patience: Duration,
}

/// A preference that is not understood is ignored.
impl<S: Sync> FromRequestParts<S> for Prefer {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let texts = parts.headers.get_all("prefer").iter().filter_map(|value| value.to_str().ok());
        let mut waits = texts
            .flat_map(|text| text.split([',', ';']))
            .filter_map(|preference| preference.split_once('='))
            .filter(|(name, _)| name.trim().eq_ignore_ascii_case("wait"));
        let seconds = waits.next().and_then(|(_, seconds)| seconds.trim_matches([' ', '"']).parse().ok()).unwrap_or(0);
        Ok(Self { patience: Duration::from_secs(seconds).min(LONGEST_WAIT) })
    }
}

impl Prefer {
    /// To a request that starts work.
    pub fn answer(self, work: Status, location: String, body: impl Serialize) -> Response {
        let is_done = work.is_finished() && !self.patience.is_zero();
        super::located(if is_done { StatusCode::CREATED } else { StatusCode::ACCEPTED }, location, body)
    }
}
