//! The exponential and its relatives without branches or calls, which would stop a loop from vectorising.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Adding it leaves a small number's nearest integer in the low bits.
const ROUNDER: f64 = 1.5 * (1_u64 << 52) as f64;
/// ln 2 in two parts, the first with few enough bits for its multiples to be exact (Cody and Waite 1980).
const LN_2_HIGH: f64 = 0.693_145_751_953_125;
const LN_2_LOW: f64 = 1.428_606_820_309_417_3e-6;

/// Horner's rule on the even and the odd powers side by side, which halves the wait.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let (mut sums, mut power) = ([0.0; 2], N);
    while power > 0 {
        power -= 1;
        sums[power % 2] =
            if power + 2 < N { sums[power % 2] * (x * x) + coefficients[power] } else { coefficients[power] };
    }
    sums[0] + sums[1] * x
}

const INVERSE_FACTORIALS: [f64; 13] = {
    let (mut terms, mut power) = ([1.0; 13], 1);
    while power < 13 {
        terms[power] = terms[power - 1] / power as f64;
        power += 1;
    }
    terms
};

const INVERSE_ODDS: [f64; 10] = {
    let (mut terms, mut place) = ([1.0; 10], 1);
    while place < 10 {
        terms[place] = 1.0 / (2 * place + 1) as f64;
        place += 1;
    }
    terms
};

/// Arguments beyond ±700 count as ±700, so the result is never 0 or infinite.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let x = x.clamp(-700.0, 700.0);
    let rounded = x * LOG2_E + ROUNDER;
    let doublings = rounded - ROUNDER;
    let rest = x - doublings * LN_2_HIGH - doublings * LN_2_LOW;
    polynomial(rest, INVERSE_FACTORIALS) * f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52)
}

/// In single precision, where the limit is ±80.
#[inline(always)]
pub fn exp_single(x: f32) -> f32 {
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let x = x.clamp(-80.0, 80.0);
    let rounded = x * LOG2_E as f32 + ROUNDER;
    let doublings = rounded - ROUNDER;
    let rest = x - doublings * LN_2_HIGH as f32 - doublings * LN_2_LOW as f32;
    let series = INVERSE_FACTORIALS[..8].iter().rfold(0.0, |sum, term| sum * rest + *term as f32);
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// Of a positive, normal number.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    let doublings = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i64 >> 52;
    let near_one = f64::from_bits(x.to_bits().wrapping_sub((doublings << 52) as u64));
    let doublings = f64::from_bits(ROUNDER.to_bits().wrapping_add_signed(doublings)) - ROUNDER;
    // ln x = 2 atanh((x - 1) / (x + 1)).
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    doublings * LN_2 + 2.0 * ratio * polynomial(ratio * ratio, INVERSE_ODDS)
}

#[inline(always)]
pub fn ln_1p(x: f64) -> f64 {
    let sum = 1.0 + x;
    ln(sum) + (x - (sum - 1.0)) / sum
}

#[inline(always)]
pub fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + exp(-x))
}

#[inline(always)]
pub fn tanh(x: f64) -> f64 {
    1.0 - 2.0 / (1.0 + exp(2.0 * x))
}

/// `ln(1 + e^x)`, which is never quite 0, and its derivative.
#[inline(always)]
pub fn softplus_and_sigmoid(x: f64) -> (f64, f64) {
    let small = exp(-x.abs());
    let (above_zero, share) = if x > 0.0 { (x, 1.0) } else { (0.0, small) };
    (above_zero + ln_1p(small), share / (1.0 + small))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_agrees_with_the_standard_library() {
        let is_close = |ours: f64, theirs: f64| (ours - theirs).abs() <= 2e-15 * theirs.abs();
        for x in (-20_000..=20_000).map(|step| (f64::from(step) / 2_300.0).powi(3)) {
            let (softplus, slope) = softplus_and_sigmoid(x);
            assert!(is_close(exp(x), x.exp()) && is_close(ln(x.exp()), x.exp().ln()), "{x}");
            assert!(is_close(softplus, x.exp().ln_1p()) && is_close(slope, 1.0 / (1.0 + (-x).exp())), "{x}");
            assert!(is_close(sigmoid(x), slope) && (tanh(x) - x.tanh()).abs() < 1e-15, "{x}");
            let single = (x as f32).clamp(-80.0, 80.0);
            assert!((exp_single(x as f32) / single.exp() - 1.0).abs() < 3e-7, "{x}");
        }
        assert!(exp(-1e9) > 0.0 && exp(1e9).is_finite() && tanh(1e9) == 1.0);
    }
}
