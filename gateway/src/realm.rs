//! One tenant's part of the database, the store and fusion.

use immunofuse_runtime::{Store, Tenant};
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::{Query, QueryAs, QueryScalar};
use sqlx::{FromRow, PgPool, PgTransaction, Postgres, QueryBuilder};
use uuid::Uuid;

use crate::problem::Answer;
use crate::{App, fusion};

/// Its queries come with the tenant bound as `$1`.
#[derive(Clone)]
pub struct Realm {
    pub app: App,
    pub tenant: Tenant,
}

impl Realm {
    pub fn pool(&self) -> &PgPool {
        &self.app.pool
    }

    pub async fn begin(&self) -> Answer<PgTransaction<'static>> {
        Ok(self.pool().begin().await?)
    }

    /// For statements that find every row by its key.
    pub fn by_key(&self) -> &PgPool {
        &self.app.by_key
    }

    pub fn store(&self) -> Store {
        self.app.stores.of(&self.tenant)
    }

    pub fn fusion(&self) -> fusion::Client {
        fusion::Client::new(&self.app.fusion, &self.tenant)
    }

    pub fn query(&self, sql: &'static str) -> Query<'static, Postgres, PgArguments> {
        sqlx::query(sql).bind(self.tenant.name())
    }

    pub fn rows<T: for<'r> FromRow<'r, PgRow>>(&self, sql: &'static str) -> QueryAs<'_, Postgres, T, PgArguments> {
        sqlx::query_as(sql).bind(self.tenant.name())
    }

    pub fn values<T>(&self, sql: &'static str) -> QueryScalar<'_, Postgres, T, PgArguments>
    where
        (T,): for<'r> FromRow<'r, PgRow>,
    {
        sqlx::query_scalar(sql).bind(self.tenant.name())
    }

    /// Goes on with a `SELECT` that is ready for its `WHERE`. More conditions follow with `AND`.
    pub fn narrow(&self, mut select: QueryBuilder<Postgres>) -> QueryBuilder<Postgres> {
        select.push(" WHERE tenant = ").push_bind(self.tenant.name());
        select
    }

    /// Wakes this process's requests that wait on some work. Others' find out by polling.
    pub fn announce(&self, work: Uuid) {
        // There is an error only when nobody is waiting.
        self.app.progressed.send(work).ok();
    }
}
