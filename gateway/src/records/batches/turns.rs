//! A batch's next rows, and their results.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use immunofuse_domain::{Case, Error, ModelCard};
use immunofuse_proto::scores::Score;
use immunofuse_proto::{self as proto};
use prost::Message;
use serde_json::json;
use sqlx::types::Json;
use sqlx::{FromRow, PgConnection};
use uuid::Uuid;

use crate::problem::{Answer, Problem};
use crate::realm::Realm;
use crate::records::cases;
use crate::records::progress::Status;

/// A turn ends at whichever comes first. Each keeps it to moments, and a few megabytes.
const ROWS: i64 = 1_000;
const CASES_WITH_FILES: i64 = 8;
const INPUT_BYTES: i64 = 4 << 20;

#[derive(FromRow)]
pub struct Running {
    id: Uuid,
    pub card: Json<ModelCard>,
    promotion: Option<i64>,
    as_of: Option<String>,
    settled_line: i32,
    pub progressed_at: DateTime<Utc>,
}

#[derive(FromRow)]
pub struct Row {
    line: i32,
    case: Option<Uuid>,
    input: Option<Vec<u8>>,
    /// Of a stored case, as it stands at its turn.
    #[sqlx(skip)]
    snapshot: Option<Case>,
}

pub struct Turn {
    pub batch: Running,
    pub rows: Vec<Row>,
}

impl Turn {
    /// `None` if the batch has finished or been erased.
    pub async fn next(realm: &Realm, id: Uuid) -> Answer<Option<Self>> {
        let begin =
            "UPDATE batches SET status = 'running' WHERE tenant = $1 AND id = $2 AND finished_at IS NULL RETURNING *";
        let Some(batch): Option<Running> = realm.rows(begin).bind(id).fetch_optional(realm.pool()).await? else {
            return Ok(None);
        };
        let next = realm.rows(
            r#"SELECT line, "case", input FROM (
                   SELECT *, sum(has_files::int) OVER before AS filed, sum(length(input)) OVER before AS bytes FROM (
                       SELECT line, "case", input, "case" IS NOT NULL AND EXISTS (
                           SELECT FROM files WHERE tenant = $1 AND files."case" = batch_rows."case" OFFSET 0
                       ) AS has_files
                       FROM batch_rows WHERE tenant = $1 AND batch = $2 AND line > $3 AND error IS NULL ORDER BY line LIMIT $4
                   ) AS next WINDOW before AS (ORDER BY line ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
               ) AS counted WHERE coalesce(filed, 0) < $5 AND coalesce(bytes, 0) < $6 ORDER BY line"#,
        );
        let next = next.bind(id).bind(batch.settled_line).bind(ROWS);
        let mut rows: Vec<Row> = next.bind(CASES_WITH_FILES).bind(INPUT_BYTES).fetch_all(realm.by_key()).await?;
        let stored = cases::among(realm, &Vec::from_iter(rows.iter().filter_map(|row| row.case))).await?;
        let stored: HashMap<_, _> = stored.iter().map(|case| (case.listed.id, case)).collect();
        let as_of = batch.as_of.as_deref().map(str::parse).transpose()?;
        for row in &mut rows {
            row.snapshot = row.case.and_then(|case| stored.get(&case)).map(|case| Case { as_of, ..case.inputs() });
        }
        Ok(Some(Self { batch, rows }))
    }

    /// Encoded. A case that has just been erased is an empty one, whose result finds no row to go to.
    pub fn inputs(&mut self) -> Vec<Vec<u8>> {
        let of_stored = |row: &Row| row.snapshot.clone().map(|case| proto::Case::from(case).encode_to_vec());
        self.rows.iter_mut().map(|row| row.input.take().or_else(|| of_stored(row)).unwrap_or_default()).collect()
    }

    /// Adds stored cases' predictions to their histories, and gives each row's id of one.
    async fn record(&self, realm: &Realm, database: &mut PgConnection, scores: &[Score]) -> Answer<Vec<Option<Uuid>>> {
        let (mut ids, mut made) = (Vec::new(), Vec::new());
        for (row, score) in self.rows.iter().zip(scores) {
            let Some(id) = *ids.push_mut(row.snapshot.as_ref().map(|_| Uuid::new_v4())) else { continue };
            let kind = if score.is_outage { Error::unavailable } else { Error::invalid };
            let error = score.error.as_ref().map(|message| json!(Problem::from(kind(message))));
            made.push((id, row.case, Json(&row.snapshot), score.prediction.as_deref(), error));
        }
        if made.is_empty() {
            return Ok(ids);
        }
        let (own_ids, cases, snapshots, results, errors): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            made.into_iter().collect();
        let insert = realm.query(
            r#"INSERT INTO predictions (tenant, batch, model, model_version, promotion, id, "case", snapshot, result, error, status, finished_at)
               SELECT $1, $2, $3, $4, $5, made.id, "case", snapshot, result, error,
                   CASE WHEN error IS NULL THEN 'succeeded' ELSE 'failed' END, now()
               FROM unnest($6, $7, $8, $9, $10) AS made (id, "case", snapshot, result, error)
               CROSS JOIN LATERAL (SELECT FROM cases WHERE (tenant, cases.id) = ($1, "case") FOR KEY SHARE) AS kept"#,
        );
        let Running { id, card, promotion, .. } = &self.batch;
        let insert = insert.bind(id).bind(&card.name).bind(&card.version).bind(promotion);
        insert.bind(own_ids).bind(cases).bind(snapshots).bind(results).bind(errors).execute(database).await?;
        Ok(ids)
    }

    /// `scores` are of its first rows. Nothing is written if the batch was cancelled, or this turn has run already.
    pub async fn settle(&self, realm: &Realm, scores: Vec<Score>) -> Answer<()> {
        let lines = Vec::from_iter(self.rows.iter().take(scores.len()).map(|row| row.line));
        let Some(last) = lines.last() else { return Ok(()) };
        let (failed, mut transaction) =
            (scores.iter().filter(|score| score.error.is_some()).count(), realm.by_key().begin().await?);
        let advance = realm.query(
            "UPDATE batches SET (settled_line, scored, failed, progressed_at, waiting_for) = ($4, scored + $5, failed + $6, now(), NULL)
             WHERE tenant = $1 AND id = $2 AND settled_line = $3 AND finished_at IS NULL",
        );
        let advance =
            advance.bind(self.batch.id).bind(self.batch.settled_line).bind(last).bind((lines.len() - failed) as i32);
        if advance.bind(failed as i32).execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(());
        }
        let predictions = self.record(realm, &mut transaction, &scores).await?;
        let (results, errors): (Vec<_>, Vec<_>) =
            scores.into_iter().map(|score| (score.prediction, score.error)).unzip();
        // A plain join may be planned to read the whole batch for each turn.
        let update = realm.query(
            "UPDATE batch_rows SET (input, prediction, result, error) = (NULL, given.prediction, given.result, given.error)
             FROM unnest($3, $4, $5, $6) AS given (line, prediction, result, error)
             CROSS JOIN LATERAL (SELECT ctid FROM batch_rows WHERE (tenant, batch, line) = ($1, $2, given.line) OFFSET 0) AS found
             WHERE batch_rows.ctid = found.ctid",
        );
        update
            .bind(self.batch.id)
            .bind(&lines)
            .bind(predictions)
            .bind(results)
            .bind(errors)
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }
}

pub async fn wait(realm: &Realm, id: Uuid, reason: &str) -> Answer<()> {
    let update =
        "UPDATE batches SET status = 'queued', waiting_for = $3 WHERE tenant = $1 AND id = $2 AND finished_at IS NULL";
    Ok(realm.query(update).bind(id).bind(reason).execute(realm.pool()).await.map(drop)?)
}

pub async fn finish(realm: &Realm, id: Uuid, error: Option<Error>) -> Answer<()> {
    let update = realm.query(
        "UPDATE batches SET (status, error, waiting_for, finished_at) = ($3, $4, NULL, now())
         WHERE tenant = $1 AND id = $2 AND finished_at IS NULL",
    );
    let status = if error.is_some() { Status::Failed } else { Status::Succeeded };
    Ok(update.bind(id).bind(status).bind(error.map(Problem::from).map(Json)).execute(realm.pool()).await.map(drop)?)
}
