//! Reinhard's colour transfer (2001) in CIELAB with sRGB primaries and D65 white, to DeepPATH's target.

use std::sync::LazyLock;

use multiversion::multiversion;

use crate::picture::{Picture, Rgb};
use crate::rescale::truncated;

/// The mean and standard deviation of L*, a* and b*.
const TARGET: [(f32, f32); 3] = [(57.0, 20.0), (22.0, 10.0), (-8.0, 5.0)];
const LIMITS: [(f32, f32); 3] = [(0.0, 100.0), (-128.0, 127.0), (-128.0, 127.0)];
/// A channel that varies less than this is flat, and only its mean is moved.
const FLAT: f64 = 1e-2;
const WHITE: [f32; 3] = [0.950_47, 1.0, 1.088_83];
const TO_XYZ: [[f32; 3]; 3] =
    [[0.412_453, 0.357_58, 0.180_423], [0.212_671, 0.715_16, 0.072_169], [0.019_334, 0.119_193, 0.950_227]];
const FROM_XYZ: [[f32; 3]; 3] =
    [[3.240_481, -1.537_152, -0.498_536], [-0.969_255, 1.875_99, 0.041_556], [0.055_647, -0.204_041, 1.057_311]];
/// Pixels are converted this many at a time, which stay in the nearest cache.
const CHUNK: usize = 512;
const LANES: usize = 16;

static LINEAR: LazyLock<[f32; 256]> = LazyLock::new(|| {
    let linear =
        |encoded: f32| if encoded > 0.040_45 { ((encoded + 0.055) / 1.055).powf(2.4) } else { encoded / 12.92 };
    std::array::from_fn(|sample| linear(sample as f32 / 255.0))
});

/// To 1e-5 of itself: a guess at the inverse root from the exponent's bits, and two of Newton's steps, with no division.
#[inline(always)]
fn cube_root(value: f32) -> f32 {
    let refined = |inverse: f32| inverse * (4.0 / 3.0 - (1.0 / 3.0) * value * inverse * inverse * inverse);
    let inverse = refined(refined(f32::from_bits(0x54a2_1d2a_u32.wrapping_sub((value.to_bits() >> 16) * 21_845))));
    value * inverse * inverse
}

#[inline(always)]
fn within(value: f32, (low, high): (f32, f32)) -> f32 {
    let value = if value > low { value } else { low };
    if value < high { value } else { high }
}

#[inline(always)]
fn to_lab(r: f32, g: f32, b: f32) -> [f32; 3] {
    let curved = |row: usize| {
        let share = TO_XYZ[row][0] / WHITE[row] * r + TO_XYZ[row][1] / WHITE[row] * g + TO_XYZ[row][2] / WHITE[row] * b;
        let (root, line) = (cube_root(share), 7.787 * share + 16.0 / 116.0);
        if share > 0.008_856 { root } else { line }
    };
    let (x, y, z) = (curved(0), curved(1), curved(2));
    [116.0 * y - 16.0, 500.0 * (x - y), 200.0 * (y - z)]
}

#[inline(always)]
fn to_rgb(l: f32, a: f32, b: f32) -> Rgb {
    let straight = |curved: f32| {
        if curved > 0.206_896_6 { curved * curved * curved } else { (curved - 16.0 / 116.0) * (1.0 / 7.787) }
    };
    let y = (l + 16.0) * (1.0 / 116.0);
    let (x, y, z) = (straight(y + a * (1.0 / 500.0)), straight(y), straight(within(y - b * (1.0 / 200.0), (0.0, 2.0))));
    let encoded = |row: usize| {
        let linear = within(
            FROM_XYZ[row][0] * WHITE[0] * x + FROM_XYZ[row][1] * y + FROM_XYZ[row][2] * WHITE[2] * z,
            (0.0, 1.001),
        );
        // The power 1 / 2.4 is a third and a twelfth.
        let root = cube_root(linear);
        let (curve, line) = (255.0 * 1.055 * root * root.sqrt().sqrt() - 255.0 * 0.055, 255.0 * 12.92 * linear);
        truncated(if linear > 0.003_130_8 { curve } else { line })
    };
    [encoded(0), encoded(1), encoded(2)]
}

/// L*, from 0 to 100.
pub fn lightness(pixel: Rgb) -> f32 {
    let [r, g, b] = pixel.map(|sample| LINEAR[sample as usize]);
    to_lab(r, g, b)[0]
}

/// What to multiply a channel by and then add, to give it the target's mean and deviation.
#[inline(always)]
fn transfer(values: &[f32], (mean, deviation): (f32, f32)) -> [f32; 2] {
    // About the first value, so that a flat channel has no deviation at all.
    let (origin, mut totals) = (values[0], [0.0_f64; 2]);
    for chunk in values.chunks(8 * CHUNK) {
        let ((groups, rest), mut sums, mut squares) = (chunk.as_chunks::<LANES>(), [0.0_f32; LANES], [0.0_f32; LANES]);
        for group in groups {
            for lane in 0..LANES {
                sums[lane] += group[lane] - origin;
                squares[lane] += (group[lane] - origin) * (group[lane] - origin);
            }
        }
        let terms =
            sums.into_iter().zip(squares).chain(rest.iter().map(|value| (value - origin, (value - origin).powi(2))));
        totals =
            terms.fold(totals, |[sums, squares], (sum, square)| [sums + f64::from(sum), squares + f64::from(square)]);
    }
    let [offset, mean_square] = totals.map(|total| total / values.len() as f64);
    let spread = (mean_square - offset * offset).max(0.0).sqrt();
    let gain = if spread > FLAT { deviation / spread as f32 } else { 1.0 };
    [gain, mean - gain * (origin + offset as f32)]
}

#[multiversion(targets = "simd")]
pub fn normalise(picture: &mut Picture) {
    let (linear, count) = (&*LINEAR, picture.pixels().len());
    let mut planes = vec![0.0_f32; 3 * count];
    let (l, rest) = planes.split_at_mut(count);
    let (a, b) = rest.split_at_mut(count);
    for (((pixels, l), a), b) in
        picture.pixels().chunks(CHUNK).zip(l.chunks_mut(CHUNK)).zip(a.chunks_mut(CHUNK)).zip(b.chunks_mut(CHUNK))
    {
        for (((pixel, l), a), b) in pixels.iter().zip(&mut *l).zip(&mut *a).zip(&mut *b) {
            (*l, *a, *b) = (linear[pixel[0] as usize], linear[pixel[1] as usize], linear[pixel[2] as usize]);
        }
        for ((l, a), b) in l.iter_mut().zip(a).zip(b) {
            [*l, *a, *b] = to_lab(*l, *a, *b);
        }
    }
    let transfers = [transfer(l, TARGET[0]), transfer(a, TARGET[1]), transfer(b, TARGET[2])];
    let moved =
        |channel: usize, value: f32| within(transfers[channel][0] * value + transfers[channel][1], LIMITS[channel]);
    for (((pixel, l), a), b) in picture.pixels_mut().iter_mut().zip(&*l).zip(&*a).zip(&*b) {
        *pixel = to_rgb(moved(0, *l), moved(1, *a), moved(2, *b));
    }
}
