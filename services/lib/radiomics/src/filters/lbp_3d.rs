//! 3-D local binary patterns (Banerjee 2012) as pyradiomics computes them: 42 spline samples on a sphere of one voxel,
//! the energy of their bits in spherical harmonics of degree 0 and 1, and their excess kurtosis.

use multiversion::multiversion;
use rayon::prelude::*;

use super::sphere::{Lanes, MARGIN, SPHERE, Taps, VERTICES};
use super::{extend_row, single};
use crate::region::Span;
use crate::{Image, Precision, Region, spline};
use immunofuse_lanes::{LANES, chunk, each};

/// The spline's pole to this power is 1e-15.
pub const FADES_WITHIN: usize = 28;

/// Undefined if all samples are equal. Few-valued samples often give exactly 0, a bin's edge, so the sums are NumPy's:
/// eight running totals added in pairs, and then the rest.
#[inline(always)]
fn kurtosis(samples: &[Lanes; VERTICES], stored: impl Fn(f64) -> f64 + Copy) -> Lanes {
    #[inline(always)]
    fn mean(samples: &[Lanes; VERTICES], stored: impl Fn(f64) -> f64, term: impl Fn(f64, usize) -> f64) -> Lanes {
        let add = |a: Lanes, b: Lanes| -> Lanes { each(|lane| stored(a[lane] + b[lane])) };
        let at = |vertex: usize| -> Lanes { each(|lane| term(samples[vertex][lane], lane)) };
        let mut totals = [[0.0; LANES]; 8];
        for (n, total) in totals.iter_mut().enumerate() {
            *total = add(add(add(add(at(n), at(n + 8)), at(n + 16)), at(n + 24)), at(n + 32));
        }
        let [a, b, c, d, e, f, g, h] = totals;
        let sum = add(add(add(add(add(a, b), add(c, d)), add(add(e, f), add(g, h))), at(40)), at(41));
        each(|lane| stored(sum[lane] / VERTICES as f64))
    }
    let (centre, squared) = (mean(samples, stored, |sample, _| sample), |value: f64| stored(value * value));
    let second = mean(samples, stored, |sample, lane| squared(stored(sample - centre[lane])));
    let fourth = mean(samples, stored, |sample, lane| squared(squared(stored(sample - centre[lane]))));
    each(|lane| stored(stored(fourth[lane] / squared(second[lane])) - 3.0))
}

/// The three maps on the spans of one slice. `padded` holds the coefficients from [`MARGIN`] before `first`.
#[multiversion(targets = "simd")]
fn in_slice(image: &Image, padded: &Image, first: [usize; 3], spans: &[Span]) -> [Vec<f64>; 3] {
    let (sphere, width) = (&*SPHERE, padded.size[0]);
    let ([_, top, z], bottom) = (spans[0].start, spans[spans.len() - 1].start[1]);
    let plane = (bottom - top + 1 + 2 * MARGIN) * width;
    // A span's last chunk reads on past its end.
    let row_length = width + 2 * LANES;
    let mut planes = vec![0.0; sphere.planes.len() * plane + row_length];
    let mut rows = vec![0.0; sphere.rows.len() * row_length];
    for (Taps(start, weights), out) in sphere.planes.iter().zip(planes.chunks_exact_mut(plane)) {
        let slices = each(|tap| &padded.values[padded.place([0, top - first[1], z - first[2] + start + tap])..]);
        spline::blend(weights, slices, out);
    }
    let (mut maps, mut centres, mut samples) = ([const { Vec::new() }; 3], Vec::new(), [[0.0; LANES]; VERTICES]);
    for span in spans {
        let ([x, y, _], length) = (span.start, span.cells.len());
        let covered = length.next_multiple_of(LANES);
        for ((its_plane, Taps(start, weights)), out) in sphere.rows.iter().zip(rows.chunks_exact_mut(row_length)) {
            let sources = each(|tap| &planes[its_plane * plane + (y - top + start + tap) * width + x - first[0]..]);
            spline::blend(weights, sources, &mut out[..covered + LANES]);
        }
        centres.clear();
        extend_row(&mut centres, image.row(y, z), x as isize, covered, |_| 0.0);
        let at_edge =
            span.start.contains(&0) || x + length == image.size[0] || y + 1 == image.size[1] || z + 1 == image.size[2];
        for at in (0..length).step_by(LANES) {
            for (sample, vertex) in samples.iter_mut().zip(&sphere.vertices) {
                let Taps(start, weights) = &vertex.along_x;
                let row: &[f64; LANES + 3] = chunk(&rows, vertex.row * row_length + at + start);
                let exact: Lanes = each(|x| {
                    weights[0] * row[x] + weights[1] * row[x + 1] + weights[2] * row[x + 2] + weights[3] * row[x + 3]
                });
                // SciPy stores samples in the image's type, rounding halves away from zero.
                *sample = match image.precision {
                    Precision::Whole => each(|x| (exact[x] + 0.5_f64.copysign(exact[x])).trunc()),
                    Precision::Single => each(|x| single(exact[x])),
                    Precision::Double => exact,
                };
                if at_edge {
                    zero_outside(sample, image.size, [x + at, y, z], vertex.offset);
                }
            }
            let [degree_zero, degree_one] = sphere.energies(&samples, chunk(&centres, at));
            let kurtosis = match image.precision {
                Precision::Single => kurtosis(&samples, single),
                _ => kurtosis(&samples, |value| value),
            };
            for (map, lanes) in maps.iter_mut().zip([degree_zero, degree_one, kurtosis]) {
                map.extend_from_slice(&lanes[..LANES.min(length - at)]);
            }
        }
    }
    maps
}

/// A sample beyond the centres of the box's outer voxels is 0.
#[cold]
fn zero_outside(samples: &mut Lanes, size: [usize; 3], [x, y, z]: [usize; 3], offset: [f64; 3]) {
    let within = |axis: usize, index: usize| (0.0..=(size[axis] - 1) as f64).contains(&(index as f64 + offset[axis]));
    for (lane, sample) in samples.iter_mut().enumerate() {
        if !(within(0, x + lane) && within(1, y) && within(2, z)) {
            *sample = 0.0;
        }
    }
}

/// The spline's coefficients with at least [`MARGIN`] around the region, mirrored if need be, and the image's voxel
/// that lies that far in.
fn padded_coefficients(image: &Image, region: &Region) -> (Image, [usize; 3]) {
    let mut values = Vec::new();
    values.par_extend(image.values.par_iter().with_min_len(1 << 16));
    let mut coefficients = Image { values, ..*image };
    (0..3).for_each(|axis| coefficients.filter_along(axis, spline::prefilter));
    if region.is_clear_of_edges(image.size, MARGIN) {
        return (coefficients, [MARGIN; 3]);
    }
    let size = [0, 1, 2].map(|axis| region.bounds[axis].len() + 2 * MARGIN);
    let [x, y, z] = region.bounds.clone().map(|bound| bound.start as isize - MARGIN as isize);
    let mut values = Vec::with_capacity(size.iter().product());
    for (y, z) in (z..).take(size[2]).flat_map(|z| (y..).take(size[1]).map(move |y| (y, z))) {
        let row = coefficients.row(spline::mirrored(y, image.size[1]), spline::mirrored(z, image.size[2]));
        extend_row(&mut values, row, x, size[0], |x| row[spline::mirrored(x, row.len())]);
    }
    (Image { size, values, ..coefficients }, region.bounds.clone().map(|bound| bound.start))
}

pub fn maps(image: &Image, region: &Region) -> Vec<Vec<f64>> {
    let (padded, first) = padded_coefficients(image, region);
    let slices: Vec<&[Span]> = region.slices().collect();
    let slices: Vec<_> = slices.into_par_iter().map(|spans| in_slice(image, &padded, first, spans)).collect();
    (0..3).map(|map| slices.iter().map(|slice| &slice[map][..]).collect::<Vec<_>>().concat()).collect()
}
