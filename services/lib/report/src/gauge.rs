//! Small plots of one number.

use maud::{Html, html};

use crate::Axis;

const ACROSS: [f64; 2] = [12.0, 448.0];

/// A percentage and its interval, beside the usual one.
pub struct Gauge {
    pub label: String,
    /// With the ends of its interval.
    pub value: [f64; 3],
    pub usual: f64,
}

impl Gauge {
    pub fn markup(&self) -> Html {
        let axis = Axis::stepped(&self.label, 0.0, 20.0, 5);
        let ([value, low, high], usual) = (self.value.map(|it| axis.place(it, ACROSS)), axis.place(self.usual, ACROSS));
        let inside = |x: f64| x.clamp(ACROSS[0] + 36.0, ACROSS[1] - 36.0);
        html! {
            svg role="img" aria-label=(format!("{}: {:.0}, against the usual {:.0}", self.label, self.value[0], self.usual)) viewBox="0 0 460 88" {
                (axis.along_bottom(ACROSS, [48.0, 16.0]))
                text.middle x=(inside(value)) y="11" { "This patient" }
                path.estimate d={ "M" (low) " 18v12m0-6H" (high) "m0-6v12M" (value) " 24m-5-5h10v10h-10z" } {}
                path.guide d={ "M" (usual) " 16V48" } {}
                text x=(usual + 4.0) y="45" { "Base rate " (format!("{:.0}", self.usual)) }
            }
        }
    }
}

/// A bar from the middle, for a value from -1 to 1. Its side shows the sign, and the words beside it the value.
pub fn leaning(value: f64) -> Html {
    let width = 50.0 * value.abs().min(1.0);
    html! {
        svg.leaning aria-hidden="true" viewBox="0 0 100 12" preserveAspectRatio="none" {
            rect x=(if value < 0.0 { 50.0 - width } else { 50.0 }) y="2" width=(width) height="8" fill=(if value < 0.0 { "#0072b2" } else { "#d55e00" }) {}
            path d="M50 0v12" stroke="#1b1f24" {}
        }
    }
}
