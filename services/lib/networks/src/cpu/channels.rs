//! Sums and linear maps, channel by channel, within each group of a batch's items.

use rayon::prelude::*;

use super::{VALUES_AT_ONCE, vectorised};

fn share(channels: usize) -> usize {
    VALUES_AT_ONCE.next_multiple_of(channels)
}

/// `scale x values + shift + added`. The first two have a row for each group.
pub fn affine(
    values: &[f32],
    [scale, shift]: [&[f32]; 2],
    added: Option<&[f32]>,
    channels: usize,
    relu: bool,
) -> Vec<f32> {
    let (mut output, floor) =
        (added.map_or_else(|| vec![0.0; values.len()], Vec::from), if relu { 0.0 } else { f32::MIN });
    let length = values.len() / (scale.len() / channels);
    output.par_chunks_mut(length).zip(values.par_chunks(length)).enumerate().for_each(|(group, (output, values))| {
        // Repeated, so that three channels fill a vector too.
        let [scale, shift] =
            [scale, shift].map(|all| all[group * channels..][..channels].repeat(256_usize.div_ceil(channels)));
        output.par_chunks_mut(share(channels)).zip(values.par_chunks(share(channels))).for_each(|(output, values)| {
            vectorised!(for (output, values) in output.chunks_mut(scale.len()).zip(values.chunks(scale.len())) {
                for ((output, value), (scale, shift)) in output.iter_mut().zip(values).zip(scale.iter().zip(&shift)) {
                    let sum = scale * value + shift + *output;
                    *output = if sum < floor { floor } else { sum };
                }
            });
        });
    });
    output
}

/// For each group the sums of `one x other`, and then for each the sums of `one`. In single precision a variance would
/// be lost in the square of its mean.
pub fn sums(one: &[f32], other: &[f32], groups: usize, channels: usize) -> Vec<f64> {
    let of_share = |(one, other): (&[f32], &[f32])| {
        let (mut products, mut totals) = (vec![0.0; channels], vec![0.0; channels]);
        vectorised!(for (one, other) in one.chunks_exact(channels).zip(other.chunks_exact(channels)) {
            for ((product, total), (&one, &other)) in products.iter_mut().zip(&mut totals).zip(one.iter().zip(other)) {
                (*product, *total) = (*product + f64::from(one) * f64::from(other), *total + f64::from(one));
            }
        });
        [products, totals]
    };
    let (mut sums, length) = (vec![0.0; 2 * groups * channels], one.len() / groups);
    for (group, (one, other)) in one.chunks(length).zip(other.chunks(length)).enumerate() {
        let shares: Vec<_> =
            one.par_chunks(share(channels)).zip(other.par_chunks(share(channels))).map(of_share).collect();
        for (kind, part) in shares.iter().flat_map(|both| both.iter().enumerate()) {
            sums[(kind * groups + group) * channels..].iter_mut().zip(part).for_each(|(sum, part)| *sum += part);
        }
    }
    sums
}

/// The pulls that pass back through a ReLU with these outputs.
pub fn gate(pulls: &[f32], outputs: &[f32]) -> Vec<f32> {
    let pairs = pulls.par_iter().zip(outputs).with_min_len(VALUES_AT_ONCE);
    pairs.map(|(&pull, &output)| if output > 0.0 { pull } else { 0.0 }).collect()
}
