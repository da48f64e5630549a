use immunofuse_lanes::sum;
use serde::{Deserialize, Serialize};

/// Where the training scores lay. Fits differ in their offset and scale, so scores are compared only after this.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Standard {
    pub mean: f64,
    pub sd: f64,
}

impl Standard {
    pub fn of(scores: &[f64]) -> Self {
        match standard_deviation(scores) {
            Some(sd) if sd > 1e-9 => Self { mean: mean(scores), sd },
            // A score that does not vary is its own mean, without rounding.
            _ => Self { mean: scores.first().copied().unwrap_or_default(), sd: 1.0 },
        }
    }

    pub fn apply(self, score: f64) -> f64 {
        (score - self.mean) / self.sd
    }
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Over n - 1, so it needs two values.
pub fn standard_deviation(values: &[f64]) -> Option<f64> {
    let centre = mean(values);
    let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
    (values.len() > 1).then(|| (squares / (values.len() - 1) as f64).sqrt())
}

/// By linear interpolation, as in NumPy and R. `sorted` may not be empty.
pub fn quantile(sorted: &[f64], fraction: f64) -> f64 {
    let rank = fraction * (sorted.len() - 1) as f64;
    let [below, above] = [rank.floor(), rank.ceil()].map(|rank| sorted[rank as usize]);
    below + rank.fract() * (above - below)
}

/// `values` may not be empty.
pub fn quartiles(values: &[f64]) -> [f64; 3] {
    let sorted = pick(values, &order(values));
    [0.25, 0.5, 0.75].map(|fraction| quantile(&sorted, fraction))
}

/// To mean 0 and, over n, variance 1. NaN stands for a missing value and becomes 0, as do all of a constant column.
pub fn standardise(values: &mut [f64]) {
    let known = |term: f64| if term.is_nan() { 0.0 } else { term };
    let count = values.iter().filter(|value| !value.is_nan()).count() as f64;
    let centre = sum(values, known) / count;
    let spread = (sum(values, |value| known((value - centre).powi(2))) / count).sqrt();
    let factor = if spread > 1e-13 * centre.abs() { 1.0 / spread } else { 0.0 };
    values.iter_mut().for_each(|value| *value = known((*value - centre) * factor));
}

pub fn pick<T: Clone>(values: &[T], places: &[usize]) -> Vec<T> {
    places.iter().map(|&place| values[place].clone()).collect()
}

/// The places of the values, from the lowest to the highest.
pub fn order(values: &[f64]) -> Vec<usize> {
    let mut keyed: Vec<(f64, usize)> = values.iter().copied().zip(0..).collect();
    keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
    keyed.into_iter().map(|(_, place)| place).collect()
}

/// From 1. Ties share the mean of their ranks.
pub(crate) fn ranks(values: &[f64]) -> Vec<f64> {
    let (mut ranks, mut below) = (vec![0.0; values.len()], 0);
    for tied in order(values).chunk_by(|&a, &b| values[a] == values[b]) {
        tied.iter().for_each(|&place| ranks[place] = below as f64 + (tied.len() + 1) as f64 / 2.0);
        below += tied.len();
    }
    ranks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_interpolate() {
        let quantiles = [0.0, 0.25, 0.5, 1.0].map(|fraction| quantile(&[1.0, 2.0, 4.0, 10.0], fraction));
        assert_eq!(quantiles, [1.0, 1.75, 3.0, 10.0]);
    }
}
