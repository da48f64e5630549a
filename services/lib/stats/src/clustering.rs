//! Two clusters by consensus (Monti et al. 2003) of partitions around medoids, under Gower's distance.

use serde::{Deserialize, Serialize};

use crate::{Matrix, shuffled};

const RESAMPLES: u64 = 100;
const RESAMPLED_SHARE: f64 = 0.8;
/// Time and memory grow with its square, so a larger table is sampled.
const MOST_ROWS: usize = 1_000;

/// What places a new row without clustering again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Clusters {
    /// Of each column.
    ranges: Vec<f64>,
    medoids: [Vec<f64>; 2],
}

fn gower(one: &[f64], other: &[f64], ranges: &[f64]) -> f64 {
    let terms = one.iter().zip(other).zip(ranges).filter(|(_, range)| **range > 0.0);
    terms.map(|((one, other), range)| (one - other).abs() / range).sum::<f64>() / ranges.len() as f64
}

/// The member that leaves the least total distance, beside another medoid if there is one, and that total.
fn best_medoid(distances: &Matrix, members: &[usize], beside: Option<usize>) -> (usize, f64) {
    let total = |candidate: usize| {
        let (own, other) = (distances.column(candidate), distances.column(beside.unwrap_or(candidate)));
        (candidate, members.iter().map(|&member| own[member].min(other[member])).sum::<f64>())
    };
    members.iter().copied().map(total).min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
}

/// Whether each member is nearer the second of two medoids, which are swapped until none is better (Kaufman and
/// Rousseeuw 1990).
fn partition(distances: &Matrix, members: &[usize]) -> Vec<bool> {
    let (first, mut total) = best_medoid(distances, members, None);
    let mut medoids = [first; 2];
    loop {
        let (next, reduced) = best_medoid(distances, members, Some(medoids[1]));
        if reduced >= total {
            let [first, second] = medoids.map(|medoid| distances.column(medoid));
            return members.iter().map(|&member| second[member] < first[member]).collect();
        }
        (medoids, total) = ([medoids[1], next], reduced);
    }
}

/// For each two rows, the share of their resamples in which they were apart.
fn disagreement(distances: &Matrix, seed: u64) -> Matrix {
    let count = distances.rows();
    let [mut apart, mut drawn] = [(); 2].map(|()| Matrix::zeros(count, count));
    for resample in 0..RESAMPLES {
        let members = &shuffled(count, seed ^ resample << 8)[..(RESAMPLED_SHARE * count as f64).ceil() as usize];
        let sides = Vec::from_iter(members.iter().copied().zip(partition(distances, members)));
        for &(one, side) in &sides {
            let (apart, drawn) = (apart.column_mut(one), drawn.column_mut(one));
            for &(other, other_side) in &sides {
                (apart[other], drawn[other]) = (apart[other] + f64::from(side != other_side), drawn[other] + 1.0);
            }
        }
    }
    let shares = apart.columns().zip(drawn.columns());
    Matrix::from_columns(count, shares.map(|(apart, drawn)| apart.iter().zip(drawn).map(|(a, n)| a / n.max(1.0))))
}

impl Clusters {
    /// There is at least one row.
    pub fn fit(rows: &[Vec<f64>], seed: u64) -> Self {
        let rows = Vec::from_iter(shuffled(rows.len(), seed).into_iter().take(MOST_ROWS).map(|row| &rows[row]));
        let range = |column: usize| {
            let values = || rows.iter().map(|row| row[column]);
            values().fold(f64::MIN, f64::max) - values().fold(f64::MAX, f64::min)
        };
        let (ranges, everyone) = (Vec::from_iter((0..rows[0].len()).map(range)), Vec::from_iter(0..rows.len()));
        let distances = rows.iter().map(|one| rows.iter().map(|other| gower(one, other, &ranges)));
        let distances = Matrix::from_columns(rows.len(), distances);
        let sides = partition(&disagreement(&distances, seed), &everyone);
        let medoids = [false, true].map(|side| {
            let members = Vec::from_iter(everyone.iter().copied().filter(|&row| sides[row] == side));
            rows[best_medoid(&distances, &members, None).0].clone()
        });
        Self { ranges, medoids }
    }

    /// From -1 at the first cluster's medoid to 1 at the second's. Its sign is the row's cluster.
    pub fn leaning(&self, row: &[f64]) -> f64 {
        let [first, second] = self.medoids.each_ref().map(|medoid| gower(row, medoid, &self.ranges));
        (first - second) / (first + second).max(f64::MIN_POSITIVE)
    }

    pub fn swap(&mut self) {
        self.medoids.swap(0, 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_groups_are_found_whatever_the_columns_units_and_a_new_row_joins_its_own() {
        let row = |number: usize| {
            let (group, noise) = (f64::from(number.is_multiple_of(3)), |turn: usize| ((number * turn) as f64).sin());
            vec![0.001 * (group + 0.2 * noise(1)), group + 0.2 * noise(2), 500.0 * noise(3), 7.0]
        };
        let clusters = Clusters::fit(&Vec::from_iter((0..60).map(row)), 1);
        let is_second = |number: usize| clusters.leaning(&row(number)) > 0.0;
        assert!((0..120).all(|number| (is_second(number) == is_second(0)) == number.is_multiple_of(3)));
        assert_eq!(Clusters::fit(&vec![vec![1.0]; 5], 1).leaning(&[2.0]), 0.0);
    }
}
