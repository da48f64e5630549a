//! The random survival forest (Ishwaran et al. 2008).
//!
//! A split's worth is the log-rank statistic in the form `sum (O - E)^2 / E` of Peto and Peto (1972), which needs only
//! each row's Nelson-Aalen hazard within the node, and so one pass over the rows.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::grower::{Grower, Rule};
use super::{Settings, Trees};
use crate::summary::order;
use crate::{Followed, Matrix, pick};

/// Keeps the logarithm of a forest's hazard finite for a case whose leaves saw no event.
const LEAST_HAZARD: f64 = 0.01;

#[derive(Debug, Clone, PartialEq)]
pub struct Forest {
    /// Their output is the cumulative hazard, averaged over the times of the training events.
    pub trees: Trees,
    /// Each leaf's place, with a time and the rise of its cumulative hazard there, leaf after leaf.
    jumps: Vec<(usize, f64, f64)>,
}

/// Rows are numbered in order of time.
struct LogRank {
    followed: Vec<Followed>,
    /// For each row, the share of distinct event times that are not before its own.
    remaining: Vec<f64>,
    features: Vec<usize>,
    per_node: usize,
    share_of_tree: f64,
    random: ChaCha8Rng,
    jumps: Vec<(usize, f64, f64)>,
}

/// Visits the rows of each time, with the rise of the Nelson-Aalen hazard there.
fn each_jump(followed: &[Followed], rows: &[u32], mut visit: impl FnMut(&[u32], f64)) {
    let mut at_risk = rows.len();
    for tied in rows.chunk_by(|&a, &b| followed[a as usize].time == followed[b as usize].time) {
        visit(tied, tied.iter().filter(|&&row| followed[row as usize].event).count() as f64 / at_risk as f64);
        at_risk -= tied.len();
    }
}

impl Rule for LogRank {
    fn residuals(&mut self, rows: &[u32], residuals: &mut Vec<[f64; 2]>) {
        let mut hazard = 0.0;
        each_jump(&self.followed, rows, |tied, jump| {
            hazard += jump;
            residuals.extend(tied.iter().map(|&row| [f64::from(self.followed[row as usize].event) - hazard, hazard]));
        });
    }

    /// A random few, and more only while none of them can split the node.
    fn feature(&mut self, tried: usize, has_split: bool) -> Option<usize> {
        (tried < if has_split { self.per_node } else { self.features.len() }).then(|| {
            let drawn = self.random.random_range(tried..self.features.len());
            self.features.swap(tried, drawn);
            self.features[tried]
        })
    }

    fn leaf(&mut self, rows: &[u32], place: usize) -> f64 {
        let mut mortality = 0.0;
        each_jump(&self.followed, rows, |tied, jump| {
            let (row, jump) = (tied[0] as usize, jump * self.share_of_tree);
            mortality += jump * self.remaining[row];
            self.jumps.extend((jump > 0.0).then_some((place, self.followed[row].time, jump)));
        });
        mortality
    }
}

/// It gives risks, but has no curves.
impl From<Trees> for Forest {
    fn from(trees: Trees) -> Self {
        Self { trees, jumps: Vec::new() }
    }
}

impl Forest {
    pub fn fit(features: &Matrix, followed: &[Followed], settings: Settings, seed: u64) -> Self {
        let order = order(&Vec::from_iter(followed.iter().map(|one| one.time)));
        let (followed, count) = (pick(followed, &order), followed.len());
        let mut times: Vec<f64> = followed.iter().filter(|one| one.event).map(|one| one.time).collect();
        times.dedup();
        let before = |one: &Followed| times.partition_point(|time| *time < one.time) as f64;
        let mut rule = LogRank {
            remaining: followed.iter().map(|one| 1.0 - before(one) / times.len().max(1) as f64).collect(),
            followed,
            features: (0..features.width()).collect(),
            per_node: features.width().isqrt(),
            share_of_tree: 1.0 / settings.trees as f64,
            random: ChaCha8Rng::seed_from_u64(seed),
            jumps: Vec::new(),
        };
        let mut grower = Grower::new(&features.with_rows(&order), settings.leaf_size, usize::MAX);
        for _ in 0..settings.trees {
            let mut draws = vec![0; count];
            (0..count).for_each(|_| draws[rule.random.random_range(0..count)] += 1);
            let mut rows = Vec::with_capacity(count);
            rows.extend((0..).zip(draws).flat_map(|(row, draws)| std::iter::repeat_n(row, draws)));
            grower.grow(&mut rows, &mut rule);
        }
        Self { trees: grower.trees, jumps: rule.jumps }
    }

    pub fn log_risks(&self, features: &Matrix) -> Vec<f64> {
        self.trees.predict(features).iter().map(|mean| (mean + LEAST_HAZARD).ln()).collect()
    }

    /// Each row's cumulative hazard at rising times.
    pub fn hazards(&self, features: &Matrix, times: &[f64]) -> Vec<Vec<f64>> {
        let mut of_leaf = vec![0..0; self.trees.nodes.len()];
        let mut start = 0;
        for jumps in self.jumps.chunk_by(|a, b| a.0 == b.0) {
            of_leaf[jumps[0].0] = start..start + jumps.len();
            start += jumps.len();
        }
        let mut hazards = vec![vec![0.0; times.len() + 1]; features.rows()];
        self.trees.each_leaf(features, |row, leaf| {
            for (_, when, jump) in &self.jumps[of_leaf[leaf].clone()] {
                hazards[row][times.partition_point(|time| time < when)] += jump;
            }
        });
        for hazards in &mut hazards {
            hazards.pop();
            (1..times.len()).for_each(|place| hazards[place] += hazards[place - 1]);
        }
        hazards
    }
}
