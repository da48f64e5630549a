//! CDS Hooks: a `patient-view` service for each model, which shows stored scores and computes none.

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use immunofuse_domain::envelope::{Identifier, Patient};
use immunofuse_domain::{Error, ModelCard, RESEARCH_NOTICE};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::markdown::markdown;
use crate::auth::Caller;
use crate::problem::{Answer, Problem};
use crate::records::cases::CaseFacts;
use crate::records::models;
use crate::records::predictions::{self, Latest};
use crate::routes::extract::JsonBody;
use immunofuse_domain::wording::{headline, percent};

const HOOK: &str = "patient-view";
const MAX_SUMMARY_CHARS: usize = 139;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HookContext {
    patient_id: String,
}

#[derive(Deserialize, ToSchema)]
pub struct HookCall {
    #[schema(example = "patient-view")]
    hook: String,
    context: HookContext,
    /// `patient` is the Patient. We never call the client's FHIR server.
    #[schema(value_type = Option<Object>)]
    prefetch: Option<Map<String, Value>>,
}

#[derive(Serialize, ToSchema)]
pub struct Card {
    /// The prediction's id.
    uuid: Uuid,
    summary: String,
    /// In Markdown.
    detail: String,
    indicator: &'static str,
    #[schema(value_type = Object)]
    source: Value,
}

#[derive(Serialize, ToSchema)]
pub struct Cards {
    cards: Vec<Card>,
}

/// A score that no longer holds is not shown at all.
fn card(facts: &CaseFacts, latest: &Latest) -> Card {
    let (prediction, scored) = (&latest.prediction, latest.current());
    let warnings = || scored.iter().flat_map(|scored| &scored.warnings);
    let is_doubtful = warnings().any(|warning| warning.seriousness().is_some());
    let summary = match scored {
        Some(scored) if warnings().any(|warning| warning.code == "driver") => {
            format!("Targetable driver, read the warnings. Immunotherapy: {}", headline(scored))
        }
        Some(scored) => {
            format!("Immunotherapy: {}{}", headline(scored), if is_doubtful { ", with warnings" } else { "" })
        }
        None if prediction.superseded => {
            "The immunotherapy score is out of date: the patient's data have changed".into()
        }
        None if !latest.is_serving => "The immunotherapy score is out of date: the model has been replaced".into(),
        None => "No immunotherapy score could be computed".into(),
    };
    let mut lines = Vec::from_iter(prediction.error.iter().map(|error| error.detail.clone()));
    if let Some(scored) = scored {
        lines.extend(scored.warnings.iter().map(|warning| format!("Warning, {}", warning.message)));
        lines.extend(scored.base_rate.map(|rate| format!("Among the model's patients the rate was {}", percent(rate))));
        lines.push(format!("The outcome is {}", scored.outcome));
    }
    lines.extend(facts.index_date.map(|date| format!("For the course that starts on {date}")));
    let (name, version) = prediction.model();
    lines.push(format!("Computed on {} by {name} {}", prediction.created_at.date_naive(), version.unwrap_or_default()));
    Card {
        uuid: prediction.id,
        summary: if facts.test_case { "TEST CASE. " } else { "" }
            .chars()
            .chain(summary.chars())
            .take(MAX_SUMMARY_CHARS)
            .collect(),
        detail: lines.iter().map(|line| format!("- {}\n", markdown(line))).collect::<String>() + "\n" + RESEARCH_NOTICE,
        indicator: if is_doubtful || scored.is_none() { "warning" } else { "info" },
        source: json!({"label": "immunofuse, for research use"}),
    }
}

/// List the services: one for each model.
#[utoipa::path(get, path = "/cds-services", tag = "cds-hooks", security(("bearer" = ["read"])),
    responses((status = OK, description = "Under `services`.", body = Object)))]
pub async fn discover_services(caller: Caller) -> Answer<Json<Value>> {
    let service = |card: &ModelCard| {
        json!({
            "hook": HOOK,
            "id": card.name,
            "title": format!("immunofuse {}", card.name),
            "description": format!("The patient's stored score for {}. {RESEARCH_NOTICE}", card.outcome),
            "prefetch": {"patient": "Patient/{{context.patientId}}"},
        })
    };
    Ok(Json(json!({"services": Value::from_iter(models::serving(&caller).await?.iter().map(service))})))
}

/// Get a card for the patient's latest course of treatment, if this model has scored it.
#[utoipa::path(post, path = "/cds-services/{model}", tag = "cds-hooks", security(("bearer" = ["read"])), params(("model" = String, Path, example = "nsclc")),
    request_body = HookCall, responses((status = OK, description = "One card or none.", body = Cards)))]
pub async fn call_service(
    caller: Caller,
    Path(model): Path<String>,
    JsonBody(call): JsonBody<HookCall>,
) -> Answer<Json<Cards>> {
    let patient = call.prefetch.as_ref().and_then(|all| all.get("patient")).unwrap_or_default();
    if call.hook != HOOK {
        return Err(Error::invalid(format!("this service is for the hook {HOOK}")).into());
    }
    if patient["resourceType"] != "Patient" || patient["id"] != call.context.patient_id.trim_start_matches("Patient/") {
        return Err(Problem::new(
            StatusCode::PRECONDITION_FAILED,
            "prefetch.patient must be the Patient of context.patientId",
        ));
    }
    let identifier =
        |it: &Value| Some(Identifier { system: it["system"].as_str()?.into(), value: it["value"].as_str()?.into() });
    let listed = patient["identifier"].as_array().into_iter().flatten().filter(|it| it["use"] != "old");
    let cases =
        predictions::latest(&caller, &Patient { identifiers: listed.filter_map(identifier).take(100).collect() })
            .await?;
    let cards = cases.iter().take(1).flat_map(|(case, each)| {
        each.iter().filter(|latest| latest.prediction.model().0 == model).map(|latest| card(&case.listed.facts, latest))
    });
    Ok(Json(Cards { cards: cards.collect() }))
}
