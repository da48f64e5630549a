//! Signing in, and keeping other sites out.

use axum::Form;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use serde::Deserialize;

use super::layout;
use crate::App;
use crate::auth::{self, Caller, Scope};
use crate::problem::{Answer, Problem};
use crate::records::{keys, sessions};
use crate::routes::extract::header_text;

const COOKIE: &str = "immunofuse_session";
const SIGN_IN: &str = "/console/sign-in";

#[derive(Deserialize)]
pub struct Credentials {
    key: String,
}

fn token(headers: &HeaderMap) -> Option<&str> {
    let cookies =
        headers.get_all(header::COOKIE).iter().filter_map(|value| value.to_str().ok()).flat_map(|all| all.split(';'));
    cookies.filter_map(|cookie| cookie.trim().split_once('=')).find(|(name, _)| *name == COOKIE).map(|(_, token)| token)
}

/// The page's own origin says whether it came by TLS, even through a proxy.
fn cookie(headers: &HeaderMap, token: &str, seconds: i64) -> [(header::HeaderName, String); 1] {
    let secure =
        if header_text(headers, "origin").is_some_and(|origin| origin.starts_with("https:")) { "; Secure" } else { "" };
    [(
        header::SET_COOKIE,
        format!("{COOKIE}={token}; Path=/console; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}"),
    )]
}

/// A change must show that it comes from our own page. SameSite alone would let in another port or subdomain.
pub async fn refuse_other_sites(request: Request, next: Next) -> Answer<Response> {
    let headers = request.headers();
    let host = header_text(headers, "host").or(request.uri().authority().map(|authority| authority.as_str()));
    let origin = header_text(headers, "origin").and_then(|origin| Some(origin.split_once("://")?.1));
    let is_ours =
        header_text(headers, "sec-fetch-site").map_or(origin.is_some() && origin == host, |site| site == "same-origin");
    if !request.method().is_safe() && !is_ours {
        return Err(Problem::new(StatusCode::FORBIDDEN, "this form was not sent from the console's own page"));
    }
    Ok(next.run(request).await)
}

/// A proxy that signs users in may send their token in place of a session.
pub async fn guard(
    State((app, action, scopes)): State<(App, &'static str, &'static [Scope])>,
    request: Request,
    next: Next,
) -> Answer<Response> {
    let principal = match (auth::bearer(request.headers()), token(request.headers())) {
        (Some(secret), _) => Some(auth::identify(&app, secret).await?),
        (None, Some(token)) => sessions::identify(&app.pool, token).await?,
        (None, None) => None,
    };
    let Some(principal) = principal else { return Ok(Redirect::to(SIGN_IN).into_response()) };
    auth::admit(Caller::new(app, principal, action), scopes, request, next).await
}

fn page(refusal: Option<&str>) -> Response {
    let body = html! {
        form.card.narrow method="post" action=(SIGN_IN) {
            @if let Some(refusal) = refusal { (layout::alert(refusal)) }
            label { "API key" input type="password" name="key" required autofocus autocomplete="current-password"; }
            p.hint { "The server prints the first key when it first starts. An admin can make others." }
            button { "Sign in" }
        }
    };
    layout::page(None, "Sign in", body)
}

pub async fn form() -> Response {
    page(None)
}

pub async fn sign_in(
    State(app): State<App>,
    headers: HeaderMap,
    Form(Credentials { key }): Form<Credentials>,
) -> Answer<Response> {
    let Some(principal) = keys::identify(&app.pool, &keys::hash(key.trim())).await? else {
        return Ok(
            (StatusCode::UNAUTHORIZED, page(Some("That key is unknown or revoked, or has expired."))).into_response()
        );
    };
    app.limits.check_rate(&principal.actor)?;
    Caller::new(app.clone(), principal, "sign_in").conclude(None, StatusCode::OK).await?;
    let token = sessions::open(&app.pool, key.trim()).await?;
    Ok((cookie(&headers, &token, sessions::LIFETIME.num_seconds()), Redirect::to("/console")).into_response())
}

pub async fn sign_out(State(app): State<App>, headers: HeaderMap) -> Answer<Response> {
    sessions::close(&app.pool, token(&headers).unwrap_or_default()).await?;
    Ok((cookie(&headers, "", 0), Redirect::to(SIGN_IN)).into_response())
}
