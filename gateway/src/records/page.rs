//! Lists, newest first. A cursor is the last row's place, so a page costs the same at any depth, and rows that come or
//! go meanwhile make no other repeat or vanish.

use chrono::{DateTime, Utc};
use immunofuse_domain::Error;
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgRow;
use sqlx::{FromRow, Postgres, QueryBuilder, Row};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use crate::problem::Answer;
use crate::realm::Realm;

const USUAL_ROWS: u16 = 50;
const MOST_ROWS: u16 = 500;

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    #[param(minimum = 1, maximum = 500, default = 50)]
    pub limit: Option<u16>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
}

fn place(cursor: &str) -> Option<(DateTime<Utc>, Uuid)> {
    let (micros, id) = cursor.split_once('_')?;
    DateTime::from_timestamp_micros(micros.parse().ok()?).zip(id.parse().ok())
}

fn cursor_of(row: &PgRow) -> sqlx::Result<String> {
    let (at, id): (DateTime<Utc>, Uuid) = (row.try_get("created_at")?, row.try_get("id")?);
    Ok(format!("{}_{}", at.timestamp_micros(), id.simple()))
}

impl Paging {
    /// `select` is from [`Realm::narrow`], and its rows have `created_at` and `id`.
    pub async fn fetch<T: for<'r> FromRow<'r, PgRow>>(
        &self,
        realm: &Realm,
        mut select: QueryBuilder<Postgres>,
    ) -> Answer<Page<T>> {
        let limit = Some(self.limit.unwrap_or(USUAL_ROWS)).filter(|limit| (1..=MOST_ROWS).contains(limit));
        let limit = usize::from(limit.ok_or_else(|| Error::invalid(format!("limit must be 1 to {MOST_ROWS}")))?);
        if let Some(cursor) = &self.cursor {
            let (at, id) = place(cursor).ok_or_else(|| Error::invalid("cursor is not a page's next_cursor"))?;
            select.push(" AND (created_at, id) < (").push_bind(at).push(", ").push_bind(id).push(")");
        }
        select.push(" ORDER BY created_at DESC, id DESC LIMIT ").push(limit + 1);
        // Planned anew each time, since the best index depends on the values.
        let rows = select.build().persistent(false).fetch_all(realm.pool()).await?;
        let next_cursor = rows.get(limit).map(|_| cursor_of(&rows[limit - 1])).transpose()?;
        Ok(Page { items: rows.iter().take(limit).map(T::from_row).collect::<Result<_, _>>()?, next_cursor })
    }
}

/// Adds a condition that ends in a value, if there is one.
pub fn and<'t, T: sqlx::Encode<'t, Postgres> + sqlx::Type<Postgres>>(
    select: &mut QueryBuilder<Postgres>,
    condition: &'static str,
    value: Option<T>,
) {
    if let Some(value) = value {
        select.push(" AND ").push(condition).push_bind(value);
    }
}
