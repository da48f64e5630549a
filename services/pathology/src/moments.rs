//! Summaries that merge, so that a slide never has to be in memory at once.

#[derive(Debug, Clone, Copy)]
pub struct Moments {
    count: f64,
    min: f64,
    max: f64,
    mean: f64,
    /// Sums of the second, third and fourth powers of distance from the mean.
    central: [f64; 3],
}

/// The moments of `N` series of weighted values, side by side so that the sums vectorise.
pub struct Accumulator<const N: usize> {
    count: f64,
    /// Powers are taken about the first value, which keeps their sums from cancelling.
    shift: [f64; N],
    min: [f64; N],
    max: [f64; N],
    powers: [[f64; N]; 4],
}

impl<const N: usize> Accumulator<N> {
    pub fn new() -> Self {
        Self { count: 0.0, shift: [0.0; N], min: [f64::MAX; N], max: [f64::MIN; N], powers: [[0.0; N]; 4] }
    }

    #[inline(always)]
    pub fn add(&mut self, values: &[f64; N], weight: f64) {
        if self.count == 0.0 {
            self.shift = *values;
        }
        self.count += weight;
        for (series, &value) in values.iter().enumerate() {
            self.min[series] = if value < self.min[series] { value } else { self.min[series] };
            self.max[series] = if value > self.max[series] { value } else { self.max[series] };
            let (distance, mut term) = (value - self.shift[series], weight);
            for sums in &mut self.powers {
                term *= distance;
                sums[series] += term;
            }
        }
    }

    pub fn finish(&self) -> [Moments; N] {
        std::array::from_fn(|series| {
            let [s1, s2, s3, s4] = self.powers.each_ref().map(|sums| sums[series]);
            let m = s1 / self.count.max(1.0);
            Moments {
                count: self.count,
                min: self.min[series],
                max: self.max[series],
                mean: self.shift[series] + m,
                central: [
                    s2 - m * s1,
                    s3 - 3.0 * m * s2 + 2.0 * m * m * s1,
                    s4 - 4.0 * m * s3 + 6.0 * m * m * s2 - 3.0 * m.powi(3) * s1,
                ],
            }
        })
    }
}

impl Moments {
    pub const EMPTY: Self = Self { count: 0.0, min: f64::MAX, max: f64::MIN, mean: 0.0, central: [0.0; 3] };

    /// Moves both parts' sums to their common mean by the binomial theorem.
    pub fn merge(&mut self, other: &Self) {
        let count = self.count + other.count;
        let mean = self.mean + (other.mean - self.mean) * (other.count / count.max(1.0));
        let about_mean = |part: &Self| {
            let (d, n, [m2, m3, m4]) = (part.mean - mean, part.count, part.central);
            [m2 + n * d * d, m3 + 3.0 * d * m2 + n * d.powi(3), m4 + 4.0 * d * m3 + 6.0 * d * d * m2 + n * d.powi(4)]
        };
        let (ours, theirs) = (about_mean(self), about_mean(other));
        let central = [0, 1, 2].map(|power| ours[power] + theirs[power]);
        *self = Self { count, min: self.min.min(other.min), max: self.max.max(other.max), mean, central };
    }

    pub fn count(&self) -> f64 {
        self.count
    }

    /// Minimum, maximum, mean, variance over n - 1, and the biased skewness and excess kurtosis.
    pub fn statistics(&self) -> [Option<f64>; 6] {
        let [m2, m3, m4] = self.central.map(|sum| sum / self.count);
        // In a map that is constant but for rounding, skewness and kurtosis would describe the rounding.
        let (any, varies) = (self.count > 0.0, self.max - self.min > 1e-7);
        [
            any.then_some(self.min),
            any.then_some(self.max),
            any.then_some(self.mean),
            (self.count > 1.0).then(|| self.central[0].max(0.0) / (self.count - 1.0)),
            varies.then(|| m3 / m2.powf(1.5)),
            varies.then(|| m4 / (m2 * m2) - 3.0),
        ]
    }

    /// The shape and scale of a log-normal fit, when these are the moments of the logarithms of `values`. As in the
    /// study's pipeline, both are 0 unless every value is positive.
    pub fn log_normal(&self, values: &Self) -> [Option<f64>; 2] {
        let fit =
            if values.min > 0.0 { [(self.central[0].max(0.0) / self.count).sqrt(), self.mean.exp()] } else { [0.0; 2] };
        fit.map(|parameter| (self.count > 0.0).then_some(parameter))
    }
}
