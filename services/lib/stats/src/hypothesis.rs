//! Two-sided tests, with the defaults of R. Each is `None` where the data cannot show a difference.

use serde::Serialize;
use statrs::function::factorial::ln_binomial;

use crate::distributions::{chi_square_p, correlation_p, wald_p};
use crate::standardise;
use crate::summary::{order, ranks};

/// The most tables that an exact test goes through.
const MAX_TABLES: f64 = 1e6;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct ChiSquare {
    pub statistic: f64,
    pub degrees: usize,
    pub p: f64,
}

/// Wilcoxon's rank-sum test, by the normal approximation with corrections for ties and continuity.
pub fn mann_whitney(values: &[f64], in_group: &[bool]) -> Option<f64> {
    let (count, size) = (values.len() as f64, in_group.iter().filter(|inside| **inside).count() as f64);
    let centred: Vec<f64> = ranks(values).into_iter().map(|rank| rank - (count + 1.0) / 2.0).collect();
    let excess: f64 = centred.iter().zip(in_group).filter(|(_, inside)| **inside).map(|(rank, _)| rank).sum();
    let squares: f64 = centred.iter().map(|rank| rank * rank).sum();
    wald_p((excess.abs() - 0.5).max(0.0), size * (count - size) * squares / (count * (count - 1.0)))
}

/// The counts of a category's levels in two groups.
pub struct Contingency(Vec<[u64; 2]>);

impl Contingency {
    pub fn new(levels: impl IntoIterator<Item = [u64; 2]>) -> Option<Self> {
        let table = Self(levels.into_iter().filter(|level| *level != [0, 0]).collect());
        (table.0.len() > 1 && !table.group_sizes().contains(&0)).then_some(table)
    }

    fn group_sizes(&self) -> [u64; 2] {
        [0, 1].map(|group| self.0.iter().map(|level| level[group]).sum())
    }

    /// Observed and expected.
    fn cells(&self) -> impl Iterator<Item = (f64, f64)> {
        let sizes = self.group_sizes().map(|size| size as f64);
        let cell = move |level: &[u64; 2], group: usize| {
            (level[group] as f64, (level[0] + level[1]) as f64 * sizes[group] / (sizes[0] + sizes[1]))
        };
        self.0.iter().flat_map(move |level| [cell(level, 0), cell(level, 1)])
    }

    /// Cochran's rule against the chi-square test.
    pub fn is_sparse(&self) -> bool {
        self.cells().any(|(_, expected)| expected < 5.0)
    }

    /// Pearson's, with Yates's correction for two levels.
    pub fn chi_square(&self) -> f64 {
        let correction = if self.0.len() == 2 { 0.5 } else { 0.0 };
        let term = |(seen, expected): (f64, f64)| ((seen - expected).abs() - correction).max(0.0).powi(2) / expected;
        chi_square_p(self.cells().map(term).sum(), self.0.len() - 1)
    }

    /// The chance of a table no likelier than this one. `None` if there are too many to go through.
    pub fn fisher(&self) -> Option<f64> {
        fn no_likelier(totals: &[u64], left: u64, log_chance: f64, limit: f64) -> f64 {
            let with = |count: u64| log_chance + ln_binomial(totals[0], count);
            match totals {
                [total, rest @ ..] if !rest.is_empty() => {
                    (0..=left.min(*total)).map(|count| no_likelier(rest, left - count, with(count), limit)).sum()
                }
                _ => Some(with(left)).filter(|log_chance| *log_chance <= limit).map_or(0.0, f64::exp),
            }
        }
        let mut totals: Vec<u64> = self.0.iter().map(|level| level[0] + level[1]).collect();
        totals.sort_unstable();
        let ([first, second], tables) = (self.group_sizes(), totals.iter().rev().skip(1).map(|&n| n as f64 + 1.0));
        let start = -ln_binomial(first + second, first);
        let seen: f64 = self.0.iter().map(|level| ln_binomial(level[0] + level[1], level[0])).sum();
        (tables.product::<f64>() <= MAX_TABLES)
            .then(|| no_likelier(&totals, first, start, start + seen + 1e-7).min(1.0))
    }
}

/// The correlation and its p-value.
fn pearson(mut both: [Vec<f64>; 2]) -> Option<(f64, f64)> {
    let (count, varies) = (both[0].len(), both.iter().all(|values| values.iter().any(|value| *value != values[0])));
    (varies && count > 2).then(|| {
        both.iter_mut().for_each(|values| standardise(values));
        let correlation = (immunofuse_lanes::dot(&both[0], &both[1]) / count as f64).clamp(-1.0, 1.0);
        (correlation, correlation_p(correlation, count))
    })
}

/// Likewise of the ranks.
pub fn spearman(one: &[f64], other: &[f64]) -> Option<(f64, f64)> {
    pearson([ranks(one), ranks(other)])
}

/// With equal variances. It is the test of the values' correlation with their group.
pub fn student_t(one: &[f64], other: &[f64]) -> Option<f64> {
    pearson([[one, other].concat(), [vec![0.0; one.len()], vec![1.0; other.len()]].concat()]).map(|(_, p)| p)
}

/// Sets the second of each pair to the first, adjusted for the false discovery rate among those that exist.
pub fn benjamini_hochberg<'a>(family: impl Iterator<Item = (Option<f64>, &'a mut Option<f64>)>) {
    let (p_values, mut adjusted): (Vec<f64>, Vec<_>) = family.filter_map(|(p, q)| Some((p?, q))).unzip();
    let mut least = 1.0_f64;
    for (rank, place) in order(&p_values).into_iter().enumerate().rev() {
        least = least.min(p_values[place] * p_values.len() as f64 / (rank + 1) as f64);
        *adjusted[place] = Some(least);
    }
}
