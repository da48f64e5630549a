//! Parts of a request, as handlers take them.

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use futures::{Stream, StreamExt};
use immunofuse_domain::{Error, checked_text};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::limits::check_size;
use crate::problem::{Answer, Problem};
use crate::realm::Realm;
use crate::records::page::Paging;

/// How much may be written between two looks at the disk.
const UNCHECKED_BYTES: u64 = 16 << 20;

/// JSON whatever its Content-Type, since `curl -d` sends another. A POST's empty body is `{}`; a PUT's would wipe its resource.
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        let may_be_empty = request.method() == Method::POST;
        let bytes = Bytes::from_request(request, state)
            .await
            .map_err(|refusal| Problem::new(refusal.status(), refusal.body_text()))?;
        // serde would fill a struct's fields from a list, in order.
        if bytes.trim_ascii_start().starts_with(b"[") {
            return Err(Error::invalid("the body must be one JSON object, and not a list").into());
        }
        let parsed = Json::from_bytes(if may_be_empty && bytes.is_empty() { b"{}" } else { &bytes });
        parsed.map(|Json(body)| Self(body)).map_err(|refusal| Problem::new(refusal.status(), refusal.body_text()))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unfiltered {}

/// A list's query. A parameter that is unknown is refused, since ignoring a mistyped filter would list everyone.
pub struct Listing<F = Unfiltered>(pub Paging, pub F);

impl<F: DeserializeOwned> Listing<F> {
    pub fn of(pairs: Vec<(String, String)>) -> Answer<Self> {
        fn read<T: DeserializeOwned>(pairs: &[(String, String)]) -> Answer<T> {
            let query = serde_urlencoded::to_string(pairs).map_err(Error::internal)?;
            serde_urlencoded::from_str(&query)
                .map_err(|error| Problem::new(StatusCode::BAD_REQUEST, format!("the query: {error}")))
        }
        let (paging, filter): (Vec<_>, Vec<_>) =
            pairs.into_iter().partition(|(name, _)| name == "limit" || name == "cursor");
        Ok(Self(read(&paging)?, read(&filter)?))
    }
}

impl<F: DeserializeOwned, S: Sync> FromRequestParts<S> for Listing<F> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        Self::of(url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned().collect())
    }
}

pub fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).and_then(|value| std::str::from_utf8(value.as_bytes()).ok())
}

/// For a patient's id that names no issuer. It is a header because a DICOMweb client builds its own URLs.
pub fn identifier_system(headers: &HeaderMap) -> Answer<Option<String>> {
    Ok(header_text(headers, "identifier-system")
        .map(checked_text)
        .transpose()
        .map_err(|error| error.at("Identifier-System"))?)
}

/// A body that fails once it is over the limit for `what` it is, or the disk is nearly full.
pub fn limited<S: Stream<Item = Result<Bytes, E>>, E: std::fmt::Display>(
    realm: &Realm,
    headers: &HeaderMap,
    chunks: S,
    (what, max_bytes): (String, u64),
) -> Answer<impl Stream<Item = Answer<Bytes>> + use<S, E>> {
    let length =
        header_text(headers, header::CONTENT_LENGTH.as_str()).and_then(|length| length.parse().ok()).unwrap_or(0);
    let (app, mut received) = (realm.app.clone(), 0);
    check_size(&what, length, max_bytes).and_then(|()| app.limits.check_room(&app.stores, length))?;
    Ok(chunks.map(move |chunk| {
        let chunk =
            chunk.map_err(|error| Problem::new(StatusCode::BAD_REQUEST, format!("the upload broke off: {error}")))?;
        let before = received / UNCHECKED_BYTES;
        received += chunk.len() as u64;
        if received / UNCHECKED_BYTES > before {
            app.limits.check_room(&app.stores, 0)?;
        }
        check_size(&what, received, max_bytes).map(|()| chunk)
    }))
}

/// A body that is one file.
pub fn file(
    realm: &Realm,
    headers: &HeaderMap,
    body: Body,
    what: &str,
    max_bytes: u64,
) -> Answer<impl Stream<Item = Answer<Bytes>> + use<>> {
    if header_text(headers, header::CONTENT_TYPE.as_str()).is_some_and(|media| media.starts_with("multipart/")) {
        return Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send the file itself as the body, not a form"));
    }
    limited(realm, headers, body.into_data_stream(), (what.to_owned(), max_bytes))
}
