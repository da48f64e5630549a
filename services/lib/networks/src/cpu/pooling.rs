//! The maximum or the mean under a window, and their gradients.

use rayon::prelude::*;

use super::vectorised;
use crate::geometry::{Axes, Grid, places};
use crate::operations::Pooling;

/// Where each tap that is not in the padding starts within its item.
#[inline(always)]
fn find_taps(grid: &Grid, position: Axes, starts: &mut Vec<usize>) {
    let along =
        |axis: usize| (0..grid.window.kernel[axis]).filter_map(move |tap| grid.source(axis, position[axis], tap));
    starts.clear();
    for z in along(0) {
        for y in along(1) {
            starts.extend(along(2).map(|x| ((z * grid.input[1] + y) * grid.input[2] + x) * grid.channels));
        }
    }
}

pub fn pool(input: &[f32], grid: &Grid, pooling: Pooling) -> Vec<f32> {
    let ([depth, height, width], share) = (grid.output, 1.0 / grid.window.taps() as f32);
    let mut output = vec![if pooling == Pooling::Max { f32::MIN } else { 0.0 }; grid.positions() * grid.channels];
    output.par_chunks_mut(width * grid.channels).enumerate().for_each_init(Vec::new, |starts, (line, pixels)| {
        let item = &input[line / (depth * height) * grid.item_length()..];
        vectorised!(for (x, pixel) in pixels.chunks_exact_mut(grid.channels).enumerate() {
            find_taps(grid, [line / height % depth, line % height, x], starts);
            for &start in &*starts {
                let pairs = pixel.iter_mut().zip(&item[start..]);
                match pooling {
                    Pooling::Max => pairs.for_each(|(most, &value)| *most = if *most > value { *most } else { value }),
                    Pooling::Mean => pairs.for_each(|(mean, value)| *mean += share * value),
                }
            }
        });
    });
    output
}

/// Of equal maxima the first takes the whole pull, as in PyTorch.
pub fn unpool(input: &[f32], output: &[f32], pulls: &[f32], grid: &Grid, pooling: Pooling) -> Vec<f32> {
    let (mut gradient, share, channels) = (vec![0.0; input.len()], 1.0 / grid.window.taps() as f32, grid.channels);
    let pooled = output.par_chunks(output.len() / grid.batch).zip(pulls.par_chunks(pulls.len() / grid.batch));
    let items = gradient.par_chunks_mut(grid.item_length()).zip(input.par_chunks(grid.item_length()));
    items.zip(pooled).for_each(|((gradient, input), (output, pulls))| {
        let (mut starts, mut left) = (Vec::new(), vec![0.0; channels]);
        let pixels = places(grid.output).zip(output.chunks(channels).zip(pulls.chunks(channels)));
        vectorised!(for (position, (maxima, pulls)) in pixels {
            find_taps(grid, position, &mut starts);
            left.copy_from_slice(pulls);
            for &start in &starts {
                let compared = input[start..].iter().zip(maxima);
                for ((sum, left), (value, most)) in gradient[start..].iter_mut().zip(&mut left).zip(compared) {
                    let (taken, kept) = match pooling {
                        Pooling::Max if value == most => (*left, 0.0),
                        Pooling::Max => (0.0, *left),
                        Pooling::Mean => (share * *left, *left),
                    };
                    (*sum, *left) = (*sum + taken, kept);
                }
            }
        });
    });
    gradient
}
