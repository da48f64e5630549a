pub struct Axis {
    pub label: String,
    /// Rising. The first and last are its ends.
    pub ticks: Vec<f64>,
    is_log: bool,
}

impl Axis {
    /// Covers a range with a few round ticks.
    pub fn linear(label: &str, low: f64, high: f64) -> Self {
        Self::round(label, low, high, 6.0)
    }

    /// With fewer, for a small plot.
    pub fn sparse(label: &str, low: f64, high: f64) -> Self {
        Self::round(label, low, high, 3.0)
    }

    fn round(label: &str, low: f64, high: f64, steps: f64) -> Self {
        let span = (high - low).max(1e-3);
        let unit = 10_f64.powf((span / steps).log10().floor());
        let step = [1.0, 2.0, 5.0]
            .map(|round| round * unit)
            .into_iter()
            .find(|step| span / step < steps + 0.001)
            .unwrap_or(10.0 * unit);
        let first = (low / step + 1e-9).floor();
        Self::stepped(label, first * step, step, ((high / step - 1e-9).ceil() - first).max(1.0) as usize)
    }

    pub fn stepped(label: &str, start: f64, step: f64, steps: usize) -> Self {
        let ticks = (0..=steps).map(|place| ((start + place as f64 * step) * 1e9).round() / 1e9 + 0.0).collect();
        Self { label: label.to_owned(), ticks, is_log: false }
    }

    /// For ratios. It includes 1, and stops at a hundredfold either way.
    pub fn logarithmic(label: &str, low: f64, high: f64) -> Self {
        let is_wide = high / low > 100.0;
        let round: &[f64] = if is_wide {
            &[0.01, 0.1, 1.0, 10.0, 100.0]
        } else {
            &[0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0]
        };
        let first = round.iter().rposition(|tick| *tick <= low.min(0.5)).unwrap_or(0);
        let last = round.iter().position(|tick| *tick >= high.max(2.0)).unwrap_or(round.len() - 1);
        Self { label: label.to_owned(), ticks: round[first..=last].to_vec(), is_log: true }
    }

    /// Where a value lies between two pixels, to a tenth of one. One beyond the axis is drawn at its end.
    pub(crate) fn place(&self, value: f64, [from, to]: [f64; 2]) -> f64 {
        let (first, last) = (self.ticks[0], self.ticks[self.ticks.len() - 1]);
        let [value, first, last] =
            [value.clamp(first, last), first, last].map(|x| if self.is_log { x.ln() } else { x });
        ((from + (to - from) * (value - first) / (last - first)) * 10.0).round() / 10.0
    }

    /// Its grid lines between two heights, and its ticks and label below them.
    pub(crate) fn along_bottom(&self, across: [f64; 2], [bottom, top]: [f64; 2]) -> maud::Html {
        maud::html! {
            @for &tick in &self.ticks {
                @let x = self.place(tick, across);
                line.grid x1=(x) x2=(x) y1=(top) y2=(bottom) {}
                text.middle x=(x) y=(bottom + 16.0) { (tick) }
            }
            text.middle x=(across[0].midpoint(across[1])) y=(bottom + 34.0) { (self.label) }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_cover_the_range() {
        assert_eq!(Axis::linear("", 0.0, 1.0).ticks, [0.0, 0.2, 0.4, 0.6, 0.8, 1.0]);
        assert_eq!(Axis::linear("", -0.03, 0.27).ticks, [-0.05, 0.0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3]);
        let ratios = Axis::logarithmic("", 0.3, 4.0);
        assert_eq!((&ratios.ticks[..], ratios.place(1.0, [0.0, 100.0])), (&[0.2, 0.5, 1.0, 2.0, 5.0][..], 50.0));
        assert_eq!(Axis::linear("", 2.0, 2.0).place(f64::INFINITY, [0.0, 100.0]), 100.0);
    }
}
