use std::collections::BTreeSet;

use axum::Json;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use immunofuse_domain::envelope::Identifier;
use immunofuse_domain::{
    Clinical, Error, Recorded, Reported, Result, Value, canonical_cancer_type, checked_text, refuse, table,
};
use serde::Deserialize;
use serde_json::{Map, Value as Raw};
use utoipa::ToSchema;
use uuid::Uuid;

use super::extract::{JsonBody, Listing, header_text};
use crate::auth::Caller;
use crate::problem::{Answer, Problem};
use crate::records::cases::{self, CaseFacts, ListedCase, StoredCase};
use crate::records::erasure;
use crate::records::page::{Page, Paging};
use crate::records::search::{self, CaseFilter};

const MOST_IDENTIFIERS: usize = 20;

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCase {
    /// Your own name for this course of treatment. No two cases may share one.
    pub case_id: Option<String>,
    /// The patient's. FHIR, HL7 v2, DICOMweb and CDS Hooks find the case by them.
    pub identifiers: Option<Vec<Identifier>>,
    #[schema(example = "NSCLC")]
    pub cancer_type: Option<String>,
    /// The day of the first dose.
    #[schema(example = "2024-03-18")]
    pub index_date: Option<String>,
    /// Lets a model trained on synthetic data score the case.
    pub test_case: Option<bool>,
    /// Facts by their cohort column names: numbers, text, true or false, or null for missing.
    #[schema(value_type = Option<Object>, example = json!({"pdl1_tps": 60, "tmb": 9.7}))]
    pub clinical: Option<Map<String, Raw>>,
    pub outcome: Option<Reported>,
}

fn read_clinical(facts: Map<String, Raw>) -> Result<Clinical> {
    let mut clinical = Clinical::default();
    for (name, raw) in facts {
        // As an unused fact, a cancer type would leave the case scored as if it had none.
        if ["cancer_type", "index_date", "test_case"].contains(&Clinical::canonical_name(&name).as_str()) {
            refuse!("{name} belongs beside `clinical`, not inside it");
        }
        if Recorded::COLUMNS.contains(&Clinical::canonical_name(&name).as_str()) {
            refuse!("{name} belongs in `outcome`, where no model can read it");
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

impl NewCase {
    pub fn checked(self) -> Result<CaseFacts> {
        let identifiers =
            self.identifiers.iter().flatten().map(Identifier::checked).collect::<Result<BTreeSet<_>>>()?;
        if identifiers.len() > MOST_IDENTIFIERS {
            refuse!("a case may have at most {MOST_IDENTIFIERS} identifiers");
        }
        let index_date =
            self.index_date.as_deref().map(table::parse_time).transpose().map_err(|error| error.at("index_date"))?;
        self.outcome.as_ref().map(Reported::recorded).transpose().map_err(|error| error.at("outcome"))?;
        Ok(CaseFacts {
            case_id: self.case_id.as_deref().map(checked_text).transpose().map_err(|error| error.at("case_id"))?,
            identifiers: identifiers.into_iter().collect(),
            cancer_type: self.cancer_type.as_deref().map(canonical_cancer_type).transpose()?,
            index_date: index_date.map(|time| time.date()),
            test_case: self.test_case.unwrap_or_default(),
            clinical: read_clinical(self.clinical.unwrap_or_default())?,
            outcome: self.outcome.filter(|outcome| *outcome != Reported::default()),
        })
    }
}

/// By RFC 7396, and then with every check of a new case.
pub fn patched(facts: &CaseFacts, mut patch: Map<String, Raw>) -> Result<CaseFacts> {
    if let Some(Raw::Object(clinical)) = patch.get_mut("clinical") {
        let given = std::mem::take(clinical);
        for (name, value) in given {
            if clinical.insert(Clinical::canonical_name(&name), value).is_some() {
                refuse!("{name} is given twice");
            }
        }
    }
    let mut merged = serde_json::json!(facts);
    // A null would otherwise remove what is not there, and a mistyped name go unnoticed.
    if let Some(unknown) = patch.keys().find(|name| merged.get(name).is_none()) {
        refuse!("unknown field `{unknown}`");
    }
    json_patch::merge(&mut merged, &patch.into());
    NewCase::deserialize(merged).map_err(Error::invalid)?.checked()
}

fn etag(case: &StoredCase) -> String {
    format!("\"{}\"", case.listed.revision)
}

fn tagged(case: StoredCase) -> impl IntoResponse {
    ([(header::ETAG, etag(&case))], Json(case))
}

/// Create a case.
#[utoipa::path(post, path = "/v1/cases", tag = "cases", security(("bearer" = ["write"])), request_body = Option<NewCase>,
    responses((status = CREATED, description = "The case, with the server's id.", body = StoredCase)))]
pub async fn create_case(caller: Caller, JsonBody(new): JsonBody<NewCase>) -> Answer<Response> {
    let case = cases::create(&caller, new.checked()?).await?;
    Ok((StatusCode::CREATED, [(header::LOCATION, format!("/v1/cases/{}", case.listed.id))], tagged(case))
        .into_response())
}

/// Search the cases.
#[utoipa::path(get, path = "/v1/cases", tag = "cases", security(("bearer" = ["read"])), params(CaseFilter, Paging),
    responses((status = OK, description = "Newest first.", body = Page<ListedCase>)))]
pub async fn list_cases(
    caller: Caller,
    Listing(paging, filter): Listing<CaseFilter>,
) -> Answer<Json<Page<ListedCase>>> {
    search::page(&caller, &filter, &paging).await.map(Json)
}

/// Read a case, with its files and its ETag.
#[utoipa::path(get, path = "/v1/cases/{id}", tag = "cases", security(("bearer" = ["read"])), params(("id" = Uuid, Path)),
    responses((status = OK, description = "The case.", body = StoredCase)))]
pub async fn get_case(caller: Caller, Path(id): Path<Uuid>) -> Answer<impl IntoResponse> {
    cases::get(&caller, id).await.map(tagged)
}

/// Edit a case, or record its outcome. The body is a JSON merge patch: null removes, and what is left out stays.
#[utoipa::path(patch, path = "/v1/cases/{id}", tag = "cases", security(("bearer" = ["write", "read"])), request_body = Option<NewCase>,
    params(("id" = Uuid, Path), ("If-Match" = String, Header, description = "The ETag that the edit is based on.", example = "\"1\"")),
    responses((status = OK, description = "The case, with its new ETag.", body = StoredCase)))]
pub async fn edit_case(
    caller: Caller,
    Path(id): Path<Uuid>,
    headers: HeaderMap,
    JsonBody(patch): JsonBody<Map<String, Raw>>,
) -> Answer<impl IntoResponse> {
    let case = cases::get(&caller, id).await?;
    let unconditional = || Problem::new(StatusCode::PRECONDITION_REQUIRED, "send the case's ETag as If-Match");
    let mut tags = header_text(&headers, "if-match").ok_or_else(unconditional)?.split(',').map(str::trim);
    if !tags.any(|tag| tag == "*" || tag == etag(&case)) {
        return Err(cases::edited_meanwhile());
    }
    let facts = patched(&case.listed.facts, patch)?;
    cases::edit(&caller, case, facts).await.map(tagged)
}

/// Erase a case and all that was made from it, and the rows of batches and cohorts that have its `case_id`.
#[utoipa::path(delete, path = "/v1/cases/{id}", tag = "cases", security(("bearer" = ["erase"])), params(("id" = Uuid, Path)),
    responses((status = NO_CONTENT, description = "Erased.")))]
pub async fn erase_case(caller: Caller, Path(id): Path<Uuid>) -> Answer<StatusCode> {
    erasure::case(&caller, id).await.map(|()| StatusCode::NO_CONTENT)
}
