//! A batch is scored some rows at a time, and then goes to the back of the queue, so batches take turns.

use std::time::{Duration, Instant};

use chrono::TimeDelta;
use immunofuse_domain::Error;
use immunofuse_proto::ModelName;
use uuid::Uuid;

use super::{Again, pause_for};
use crate::problem::Answer;
use crate::realm::Realm;
use crate::records::batches::turns::{self, Turn};

/// How long a batch goes on before it queues again, which costs a wait for the queue's next poll.
const SPELL: Duration = Duration::from_secs(1);

pub async fn attempt(realm: &Realm, id: Uuid) -> Answer<Again> {
    let start = Instant::now();
    loop {
        let again = take_turn(realm, id).await?;
        if again != Some(TimeDelta::zero()) || start.elapsed() >= SPELL {
            return Ok(again);
        }
        realm.announce(id);
    }
}

async fn take_turn(realm: &Realm, id: Uuid) -> Answer<Again> {
    let Some(mut turn) = Turn::next(realm, id).await? else { return Ok(None) };
    if turn.rows.is_empty() {
        return turns::finish(realm, id, None).await.map(|()| None);
    }
    let scores = realm.fusion().predict_many(ModelName::from(&turn.batch.card.0), turn.inputs()).await;
    let since = turn.batch.progressed_at;
    let error = match scores {
        Ok(mut scores) => {
            // Rows from the first that met an outage wait for their service, as a prediction would.
            let outage = scores.iter().position(|score| score.is_outage).and_then(|place| {
                let error = Error::unavailable(scores[place].error());
                pause_for(&error, since).inspect(|_| scores.truncate(place)).and(Some(error))
            });
            turn.settle(realm, scores).await?;
            let Some(error) = outage else { return Ok(Some(TimeDelta::zero())) };
            error
        }
        Err(error) => error,
    };
    match pause_for(&error, since) {
        None => turns::finish(realm, id, Some(error)).await.map(|()| None),
        pause => turns::wait(realm, id, &error.message).await.map(|()| pause),
    }
}
