//! Which version of a result stands. The order of the files plays no part.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};

use crate::{Observation, Status};

pub const SUPERSEDED: &str = "replaced by a later version";
pub const REPEATED: &str = "repeats another result";

/// For each observation, whether another with its id and `test` replaces it.
pub fn superseded<T, K: Hash + Eq>(observations: &[Observation<T>], test: impl Fn(&Observation<T>) -> K) -> Vec<bool> {
    let mut by_id = HashMap::<_, Vec<usize>>::default();
    for (place, observation) in observations.iter().enumerate() {
        if let Some(id) = &observation.id {
            by_id.entry((id, &observation.part, test(observation))).or_default().push(place);
        }
    }
    let mut replaced = vec![false; observations.len()];
    let drawn = |place: &usize| observations[*place].collected.map(|moment| moment.instant());
    for mut places in by_id.into_values().filter(|places| places.len() > 1) {
        // A correction may move the time. But some senders number each report's results from 1 again.
        let finals = places.iter().filter(|&&place| observations[place].status == Status::Final);
        let id_is_reused = finals.map(drawn).collect::<HashSet<_>>().len() > 1;
        places.sort_by_key(drawn);
        for versions in places.chunk_by(|one, other| !id_is_reused || drawn(one) == drawn(other)) {
            let all_issued = versions.iter().all(|&place| observations[place].issued.is_some());
            // A preliminary result that arrives late is still the earlier one.
            let rank = |place: usize| {
                let Observation { status, issued, .. } = observations[place];
                (status.min(Status::Final), issued.filter(|_| all_issued).map(|moment| moment.instant()), status)
            };
            let latest = versions.iter().map(|&place| rank(place)).max();
            versions.iter().for_each(|&place| replaced[place] = Some(rank(place)) != latest);
        }
    }
    replaced
}
