//! A body in parts, read as it comes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use futures::{Stream, StreamExt, TryStreamExt};
use multer::{Field, Multipart};

use super::extract::{self, header_text};
use crate::limits::check_size;
use crate::problem::{Answer, Problem};
use crate::realm::Realm;

/// The parser holds in memory whatever comes before a part's content.
const MAX_HELD_BYTES: u64 = 32 << 20;

pub struct Parts {
    parser: Multipart<'static>,
    /// Since content was last taken.
    held: Arc<AtomicU64>,
}

fn malformed(error: multer::Error) -> Problem {
    match &error {
        multer::Error::StreamReadFailed(cause) if let Some(problem) = cause.downcast_ref::<Problem>() => {
            problem.clone()
        }
        _ => Problem::new(StatusCode::BAD_REQUEST, format!("the multipart body is malformed: {error}")),
    }
}

impl Parts {
    pub fn new(realm: &Realm, headers: &HeaderMap, body: Body, boundary: String, max_bytes: u64) -> Answer<Self> {
        let held = Arc::new(AtomicU64::new(0));
        let count = Arc::clone(&held);
        let chunks = extract::limited(realm, headers, body.into_data_stream(), ("a request".into(), max_bytes))?.map(
            move |chunk| {
                let bytes = count.fetch_add(chunk.as_ref().map_or(0, |chunk| chunk.len() as u64), Ordering::Relaxed);
                check_size("what lies between two files", bytes, MAX_HELD_BYTES).and(chunk)
            },
        );
        Ok(Self { parser: Multipart::new(chunks, boundary), held })
    }

    pub fn of_form(realm: &Realm, request: Request, max_bytes: u64) -> Answer<Self> {
        let (head, body) = request.into_parts();
        let boundary = multer::parse_boundary(header_text(&head.headers, "content-type").unwrap_or_default());
        Self::new(realm, &head.headers, body, boundary.map_err(malformed)?, max_bytes)
    }

    pub async fn next(&mut self) -> Answer<Option<Field<'static>>> {
        self.parser.next_field().await.map_err(malformed)
    }

    /// A form's fields that are filled in, up to its first file, and then that file.
    pub async fn texts(&mut self) -> Answer<(Vec<(String, String)>, Option<Field<'static>>)> {
        let mut texts = Vec::new();
        loop {
            match self.next().await? {
                Some(part) if part.file_name().is_none() => {
                    let (name, text) =
                        (part.name().unwrap_or_default().to_owned(), part.text().await.map_err(malformed)?);
                    texts.extend((!text.trim().is_empty()).then_some((name, text)));
                }
                file => return Ok((texts, file)),
            }
        }
    }

    pub fn content(
        &self,
        part: Field<'static>,
        what: &str,
        max_bytes: u64,
    ) -> impl Stream<Item = Answer<Bytes>> + use<> {
        let (held, what, mut bytes) = (Arc::clone(&self.held), what.to_owned(), 0);
        part.map_err(malformed).map(move |chunk| {
            held.store(0, Ordering::Relaxed);
            bytes += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
            check_size(&what, bytes, max_bytes).and(chunk)
        })
    }
}
