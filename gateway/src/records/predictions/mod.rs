//! Predictions as clients read them.

pub mod requests;
pub mod runs;

use std::time::Duration;

use axum::body::Bytes;
use chrono::{DateTime, Utc};
use immunofuse_domain::envelope::Patient;
use immunofuse_domain::{Case, Prediction, RESEARCH_NOTICE};
use immunofuse_proto::{ReportRequest, decoded};
use serde::{Deserialize, Serialize};
use sqlx::{FromRow, QueryBuilder};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use super::cases::{self, StoredCase};
use super::page::{Page, Paging, and};
use super::patients;
use super::progress::{Status, when_finished};
use crate::auth::Caller;
use crate::problem::{Answer, Problem};

/// Each prediction, with the result of any that it reproduces.
macro_rules! select {
    ($($rest:literal)?) => {
        concat!(
            "SELECT *, (SELECT result FROM predictions AS it WHERE (it.tenant, it.id) = (predictions.tenant, predictions.reproduces))
             AS original FROM predictions ",
            $($rest)?
        )
    };
}

#[derive(Serialize, FromRow, ToSchema)]
pub struct Unscored {
    pub model: String,
    pub model_version: Option<String>,
    /// Always null.
    #[sqlx(skip)]
    response_probability: Option<f64>,
    /// Why a queued prediction cannot run yet.
    #[schema(required)]
    pub waiting_for: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum Scoring {
    Scored(Box<Prediction>),
    Unscored(Unscored),
}

impl FromRow<'_, sqlx::postgres::PgRow> for Scoring {
    fn from_row(row: &sqlx::postgres::PgRow) -> sqlx::Result<Self> {
        match sqlx::Row::try_get::<Option<&[u8]>, _>(row, "result")?.map(decoded) {
            Some(prediction) => prediction.map(Box::new).map(Self::Scored).map_err(sqlx::Error::decode),
            None => Unscored::from_row(row).map(Self::Unscored),
        }
    }
}

#[derive(Serialize, FromRow, ToSchema)]
pub struct StoredPrediction {
    pub id: Uuid,
    pub status: Status,
    /// The server's id of the case.
    pub case: Uuid,
    #[sqlx(skip)]
    case_id: Option<String>,
    #[sqlx(flatten)]
    #[serde(flatten)]
    pub scoring: Scoring,
    /// Why it failed.
    #[sqlx(json(nullable))]
    pub error: Option<Problem>,
    /// Whether the case's facts, its files or their site map have changed since.
    #[sqlx(skip)]
    pub superseded: bool,
    /// The prediction that this one ran again, and once it has finished, whether its result is the very same.
    reproduces: Option<Uuid>,
    #[sqlx(skip)]
    matches_original: Option<bool>,
    batch: Option<Uuid>,
    pub created_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
    #[sqlx(skip)]
    notice: &'static str,
    #[serde(skip)]
    #[sqlx(json)]
    pub snapshot: Case,
    #[serde(skip)]
    original: Option<Vec<u8>>,
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct HistoryFilter {
    model: Option<String>,
    #[param(inline)]
    status: Option<Status>,
}

/// A case's newest finished prediction by one model, from the version that serves if it has one.
#[derive(FromRow)]
pub struct Latest {
    #[sqlx(flatten)]
    pub prediction: StoredPrediction,
    pub is_serving: bool,
}

impl Latest {
    /// Its score, if that still holds.
    pub fn current(&self) -> Option<&Prediction> {
        self.prediction.scored().filter(|_| self.is_serving && !self.prediction.superseded)
    }
}

pub fn link_pictures(scored: &mut Prediction, case: Uuid) {
    let of_chest = scored.chest.iter_mut().flat_map(|chest| &mut chest.attention_map);
    for name in scored.slides.iter_mut().flat_map(|slide| slide.pictures.values_mut()).chain(of_chest) {
        *name = format!("/v1/cases/{case}/pictures/{name}");
    }
}

impl StoredPrediction {
    pub fn scored(&self) -> Option<&Prediction> {
        if let Scoring::Scored(scored) = &self.scoring { Some(scored) } else { None }
    }

    pub fn model(&self) -> (&str, Option<&str>) {
        match &self.scoring {
            Scoring::Scored(scored) => (&scored.model, Some(&scored.model_version)),
            Scoring::Unscored(it) => (&it.model, it.model_version.as_deref()),
        }
    }

    /// Fills in what depends on how its case stands now.
    fn beside(mut self, case: &StoredCase) -> Self {
        let is_judged = self.reproduces.is_some() && self.status.is_finished();
        self.matches_original =
            is_judged.then(|| self.scored() == self.original.as_deref().and_then(|it| decoded(it).ok()).as_ref());
        if let Scoring::Scored(scored) = &mut self.scoring {
            link_pictures(scored, self.case);
        }
        let superseded = Case { as_of: self.snapshot.as_of, ..case.inputs() } != self.snapshot;
        Self { case_id: case.listed.facts.case_id.clone(), superseded, notice: RESEARCH_NOTICE, ..self }
    }
}

async fn read(caller: &Caller, id: Uuid) -> Answer<StoredPrediction> {
    let query = caller.rows(select!("WHERE tenant = $1 AND id = $2")).bind(id);
    query.fetch_optional(caller.pool()).await?.ok_or_else(|| Problem::not_found("prediction"))
}

pub async fn get(caller: &Caller, id: Uuid, patience: Duration) -> Answer<(StoredPrediction, StoredCase)> {
    let prediction = when_finished(caller, id, patience, || read(caller, id), |it| it.status.is_finished()).await?;
    let case = cases::get(caller, prediction.case).await?;
    Ok((prediction.beside(&case), case))
}

pub async fn history(
    caller: &Caller,
    case: &StoredCase,
    filter: HistoryFilter,
    paging: &Paging,
) -> Answer<Page<StoredPrediction>> {
    let mut select = caller.narrow(QueryBuilder::new(select!()));
    and(&mut select, r#""case" = "#, Some(case.listed.id));
    and(&mut select, "model = ", filter.model);
    and(&mut select, "status = ", filter.status);
    let page: Page<StoredPrediction> = paging.fetch(caller, select).await?;
    Ok(Page { items: page.items.into_iter().map(|it| it.beside(case)).collect(), ..page })
}

/// For each of a patient's cases, the latest course first. One that asked for a version or a past date is a study of
/// the case, and not its score.
pub async fn latest(caller: &Caller, patient: &Patient) -> Answer<Vec<(StoredCase, Vec<Latest>)>> {
    let ids = Vec::from_iter(patients::search(caller, patient).await?.iter().map(|case| case.id));
    let (mut cases, mut found) = (cases::among(caller, &ids).await?, Vec::new());
    cases.sort_by_key(|case| {
        std::cmp::Reverse((case.listed.facts.index_date.unwrap_or(chrono::NaiveDate::MAX), case.listed.created_at))
    });
    for case in cases {
        let query = caller.rows(
            r#"SELECT DISTINCT ON (model) predictions.*, NULL::bytea AS original,
                   predictions.promotion = coalesce(serving.promotion, 0) AS is_serving
               FROM predictions LEFT JOIN serving USING (tenant, model)
               WHERE tenant = $1 AND "case" = $2 AND finished_at IS NOT NULL AND predictions.promotion IS NOT NULL
                   AND coalesce(snapshot ->> 'as_of', 'latest') = 'latest'
               ORDER BY model, is_serving DESC, created_at DESC"#,
        );
        let each: Vec<Latest> = query.bind(case.listed.id).fetch_all(caller.pool()).await?;
        let each = each.into_iter().map(|it| Latest { prediction: it.prediction.beside(&case), ..it }).collect();
        found.push((case, each));
    }
    Ok(found)
}

pub async fn report(caller: &Caller, id: Uuid) -> Answer<String> {
    // As it was stored, since fusion finds its pictures by their own names.
    let prediction = read(caller, id).await?;
    let (case, scored) = (cases::get(caller, prediction.case).await?, prediction.scored().cloned());
    let scored = scored.ok_or_else(|| Problem::conflict("only a prediction that has succeeded has a report"))?;
    let StoredPrediction { snapshot, created_at, superseded, .. } = prediction.beside(&case);
    let (case_id, computed_on) = (case.listed.name(), created_at.date_naive().to_epoch_days());
    let request = ReportRequest {
        case: Some(snapshot.into()),
        prediction: Some(scored.into()),
        case_id,
        computed_on,
        superseded,
    };
    Ok(caller.fusion().report(request).await?)
}

/// Nothing else that was computed from the case has such a name.
pub async fn picture(caller: &Caller, case: Uuid, name: &str) -> Answer<Bytes> {
    cases::get(caller, case).await?;
    let is_picture =
        name.strip_suffix(".png").is_some_and(|stem| stem.len() <= 64 && stem.chars().all(|c| c.is_ascii_hexdigit()));
    let stored = if is_picture { caller.store().get_computed(case, name).await? } else { None };
    stored.ok_or_else(|| Problem::not_found("picture"))
}
