//! Choosing cases: for a page, a batch or a cohort.

use chrono::{DateTime, NaiveDate, Utc};
use immunofuse_domain::envelope::Identifier;
use immunofuse_domain::{canonical_cancer_type, checked_text};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::{Postgres, QueryBuilder};
use utoipa::{IntoParams, ToSchema};

use super::cases::ListedCase;
use super::page::{Page, Paging, and};
use crate::auth::Caller;
use crate::problem::Answer;
use crate::realm::Realm;

/// A case must meet every condition that is given.
#[derive(Default, Serialize, Deserialize, IntoParams, ToSchema)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct CaseFilter {
    /// The start of a `case_id` in any letter case, or the whole value of an identifier.
    pub q: Option<String>,
    pub case_id: Option<String>,
    /// As `SYSTEM|VALUE`.
    pub identifier: Option<String>,
    pub cancer_type: Option<String>,
    pub test_case: Option<bool>,
    pub has_outcome: Option<bool>,
    pub index_date_from: Option<NaiveDate>,
    /// That day included.
    pub index_date_to: Option<NaiveDate>,
    pub created_from: Option<DateTime<Utc>>,
    pub created_before: Option<DateTime<Utc>>,
}

impl CaseFilter {
    /// Goes on with a `SELECT` from `cases`.
    pub fn narrow(&self, realm: &Realm, select: QueryBuilder<Postgres>) -> Answer<QueryBuilder<Postgres>> {
        let text = |name: &str, given: &Option<String>| {
            given.as_deref().map(checked_text).transpose().map_err(|error| error.at(name))
        };
        let mut select = realm.narrow(select);
        if let Some(words) = text("q", &self.q)? {
            let start = format!("{}%", words.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_"));
            select.push(" AND (lower(case_id) LIKE lower(").push_bind(start);
            select.push(") OR identifiers <> '[]' AND identifiers @> ").push_bind(json!([{"value": words}])).push(")");
        }
        let identifier = self.identifier.as_deref().map(str::parse::<Identifier>).transpose()?;
        and(&mut select, "identifiers <> '[]' AND identifiers @> ", identifier.map(|one| json!([one])));
        and(&mut select, "case_id = ", text("case_id", &self.case_id)?);
        and(&mut select, "cancer_type = ", self.cancer_type.as_deref().map(canonical_cancer_type).transpose()?);
        and(&mut select, "test_case = ", self.test_case);
        and(&mut select, "(outcome IS NOT NULL) = ", self.has_outcome);
        and(&mut select, "index_date >= ", self.index_date_from);
        and(&mut select, "index_date <= ", self.index_date_to);
        and(&mut select, "created_at >= ", self.created_from);
        and(&mut select, "created_at < ", self.created_before);
        Ok(select)
    }
}

pub async fn page(caller: &Caller, filter: &CaseFilter, paging: &Paging) -> Answer<Page<ListedCase>> {
    let page: Page<ListedCase> =
        paging.fetch(caller, filter.narrow(caller, QueryBuilder::new("SELECT * FROM cases"))?).await?;
    caller.saw(page.items.iter().map(|case| case.id));
    Ok(page)
}
