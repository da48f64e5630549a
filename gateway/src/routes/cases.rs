use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use immunofuse_domain::{Case, Clinical, Result, Value, canonical_cancer_type, checked_text, refuse, table};
use serde::Deserialize;
use serde_json::{Map, Value as Raw};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{JsonBody, located};
use crate::App;
use crate::idempotency::Idempotency;
use crate::problem::Answer;
use crate::records::cases::{self, StoredCase};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCase {
    /// Your own identifier. No two cases may share one.
    case_id: Option<String>,
    #[schema(example = "NSCLC")]
    cancer_type: Option<String>,
    /// The day of the first dose.
    #[schema(format = Date)]
    index_date: Option<String>,
    /// Lets a model trained on synthetic data score the case.
    test_case: Option<bool>,
    /// Facts by their cohort column names: numbers, text, true or false, or null for missing.
    #[schema(value_type = Option<Object>, example = json!({"pdl1_tps": 60, "tmb": 9.7}))]
    clinical: Option<Map<String, Raw>>,
}

fn read_clinical(facts: Map<String, Raw>) -> Result<Clinical> {
    let mut clinical = Clinical::default();
    for (name, raw) in facts {
        // As an unused fact, a cancer type would leave the case scored as if it had none.
        if ["cancer_type", "index_date", "test_case"].contains(&Clinical::canonical_name(&name).as_str()) {
            refuse!("{name} belongs beside `clinical`, not inside it");
        }
        let value = match raw {
            Raw::Null => continue,
            Raw::Bool(flag) => Value::Text(flag.to_string()),
            Raw::String(text) => Value::Text(text),
            Raw::Number(number) if let Some(number) = number.as_f64() => Value::Number(number),
            _ => refuse!("{name}: a fact is a number, text, true, false or null"),
        };
        clinical.insert(&name, value)?;
    }
    Ok(clinical)
}

/// Create a case.
#[utoipa::path(post, path = "/v1/cases", tag = "cases", request_body = NewCase,
    responses((status = CREATED, description = "The case, with the server's id.", body = StoredCase)))]
pub async fn create_case(
    State(app): State<App>,
    idempotency: Idempotency,
    JsonBody(new): JsonBody<NewCase>,
) -> Answer<Response> {
    let case_id = new.case_id.as_deref().map(checked_text).transpose().map_err(|error| error.at("case_id"))?;
    let index_date =
        new.index_date.as_deref().map(table::parse_time).transpose().map_err(|error| error.at("index_date"))?;
    let case = Case {
        cancer_type: new.cancer_type.as_deref().map(canonical_cancer_type).transpose()?,
        index_date: index_date.map(|time| time.date()),
        test_case: new.test_case.unwrap_or_default(),
        clinical: read_clinical(new.clinical.unwrap_or_default())?,
        ..Case::default()
    };
    let stored = cases::create(&app, case_id, case, &idempotency).await?;
    Ok(located(StatusCode::CREATED, format!("/v1/cases/{}", stored.id), stored))
}

/// Read a case, with its files and the ids of its predictions.
#[utoipa::path(get, path = "/v1/cases/{id}", tag = "cases", params(("id" = Uuid, Path)),
    responses((status = OK, description = "The case.", body = StoredCase)))]
pub async fn get_case(State(app): State<App>, Path(id): Path<Uuid>) -> Answer<Json<StoredCase>> {
    cases::get(&mut *app.pool.acquire().await?, id).await.map(Json)
}

/// Erase a case with its files, cached features and predictions.
#[utoipa::path(delete, path = "/v1/cases/{id}", tag = "cases", params(("id" = Uuid, Path)),
    responses((status = NO_CONTENT, description = "Erased.")))]
pub async fn erase_case(State(app): State<App>, Path(id): Path<Uuid>) -> Answer<StatusCode> {
    cases::erase(&app, id).await.map(|()| StatusCode::NO_CONTENT)
}
