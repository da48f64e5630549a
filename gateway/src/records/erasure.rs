//! Erasure. The rows go at once, in a transaction that also queues the clearing of the store, in case the attempt that
//! follows it fails, or work in progress writes there again.

use sqlx::PgTransaction;
use uuid::Uuid;

use super::cohorts;
use crate::auth::Caller;
use crate::jobs::{Job, Kind, LONGEST_PAUSE};
use crate::problem::{Answer, Problem};
use crate::realm::Realm;

/// Of one file, or with none of a whole case or cohort.
pub async fn clear_store(realm: &Realm, case: Uuid, file: Option<Uuid>) -> Answer<()> {
    Ok(realm.store().erase(case, file).await?)
}

pub async fn commit(caller: &Caller, mut transaction: PgTransaction<'_>, case: Uuid, file: Option<Uuid>) -> Answer<()> {
    Job::new(Kind::Erase, case).on_file(file).after(LONGEST_PAUSE).enqueue(caller, &mut *transaction).await?;
    caller.commit(transaction, file.unwrap_or(case)).await?;
    clear_store(caller, case, file).await.ok();
    Ok(())
}

/// Rows of batches and cohorts that have its `case_id` go too.
pub async fn case(caller: &Caller, id: Uuid) -> Answer<()> {
    let mut transaction = caller.begin().await?;
    let delete = caller.values("DELETE FROM cases WHERE tenant = $1 AND id = $2 RETURNING case_id").bind(id);
    let case_id: Option<String> =
        delete.fetch_optional(&mut *transaction).await?.ok_or_else(|| Problem::not_found("case"))?;
    caller.saw([id]);
    let rows = r#"DELETE FROM batch_rows WHERE tenant = $1 AND "case" IS NULL AND left(case_id, 100) = left($2, 100) AND case_id = $2"#;
    caller.query(rows).bind(&case_id).execute(&mut *transaction).await?;
    let leave = caller.values(
        "WITH gone AS (DELETE FROM members WHERE tenant = $1 AND case_id IN ($2, $3) RETURNING cohort)
         UPDATE cohorts SET erasures = erasures + 1 WHERE tenant = $1 AND id IN (SELECT cohort FROM gone) RETURNING id",
    );
    let left: Vec<Uuid> = leave.bind(&case_id).bind(id.to_string()).fetch_all(&mut *transaction).await?;
    for &cohort in &left {
        Job::new(Kind::Redact, cohort).after(LONGEST_PAUSE).enqueue(caller, &mut *transaction).await?;
    }
    commit(caller, transaction, id, None).await?;
    for cohort in left {
        cohorts::redact(caller, cohort).await.ok();
    }
    Ok(())
}

pub async fn file(caller: &Caller, case: Uuid, id: Uuid) -> Answer<()> {
    let mut transaction = caller.begin().await?;
    let delete = caller.query(r#"DELETE FROM files WHERE tenant = $1 AND id = $2 AND "case" = $3 RETURNING id"#);
    delete.bind(id).bind(case).fetch_optional(&mut *transaction).await?.ok_or_else(|| Problem::not_found("file"))?;
    caller.saw([case]);
    commit(caller, transaction, case, Some(id)).await
}
