//! The 42 points around a voxel that its 3-D local binary pattern samples, and their spherical harmonics.

use std::f64::consts::PI;
use std::sync::LazyLock;

use crate::spline;
use immunofuse_lanes::{LANES, each};

pub const VERTICES: usize = 42;
/// A sample within one voxel reads coefficients within two, and one more with no weight.
pub const MARGIN: usize = 3;

pub type Lanes = [f64; LANES];

/// One axis of a sample: the first of its four coefficients, counted from [`MARGIN`] before the centre, and their
/// weights.
#[derive(Clone, Copy, PartialEq)]
pub struct Taps(pub usize, pub [f64; 4]);

impl Taps {
    fn at(offset: f64) -> Self {
        Self((offset.floor() + MARGIN as f64 - 1.0) as usize, spline::weights(offset - offset.floor()))
    }
}

pub struct Vertex {
    /// Along x, y and z.
    pub offset: [f64; 3],
    /// Its place in [`Sphere::rows`].
    pub row: usize,
    pub along_x: Taps,
    /// Of degree 1: the real and imaginary parts of order -1, and order 0.
    harmonics: [f64; 3],
}

/// The spline is separable, and vertices share offsets, so each plane and each row is blended once.
pub struct Sphere {
    pub planes: Vec<Taps>,
    /// Each with its place in `planes`.
    pub rows: Vec<(usize, Taps)>,
    pub vertices: Vec<Vertex>,
}

fn place_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

/// Measured from trimesh and SciPy by tests/reference/measure_lbp_sphere.py.
pub static SPHERE: LazyLock<Sphere> = LazyLock::new(|| {
    let (mut planes, mut rows) = (Vec::new(), Vec::new());
    let vertex = |line: &str| {
        let numbers: Vec<f64> = line.split(' ').map(|word| word.parse().expect("the table holds numbers")).collect();
        let ([x, y, z], harmonics) = ([0, 1, 2].map(|place| numbers[place]), [3, 4, 5].map(|place| numbers[place]));
        let row = place_in(&mut rows, (place_in(&mut planes, Taps::at(z)), Taps::at(y)));
        Vertex { offset: [x, y, z], row, along_x: Taps::at(x), harmonics }
    };
    let vertices = include_str!("lbp_sphere.txt").lines().map(vertex).collect();
    Sphere { planes, rows, vertices }
});

impl Sphere {
    /// The energy in degrees 0 and 1 of which samples reach the centre's value. As in pyradiomics, nothing is conjugated.
    ///
    /// Mirror-image patterns differ only by rounding, and that decides which of them lie within a percentile, so the
    /// operations are NumPy's, with the fused multiply that it uses on any CPU that has one.
    #[inline(always)]
    pub fn energies(&self, samples: &[Lanes; VERTICES], centre: &Lanes) -> [Lanes; 2] {
        let [mut bits, mut real, mut imaginary, mut level, mut squares] = [[0.0; LANES]; 5];
        for (sample, Vertex { harmonics, .. }) in samples.iter().zip(&self.vertices) {
            let reaches: Lanes = each(|lane| if sample[lane] >= centre[lane] { 1.0 } else { 0.0 });
            let plus = |sums: Lanes, term: f64| each(|lane| sums[lane] + reaches[lane] * term);
            (real, imaginary) = (plus(real, harmonics[0]), plus(imaginary, harmonics[1]));
            (level, bits) = (plus(level, harmonics[2]), plus(bits, 1.0));
        }
        for Vertex { harmonics, .. } in &self.vertices {
            // Orders -1 and 1 give the same real part, and imaginary parts that cancel.
            let outer: Lanes = each(|lane| real[lane].mul_add(harmonics[0], -(imaginary[lane] * harmonics[1])));
            squares = each(|lane| squares[lane] + (outer[lane] + level[lane] * harmonics[2] + outer[lane]).powi(2));
        }
        [each(|lane| bits[lane] * ((VERTICES as f64).sqrt() / (4.0 * PI))), each(|lane| squares[lane].sqrt())]
    }
}
