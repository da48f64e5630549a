/// pyradiomics adds machine epsilon inside the logarithm, so that an empty cell contributes nothing.
pub fn term(probability: f64) -> f64 {
    if probability > 0.0 { -probability * (probability + f64::EPSILON).log2() } else { 0.0 }
}

/// Most cells of a matrix hold one of a few small counts, and each of those needs only one logarithm.
pub fn of_counts(counts: impl Iterator<Item = u32>, total: f64) -> f64 {
    let (mut small, mut entropy) = ([0_u32; 64], 0.0);
    for count in counts {
        match small.get_mut(count as usize) {
            Some(cells) => *cells += 1,
            None => entropy += term(f64::from(count) / total),
        }
    }
    let present = (0..).zip(small).filter(|(_, cells)| *cells > 0);
    present.fold(entropy, |sum, (count, cells)| sum + f64::from(cells) * term(f64::from(count) / total))
}
