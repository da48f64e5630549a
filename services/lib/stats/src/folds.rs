use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

/// The numbers below `count`, in a random order.
pub fn shuffled(count: usize, seed: u64) -> Vec<usize> {
    let mut order: Vec<usize> = (0..count).collect();
    order.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    order
}

/// Each row's fold. Rows of a group, numbered from 0, stay together; groups with a positive are spread evenly.
pub fn stratified_group_folds(groups: &[usize], positive: &[bool], folds: usize, seed: u64) -> Vec<usize> {
    let mut has_positive = vec![false; groups.iter().max().map_or(0, |last| last + 1)];
    groups.iter().zip(positive).for_each(|(&group, &positive)| has_positive[group] |= positive);
    let mut order = shuffled(has_positive.len(), seed);
    order.sort_by_key(|&group| has_positive[group]);
    let mut fold_of = vec![0; order.len()];
    order.into_iter().enumerate().for_each(|(place, group)| fold_of[group] = place % folds);
    groups.iter().map(|&group| fold_of[group]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_stay_whole_and_positives_are_spread() {
        let groups: Vec<usize> = (0..200).map(|row| row / 2).collect();
        let positive: Vec<bool> = groups.iter().map(|group| group % 4 == 0).collect();
        for seed in 0..20 {
            let folds = stratified_group_folds(&groups, &positive, 5, seed);
            assert!(folds.chunks(2).all(|pair| pair[0] == pair[1]));
            assert!((0..5).all(|fold| (0..200).filter(|&row| folds[row] == fold && positive[row]).count() == 10));
            assert_ne!(folds, stratified_group_folds(&groups, &positive, 5, seed + 1));
        }
    }
}
