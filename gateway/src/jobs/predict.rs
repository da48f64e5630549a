use std::time::Duration;

use immunofuse_proto::ModelName;
use uuid::Uuid;

use super::{Again, pause_for};
use crate::problem::Answer;
use crate::realm::Realm;
use crate::records::predictions::runs;

pub async fn attempt(realm: &Realm, id: Uuid) -> Answer<Again> {
    let Some(run) = runs::begin(realm, id).await? else { return Ok(None) };
    let model = ModelName { name: run.model, version: run.model_version };
    let outcome = realm.fusion().predict(model, run.snapshot.0, Duration::MAX).await;
    match outcome {
        Err(error) if let pause @ Some(_) = pause_for(&error, run.created_at) => {
            runs::wait(realm, id, &error.message).await.map(|()| pause)
        }
        outcome => runs::finish(realm, id, outcome).await.map(|()| None),
    }
}
