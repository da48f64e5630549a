use std::time::Duration;

use axum::Form;
use axum::extract::Path;
use axum::response::{Redirect, Response};
use maud::html;
use serde::Deserialize;
use uuid::Uuid;

use super::layout;
use crate::auth::Caller;
use crate::problem::Answer;
use crate::records::models;
use crate::records::predictions::{self, Scoring, requests};

/// Most predictions are done by then, and go straight to their report.
const PATIENCE: Duration = Duration::from_millis(700);

#[derive(Default, Deserialize)]
pub struct Asked {
    model: Option<String>,
    as_of: Option<String>,
}

pub async fn create(caller: Caller, Path(case): Path<Uuid>, Form(asked): Form<Asked>) -> Answer<Redirect> {
    let as_of = asked.as_of.filter(|text| !text.is_empty()).map(|text| text.parse()).transpose()?;
    let prediction = requests::create(&caller, case, models::wanted(asked.model.as_deref())?, as_of, PATIENCE).await?;
    Ok(Redirect::to(&format!("/console/predictions/{}", prediction.id)))
}

pub async fn show(caller: Caller, Path(id): Path<Uuid>) -> Answer<Response> {
    let ((prediction, case), path) =
        (predictions::get(&caller, id, Duration::ZERO).await?, format!("/console/predictions/{id}"));
    let back = html! { a href={ "/console/cases/" (case.listed.id.to_string()) } { "The case, and its history" } };
    let body = html! {
        @match (&prediction.scoring, &prediction.error) {
            (Scoring::Scored(_), _) => {
                p.links { (back) a href={ (path) "/report" } { "Open the report alone, to print or save" } }
                (layout::framed("The report", &format!("{path}/report")))
            }
            (_, Some(error)) => { (layout::alert(&format!("{} gave no score: {}", prediction.model().0, error.detail))) p { (back) } }
            (Scoring::Unscored(it), None) => {
                (layout::waiting(&format!("{path}/events"), prediction.status, it.waiting_for.as_deref(), None))
                p { (back) }
            }
        }
    };
    Ok(layout::page(Some(&caller), &format!("Prediction: {}", case.listed.name()), body))
}
