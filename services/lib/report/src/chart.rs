//! Lines, steps and dots on two axes. Series differ in dash or shape as well as in colour.

use maud::{Html, html};

use crate::Axis;

const LINE: f64 = 18.0;
/// Okabe and Ito's, which readers with any common colour blindness can tell apart.
const COLOURS: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
const DASHES: [&str; 5] = ["none", "7 3", "2 2", "9 3 2 3", "4 5"];
/// A circle, a square, a triangle and a diamond, each drawn from its centre.
const SHAPES: [&str; 4] = ["m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0", "m-3-3h6v6h-6z", "m0-4l4 7h-8z", "m0-4l4 4l-4 4l-4-4z"];

/// A chart's size, in pixels of which its text takes 12.
pub struct Frame {
    width: f64,
    across: [f64; 2],
    up: [f64; 2],
}

impl Frame {
    pub const USUAL: Self = Self { width: 460.0, across: [70.0, 440.0], up: [290.0, 10.0] };
    pub const HALF_SHEET: Self = Self { width: 430.0, across: [62.0, 412.0], up: [130.0, 8.0] };
    pub const THIRD_SHEET: Self = Self { width: 290.0, across: [54.0, 276.0], up: [70.0, 8.0] };
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Line,
    /// Dots with a line through them.
    Joined,
    /// Level until each next point.
    Steps,
    Dots,
    /// A grey line to compare with. It is in the legend only if it has a name.
    Guide,
}

#[derive(Clone, Copy)]
pub struct Point {
    pub x: f64,
    pub y: f64,
    /// Drawn as a bar on a dot, and as a band around a line.
    pub interval: Option<[f64; 2]>,
}

impl Point {
    pub fn at(x: f64, y: f64) -> Self {
        Self { x, y, interval: None }
    }
}

pub struct Series {
    pub name: String,
    pub mark: Mark,
    pub points: Vec<Point>,
    /// For a survival curve, at each tick.
    pub at_risk: Vec<usize>,
}

impl Series {
    pub fn new(name: impl Into<String>, mark: Mark, points: impl IntoIterator<Item = Point>) -> Self {
        Self { name: name.into(), mark, points: points.into_iter().collect(), at_risk: Vec::new() }
    }
}

pub struct Chart {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

/// Points that fall on one tenth of a pixel are drawn once.
fn path(mark: Mark, style: usize, pixels: impl Iterator<Item = [f64; 2]>) -> String {
    let mut pixels: Vec<[f64; 2]> = pixels.collect();
    pixels.dedup();
    let segment = |(place, [x, y]): (usize, &[f64; 2])| match mark {
        Mark::Dots => format!("M{x} {y}{}", SHAPES[style % SHAPES.len()]),
        _ if place == 0 => format!("M{x} {y}"),
        Mark::Steps => format!("H{x}V{y}"),
        Mark::Line | Mark::Joined | Mark::Guide => format!("L{x} {y}"),
    };
    pixels.iter().enumerate().map(segment).collect()
}

fn draw(mark: Mark, style: usize, pixels: impl Iterator<Item = [f64; 2]>) -> Html {
    let (outline, colour) = (path(mark, style, pixels), COLOURS[style % COLOURS.len()]);
    match mark {
        Mark::Guide => html! { path.guide d=(outline) {} },
        Mark::Dots => html! { path.dots d=(outline) fill=(colour) {} },
        _ => html! { path.curve d=(outline) stroke=(colour) stroke-dasharray=(DASHES[style % DASHES.len()]) {} },
    }
}

impl Chart {
    fn pixel(&self, frame: &Frame, x: f64, y: f64) -> [f64; 2] {
        [self.x.place(x, frame.across), self.y.place(y, frame.up)]
    }

    fn intervals(&self, frame: &Frame, series: &Series, style: usize) -> Html {
        let colour = COLOURS[style % COLOURS.len()];
        let ends =
            series.points.iter().filter_map(|point| Some(point.interval?.map(|y| self.pixel(frame, point.x, y))));
        let around = ends.clone().map(|[low, _]| low).chain(ends.clone().rev().map(|[_, high]| high));
        html! {
            @if series.mark == Mark::Dots {
                @for [[x, low], [_, high]] in ends { line x1=(x) x2=(x) y1=(low) y2=(high) stroke=(colour) {} }
            } @else if ends.clone().next().is_some() {
                path.band d=(path(Mark::Line, style, around)) fill=(colour) {}
            }
        }
    }

    pub fn in_frame(&self, frame: &Frame) -> Html {
        let Frame { width, across, up } = *frame;
        let styled = || self.series.iter().enumerate();
        let key = |(style, series): (usize, &Series), y: f64| {
            let ends: &[f64] = if series.mark == Mark::Dots { &[28.0] } else { &[14.0, 42.0] };
            draw(series.mark, style, ends.iter().map(|&x| [x, y - 4.0]))
        };
        let named: Vec<_> = styled().filter(|(_, series)| !series.name.is_empty()).collect();
        let counted: Vec<_> = styled().filter(|(_, series)| !series.at_risk.is_empty()).collect();
        let row = |place: usize| up[0] + 56.0 + LINE * place as f64;
        let legend = counted.len() + usize::from(!counted.is_empty());
        html! {
            figure {
                figcaption { (self.title) }
                svg role="img" aria-label=(self.title) viewBox={ "0 0 " (width) " " (row(legend + named.len()) - 12.0) } {
                    (self.x.along_bottom(across, up))
                    @for &tick in &self.y.ticks {
                        @let y = self.y.place(tick, up);
                        line.grid x1=(across[0]) x2=(across[1]) y1=(y) y2=(y) {}
                        text.end x=(across[0] - 6.0) y=(y + 4.0) { (tick) }
                    }
                    text.middle transform={ "translate(" (across[0] - 44.0) " " (up[0].midpoint(up[1])) ") rotate(-90)" } { (self.y.label) }
                    @for (style, series) in styled() {
                        (self.intervals(frame, series, style))
                        @let pixels = series.points.iter().map(|point| self.pixel(frame, point.x, point.y));
                        @if series.mark == Mark::Joined { (draw(Mark::Dots, style, pixels.clone())) }
                        (draw(series.mark, style, pixels))
                    }
                    @if !counted.is_empty() { text x="14" y=(row(0)) { "Number at risk" } }
                    @for (place, &(style, series)) in counted.iter().enumerate() {
                        (key((style, series), row(place + 1)))
                        @for (&tick, count) in self.x.ticks.iter().zip(&series.at_risk) {
                            text.middle x=(self.x.place(tick, across)) y=(row(place + 1)) { (count) }
                        }
                    }
                    @for (place, &(style, series)) in named.iter().enumerate() {
                        (key((style, series), row(legend + place)))
                        text x="50" y=(row(legend + place)) { (series.name) }
                    }
                }
            }
        }
    }
}
