use multiversion::multiversion;

use crate::picture::{Picture, Window};

/// Maps an image onto a coarser grid by averaging the area under each new pixel.
#[derive(Clone, Copy)]
pub struct Rescale {
    pub from: [usize; 2],
    /// Old pixels to a new one.
    pub ratio: f64,
}

/// For each new pixel on an axis: the first old one under it, and the share that each from there has in it.
struct Shares {
    firsts: Vec<usize>,
    /// The same number for each new pixel.
    shares: Vec<f32>,
    each: usize,
}

impl Rescale {
    pub fn size(&self) -> [usize; 2] {
        self.from.map(|pixels| ((pixels as f64 / self.ratio).round() as usize).max(1))
    }

    /// Where new pixel `at` begins, among the old.
    fn edge(&self, axis: usize, at: usize) -> f64 {
        (at as f64 * self.ratio).min(self.from[axis] as f64)
    }

    /// The old pixels under a window of new ones.
    pub fn source(&self, window: &Window) -> Window {
        [0, 1].map(|axis| {
            let start = (self.edge(axis, window[axis].start) as usize).min(self.from[axis] - 1);
            start..self.edge(axis, window[axis].end).ceil() as usize
        })
    }

    fn shares(&self, axis: usize, window: &Window) -> Shares {
        let source = &self.source(window)[axis];
        let each = source.len().min(self.ratio.ceil() as usize + usize::from(self.ratio.fract() > 0.0));
        let (mut firsts, mut shares) = (Vec::new(), Vec::new());
        for new in window[axis].clone() {
            let (start, end) = (self.edge(axis, new).min(source.end as f64 - 0.5), self.edge(axis, new + 1));
            let first = (start as usize).min(source.end - each);
            let share =
                |old: usize| ((end.min(old as f64 + 1.0) - start.max(old as f64)).max(0.0) / (end - start)) as f32;
            firsts.push(first - source.start);
            shares.extend((first..first + each).map(share));
        }
        Shares { firsts, shares, each }
    }

    /// `picture` holds the pixels of [`source`](Self::source).
    pub fn apply(&self, window: &Window, picture: Picture) -> Picture {
        if self.ratio == 1.0 { picture } else { average(&picture, &self.shares(0, window), &self.shares(1, window)) }
    }
}

#[multiversion(targets = "simd")]
fn average(picture: &Picture, columns: &Shares, rows: &Shares) -> Picture {
    let (mut samples, length) = (Vec::with_capacity(3 * columns.firsts.len() * rows.firsts.len()), 3 * picture.width);
    // Pixels are summed four samples at a time, of which the last belongs to the next.
    let (mut down, mut across) = (vec![0.0_f32; length + 1], vec![0.0_f32; 3 * columns.firsts.len() + 1]);
    for (first, shares) in rows.firsts.iter().zip(rows.shares.chunks_exact(rows.each)) {
        down.fill(0.0);
        for (share, old) in shares.iter().zip(picture.samples[first * length..].chunks_exact(length)) {
            for (sum, &sample) in down.iter_mut().zip(old) {
                *sum += share * f32::from(sample);
            }
        }
        for (new, (first, shares)) in columns.firsts.iter().zip(columns.shares.chunks_exact(columns.each)).enumerate() {
            let mut sums = [0.5; 4];
            for (old, share) in (*first..).zip(shares) {
                let pixel = &down[3 * old..3 * old + 4];
                sums = [
                    sums[0] + share * pixel[0],
                    sums[1] + share * pixel[1],
                    sums[2] + share * pixel[2],
                    sums[3] + share * pixel[3],
                ];
            }
            across[3 * new..3 * new + 4].copy_from_slice(&sums);
        }
        let done = samples.len();
        samples.resize(done + across.len() - 1, 0);
        for (sample, &sum) in samples[done..].iter_mut().zip(&across) {
            *sample = truncated(sum);
        }
    }
    Picture { width: columns.firsts.len(), samples }
}

/// The whole part of a number from 0 to under 256. `as` saturates, which does not vectorise.
#[inline(always)]
pub fn truncated(value: f32) -> u8 {
    (value.floor() + 8_388_608.0).to_bits() as u8
}
