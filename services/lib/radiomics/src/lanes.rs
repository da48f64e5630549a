//! Fixed-width chunks, which the compiler turns into SIMD inside a function that is built for several CPUs.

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

/// The length is a multiple of [`LANES`].
#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let mut sums = [0.0; LANES];
    for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
        sums = each(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum()
}

/// The whole part of a number from 0 to 2^32. `as` saturates, which does not vectorise.
#[inline(always)]
pub fn whole_part(value: f64) -> u32 {
    const UNITS_IN_LAST_PLACE: f64 = (1_u64 << 52) as f64;
    (value.floor() + UNITS_IN_LAST_PLACE).to_bits() as u32
}
