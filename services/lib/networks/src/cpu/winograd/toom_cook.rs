//! The transforms of minimal filtering along one axis (Lavin and Gray 2016): `N` products give `N - k + 1` outputs of a
//! kernel of `k`. They evaluate polynomials at 0, at pairs of opposite points, and at infinity.

use pulp::Simd;

/// Of each pair. Points near 1 and their reciprocals keep the rounding error least.
const POINTS: [f64; 5] = [1.0, 2.0, 0.5, 0.75, 1.5];

const fn point(place: usize) -> f64 {
    match place {
        0 => 0.0,
        _ if place % 2 == 1 => POINTS[place / 2],
        _ => -POINTS[place / 2 - 1],
    }
}

/// A row for each point: the polynomial whose roots are the other finite points.
const fn vanishing<const N: usize>() -> [[f32; N]; N] {
    let (mut rows, mut own) = ([[0.0; N]; N], 0);
    while own < N {
        let (mut polynomial, mut root) = ([0.0; N], 0);
        polynomial[0] = 1.0;
        while root + 1 < N {
            let mut power = if root == own { 0 } else { N };
            while power > 0 {
                power -= 1;
                polynomial[power] =
                    if power > 0 { polynomial[power - 1] } else { 0.0 } - point(root) * polynomial[power];
                rows[own][power] = polynomial[power] as f32;
            }
            root += 1;
        }
        own += 1;
    }
    rows
}

/// What a kernel's tap is multiplied by for one of `points`.
pub fn kernel_factor(points: usize, own: usize, taps: usize, tap: usize) -> f64 {
    if own + 1 == points {
        return f64::from(tap + 1 == taps);
    }
    let gaps = (0..points - 1).filter(|other| *other != own).map(|other| point(own) - point(other));
    point(own).powi(tap as i32) / gaps.product::<f64>()
}

/// Of every other value from `first`. The factors are constants, so the zeros among them cost nothing.
#[inline(always)]
fn alternate<S: Simd, const N: usize>(simd: S, factors: &[f32; N], values: &[S::f32s; N], first: usize) -> S::f32s {
    let mut sum = None;
    for half in 0..N / 2 {
        let (factor, value) = (factors[first + 2 * half], values[first + 2 * half]);
        if factor != 0.0 {
            sum = Some(match sum {
                Some(sum) => simd.mul_add_e_f32s(simd.splat_f32s(factor), value, sum),
                None => simd.mul_f32s(simd.splat_f32s(factor), value),
            });
        }
    }
    sum.unwrap_or(simd.splat_f32s(0.0))
}

/// From `N` inputs to the points. Opposite points share their even terms, and differ in the sign of the odd.
#[inline(always)]
pub fn to_points<S: Simd, const N: usize>(simd: S, values: [S::f32s; N]) -> [S::f32s; N] {
    let (rows, mut points) = (const { &vanishing::<N>() }, values);
    if N > 1 {
        (points[0], points[N - 1]) = (alternate(simd, &rows[0], &values, 0), alternate(simd, &rows[N - 1], &values, 1));
        for pair in 1..N / 2 {
            let row = &rows[2 * pair - 1];
            let (even, odd) = (alternate(simd, row, &values, 0), alternate(simd, row, &values, 1));
            (points[2 * pair - 1], points[2 * pair]) = (simd.add_f32s(even, odd), simd.sub_f32s(even, odd));
        }
    }
    points
}

/// From the products at the points to `M` outputs.
#[inline(always)]
pub fn to_outputs<S: Simd, const N: usize, const M: usize>(simd: S, points: [S::f32s; N]) -> [S::f32s; M] {
    let mut outputs = [points[0]; M];
    for pair in 1..N / 2 {
        let (one, other) = (points[2 * pair - 1], points[2 * pair]);
        let (parts, mut power) = ([simd.add_f32s(one, other), simd.sub_f32s(one, other)], 1.0);
        for (place, output) in outputs.iter_mut().enumerate() {
            *output = match pair {
                1 if place > 0 => parts[place % 2],
                _ => simd.mul_add_e_f32s(simd.splat_f32s(power), parts[place % 2], *output),
            };
            power *= POINTS[pair - 1] as f32;
        }
    }
    if N > 1 {
        outputs[M - 1] = simd.add_f32s(outputs[M - 1], points[N - 1]);
    }
    outputs
}

/// The transpose of that, which takes the outputs' pulls to the points.
#[inline(always)]
pub fn from_outputs<S: Simd, const N: usize, const M: usize>(simd: S, pulls: [S::f32s; M]) -> [S::f32s; N] {
    let mut points = [pulls[0]; N];
    for pair in 1..N / 2 {
        let (mut parts, mut power) = ([pulls[0], simd.splat_f32s(0.0)], 1.0);
        for (place, pull) in pulls.iter().enumerate().skip(1) {
            power *= POINTS[pair - 1] as f32;
            parts[place % 2] = simd.mul_add_e_f32s(simd.splat_f32s(power), *pull, parts[place % 2]);
        }
        (points[2 * pair - 1], points[2 * pair]) =
            (simd.add_f32s(parts[0], parts[1]), simd.sub_f32s(parts[0], parts[1]));
    }
    points[N - 1] = pulls[M - 1];
    points
}
