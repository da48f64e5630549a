//! How much a caller may ask, queue and store.

use std::num::NonZeroU32;

use axum::http::StatusCode;
use governor::{DefaultKeyedRateLimiter, Quota};
use immunofuse_domain::{FileKind, Result, Service, text};
use immunofuse_runtime::{Stores, parsed_setting};

use crate::problem::{Answer, Problem};

const REQUESTS_PER_SECOND: NonZeroU32 = NonZeroU32::new(2_000).unwrap();
const QUEUED_PREDICTIONS: u32 = 10_000;
const FREE_MIB: u32 = 1_024;

pub struct Limits {
    per_second: NonZeroU32,
    callers: DefaultKeyedRateLimiter<String>,
    /// For each tenant.
    pub queued_predictions: u32,
    free_mib: u32,
}

pub fn max_file_bytes(kind: FileKind) -> u64 {
    match kind.service() {
        Some(Service::Pathology) => 32 << 30,
        Some(Service::Radiology) => 5 << 30,
        _ => text::MAX_STREAMED_BYTES,
    }
}

pub fn check_size(what: &str, bytes: u64, max_bytes: u64) -> Answer<()> {
    if bytes <= max_bytes {
        return Ok(());
    }
    let limit = match max_bytes.trailing_zeros() {
        30..64 => format!("{} GiB", max_bytes >> 30),
        20..30 => format!("{} MiB", max_bytes >> 20),
        _ => format!("{max_bytes} bytes"),
    };
    Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("{what} may be at most {limit}")))
}

pub fn check_depth(what: &str, waiting: i64, most: u32) -> Answer<()> {
    let full = || format!("the queue holds its limit of {most} unfinished {what}; wait for some to finish");
    (waiting < most.into()).then_some(()).ok_or_else(|| Problem::new(StatusCode::TOO_MANY_REQUESTS, full()))
}

impl Limits {
    pub fn from_settings() -> Result<Self> {
        let per_second = parsed_setting("IMMUNOFUSE_RATE_LIMIT")?.unwrap_or(REQUESTS_PER_SECOND);
        Ok(Self {
            per_second,
            callers: DefaultKeyedRateLimiter::keyed(Quota::per_second(per_second)),
            queued_predictions: parsed_setting("IMMUNOFUSE_QUEUE_LIMIT")?.unwrap_or(QUEUED_PREDICTIONS),
            free_mib: parsed_setting("IMMUNOFUSE_MIN_FREE_MIB")?.unwrap_or(FREE_MIB),
        })
    }

    pub fn check_rate(&self, actor: &String) -> Answer<()> {
        let too_fast = format_args!("a caller may make {} requests a second; slow down", self.per_second);
        self.callers.check_key(actor).map_err(|_| Problem::new(StatusCode::TOO_MANY_REQUESTS, too_fast.to_string()))
    }

    pub fn forget_idle_callers(&self) {
        self.callers.retain_recent();
    }

    /// What is kept free lets Postgres go on, and erasure make room.
    pub fn check_room(&self, stores: &Stores, bytes: u64) -> Answer<()> {
        if stores.free_bytes()?.saturating_sub(bytes) >> 20 >= self.free_mib.into() {
            return Ok(());
        }
        let full =
            format!("this would leave the server's disk under {} MiB free; erase data or add space", self.free_mib);
        Err(Problem::new(StatusCode::INSUFFICIENT_STORAGE, full))
    }
}
