//! The largest eigenvalue in magnitude of a symmetric matrix, by Lanczos iteration. A full decomposition costs the
//! cube of the number of grey levels; this takes a few dozen products with a vector.

use multiversion::multiversion;

use immunofuse_lanes::{LANES, dot, each};

/// A remainder this small means that the steps so far have found every distinct eigenvalue.
const EXHAUSTED: f64 = 1e-10;
/// The estimate only grows, but it can rest between two close eigenvalues. It is final once it has grown by less than
/// this share over the last two fifths of the steps.
const SETTLED: f64 = 1e-11;
const STEPS_BETWEEN_LOOKS: usize = 3;
/// Each narrows the bracket ninefold, which ends at 2e-15.
const SECTIONS: usize = 16;

/// A tridiagonal matrix: each diagonal entry with the square of the entry before it.
type Tridiagonal = [(f64, f64)];

/// Which of the bounds exceed every eigenvalue in magnitude. One does if the matrix, added to it or taken from it,
/// leaves only positive pivots (Sturm).
#[inline(always)]
fn exceed(matrix: &Tridiagonal, bounds: [f64; LANES]) -> [bool; LANES] {
    let (mut less, mut plus, mut least) = ([1.0; LANES], [1.0; LANES], [1.0; LANES]);
    let smaller = |a: f64, b: f64| if a < b { a } else { b };
    for &(diagonal, squared) in matrix {
        less = each(|lane| bounds[lane] - diagonal - squared / less[lane]);
        plus = each(|lane| bounds[lane] + diagonal - squared / plus[lane]);
        least = each(|lane| smaller(smaller(less[lane], plus[lane]), least[lane]));
    }
    each(|lane| least[lane] > 0.0)
}

/// The radius, approached from below, given that it lies from `low` to 1.
#[inline(always)]
fn radius_from(matrix: &Tridiagonal, mut low: f64) -> f64 {
    // The few pairs of a pixel's window often give one of these.
    if let [(only, _)] = matrix {
        return only.abs();
    }
    if !exceed(matrix, [1.0 - 1e-14; LANES])[0] {
        return 1.0;
    }
    let mut width = 1.0 - low;
    for _ in 0..SECTIONS {
        width /= LANES as f64 + 1.0;
        let passed = exceed(matrix, each(|lane| low + width * (lane + 1) as f64));
        low += width * passed.iter().take_while(|exceeds| !**exceeds).count() as f64;
    }
    low
}

/// `rows` holds a matrix with eigenvalues from -1 to 1, each row padded with zeros to the length of `known`, a
/// multiple of [`LANES`]. `known` is a unit eigenvector of eigenvalue 1, which is left out.
#[multiversion(targets = "simd")]
pub fn without(rows: &[f64], known: &[f64]) -> f64 {
    let (width, order) = (known.len(), rows.len() / known.len());
    // The start must have a part along every eigenvector. Those of small matrices are sums and differences of entries,
    // which would cancel on any arithmetic pattern, so the bits are mixed as SplitMix mixes them.
    let mixed = |bits: u64| (bits ^ bits >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let irregular = |index: usize| mixed(mixed(mixed(index as u64 + 1))) as f64 / u64::MAX as f64 - 0.5;
    let mut next: Vec<f64> = (0..width).map(|index| if index < order { irregular(index) } else { 0.0 }).collect();
    let (mut current, mut previous) = (vec![0.0; width], vec![0.0; width]);
    let (mut matrix, mut radius, mut grew_at) = (Vec::new(), 0.0, 0);
    for step in 0..4 * order + 2 * STEPS_BETWEEN_LOOKS {
        let along_known = dot(&next, known);
        next.iter_mut().zip(known).for_each(|(next, known)| *next -= along_known * known);
        let length = dot(&next, &next).sqrt();
        if length < EXHAUSTED {
            break;
        }
        std::mem::swap(&mut previous, &mut current);
        current.iter_mut().zip(&next).for_each(|(current, next)| *current = next / length);
        for ((next, row), previous) in next.iter_mut().zip(rows.chunks_exact(width)).zip(&previous) {
            *next = dot(row, &current) - length * previous;
        }
        let diagonal = dot(&next, &current);
        next.iter_mut().zip(&current).for_each(|(next, current)| *next -= diagonal * current);
        matrix.push((diagonal, if step == 0 { 0.0 } else { length * length }));

        if step > STEPS_BETWEEN_LOOKS && step % STEPS_BETWEEN_LOOKS == 0 {
            if !exceed(&matrix, [radius * (1.0 + SETTLED); LANES])[0] {
                (radius, grew_at) = (radius_from(&matrix, radius), step);
            } else if 3 * step >= 5 * grew_at {
                return radius;
            }
        }
    }
    if matrix.is_empty() { 0.0 } else { radius_from(&matrix, radius) }
}
