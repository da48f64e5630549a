//! Fixed-width chunks, which the compiler turns into SIMD inside a function that is built for several CPUs.
//! Sums run in a fixed order and without fused multiply-add, so every processor gives the same bits. It depends on
//! nothing.

mod exponential;

pub use exponential::{exp, exp_single, ln, ln_1p, sigmoid, softplus_and_sigmoid, tanh};

/// Doubles in the widest vector.
pub const LANES: usize = 8;

#[inline(always)]
pub fn chunk<T, const N: usize>(values: &[T], at: usize) -> &[T; N] {
    values[at..at + N].try_into().expect("the slice has N values")
}

#[inline(always)]
pub fn chunk_mut<T, const N: usize>(values: &mut [T], at: usize) -> &mut [T; N] {
    (&mut values[at..at + N]).try_into().expect("the slice has N values")
}

/// Like `array::from_fn`, but always inlined, without which it would be built for the baseline CPU only.
#[inline(always)]
pub fn each<T: Copy + Default, const N: usize>(mut lane: impl FnMut(usize) -> T) -> [T; N] {
    let mut lanes = [T::default(); N];
    let mut index = 0;
    while index < N {
        lanes[index] = lane(index);
        index += 1;
    }
    lanes
}

/// For a loop whose body is already a chunk. The compiler would otherwise vectorise across its turns, by gathering.
#[inline(always)]
pub fn across_lanes_only() {
    std::hint::black_box(());
}

/// Combines `term` of every value, each lane on its own and then the lanes in order.
#[inline(always)]
pub fn reduce(values: &[f64], start: f64, term: impl Fn(f64) -> f64, combine: impl Fn(f64, f64) -> f64) -> f64 {
    let (chunks, rest) = values.as_chunks::<{ 4 * LANES }>();
    let mut lanes = [start; 4 * LANES];
    for chunk in chunks {
        lanes = each(|lane| combine(lanes[lane], term(chunk[lane])));
    }
    lanes.into_iter().chain(rest.iter().map(|&value| term(value))).fold(start, combine)
}

#[inline(always)]
pub fn sum(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    reduce(values, 0.0, term, |sum, term| sum + term)
}

#[inline(always)]
pub fn total(lanes: [f64; LANES]) -> f64 {
    let halves: [f64; 4] = each(|lane| lanes[lane] + lanes[lane + 4]);
    (halves[0] + halves[2]) + (halves[1] + halves[3])
}

#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    // Two sums, so that an addition need not wait for the last.
    let (mut sums, mut others) = ([0.0; LANES], [0.0; LANES]);
    for (a, b) in a.iter().zip(b) {
        (sums, others) = (others, each(|lane| sums[lane] + a[lane] * b[lane]));
    }
    a_rest.iter().zip(b_rest).fold(total(each(|lane| sums[lane] + others[lane])), |sum, (a, b)| sum + a * b)
}

#[inline(always)]
pub fn add_scaled(sums: &mut [f64], factor: f64, values: &[f64]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += factor * value;
    }
}

/// The whole part of a number from 0 to 2^32. `as` saturates, which does not vectorise.
#[inline(always)]
pub fn whole_part(value: f64) -> u32 {
    const UNITS_IN_LAST_PLACE: f64 = (1_u64 << 52) as f64;
    (value.floor() + UNITS_IN_LAST_PLACE).to_bits() as u32
}
