pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Over n - 1, so it needs two values.
pub fn standard_deviation(values: &[f64]) -> Option<f64> {
    let centre = mean(values);
    let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
    (values.len() > 1).then(|| (squares / (values.len() - 1) as f64).sqrt())
}

/// By linear interpolation, as in NumPy and R. It reorders `values`, which may not be empty.
pub fn quantile(values: &mut [f64], fraction: f64) -> f64 {
    let rank = fraction * (values.len() - 1) as f64;
    let (_, &mut below, higher) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    below + rank.fract() * (higher.iter().copied().reduce(f64::min).unwrap_or(below) - below)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_interpolate() {
        let quantiles = [0.0, 0.25, 0.5, 1.0].map(|fraction| quantile(&mut [10.0, 1.0, 4.0, 2.0], fraction));
        assert_eq!(quantiles, [1.0, 1.75, 3.0, 10.0]);
    }
}
