use chrono::NaiveDate;
use immunofuse_domain::{Prediction, SurvivalCurve, TimelinePoint};
use immunofuse_report::{Axis, Chart, Mark, Point, Series};

use super::context::Trend;

const TICK_MONTHS: f64 = 6.0;
const MOST_TICKS: usize = 4;

fn per_cent(label: &str) -> Axis {
    Axis::stepped(label, 0.0, 25.0, 4)
}

fn curve(curve: &SurvivalCurve, ticks: &[f64]) -> Series {
    let state = if curve.outcome == "os" { "Alive" } else { "Alive and progression-free" };
    let median = curve.median_months.map_or("not reached".into(), |months| format!("{months:.1} months"));
    let shown = curve.points.iter().filter(|point| point.months <= ticks[ticks.len() - 1]);
    let points = shown.map(|it| Point {
        x: it.months,
        y: 100.0 * it.probability,
        interval: Some([100.0 * it.low, 100.0 * it.high]),
    });
    let start = Point { x: 0.0, y: 100.0, interval: Some([100.0; 2]) };
    // A tick before the first event has no point of its own.
    let at_risk = |tick: &f64| match curve.points.iter().find(|point| point.months == *tick) {
        None if *tick == 0.0 => Some(curve.patients as usize),
        point => point.map(|point| point.at_risk as usize),
    };
    let series = Series::new(format!("{state}: median {median}"), Mark::Line, [start].into_iter().chain(points));
    Series { at_risk: ticks.iter().map_while(at_risk).collect(), ..series }
}

pub fn survival(prediction: &Prediction) -> Option<Chart> {
    let last = prediction
        .survival
        .iter()
        .filter_map(|curve| curve.points.last())
        .map(|point| point.months)
        .reduce(f64::max)?;
    let x = Axis::stepped(
        "Months from the first dose",
        0.0,
        TICK_MONTHS,
        ((last / TICK_MONTHS).ceil() as usize).min(MOST_TICKS),
    );
    let series = prediction.survival.iter().map(|one| curve(one, &x.ticks)).collect();
    Some(Chart { title: "Expected survival, with 95% bands".into(), x, y: per_cent("Per cent"), series })
}

fn days(label: &str, points: &[Point]) -> Axis {
    Axis::sparse(label, points[0].x, points[points.len() - 1].x)
}

pub fn trend(trend: &Trend, has_first_dose: bool) -> Chart {
    let points = Vec::from_iter(trend.points.iter().map(|&[x, y]| Point::at(x, y)));
    let (low, high) = points.iter().fold((f64::MAX, f64::MIN), |(low, high), it| (low.min(it.y), high.max(it.y)));
    let x = days(if has_first_dose { "Days from the first dose" } else { "Days from the last result" }, &points);
    // Wide enough that a laboratory's noise does not look like a trend.
    let y = Axis::sparse(trend.unit, low.min(0.85 * high), high.max(1.15 * low));
    Chart { title: trend.name.into(), x, y, series: vec![Series::new("", Mark::Joined, points)] }
}

pub fn over_time(prediction: &Prediction, first_dose: Option<NaiveDate>) -> Option<Chart> {
    let point = |it: &TimelinePoint| {
        let interval = it.probability_interval.map(|interval| [100.0 * interval.low, 100.0 * interval.high]);
        Some(Point { x: (it.date - first_dose?).num_days() as f64, y: 100.0 * it.response_probability?, interval })
    };
    let points =
        Some(Vec::from_iter(prediction.timeline.iter().filter_map(point))).filter(|points| points.len() > 1)?;
    let (x, y) = (days("Days from the first dose", &points), Axis::stepped("Per cent", 0.0, 50.0, 2));
    Some(Chart {
        title: "Chance of benefit over time".into(),
        x,
        y,
        series: vec![Series::new("", Mark::Joined, points)],
    })
}
