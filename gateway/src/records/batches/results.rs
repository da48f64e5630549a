//! A finished batch's rows, written out a page at a time.

use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt, TryStreamExt, stream};
use immunofuse_domain::scores::{Columns, Scored};
use immunofuse_domain::{Error, ModelCard, Prediction, spreadsheet};
use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use crate::auth::Caller;
use crate::problem::{Answer, Problem};
use crate::realm::Realm;
use crate::records::predictions::link_pictures;

const ROWS_AT_ONCE: i64 = 500;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Csv,
    Ndjson,
}

#[derive(Clone, Copy, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default, deny_unknown_fields)]
pub struct Export {
    #[param(inline)]
    pub format: Format,
    /// Only the rows that have no score.
    pub only_errors: bool,
}

#[derive(Serialize, FromRow)]
struct Row {
    /// Of the table, or the case's place among those asked for.
    line: i32,
    case: Option<Uuid>,
    prediction: Option<Uuid>,
    #[serde(skip)]
    case_id: String,
    #[serde(skip)]
    result: Option<Vec<u8>>,
    #[serde(skip)]
    error: Option<String>,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    row: &'a Row,
    #[serde(flatten)]
    scored: Scored<'a>,
}

impl Row {
    fn decoded(&self) -> Answer<Option<Prediction>> {
        let mut prediction = self.result.as_deref().map(immunofuse_proto::decoded).transpose()?;
        prediction.iter_mut().zip(self.case).for_each(|(scored, case)| link_pictures(scored, case));
        Ok(prediction)
    }

    fn scored<'a>(&'a self, prediction: Option<&'a Prediction>) -> Scored<'a> {
        let error = self.error.as_deref().or(prediction.is_none().then_some("the batch stopped before this row"));
        Scored { case_id: &self.case_id, prediction, error }
    }
}

fn written(rows: &[Row], card: &ModelCard, format: Format, is_first: bool) -> Answer<Vec<u8>> {
    let (predictions, mut bytes) = (rows.iter().map(Row::decoded).collect::<Answer<Vec<_>>>()?, Vec::new());
    let lines =
        rows.iter().zip(&predictions).map(|(row, prediction)| Line { row, scored: row.scored(prediction.as_ref()) });
    match format {
        Format::Csv => {
            let columns = Columns::of(card);
            let header = is_first.then(|| columns.header.iter().map(|name| name.as_str().into()).collect());
            let rows = header.into_iter().chain(lines.map(|line| columns.cells(&line.scored)));
            spreadsheet::write_rows(&mut bytes, rows).map_err(Error::internal)?;
        }
        Format::Ndjson => {
            for line in lines {
                serde_json::to_writer(&mut bytes, &line).map_err(Error::internal)?;
                bytes.push(b'\n');
            }
        }
    }
    Ok(bytes)
}

async fn rows_after(realm: &Realm, id: Uuid, line: i32, only_errors: bool) -> Answer<Vec<Row>> {
    let query = realm.rows(
        r#"SELECT line, "case", prediction, case_id, result, error FROM batch_rows
           WHERE tenant = $1 AND batch = $2 AND line > $3 AND (result IS NULL OR NOT $4) ORDER BY line LIMIT $5"#,
    );
    Ok(query.bind(id).bind(line).bind(only_errors).bind(ROWS_AT_ONCE).fetch_all(realm.by_key()).await?)
}

/// Each one's line, case_id and cause.
pub async fn first_errors(caller: &Caller, id: Uuid, most: usize) -> Answer<Vec<(i32, String, String)>> {
    let rows = rows_after(caller, id, 0, true).await?.into_iter().filter(|row| row.error.is_some()).take(most);
    Ok(rows
        .inspect(|row| caller.saw(row.case))
        .map(|row| (row.line, row.case_id, row.error.unwrap_or_default()))
        .collect())
}

/// In the order given. A failure midway breaks the connection, so a cut file is never taken for a whole one.
pub async fn export(caller: &Caller, id: Uuid, export: Export) -> Answer<impl Stream<Item = Answer<Vec<u8>>> + use<>> {
    let batch = super::get(caller, id, Duration::ZERO).await?;
    if !batch.status.is_finished() {
        return Err(Problem::conflict("the batch is still running; wait for it, or cancel it"));
    }
    caller.saw_batch(caller.pool(), id).await?;
    let pages = stream::try_unfold((Realm::clone(caller), Some(0)), move |(realm, after)| async move {
        let Some(after) = after else { return Answer::Ok(None) };
        let rows = rows_after(&realm, id, after, export.only_errors).await?;
        let last = rows.last().map(|row| row.line);
        Ok(Some(((rows, after == 0), (realm, last))))
    });
    let card = Arc::new(batch.card);
    let write = move |(rows, is_first): (Vec<Row>, bool)| {
        let card = Arc::clone(&card);
        let task = tokio::task::spawn_blocking(move || written(&rows, &card, export.format, is_first));
        async { task.await.map_err(Error::internal)? }
    };
    // The next page is read while this one is written.
    Ok(pages.map_ok(write).try_buffered(2).boxed())
}
