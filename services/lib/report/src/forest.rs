//! Estimates with their intervals, one to a line.

use maud::{Html, html};

use crate::Axis;

const WIDTH: f64 = 940.0;
/// Where the axis ends, and the figures begin.
const RIGHT: f64 = 680.0;
/// A little over the mean width of a letter.
const LETTER: f64 = 6.6;
const LINE: f64 = 20.0;

pub struct ForestRow {
    pub label: String,
    /// The value, and the ends of its interval.
    pub estimate: Option<[f64; 3]>,
    /// The same in words.
    pub figures: String,
}

pub struct Forest {
    pub title: String,
    pub axis: Axis,
    /// The value that means no effect.
    pub null: f64,
    pub rows: Vec<ForestRow>,
}

impl Forest {
    pub(crate) fn markup(&self) -> Html {
        let longest = self.rows.iter().map(|row| row.label.chars().count()).max().unwrap_or(0);
        let across = [(LETTER * longest as f64 + 16.0).clamp(250.0, RIGHT - 150.0).round(), RIGHT];
        let (bottom, null) = (LINE * self.rows.len() as f64 + 4.0, self.axis.place(self.null, across));
        html! {
            figure.wide {
                figcaption { (self.title) }
                svg role="img" aria-label=(self.title) viewBox={ "0 0 " (WIDTH) " " (bottom + 42.0) } {
                    (self.axis.along_bottom(across, [bottom, 0.0]))
                    path.guide d={ "M" (null) " 0V" (bottom) } {}
                    @for (place, row) in self.rows.iter().enumerate() {
                        @let y = LINE * place as f64 + 12.0;
                        text.end x=(across[0] - 12.0) y=(y + 4.0) { (row.label) }
                        @if let Some([value, low, high]) = row.estimate.map(|all| all.map(|x| self.axis.place(x, across))) {
                            path.estimate d={ "M" (low) " " (y) "H" (high) "M" (value) " " (y) "m-3-3h6v6h-6z" } {}
                        }
                        text x=(across[1] + 16.0) y=(y + 4.0) { (row.figures) }
                    }
                }
            }
        }
    }
}
