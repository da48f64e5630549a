//! Models with their cards and monitoring, and the reports of studies and trainings.

use std::time::Duration;

use axum::extract::Path;
use axum::response::Response;
use immunofuse_domain::ModelCard;
use maud::{Html, html};
use uuid::Uuid;

use super::layout;
use crate::auth::{Caller, Scope};
use crate::problem::Answer;
use crate::records::analyses::{self, ListedJob};
use crate::records::models;
use crate::records::page::Paging;
use crate::routes::extract::Listing;

/// A radiomics model can have hundreds.
const INPUTS_SHOWN: usize = 30;

fn validation(card: &ModelCard) -> String {
    card.validation.first().map_or("as published".into(), ToString::to_string)
}

pub async fn list(caller: Caller) -> Answer<Response> {
    let row = |card: &ModelCard| {
        html! {
            td.whole { a href={ "/console/models/" (card.name) } { (card.name) } @if card.synthetic { " " span.badge { "Synthetic" } } }
            td { @if card.cancer_types.len() > 3 { (card.cancer_types.len()) " cancers" } @else { (card.cancer_types.join(", ")) } }
            td { (card.outcome) }
            td { (validation(card)) }
        }
    };
    let table =
        layout::table(&["Model", "For", "Predicts", "Validation"], models::serving(&caller).await?.iter().map(row), "");
    Ok(layout::page(Some(&caller), "Models", table))
}

fn card(card: &ModelCard) -> Html {
    html! {
        @if card.synthetic { p.alert { strong { "Synthetic: " } "it was trained on made-up data, and scores only test cases." } }
        p { (card.description) }
        dl {
            dt { "Predicts" } dd { (card.outcome) }
            dt { "For" } dd { @if card.cancer_types.is_empty() { "not recorded" } @else { (card.cancer_types.join(", ")) } }
            dt { "Method" } dd { (card.method) }
            dt { "Inputs" } dd {
                (card.inputs[..card.inputs.len().min(INPUTS_SHOWN)].join(", "))
                @if card.inputs.len() > INPUTS_SHOWN { " and " (card.inputs.len() - INPUTS_SHOWN) " more" }
            }
            @if !card.validation.is_empty() { dt { "In held-out patients" } dd { @for one in &card.validation { (one.to_string()) br; } } }
        }
    }
}

fn jobs(found: &[ListedJob], empty: &str) -> Html {
    let row = |job: &ListedJob| {
        html! {
            td { a href={ "/console/studies/" (job.id.to_string()) } { (layout::time(job.created_at)) } }
            td { (job.kind) } td { (job.model.as_deref().unwrap_or_default()) } td { (layout::status(job.status)) }
        }
    };
    layout::table(&["Asked", "Task", "Model", "Status"], found.iter().map(row), empty)
}

pub async fn show(caller: Caller, Path(name): Path<String>) -> Answer<Response> {
    let model = models::get(&caller, name).await?;
    let reports = match caller.may(Scope::Analyse) {
        true => Some(analyses::page(&caller, Some(&model.name), &Paging::default()).await?.items),
        false => None,
    };
    let version = |it: &ModelCard| {
        html! { td { code { (it.version) } @if it.version == model.serving { " " span.badge.good { "Serving" } } } td { (it.method) } td { (validation(it)) } }
    };
    let body = html! {
        @for serving in model.versions.iter().filter(|it| it.version == model.serving) { section.card { h2 { "Model card" } (card(serving)) } }
        section.card { h2 { "Versions" } (layout::table(&["Version", "Method", "Validation"], model.versions.iter().map(version), "")) }
        @if let Some(reports) = reports { section.card { h2 { "Reports" } (jobs(&reports, "No job has trained, tested or recalibrated it here.")) } }
        (layout::framed("Monitoring", &format!("/console/models/{}/monitoring", model.name)))
    };
    Ok(layout::page(Some(&caller), &format!("Model: {}", model.name), body))
}

pub async fn studies(caller: Caller, Listing(paging, _): Listing) -> Answer<Response> {
    let found = analyses::page(&caller, None, &paging).await?;
    let body = html! {
        p.hint { "Studies, tests and trainings are asked for through " a href="/console/api#cohorts" { "the API" } ", on a cohort with outcomes." }
        (jobs(&found.items, "There are none yet."))
        (layout::older(found.next_cursor.as_deref(), &[]))
    };
    Ok(layout::page(Some(&caller), "Studies", body))
}

pub async fn study(caller: Caller, Path(id): Path<Uuid>) -> Answer<Response> {
    let (job, path) = (analyses::get(&caller, id, Duration::ZERO).await?, format!("/console/studies/{id}"));
    let body = html! {
        @if let Some(error) = &job.error { (layout::alert(&error.detail)) }
        @else if job.status.is_finished() {
            p { a href={ (path) "/report" } { "Open the report alone, to print or save" } }
            (layout::framed("The report", &format!("{path}/report")))
        } @else { (layout::waiting(&format!("{path}/events"), job.status, job.waiting_for.as_deref(), None)) }
    };
    Ok(layout::page(Some(&caller), "Study", body))
}
