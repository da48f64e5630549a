//! Which cases a patient's data belongs to. A second course of treatment is a second case, and takes the same data: its
//! dates choose what is baseline.

use axum::http::StatusCode;
use immunofuse_domain::envelope::{Identifier, Patient};
use serde_json::{Value, json};

use super::cases::ListedCase;
use crate::auth::Caller;
use crate::problem::{Answer, Problem};

pub const MISMATCH: &str = "patient mismatch";

pub fn mismatch(cause: &str) -> Problem {
    Problem::conflict(format!("{MISMATCH}: {cause}"))
}

/// In the order that they are locked in. There may be none.
pub async fn search(caller: &Caller, patient: &Patient) -> Answer<Vec<ListedCase>> {
    let each: Vec<Value> = patient.identifiers.iter().map(|identifier| json!([identifier])).collect();
    let query = caller.rows("SELECT * FROM cases WHERE tenant = $1 AND identifiers <> '[]' AND identifiers @> ANY($2)");
    let mut cases: Vec<ListedCase> = query.bind(each).persistent(false).fetch_all(caller.pool()).await?;
    cases.sort_by_key(|case| case.id);
    caller.saw(cases.iter().map(|case| case.id));
    if cases.iter().any(|case| patient.contradicts(&case.facts.identifiers)) {
        return Err(mismatch("one identifier matches a case, and another contradicts it"));
    }
    let is_common = |identifier: &Identifier| cases.iter().all(|case| case.facts.identifiers.contains(identifier));
    if !cases.is_empty() && !patient.identifiers.iter().any(is_common) {
        return Err(mismatch("the identifiers are those of different cases, which share none"));
    }
    Ok(cases)
}

/// At least one.
pub async fn cases_of(caller: &Caller, patient: &Patient) -> Answer<Vec<ListedCase>> {
    let refused = |cause| Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, cause));
    if patient.identifiers.is_empty() {
        return refused("the patient has no identifier");
    }
    if patient.identifiers.iter().all(|identifier| identifier.system.is_empty()) {
        return refused("the patient's id has no issuer; send an Identifier-System header");
    }
    let unknown = || Problem::new(StatusCode::NOT_FOUND, "no case has this patient's identifier; create one first");
    Some(search(caller, patient).await?).filter(|cases| !cases.is_empty()).ok_or_else(unknown)
}
