//! Concordance with censored times. As in R's `survival`, an event is comparable with any later time and with a
//! censoring at the same time, and tied risks count half.

use crate::summary::order;
use crate::{Followed, Ranking};

/// How many of the subjects added so far lie below a level (Fenwick 1994).
struct Counts(Vec<u32>);

impl Counts {
    fn add(&mut self, level: usize) {
        let mut node = level + 1;
        while let Some(count) = self.0.get_mut(node) {
            *count += 1;
            node += 1 << node.trailing_zeros();
        }
    }

    fn below(&self, level: usize) -> f64 {
        let nodes = std::iter::successors(Some(level), |&node| node.checked_sub(1).map(|lower| node & lower));
        nodes.map(|node| self.0[node]).sum::<u32>().into()
    }

    fn below_and_half_of(&self, level: usize) -> f64 {
        (self.below(level) + self.below(level + 1)) / 2.0
    }
}

/// Subjects in order of time, events before censorings.
fn in_time(followed: &[Followed]) -> Vec<usize> {
    let mut places: Vec<usize> = (0..followed.len()).collect();
    let key = |place: usize| (followed[place].time, !followed[place].event);
    places.sort_by(|&a, &b| key(a).0.total_cmp(&key(b).0).then(key(a).1.cmp(&key(b).1)));
    places
}

fn levels(risks: &[f64]) -> Vec<usize> {
    let mut levels = vec![0; risks.len()];
    for (level, tied) in order(risks).chunk_by(|&a, &b| risks[a] == risks[b]).enumerate() {
        tied.iter().for_each(|&place| levels[place] = level);
    }
    levels
}

/// Each subject's concordant and comparable pairs with those who outlasted it.
fn with_later(levels: &[usize], followed: &[Followed], in_time: &[usize]) -> Vec<[f64; 2]> {
    let (mut pairs, mut later, mut count) = (vec![[0.0; 2]; levels.len()], Counts(vec![0; levels.len() + 1]), 0.0);
    for tied in in_time.chunk_by(|&a, &b| followed[a] == followed[b]).rev() {
        for &place in tied.iter().filter(|&&place| followed[place].event) {
            pairs[place] = [later.below_and_half_of(levels[place]), count];
        }
        tied.iter().for_each(|&place| later.add(levels[place]));
        count += tied.len() as f64;
    }
    pairs
}

fn sums<'a>(pairs: impl Iterator<Item = &'a [f64; 2]>) -> [f64; 2] {
    pairs.fold([0.0; 2], |sums, pair| [sums[0] + pair[0], sums[1] + pair[1]])
}

/// Its variance is the infinitesimal jackknife's. `None` if no pair is comparable.
pub fn harrell_c(risks: &[f64], followed: &[Followed]) -> Option<Ranking> {
    let (levels, in_time) = (levels(risks), in_time(followed));
    let mut pairs = with_later(&levels, followed, &in_time);
    let [concordant, comparable] = sums(pairs.iter());
    let value = (comparable > 0.0).then(|| concordant / comparable)?;

    let (mut earlier, mut count) = (Counts(vec![0; levels.len() + 1]), 0.0);
    for tied in in_time.chunk_by(|&a, &b| followed[a] == followed[b]) {
        for &place in tied {
            pairs[place][0] += count - earlier.below_and_half_of(levels[place]);
            pairs[place][1] += count;
        }
        for &place in tied.iter().filter(|&&place| followed[place].event) {
            earlier.add(levels[place]);
            count += 1.0;
        }
    }
    Some(Ranking { value, influence: pairs.iter().map(|[won, all]| (won - value * all) / comparable).collect() })
}

/// Antolini et al. (2005): each pair is compared by its predicted curves at the earlier one's event. The curves are
/// given at rising `times` by `risks_at(place)`, and are read at the first that is not before the event, or the last.
pub fn antolini_c(times: &[f64], risks_at: impl Fn(usize) -> Vec<f64>, followed: &[Followed]) -> Option<f64> {
    let (in_time, last) = (in_time(followed), times.len().checked_sub(1)?);
    let read_at = |place: usize| times.partition_point(|time| *time < followed[place].time).min(last);
    let mut totals = Vec::new();
    for stretch in in_time.chunk_by(|&a, &b| read_at(a) == read_at(b)) {
        let pairs = with_later(&levels(&risks_at(read_at(stretch[0]))), followed, &in_time);
        totals.push(sums(stretch.iter().map(|&place| &pairs[place])));
    }
    let [concordant, comparable] = sums(totals.iter());
    (comparable > 0.0).then(|| concordant / comparable)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn both_agree_with_counting_every_pair() {
        let random = &mut rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for count in 8..60 {
            let mut draw = |limit: u32| f64::from(random.random_range(0..limit));
            let followed: Vec<_> = (0..count).map(|_| Followed { time: draw(6), event: draw(3) > 0.0 }).collect();
            let curves: Vec<Vec<f64>> = (0..6).map(|_| (0..count).map(|_| draw(5)).collect()).collect();
            let by_pairs = |curve_at: &dyn Fn(f64) -> usize| {
                let (mut won, mut all) = (0.0, 0.0);
                for (one, other) in (0..count).flat_map(|one| (0..count).map(move |other| (one, other))) {
                    let (first, second, risks) =
                        (followed[one], followed[other], &curves[curve_at(followed[one].time)]);
                    if first.event && (first.time < second.time || first.time == second.time && !second.event) {
                        won += f64::from(risks[one] > risks[other]) + f64::from(risks[one] == risks[other]) / 2.0;
                        all += 1.0;
                    }
                }
                won / all
            };
            assert_eq!(harrell_c(&curves[0], &followed).unwrap().value, by_pairs(&|_| 0));
            let antolini = antolini_c(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0], |place| curves[place].clone(), &followed);
            assert_eq!(antolini.unwrap(), by_pairs(&|time| time as usize));
        }
    }
}
