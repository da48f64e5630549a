//! Dropping files on a case, and what became of each.

use axum::extract::{Path, Request};
use axum::response::{Redirect, Response};
use immunofuse_domain::ledger::shortened;
use immunofuse_domain::{Error, Fate, FileKind, Service};
use maud::{Html, html};
use uuid::Uuid;

use super::layout;
use crate::auth::{Caller, Scope};
use crate::limits::max_file_bytes;
use crate::problem::Answer;
use crate::records::cases::StoredCase;
use crate::records::erasure;
use crate::records::files::{self, Receipt, StoredFile};
use crate::routes::multipart::Parts;

const MOST_FILES: usize = 50;
const ITEMS_SHOWN: usize = 200;
/// With the endings that tell the kind beyond doubt.
const KINDS: [(FileKind, &str, &str); 13] = [
    (FileKind::Labs, "Lab results", ""),
    (FileKind::Mutations, "Mutations", ".maf .vcf .maf.gz .vcf.gz"),
    (FileKind::CopyNumber, "Copy number", ""),
    (FileKind::Fusions, "Fusions", ""),
    (FileKind::PanelMatrix, "Panel matrix", ""),
    (FileKind::Ct, "CT scan", ""),
    (FileKind::CtMask, "CT lesion mask", ""),
    (FileKind::IhcSlide, "PD-L1 slide", ""),
    (FileKind::IhcMask, "PD-L1 slide's mask", ""),
    (FileKind::HeSlide, "H&E slide", ""),
    (FileKind::HeMask, "H&E slide's mask", ""),
    (FileKind::Visits, "Other dated values", ""),
    (FileKind::Assessments, "Response assessments", ""),
];

fn kind_name(kind: FileKind) -> &'static str {
    KINDS.iter().find(|known| known.0 == kind).map_or(kind.name(), |known| known.1)
}

pub fn listed(caller: &Caller, case: &StoredCase) -> Html {
    let row = |file: &StoredFile| {
        html! {
            td.whole { (kind_name(file.kind)) }
            td.whole { (file.facts.date.map(|date| date.to_string()).unwrap_or_default()) }
            td { (file.summary.clone().or(file.parts.map(|count| format!("{count} DICOM instances"))).unwrap_or("not read yet".into())) }
            td { (layout::time(file.created_at)) }
            td { @if caller.may(Scope::Erase) {
                form method="post" action=(format!("/console/cases/{}/files/{}/erasure", file.case, file.id)) data-confirm="Erase this file for good?" {
                    button.quiet aria-label={ "Erase the file of " (kind_name(file.kind)) } { "Erase" }
                }
            } }
        }
    };
    layout::table(&["Kind", "Taken", "What it holds", "Added", ""], case.files.iter().map(row), "It has no files yet.")
}

/// The facts come before the files, which are streamed. The script gives each file a kind of its own.
pub fn form(case_path: &str) -> Html {
    html! {
        form.upload method="post" action={ (case_path) "/files" } enctype="multipart/form-data" data-busy="Uploading and reading…" {
            div.facts {
                div.grid data-kinds {
                    label { span { "Kind of file" } select name="kind" required {
                        option value="" { "Choose…" }
                        @for (kind, name, endings) in KINDS { option value=(kind.name()) data-endings=(endings) { (name) } }
                    } }
                }
                div.grid {
                    label { "Date of the scan or sample" input type="date" name="date"; }
                    label { "Slide's µm per pixel, if it lacks it" input name="mpp" inputmode="decimal"; }
                    label { "Sequencing panel" input name="panel" placeholder="such as IMPACT468"; }
                }
            }
            label.drop { "Drop files here, or choose them" input type="file" name="file" multiple required; }
            button { "Add the files" }
        }
    }
}

fn applies(fact: &str, kind: FileKind) -> bool {
    match fact {
        "mpp" => kind.service() == Some(Service::Pathology),
        "panel" => kind.service() == Some(Service::Genomics),
        _ => kind.service().is_some_and(|service| service != Service::LabSeries),
    }
}

fn receipt(name: &str, received: &Answer<Receipt>) -> Html {
    let fate = |fate: Fate| html! { span.badge.(["good", "busy", "bad"][fate as usize]) { (fate.name()) } };
    html! {
        section.card {
            h2 { bdi { (name) } }
            @match received {
                Err(refusal) => (layout::alert(&format!("this file was not kept. {}", refusal.detail.replace("(this upload)", name)))),
                Ok(Receipt { file, totals, items }) => {
                    p { span.badge.good { "Kept" } " " (kind_name(file.kind)) ": " (file.summary.as_deref().unwrap_or("its service is down, so a prediction will read it")) }
                    @if !totals.is_empty() {
                        (layout::table(&["What became of them", "Count", "Why"], totals.iter().map(|it| html! { td { (fate(it.fate)) } td { (it.count) } td { (it.reason) } }), ""))
                        @let notable = items.iter().filter(|it| it.fate != Fate::Used).chain(items.iter().filter(|it| it.fate == Fate::Used));
                        details open[items.iter().any(|it| it.fate == Fate::Dropped) && items.len() <= 25] {
                            summary { "Each item" @if items.len() > ITEMS_SHOWN { ", up to " (ITEMS_SHOWN) } }
                            (layout::table(&["Where", "Item", "Fate", "Why"], notable.take(ITEMS_SHOWN).map(|it| html! {
                                td.whole { (it.place) } td { bdi { (it.item) } } td { (fate(it.fate)) } td { (it.reason) }
                            }), "None is listed."))
                        }
                    }
                }
            }
        }
    }
}

/// A file that is refused spoils no other. Its name is shown this once, and not stored.
pub async fn upload(caller: Caller, Path(case): Path<Uuid>, request: Request) -> Answer<Response> {
    let (mut parts, mut receipts) = (Parts::of_form(&caller, request, max_file_bytes(FileKind::HeSlide))?, Vec::new());
    let (mut stated, mut next) = parts.texts().await?;
    let kinds = Vec::from_iter(stated.extract_if(.., |(name, _)| name == "kind").map(|(_, kind)| kind));
    while let Some(part) = next {
        let kind = kinds
            .get(receipts.len())
            .or(kinds.first().filter(|_| kinds.len() == 1))
            .filter(|_| receipts.len() < MOST_FILES);
        let kind: FileKind = kind
            .ok_or_else(|| Error::invalid(format!("choose the kind of each of up to {MOST_FILES} files")))?
            .parse()?;
        let (name, facts) =
            (shortened(part.file_name().unwrap_or_default()), stated.iter().filter(|(fact, _)| applies(fact, kind)));
        let query = facts.cloned().chain([("kind".into(), kind.to_string())]).collect();
        let expected = crate::routes::files::expected(query, &Default::default())?;
        let body = parts.content(part, &format!("a {kind} file"), max_file_bytes(kind));
        receipts.push((name, files::upload(caller.clone(), case, expected, body).await));
        next = parts.next().await?;
    }
    let body = html! {
        @for (name, received) in &receipts { (receipt(name, received)) }
        p { a.button href={ "/console/cases/" (case.to_string()) } { "Back to the case" } }
    };
    Ok(layout::page(Some(&caller), "What became of the files", body))
}

pub async fn erase(caller: Caller, Path((case, file)): Path<(Uuid, Uuid)>) -> Answer<Redirect> {
    erasure::file(&caller, case, file).await.map(|()| Redirect::to(&format!("/console/cases/{case}")))
}
