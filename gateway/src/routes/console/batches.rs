use std::time::Duration;

use axum::extract::{Path, Request};
use axum::response::{Redirect, Response};
use immunofuse_domain::Error;
use maud::html;
use uuid::Uuid;

use super::{cases, layout};
use crate::auth::Caller;
use crate::problem::Answer;
use crate::records::batches::{self, StoredBatch, results};
use crate::records::models;
use crate::routes::batches::MAX_TABLE_BYTES;
use crate::routes::extract::Listing;
use crate::routes::multipart::Parts;

const ERRORS_SHOWN: usize = 20;

pub async fn list(caller: Caller, Listing(paging, _): Listing) -> Answer<Response> {
    let (found, cards) = (batches::page(&caller, &paging).await?, models::serving(&caller).await.unwrap_or_default());
    let row = |batch: &StoredBatch| {
        html! {
            td { a href={ "/console/batches/" (batch.id.to_string()) } { (layout::time(batch.created_at)) } }
            td { (batch.model) } td { (layout::status(batch.status)) } td { (batch.rows) } td { (batch.scored) } td { (batch.failed) }
        }
    };
    let body = html! {
        form.card.upload method="post" enctype="multipart/form-data" data-busy="Uploading and reading…" {
            div.facts.grid { (cases::model_choice(&cards)) }
            label.drop { "Drop a CSV, TSV or Excel table here, or choose it" input type="file" name="table" required; }
            p.hint { "It has a row for each patient, with " code { "case_id" } " and any of the model's inputs, such as " code { "pdl1_tps" } ", " code { "tmb" } ", " code { "albumin_g_dl" } " and " code { "nlr" } ". No case is made." }
            button { "Score the table" }
        }
        h2 { "Earlier tables" }
        (layout::table(&["Asked", "Model", "Status", "Rows", "Scored", "With errors"], found.items.iter().map(row), "There are none yet."))
        (layout::older(found.next_cursor.as_deref(), &[]))
    };
    Ok(layout::page(Some(&caller), "Score a cohort", body))
}

pub async fn create(caller: Caller, request: Request) -> Answer<Redirect> {
    let mut parts = Parts::of_form(&caller, request, 2 * MAX_TABLE_BYTES)?;
    let (stated, table) = parts.texts().await?;
    let table = parts.content(table.ok_or_else(|| Error::invalid("choose a table"))?, "a table", MAX_TABLE_BYTES);
    let model = models::wanted(stated.iter().find(|(name, _)| name == "model").map(|(_, model)| model.as_str()))?;
    Ok(Redirect::to(&format!("/console/batches/{}", batches::of_table(&caller, model, Vec::new(), table).await?)))
}

pub async fn show(caller: Caller, Path(id): Path<Uuid>) -> Answer<Response> {
    let (batch, path) = (batches::get(&caller, id, Duration::ZERO).await?, format!("/console/batches/{id}"));
    let errors =
        if batch.status.is_finished() { results::first_errors(&caller, id, ERRORS_SHOWN).await? } else { Vec::new() };
    let body = html! {
        p { (batch.rows) " rows, by " (batch.model) " version " code { (batch.model_version) } ", asked " (layout::time(batch.created_at)) "." }
        @if batch.status.is_finished() {
            @if let Some(error) = &batch.error { (layout::alert(&error.detail)) }
            div.card {
                p { (layout::status(batch.status)) " " (batch.scored) " scored, " (batch.failed) " with errors." }
                p.links { a.button href={ (path) "/results" } { "Download the scores as CSV" } a href={ (path) "/results?format=ndjson" } { "In full, as NDJSON" } }
            }
            @if !errors.is_empty() {
                h2 { "Rows with errors" @if batch.failed as usize > errors.len() { ": the first " (errors.len()) } }
                (layout::table(&["Line", "Case", "Cause"], errors.iter().map(|(line, case_id, cause)| html! { td { (line) } td { bdi { (case_id) } } td { (cause) } }), ""))
            }
        } @else {
            (layout::waiting(&format!("{path}/events"), batch.status, batch.waiting_for.as_deref(), Some((batch.scored + batch.failed, batch.rows))))
            form method="post" action={ (path) "/cancellation" } { button.quiet { "Cancel, and keep what is scored" } }
        }
    };
    Ok(layout::page(Some(&caller), "A cohort's scores", body))
}

pub async fn cancel(caller: Caller, Path(id): Path<Uuid>) -> Answer<Redirect> {
    batches::cancel(&caller, id).await.map(|_| Redirect::to(&format!("/console/batches/{id}")))
}
