//! The balanced 6:1:3 split of Saad 2023.

use immunofuse_models::deep_ct::Role;
use immunofuse_stats::Outcomes;
use immunofuse_stats::classification::quantile_groups;

use super::patients::Patients;

/// Random splits, of which the most even is taken (Morgan and Rubin 2012).
const DRAWS: u64 = 200;
const TEST_TENTHS: usize = 3;

/// Which of training, validation and test.
pub fn set_of(role: Role) -> usize {
    match role {
        Role::Training(_) => 0,
        Role::Validation => 1,
        Role::Test => 2,
    }
}

/// The groups that each set should have its share of: each level of a fact, each quartile of follow-up, and those with a scan.
fn strata(patients: &Patients, scanned: Vec<usize>) -> Vec<Vec<usize>> {
    let levels = patients.facts.described.iter().flat_map(|fact| {
        let having =
            |level: usize| (0..fact.level_of.len()).filter(|&case| fact.level_of[case] == Some(level)).collect();
        (0..fact.levels.len()).map(having)
    });
    let quartiles = patients.samples.values().flat_map(|sample| {
        let Outcomes::Timed(followed) = &sample.outcomes else { return Vec::new() };
        let groups = quantile_groups(&Vec::from_iter(followed.iter().map(|one| one.time)), 4);
        groups.iter().map(|places| sample.pick(places).cases).collect()
    });
    levels.chain(quartiles).chain([scanned]).filter(|stratum: &Vec<usize>| !stratum.is_empty()).collect()
}

/// The sum of Pearson's statistics.
fn imbalance(roles: &[Role], strata: &[Vec<usize>]) -> f64 {
    let counts = |cases: &mut dyn Iterator<Item = Role>| {
        let mut counts = [0.0; 3];
        cases.for_each(|role| counts[set_of(role)] += 1.0);
        counts
    };
    let sizes = counts(&mut roles.iter().copied());
    let of_stratum = |stratum: &Vec<usize>| {
        let expected = sizes.map(|size| size * stratum.len() as f64 / roles.len() as f64);
        let seen = counts(&mut stratum.iter().map(|&case| roles[case]));
        (0..3).map(|set| (seen[set] - expected[set]).powi(2) / expected[set].max(f64::MIN_POSITIVE)).sum::<f64>()
    };
    strata.iter().map(of_stratum).sum()
}

/// Each case's role. A patient's cases share one, and the events are spread evenly.
pub fn roles(patients: &Patients, scanned: Vec<usize>, members: usize, seed: u64) -> Vec<Role> {
    let role = |tenth: usize| match tenth {
        ..TEST_TENTHS => Role::Test,
        TEST_TENTHS => Role::Validation,
        _ => Role::Training(tenth % members),
    };
    let strata = strata(patients, scanned);
    let draw = |draw: u64| {
        let roles = Vec::from_iter(patients.folds(patients.sample(), 10, seed ^ draw << 36).into_iter().map(role));
        (imbalance(&roles, &strata), roles)
    };
    (0..DRAWS).map(draw).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default().1
}
