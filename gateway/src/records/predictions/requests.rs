//! Asking for a prediction: the case is frozen and the model's version pinned, with the job or the result.

use std::time::Duration;

use immunofuse_domain::{AsOf, Case, CaseFile, Service};
use immunofuse_proto::{ModelName, encoded};
use immunofuse_runtime::Tenant;
use sqlx::types::Json;
use sqlx::{FromRow, Row};
use uuid::Uuid;

use super::{Scoring, StoredPrediction};
use crate::auth::{Caller, Claim, Stamp, stamped};
use crate::fusion::unless_unavailable;
use crate::jobs::{Job, Kind};
use crate::limits::check_depth;
use crate::postgres::convoy::{Passenger, Statement, column};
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

/// A case, with the promotion that serves a model's name.
pub struct Lookup(Tenant, Uuid, String);

impl Passenger for Lookup {
    fn statement(all: &[Self]) -> Statement {
        let select = sqlx::query(
            "SELECT place, cases_with_files.*, promotion, version
             FROM unnest($1, $2, $3) WITH ORDINALITY AS given (tenant, id, model, place) JOIN cases_with_files USING (tenant, id)
             LEFT JOIN LATERAL (SELECT * FROM serving WHERE tenant = given.tenant AND model = given.model OFFSET 0) AS serving ON true",
        );
        select.bind(column(all, |it| it.0.name())).bind(column(all, |it| it.1)).bind(column(all, |it| it.2.as_str()))
    }
}

/// A prediction that has already succeeded.
pub struct NewScore {
    stamp: Stamp,
    choice: Choice,
    version: String,
    snapshot: Case,
    result: Vec<u8>,
}

impl Passenger for NewScore {
    fn statement(all: &[Self]) -> Statement {
        let insert = stamped!(
            "$8, $9, $10, $11, $12",
            "model, version, promotion, snapshot, result",
            r#"INSERT INTO predictions (tenant, id, "case", model, model_version, promotion, snapshot, result, status, created_at, finished_at)
               SELECT tenant, id, "case", model, version, promotion, snapshot, result, 'succeeded', now(), now() FROM given"#
        );
        Stamp::bind(insert, &column(all, |it| &it.stamp))
            .bind(column(all, |it| it.choice.model.name.as_str()))
            .bind(column(all, |it| it.version.as_str()))
            .bind(column(all, |it| it.choice.promotion))
            .bind(column(all, |it| Json(&it.snapshot)))
            .bind(column(all, |it| &it.result[..]))
    }
}

impl Request {
    /// Scores first and then writes once, since a job costs several times as much as such a score. Nothing is answered
    /// before it is durable. `None` leaves the request to the queue, which also says what is wrong with it.
    async fn answer_at_once(&self, caller: &Caller) -> Answer<Option<StoredPrediction>> {
        let Self { case, choice, snapshot, .. } = self;
        let Ok(scored) = caller.fusion().predict(choice.model.clone(), snapshot.clone(), AT_ONCE).await else {
            return Ok(None);
        };
        let (id, result) = (Uuid::new_v4(), encoded(scored.clone()));
        let (stamp, version) = (caller.stamp(id, *case, self.body.as_bytes()), scored.model_version.clone());
        let row = NewScore { stamp, choice: choice.clone(), version, snapshot: snapshot.clone(), result };
        Ok(caller.insert(&caller.app.convoys.scores, row).await?.map(|created_at| StoredPrediction {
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
    let row = caller.app.convoys.lookups.join(Lookup(caller.tenant.clone(), case, model.name.clone())).await?;
    let row = row.ok_or_else(|| Problem::not_found("case"))?;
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
