//! `Idempotency-Key`. A key is claimed in the transaction that does the work, so a retry finds both or neither.

use axum::extract::Request;
use axum::http::{Method, StatusCode};
use sha2::{Digest, Sha256};
use sqlx::{PgConnection, PgTransaction};
use uuid::Uuid;

use super::Caller;
use crate::problem::{Answer, Problem};

const MAX_KEY_BYTES: usize = 255;

#[derive(Clone)]
pub struct Key {
    pub(super) sha256: Vec<u8>,
    /// The path and query.
    target: String,
}

pub enum Claim {
    /// The id to give what is made, and the transaction to make it in.
    New(Uuid, PgTransaction<'static>),
    /// What the same request made earlier.
    Repeat(Uuid),
}

impl Key {
    pub fn of(request: &Request) -> Answer<Option<Self>> {
        match request.headers().get("idempotency-key").filter(|_| request.method() == Method::POST) {
            None => Ok(None),
            Some(key) if (1..=MAX_KEY_BYTES).contains(&key.len()) => {
                let target = request.uri().path_and_query().map(ToString::to_string).unwrap_or_default();
                Ok(Some(Self { sha256: Sha256::digest(key).to_vec(), target }))
            }
            Some(_) => Err(Problem::new(
                StatusCode::BAD_REQUEST,
                format!("Idempotency-Key must be 1 to {MAX_KEY_BYTES} bytes"),
            )),
        }
    }

    pub(super) fn digest(&self, body: &[u8]) -> Vec<u8> {
        Sha256::new().chain_update(&self.target).chain_update([0]).chain_update(body).finalize().to_vec()
    }

    fn check(&self, body: &[u8], (earlier_request, earlier): (Vec<u8>, Uuid)) -> Answer<Uuid> {
        let reused = "this Idempotency-Key was used for a different request";
        (earlier_request == self.digest(body))
            .then_some(earlier)
            .ok_or_else(|| Problem::new(StatusCode::UNPROCESSABLE_ENTITY, reused))
    }
}

impl Caller {
    /// Claims the key for `resource`, or gives the resource that the same request made earlier. A duplicate that is
    /// still in flight makes this wait for it.
    pub async fn claim_for(
        &self,
        database: &mut PgConnection,
        body: &[u8],
        resource: Uuid,
        case: Option<Uuid>,
    ) -> Answer<Option<Uuid>> {
        let Some(key) = &self.key else { return Ok(None) };
        let claim = self.rows(
            "INSERT INTO idempotency_keys VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (tenant, actor, key_sha256)
             DO UPDATE SET actor = excluded.actor RETURNING request_sha256, resource",
        );
        let claim = claim.bind(&self.actor).bind(&key.sha256).bind(key.digest(body)).bind(resource).bind(case);
        Ok(Some(key.check(body, claim.fetch_one(database).await?)?).filter(|earlier| *earlier != resource))
    }

    pub async fn claim(&self, body: &[u8], case: Option<Uuid>) -> Answer<Claim> {
        let (id, mut transaction) = (Uuid::new_v4(), self.begin().await?);
        Ok(self.claim_for(&mut transaction, body, id, case).await?.map_or(Claim::New(id, transaction), Claim::Repeat))
    }

    /// What the same request made earlier.
    pub async fn earlier(&self, body: &[u8]) -> Answer<Option<Uuid>> {
        let Some(key) = &self.key else { return Ok(None) };
        let query = self.rows(
            "SELECT request_sha256, resource FROM idempotency_keys WHERE tenant = $1 AND actor = $2 AND key_sha256 = $3",
        );
        let found = query.bind(&self.actor).bind(&key.sha256).fetch_optional(self.pool()).await?;
        found.map(|found| key.check(body, found)).transpose()
    }

    /// For the rest of a request whose key has been claimed.
    pub fn without_key(&self) -> Self {
        let mut caller = self.clone();
        caller.key = None;
        caller
    }

    /// Runs the `DELETE` of a resource that is no case's, whose id is `$2`, and forgets the key that made it.
    pub async fn delete(&self, what: &str, sql: &'static str, id: Uuid) -> Answer<()> {
        let mut transaction = self.begin().await?;
        if self.query(sql).bind(id).execute(&mut *transaction).await?.rows_affected() == 0 {
            return Err(Problem::not_found(what));
        }
        self.forget_claims(&mut transaction, &[id]).await?;
        self.commit(transaction, id).await
    }

    /// Of resources that belong to no case. A case's own go with it.
    pub async fn forget_claims(&self, database: &mut PgConnection, resources: &[Uuid]) -> Answer<()> {
        let delete = r#"DELETE FROM idempotency_keys WHERE tenant = $1 AND "case" IS NULL AND resource = ANY($2)"#;
        Ok(self.query(delete).bind(resources).execute(database).await.map(drop)?)
    }
}
