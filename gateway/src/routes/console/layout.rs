//! What every page has, and the parts that several share.

use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, Utc};
use immunofuse_domain::RESEARCH_NOTICE;
use maud::{DOCTYPE, Html, html};

use crate::auth::{Caller, Scope};
use crate::problem::{self, Problem};
use crate::records::progress::Status;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; frame-src 'self'; \
    img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";
const SECTIONS: [(&str, &str, Option<Scope>); 5] = [
    ("/console", "Cases", Some(Scope::Read)),
    ("/console/batches", "Score a cohort", Some(Scope::Predict)),
    ("/console/models", "Models", Some(Scope::Read)),
    ("/console/studies", "Studies", Some(Scope::Analyse)),
    ("/console/api", "API", None),
];

pub fn page(caller: Option<&Caller>, title: &str, body: Html) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                // A browser keeps titles in its history, so none names a patient.
                title { (title.split(':').next().unwrap_or_default()) " · immunofuse" }
                link rel="icon" href="data:,";
                link rel="stylesheet" href="/console/style.css";
                script defer src="/console/script.js" {}
            }
            body {
                a.skip href="#main" { "Skip to the page's content" }
                header {
                    a.brand href="/console" { "immunofuse" }
                    @if let Some(caller) = caller {
                        nav aria-label="Sections" {
                            @for (path, name, scope) in SECTIONS {
                                @if scope.is_none_or(|scope| caller.may(scope)) { a href=(path) { (name) } }
                            }
                        }
                        form method="post" action="/console/sign-out" { span { "Tenant " (caller.tenant.name()) } button.quiet { "Sign out" } }
                    }
                }
                main #main { h1 { (title) } (body) }
                footer { (RESEARCH_NOTICE) }
            }
        }
    };
    axum::response::Html(page.into_string()).into_response()
}

/// Turns any refusal into a page, and sets the policy on all that has none of its own.
pub async fn finish(request: Request, next: Next) -> Response {
    let mut response = problem::from_plain_errors(next.run(request).await).await;
    if let Some(Problem { detail, .. }) = response.extensions_mut().remove() {
        let body = html! { (alert(&detail)) p { a href="/console" data-back { "Go back" } } };
        let title = if response.status() == StatusCode::NOT_FOUND { "Not found" } else { "That did not work" };
        response = (response.status(), page(None, title, body)).into_response();
    }
    response.headers_mut().entry(header::CONTENT_SECURITY_POLICY).or_insert(HeaderValue::from_static(POLICY));
    response.headers_mut().insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    response
}

pub fn alert(text: &str) -> Html {
    html! { p.alert role="alert" { strong { "Problem: " } (text) } }
}

pub fn status(status: Status) -> Html {
    let (class, text) = match status {
        Status::Queued => ("busy", "Queued"),
        Status::Running => ("busy", "Running"),
        Status::Succeeded => ("good", "Done"),
        Status::Failed => ("bad", "Failed"),
        Status::Cancelled => ("bad", "Cancelled"),
    };
    html! { span.badge.(class) { (text) } }
}

pub fn time(at: DateTime<Utc>) -> Html {
    html! { time datetime=(at.to_rfc3339()) { (at.format("%Y-%m-%d %H:%M UTC").to_string()) } }
}

/// With no rows, it says `empty`.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Html>, empty: &str) -> Html {
    let mut rows = rows.into_iter().peekable();
    html! {
        @if rows.peek().is_none() { p.hint { (empty) } } @else {
            div.scroll { table {
                thead { tr { @for name in header { th scope="col" { (name) } } } }
                tbody { @for cells in rows { tr { (cells) } } }
            } }
        }
    }
}

/// To the next page of a list, with the same filters.
pub fn older(cursor: Option<&str>, filters: &[(String, String)]) -> Html {
    let kept = filters.iter().filter(|(name, _)| name != "cursor").map(|(name, value)| (name.as_str(), value.as_str()));
    let query =
        cursor.and_then(|cursor| serde_urlencoded::to_string(Vec::from_iter(kept.chain([("cursor", cursor)]))).ok());
    html! { @if let Some(query) = query { p { a href={ "?" (query) } rel="next" { "Older" } } } }
}

/// Work in progress, which the script keeps up to date. `done` is of a batch's rows.
pub fn waiting(events: &str, now: Status, reason: Option<&str>, done: Option<(i32, i32)>) -> Html {
    html! {
        div.card data-events=(events) {
            p role="status" { (status(now)) " " span data-reason { (reason.map(|it| format!("Waiting: {it}")).unwrap_or_default()) } }
            progress aria-label="Progress" value=[done.map(|it| it.0)] max=[done.map(|it| it.1)] {}
            noscript { p { a href="" { "Look again" } } }
        }
    }
}

/// A self-contained page within this one.
pub fn framed(title: &str, path: &str) -> Html {
    html! { iframe title=(title) src=(path) {} }
}
