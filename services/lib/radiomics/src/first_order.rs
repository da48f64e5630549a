use crate::{Levels, Named, Region, entropy_term};

/// The distinct values in order, each with its count.
fn tally(values: &[f64]) -> Vec<(f64, f64)> {
    let (low, high) = values.iter().fold((f64::MAX, f64::MIN), |(low, high), &v| (low.min(v), high.max(v)));
    // Whole Hounsfield units can be counted without sorting.
    if high - low < 65_536.0 && values.iter().all(|&value| f64::from(value as i32) == value) {
        let mut counts = vec![0_u32; (high - low) as usize + 1];
        values.iter().for_each(|value| counts[(value - low) as usize] += 1);
        let present = counts.into_iter().enumerate().filter(|(_, count)| *count > 0);
        return present.map(|(offset, count)| (low + offset as f64, f64::from(count))).collect();
    }
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted.chunk_by(|a, b| a == b).map(|equal| (equal[0], equal.len() as f64)).collect()
}

fn mean_of(tally: &[(f64, f64)], term: impl Fn(f64) -> f64) -> f64 {
    tally.iter().map(|&(value, count)| count * term(value)).sum::<f64>() / tally.iter().map(|(_, n)| n).sum::<f64>()
}

fn mean_absolute_deviation(tally: &[(f64, f64)]) -> f64 {
    let mean = mean_of(tally, |value| value);
    mean_of(tally, |value| (value - mean).abs())
}

/// Population moments, percentiles by linear interpolation, and kurtosis not less 3.
pub fn features(region: &Region, levels: &Levels) -> Vec<Named> {
    let (tally, voxels) = (tally(&region.values), levels.voxels as f64);
    let ranked = |rank: f64| {
        let mut seen = 0.0;
        let reached = tally.iter().find(|(_, count)| {
            seen += count;
            seen > rank
        });
        reached.map_or(f64::NAN, |(value, _)| *value)
    };
    let percentile = |percent: f64| {
        let rank = (voxels - 1.0) * (percent / 100.0);
        ranked(rank.floor()) + rank.fract() * (ranked(rank.ceil()) - ranked(rank.floor()))
    };
    let (minimum, p10, p90, maximum) = (percentile(0.0), percentile(10.0), percentile(90.0), percentile(100.0));
    let middle: Vec<_> = tally.iter().copied().filter(|(value, _)| (p10..=p90).contains(value)).collect();

    let mean = mean_of(&tally, |value| value);
    let mean_square = mean_of(&tally, |value| value * value);
    let variance = mean_of(&tally, |value| (value - mean).powi(2));
    let standardised = |power: i32| match tally.len() {
        1 => 0.0,
        _ => mean_of(&tally, |value| (value - mean).powi(power)) / variance.sqrt().powi(power),
    };
    let shares = || levels.histogram.iter().map(|&count| f64::from(count) / voxels);
    vec![
        ("10Percentile", p10),
        ("90Percentile", p90),
        ("Energy", mean_square * voxels),
        ("Entropy", shares().map(entropy_term).sum()),
        ("InterquartileRange", percentile(75.0) - percentile(25.0)),
        ("Kurtosis", standardised(4)),
        ("Maximum", maximum),
        ("MeanAbsoluteDeviation", mean_absolute_deviation(&tally)),
        ("Mean", mean),
        ("Median", percentile(50.0)),
        ("Minimum", minimum),
        ("Range", maximum - minimum),
        ("RobustMeanAbsoluteDeviation", mean_absolute_deviation(&middle)),
        ("RootMeanSquared", mean_square.sqrt()),
        ("Skewness", standardised(3)),
        ("TotalEnergy", mean_square * voxels * region.spacing_mm.iter().product::<f64>()),
        ("Uniformity", shares().map(|share| share * share).sum()),
        ("Variance", variance),
    ]
}
