use std::time::Duration;

use chrono::TimeDelta;
use immunofuse_domain::Result;
use immunofuse_proto::Analysis;
use immunofuse_runtime::Store;
use uuid::Uuid;

use super::{Again, LONGEST_PAUSE, pause_for};
use crate::auth::Caller;
use crate::problem::Answer;
use crate::realm::Realm;
use crate::records::analyses::{self, Run};
use crate::records::cohorts;

/// How often a running analysis looks whether it, or one of its patients, has been erased.
const STILL_WANTED: Duration = Duration::from_secs(1);

/// Stored cases are read now and not kept with the job, so erasing one leaves no copy.
async fn analyse(realm: &Realm, id: Uuid, run: &Run) -> Answer<Result<Analysis>> {
    let caller = Caller::on_behalf(realm, run.actor.clone(), "run_job");
    let stored =
        if run.tables.stored_cases { cohorts::stored_cases(&caller, run.cohort, id).await? } else { Vec::new() };
    Ok(realm.fusion().analyse(run.tables.message(run.cohort), run.task.clone(), stored).await)
}

pub async fn attempt(realm: &Realm, id: Uuid) -> Answer<Again> {
    let Some(run) = analyses::begin(realm, id).await? else { return Ok(None) };
    if !run.is_redacted {
        analyses::wait(realm, id, "an erased patient's rows are being taken out of the cohort's tables").await?;
        return Ok(Some(cohorts::redact(realm, run.cohort).await.map_or(LONGEST_PAUSE, |()| TimeDelta::zero())));
    }
    let unwanted = async {
        while analyses::is_wanted(realm, id, run.erasures).await {
            tokio::time::sleep(STILL_WANTED).await;
        }
    };
    let outcome = tokio::select! {
        outcome = analyse(realm, id, &run) => Some(outcome?),
        () = unwanted => None,
    };
    match outcome {
        Some(Err(error)) if let pause @ Some(_) = pause_for(&error, run.created_at) => {
            return analyses::wait(realm, id, &error.message).await.map(|()| pause);
        }
        Some(outcome) => analyses::finish(realm, id, run.erasures, outcome).await?,
        None => {}
    }
    realm.store().remove(&Store::checkpoints_key(run.cohort)).await?;
    // If a patient was erased meanwhile, the job has not finished, and begins again without them.
    Ok(Some(TimeDelta::zero()))
}
