//! The OpenAPI document, for reading.

use axum::response::Response;
use maud::{Html, html};
use serde_json::Value;

use super::layout;
use crate::auth::Caller;

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// With what is between backticks as code.
fn prose(text: &Value) -> Html {
    html! { @for (place, part) in text.as_str().unwrap_or_default().split('`').enumerate() { @if place % 2 == 1 { code { (part) } } @else { (part) } } }
}

fn kind(schema: &Value) -> Html {
    let words = |list: &Value| Vec::from_iter(items(list).filter_map(Value::as_str).chain(list.as_str())).join(" or ");
    html! {
        @if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) { a href={ "#" (name) } { (name) } }
        @else if schema["enum"].is_array() { (words(&schema["enum"])) }
        @else if schema["items"].is_object() { "a list of " (kind(&schema["items"])) }
        @else if schema["oneOf"].is_array() { @for (place, one) in items(&schema["oneOf"]).enumerate() { @if place > 0 { " or " } (kind(one)) } }
        @else { (schema["format"].as_str().map_or_else(|| words(&schema["type"]), Into::into)) }
    }
}

fn fields(schema: &Value) -> Html {
    let row = |(name, field): (&String, &Value)| html! { td { code { (name) } } td { (kind(field)) } td { (prose(&field["description"])) } };
    html! {
        @if schema["properties"].is_object() { (layout::table(&["Field", "Type", "Meaning"], entries(&schema["properties"]).map(row), "")) }
        @else if schema["allOf"].is_array() || schema["oneOf"].is_array() {
            p.hint { (if schema["allOf"].is_array() { "All of:" } else { "One of:" }) }
            @for part in items(&schema["allOf"]).chain(items(&schema["oneOf"])) { (fields(part)) }
        } @else { p { (kind(schema)) } }
    }
}

fn bodies(content: &Value) -> Html {
    html! { @for (media, body) in entries(content) { code { (media) } " " (kind(&body["schema"])) " " } }
}

fn operation(path: &str, method: &str, described: &Value) -> Html {
    let parameter = |it: &Value| html! { td { code { (prose(&it["name"])) } } td { (prose(&it["in"])) } td { (kind(&it["schema"])) } td { (prose(&it["description"])) } };
    let response = |(status, it): (&String, &Value)| html! { td { (status) } td { (prose(&it["description"])) } td { (bodies(&it["content"])) } };
    let scopes = Vec::from_iter(items(&described["security"][0]["bearer"]).filter_map(Value::as_str));
    html! {
        details {
            summary { code { strong { (method.to_uppercase()) } " " (path) } " " span.hint { (prose(&described["summary"])) } }
            p { (prose(&described["description"])) }
            p { @if scopes.is_empty() { "It needs no key." } @else { "Scopes: " (scopes.join(" and ")) "." } }
            @if described["requestBody"].is_object() { p { "Body: " (bodies(&described["requestBody"]["content"])) (prose(&described["requestBody"]["description"])) } }
            (layout::table(&["Parameter", "In", "Type", "Meaning"], items(&described["parameters"]).map(parameter), "It has no parameters."))
            (layout::table(&["Status", "Meaning", "Body"], entries(&described["responses"]).map(response), ""))
        }
    }
}

pub fn page(caller: &Caller, document: &Value) -> Response {
    let all = entries(&document["paths"]).flat_map(|(path, methods)| {
        entries(methods).map(move |(method, it)| (it["tags"][0].as_str(), path, method, it))
    });
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|(tag, ..)| *tag);
    let body = html! {
        p { "Send a key as " code { "Authorization: Bearer KEY" } ". The same description, for tools: " a href="/openapi.json" { "/openapi.json" } "." }
        @for group in all.chunk_by(|one, other| one.0 == other.0) {
            section.card id=[group[0].0] { h2 { (group[0].0.unwrap_or_default()) } @for (_, path, method, it) in group { (operation(path, method, it)) } }
        }
        section.card { h2 { "Types" } @for (name, schema) in entries(&document["components"]["schemas"]) {
            // A link to what is inside opens it.
            details { summary { code { (name) } " " span.hint { (prose(&schema["description"])) } } div id=(name) { (fields(schema)) } }
        } }
    };
    layout::page(Some(caller), "API", body)
}
