//! The 75 texture features, in 3-D and at a distance of one voxel.

mod lines;
mod neighbourhood;
mod size_matrix;
mod zones;

use immunofuse_domain::catalogue::GLCM_FEATURES;

use crate::Levels;

const SIZE_FAMILIES: [(&str, &size_matrix::Names); 3] =
    [("gldm", &size_matrix::DEPENDENCE), ("glrlm", &size_matrix::RUNS), ("glszm", &size_matrix::ZONES)];

/// Each feature's mean over the directions that have any data.
#[inline]
pub fn mean_over_directions<'a, const N: usize>(directions: impl IntoIterator<Item = &'a [f64; N]>) -> [f64; N] {
    let (mut sums, mut count) = ([0.0; N], 0.0);
    for features in directions {
        sums.iter_mut().zip(features).for_each(|(sum, value)| *sum += value);
        count += 1.0;
    }
    sums.map(|sum| sum / count)
}

pub fn names() -> impl Iterator<Item = (&'static str, &'static str)> {
    let by_size = SIZE_FAMILIES
        .into_iter()
        .flat_map(|(family, names)| size_matrix::in_order(names).into_iter().map(move |place| (family, names[place])));
    let tone = neighbourhood::TONE_NAMES.map(|name| ("ngtdm", name));
    GLCM_FEATURES.into_iter().map(|name| ("glcm", name)).chain(by_size).chain(tone)
}

fn compute(levels: &Levels) -> Vec<f64> {
    let around = || {
        let around = neighbourhood::survey(levels);
        (around.dependence(levels), around.tone(levels), zones::features(levels, &around.equal_earlier))
    };
    let ((dependence, tone, zones), (pairs, runs)) = rayon::join(around, || lines::features(levels));
    let by_size = SIZE_FAMILIES
        .into_iter()
        .zip([dependence, runs, zones])
        .flat_map(|((_, names), values)| size_matrix::in_order(names).into_iter().map(move |place| values[place]));
    pairs.into_iter().chain(by_size).chain(tone).collect()
}

/// In the order of [`names`].
pub fn features(levels: &Levels) -> Vec<f64> {
    if levels.highest() > 1 {
        return compute(levels);
    }
    // Computed outside the cell's lock: a thread that waits for a task may take up another that needs the cell.
    let flat = &levels.region.flat_texture;
    let features = flat.get().cloned().unwrap_or_else(|| compute(levels));
    flat.get_or_init(|| features).clone()
}
