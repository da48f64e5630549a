use axum::extract::{Path, Query};
use axum::response::Response;
use immunofuse_domain::wording::headline;
use immunofuse_domain::{DEFAULT_MODEL, ModelCard, Value};
use maud::{Html, html};
use uuid::Uuid;

use super::{case_form, files, layout};
use crate::auth::{Caller, Scope};
use crate::problem::Answer;
use crate::records::cases::{self, ListedCase};
use crate::records::models;
use crate::records::predictions::{self, HistoryFilter, StoredPrediction};
use crate::records::search::{self, CaseFilter};
use crate::routes::extract::{Listing, Unfiltered};

fn row(case: &ListedCase) -> Html {
    let facts = &case.facts;
    html! {
        td { a href={ "/console/cases/" (case.id.to_string()) } { bdi { (case.name()) } } @if facts.test_case { " " span.badge { "Test" } } }
        td { (facts.identifiers.first().map_or("", |identifier| &identifier.value)) }
        td { (facts.cancer_type.as_deref().unwrap_or_default()) }
        td.whole { (facts.index_date.map(|date| date.to_string()).unwrap_or_default()) }
        td { (layout::time(case.created_at)) }
    }
}

pub async fn list(caller: Caller, Query(mut query): Query<Vec<(String, String)>>) -> Answer<Response> {
    query.retain(|(_, value)| !value.trim().is_empty());
    let Listing(paging, filter): Listing<CaseFilter> = Listing::of(query.clone())?;
    let found = search::page(&caller, &filter, &paging).await?;
    let empty = if query.is_empty() {
        "There are no cases yet. Score the example to see a report."
    } else {
        "No case matches."
    };
    let body = html! {
        div.bar {
            form.inline role="search" {
                label { "Case id, or the patient's number" input type="search" name="q" value=[&filter.q]; }
                button { "Search" }
            }
            @if caller.may(Scope::Write) { form.inline method="post" action="/console/example" data-busy="Adding the example…" {
                a.button href="/console/cases/new" { "New case" }
                @if caller.may(Scope::Predict) { button.quiet { "Score the example" } }
            } }
        }
        (layout::table(&["Case", "Patient's number", "Cancer", "First dose", "Created"], found.items.iter().map(row), empty))
        (layout::older(found.next_cursor.as_deref(), &query))
    };
    Ok(layout::page(Some(&caller), "Cases", body))
}

fn facts(case: &ListedCase) -> Html {
    let (facts, mut shown) = (&case.facts, Vec::new());
    shown.extend(facts.identifiers.iter().map(|it| ("Patient's number", format!("{} ({})", it.value, it.system))));
    shown.extend(facts.cancer_type.clone().map(|it| ("Cancer", it)));
    shown.extend(facts.index_date.map(|date| ("First dose", date.to_string())));
    shown.extend(facts.test_case.then(|| ("Test case", "yes".into())));
    for (name, value) in facts.clinical.iter() {
        let text = match value {
            Value::Number(number) => number.to_string(),
            Value::Text(text) => text.clone(),
        };
        shown.push((case_form::label(name), text));
    }
    if let Some(outcome) = &facts.outcome {
        let timed =
            |(months, event): (f64, bool)| format!("{months} months{}", if event { "" } else { ", and ongoing" });
        shown.extend(outcome.bor.clone().map(|bor| ("Best response", bor)));
        shown.extend(outcome.pfs_months.zip(outcome.pfs_event).map(|it| ("Progression-free", timed(it))));
        shown.extend(outcome.os_months.zip(outcome.os_event).map(|it| ("Survival", timed(it))));
    }
    html! {
        @if shown.is_empty() { p.hint { "Nothing is stated yet." } }
        dl { @for (name, value) in shown { dt { (name) } dd { bdi { (value) } } } }
    }
}

/// A superseded score is named, and not given.
fn history_row(prediction: &StoredPrediction) -> Html {
    html! {
        td { a href={ "/console/predictions/" (prediction.id.to_string()) } { (layout::time(prediction.created_at)) } }
        td { (prediction.model().0) }
        td { @if prediction.superseded { span.badge { "Superseded" } } @else { (layout::status(prediction.status)) } }
        td {
            @if let Some(scored) = prediction.scored().filter(|_| !prediction.superseded) {
                (headline(scored))
                @if scored.warnings.iter().any(|warning| warning.seriousness().is_some()) { " " strong { "with warnings" } }
            }
            @if let Some(error) = &prediction.error { (error.detail) }
        }
    }
}

/// With fusion down there are no cards, and the usual model can still be asked for.
pub fn model_choice(cards: &[ModelCard]) -> Html {
    html! {
        label { "Model" select name="model" {
            @if cards.is_empty() { option { (DEFAULT_MODEL) } }
            @for card in cards { option value=(card.name) { (card.name) @if card.synthetic { " (synthetic)" } } }
        } }
    }
}

pub async fn show(caller: Caller, Path(id): Path<Uuid>, Listing(paging, _): Listing<Unfiltered>) -> Answer<Response> {
    let (case, path) = (cases::get(&caller, id).await?, format!("/console/cases/{id}"));
    let history = predictions::history(&caller, &case, HistoryFilter::default(), &paging).await?;
    let cards = models::serving(&caller).await.unwrap_or_default();
    let body = html! {
        div.columns {
            section.card {
                h2 { "Facts" }
                (facts(&case.listed))
                @if caller.may(Scope::Write) { a href={ (path) "/edit" } { "Edit, or record the outcome" } }
            }
            section.card.wide {
                h2 { "Predictions" }
                @if caller.may(Scope::Predict) { form.inline method="post" action={ (path) "/predictions" } {
                    (model_choice(&cards))
                    label { "Using data up to" select name="as_of" { option value="" { "the first dose" } option value="latest" { "the latest visit" } } }
                    button { "Score" }
                } }
                (layout::table(&["Asked", "Model", "Status", "Result"], history.items.iter().map(history_row), "It has not been scored yet."))
                (layout::older(history.next_cursor.as_deref(), &[]))
            }
        }
        section.card { h2 { "Files" } (files::listed(&caller, &case)) @if caller.may(Scope::Write) { (files::form(&path)) } }
    };
    Ok(layout::page(Some(&caller), &format!("Case: {}", case.listed.name()), body))
}
