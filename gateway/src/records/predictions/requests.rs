//! Asking for a prediction: the case is frozen and the model's version pinned, with the job or the result.

use std::time::Duration;

use immunofuse_domain::{AsOf, Case, CaseFile, Error, Service};
use immunofuse_proto::ModelName;
use sqlx::types::Json;
use sqlx::{FromRow, Row};
use uuid::Uuid;

use super::{Scoring, StoredPrediction};
use crate::auth::{Caller, Claim, stamped};
use crate::fusion::unless_unavailable;
use crate::jobs::{Job, Kind};
use crate::limits::check_depth;
use crate::problem::{Answer, Problem};
use crate::records::cases::StoredCase;
use crate::records::models::Choice;
use crate::records::progress::Status;

/// A case with no files is scored in far less, unless fusion is busy or its model is not yet loaded.
const AT_ONCE: Duration = Duration::from_secs(1);

struct Request {
    case: Uuid,
    choice: Choice,
    snapshot: Case,
    reproduces: Option<Uuid>,
    /// What tells it from another request to the same path.
    body: String,
}

impl Request {
    /// Scores first and then writes once, since a job costs several times as much as such a score. Nothing is answered
    /// before it is durable. `None` leaves the request to the queue, which also says what is wrong with it.
    async fn answer_at_once(&self, caller: &Caller) -> Answer<Option<StoredPrediction>> {
        let Self { case, choice, snapshot, .. } = self;
        let Ok(scored) = caller.fusion().predict(choice.model.clone(), snapshot.clone(), AT_ONCE).await else {
            return Ok(None);
        };
        let insert = stamped!(
            r#"INSERT INTO predictions (tenant, id, "case", model, model_version, promotion, snapshot, status, result, created_at, finished_at)
               VALUES ($1, $6, $7, $8, $9, $10, $11, 'succeeded', $12::json, now(), now()) RETURNING id, "case", created_at"#
        );
        let (id, result) = (Uuid::new_v4(), serde_json::to_string(&scored).map_err(Error::internal)?);
        let insert = caller.stamp(insert, self.body.as_bytes()).bind(id).bind(case).bind(&scored.model);
        let insert = insert.bind(&scored.model_version).bind(choice.promotion).bind(Json(snapshot)).bind(result);
        Ok(caller.insert(insert).await?.map(|created_at| StoredPrediction {
            id,
            status: Status::Succeeded,
            case: *case,
            case_id: None,
            scoring: Scoring::Scored(scored.into()),
            error: None,
            superseded: false,
            reproduces: None,
            matches_original: None,
            batch: None,
            created_at,
            finished_at: Some(created_at),
            notice: "",
            snapshot: snapshot.clone(),
            original: None,
        }))
    }

    async fn enqueue(self, caller: &Caller) -> Answer<Uuid> {
        let Self { case, choice: Choice { model, promotion }, snapshot, reproduces, body } = self;
        let version = unless_unavailable(caller.fusion().card(model.clone()).await)?.map(|card| card.version);
        let (id, mut transaction) = match caller.claim(body.as_bytes(), Some(case)).await? {
            Claim::New(id, transaction) => (id, transaction),
            Claim::Repeat(earlier) => return Ok(earlier),
        };
        let waiting = caller.values("SELECT count(*) FROM predictions WHERE tenant = $1 AND finished_at IS NULL");
        check_depth("predictions", waiting.fetch_one(&mut *transaction).await?, caller.app.limits.queued_predictions)?;
        let insert =
            caller.query("INSERT INTO predictions VALUES ($1, $2, $3, $4, $5, $6, $7, $8)").bind(id).bind(case);
        let insert = insert.bind(model.name).bind(version.or(model.version)).bind(promotion).bind(Json(&snapshot));
        insert.bind(reproduces).execute(&mut *transaction).await?;
        let is_image = |file: &CaseFile| matches!(file.kind.service(), Some(Service::Radiology | Service::Pathology));
        let kind = if snapshot.files.iter().any(is_image) { Kind::PredictImages } else { Kind::Predict };
        Job::new(kind, id).enqueue(caller, &mut *transaction).await?;
        caller.commit(transaction, id).await.map(|()| id)
    }
}

/// Of the case as it stands. The answer is as it stands once it has finished, or `patience` has run out.
pub async fn create(
    caller: &Caller,
    case: Uuid,
    model: ModelName,
    as_of: Option<AsOf>,
    patience: Duration,
) -> Answer<StoredPrediction> {
    let query = caller.query(
        "SELECT cases_with_files.*, promotion, version FROM cases_with_files
         LEFT JOIN (SELECT promotion, version FROM serving WHERE tenant = $1 AND model = $3) AS serving ON true
         WHERE tenant = $1 AND id = $2",
    );
    let row = query
        .bind(case)
        .bind(&model.name)
        .fetch_optional(caller.pool())
        .await?
        .ok_or_else(|| Problem::not_found("case"))?;
    caller.saw([case]);
    let (stored, body) =
        (StoredCase::from_row(&row)?, serde_json::json!([model.name, model.version, as_of]).to_string());
    let choice = Choice::of(model, row.try_get::<Option<_>, _>("promotion")?.zip(row.try_get("version")?));
    let request = Request { case, choice, snapshot: Case { as_of, ..stored.inputs() }, reproduces: None, body };
    if stored.files.is_empty()
        && !patience.is_zero()
        && let Some(prediction) = request.answer_at_once(caller).await?
    {
        return Ok(prediction.beside(&stored));
    }
    Ok(super::get(caller, request.enqueue(caller).await?, patience).await?.0)
}

/// Runs a prediction again, on its own inputs and by its own version.
pub async fn reproduce(caller: &Caller, id: Uuid, patience: Duration) -> Answer<StoredPrediction> {
    let (original, case) = super::get(caller, id, Duration::ZERO).await?;
    let Some(scored) = original.scored() else {
        return Err(Problem::conflict("only a prediction that succeeded can be reproduced"));
    };
    let is_erased = |file: &&CaseFile| case.files.iter().all(|kept| kept.id.to_string() != file.name);
    if let Some(file) = original.snapshot.files.iter().find(is_erased) {
        return Err(Problem::conflict(format!("the prediction's {file} has been erased")));
    }
    let choice =
        Choice::of(ModelName { name: scored.model.clone(), version: Some(scored.model_version.clone()) }, None);
    let request =
        Request { case: original.case, choice, snapshot: original.snapshot, reproduces: Some(id), body: String::new() };
    Ok(super::get(caller, request.enqueue(caller).await?, patience).await?.0)
}
