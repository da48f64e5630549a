use crate::slide::{Rgb, Window};

/// Maps an image onto a coarser grid by averaging the area under each new pixel.
pub struct Rescale {
    pub from: [usize; 2],
    pub to: [usize; 2],
}

impl Rescale {
    /// The old pixels under a window of new ones.
    pub fn source(&self, window: &Window) -> Window {
        [0, 1].map(|axis| {
            let (from, to) = (self.from[axis], self.to[axis]);
            window[axis].start * from / to..(window[axis].end * from).div_ceil(to)
        })
    }

    /// For each new pixel on an axis, the old ones under it, counted from `first`, and how much of each. Lengths are
    /// in units that make both grids whole, so that the sums are exact.
    fn overlaps(&self, axis: usize, window: &Window, first: usize) -> Vec<Vec<(usize, u64)>> {
        let (from, to) = (self.from[axis], self.to[axis]);
        let under = |new: usize| {
            let (start, end) = (new * from, (new + 1) * from);
            let overlap = |old: usize| (end.min((old + 1) * to) - start.max(old * to)) as u64;
            (start / to..end.div_ceil(to)).map(|old| (old - first, overlap(old))).collect()
        };
        window[axis].clone().map(under).collect()
    }

    /// `pixels` are those of [`source`](Self::source).
    pub fn apply(&self, window: &Window, pixels: Vec<Rgb>) -> Vec<Rgb> {
        if self.from == self.to {
            return pixels;
        }
        let source = self.source(window);
        let [columns, rows] = [0, 1].map(|axis| self.overlaps(axis, window, source[axis].start));
        let (width, area) = (source[0].len(), (self.from[0] * self.from[1]) as u64);
        let mut rescaled = Vec::with_capacity(columns.len() * rows.len());
        for row in rows {
            let mut sums = vec![0_u64; 3 * width];
            for (y, height) in row {
                let old = pixels[y * width..][..width].as_flattened();
                sums.iter_mut().zip(old).for_each(|(sum, &value)| *sum += height * u64::from(value));
            }
            rescaled.extend(columns.iter().map(|column| {
                [0, 1, 2].map(|c| {
                    ((column.iter().map(|(x, part)| part * sums[3 * x + c]).sum::<u64>() + area / 2) / area) as u8
                })
            }));
        }
        rescaled
    }
}
