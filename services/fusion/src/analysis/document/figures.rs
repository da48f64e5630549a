use immunofuse_report::{Axis, Block, Chart, Forest, ForestRow, Mark, Point, Series};
use immunofuse_stats::Estimate;

use super::format::{estimate, optional, p_value, rounded};
use crate::analysis::Report;
use crate::analysis::assessment::Assessment;
use crate::analysis::probabilities::Calibration;
use crate::analysis::subgroups::Subgroups;
use crate::analysis::survival::{RiskGroup, Split, Survival};

pub fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
}

pub fn with_interval(x: f64, Estimate { value, low, high }: Estimate) -> Point {
    Point { x, y: value, interval: Some([low, high]) }
}

fn diagonal() -> Series {
    Series::new("", Mark::Guide, [Point::at(0.0, 0.0), Point::at(1.0, 1.0)])
}

pub fn row(label: String, value: Option<Estimate>, more: String) -> ForestRow {
    ForestRow {
        label,
        estimate: value.map(|it| [it.value, it.low, it.high]),
        figures: format!("{}{more}", estimate(value)),
    }
}

fn ends(rows: &[ForestRow]) -> (f64, f64) {
    range(rows.iter().filter_map(|row| row.estimate).flatten())
}

pub fn forest_of_rankings(title: &str, measure: &str, rows: Vec<ForestRow>) -> Block {
    let axis = Axis::linear(measure, ends(&rows).0.min(0.5), ends(&rows).1.max(0.7));
    Block::Forest(Forest { title: title.to_owned(), axis, null: 0.5, rows })
}

pub fn roc(report: &Report, assessment: &Assessment) -> Option<Chart> {
    let curve =
        |name: String, points: &[[f64; 2]]| Series::new(name, Mark::Line, points.iter().map(|&[x, y]| Point::at(x, y)));
    let own =
        format!("{}: AUC {}, {} patients", report.method, optional(report.validation.auc), report.validation.patients);
    let mut series = vec![curve(own, assessment.roc.as_ref()?)];
    for it in &assessment.comparisons {
        let name = format!("{}: AUC {}, {} patients", it.comparator, optional(Some(it.theirs.value)), it.patients);
        series.extend(it.roc.as_ref().map(|points| curve(name, points)));
    }
    series.push(diagonal());
    let [x, y] = ["1 - specificity", "Sensitivity"].map(|label| Axis::linear(label, 0.0, 1.0));
    Some(Chart { title: "ROC curves".into(), x, y, series })
}

pub fn calibration(calibration: &Calibration) -> Chart {
    let points = calibration.curve.iter().map(|bin| with_interval(bin.predicted, bin.observed));
    let [x, y] = ["Predicted probability", "Observed share"].map(|label| Axis::linear(label, 0.0, 1.0));
    let title = calibration.months.map_or("Calibration".to_owned(), |months| format!("Calibration at {months} months"));
    Chart {
        title,
        x,
        y,
        series: vec![Series::new("Groups of like size, with 95% intervals", Mark::Dots, points), diagonal()],
    }
}

pub fn decision_curve(assessment: &Assessment) -> Option<Chart> {
    let curve = &assessment.decisions.as_ref()?.decision_curve;
    let highest = range(curve.iter().map(|at| at.model.max(at.treat_all))).1.max(0.05);
    let y = Axis::linear("Net benefit", -highest / 10.0, highest);
    let everyone =
        curve.iter().take_while(|at| at.treat_all >= y.ticks[0]).map(|at| Point::at(at.threshold, at.treat_all));
    let series = vec![
        Series::new(
            "Treat those above the threshold",
            Mark::Line,
            curve.iter().map(|at| Point::at(at.threshold, at.model)),
        ),
        Series::new("Treat everyone", Mark::Line, everyone),
        Series::new("Treat nobody", Mark::Guide, [0.0, 0.8].map(|x| Point::at(x, 0.0))),
    ];
    Some(Chart { title: "Decision curve".into(), x: Axis::linear("Threshold probability", 0.0, 0.8), y, series })
}

fn curves(title: &str, groups: &[RiskGroup], x: Axis) -> Chart {
    let last = x.ticks[x.ticks.len() - 1];
    let series = groups.iter().enumerate().map(|(place, RiskGroup { curve, median, .. })| {
        let end = if place == 0 {
            ", lowest risk"
        } else if place + 1 == groups.len() {
            ", highest risk"
        } else {
            ""
        };
        let median = median[0].map_or("not reached".to_owned(), |months| format!("{} months", rounded(months)));
        let shown = curve.steps.iter().map(|step| (step.time.min(last), curve.at(step.time.min(last))));
        let steps = shown.map(|(time, step)| Point::at(time, step.map_or(1.0, |step| step.survival.value)));
        let series = Series::new(
            format!("Group {}{end}: median {median}", place + 1),
            Mark::Steps,
            [Point::at(0.0, 1.0)].into_iter().chain(steps),
        );
        Series { at_risk: x.ticks.iter().map(|&tick| curve.at_risk(tick)).collect(), ..series }
    });
    let series = series.collect();
    Chart { title: title.to_owned(), x, y: Axis::linear("Share without the event", 0.0, 1.0), series }
}

const LABEL: &str = "Months from the first dose";

fn longest(groups: &[RiskGroup]) -> f64 {
    range(groups.iter().flat_map(|group| &group.curve.steps).map(|step| step.time)).1
}

pub fn groups(title: &str, groups: &[RiskGroup]) -> Chart {
    curves(title, groups, Axis::linear(LABEL, 0.0, longest(groups)))
}

pub fn risk_groups(outcome: &str, split: &Split) -> Chart {
    groups(&format!("{outcome} by risk group, in {}", split.among), &split.groups)
}

/// All of follow-up, and as in Vanguri 2022 its first year.
pub fn kaplan_meier(Survival { quartiles, .. }: &Survival) -> Vec<Chart> {
    let longest = longest(quartiles);
    let whole = curves("Kaplan-Meier by quartile of risk", quartiles, Axis::linear(LABEL, 0.0, longest));
    let first_year =
        (longest > 18.0).then(|| curves("The first 12 months", quartiles, Axis::stepped(LABEL, 0.0, 2.0, 6)));
    [whole].into_iter().chain(first_year).collect()
}

pub fn adjusted(survival: &Survival) -> Option<Block> {
    let rows: Vec<ForestRow> =
        survival.adjusted.iter().map(|it| row(it.name.clone(), it.ratio, format!(", p {}", p_value(it.p)))).collect();
    let (title, (low, high)) =
        (format!("Hazard ratios in one Cox model, on {} patients", survival.adjusted_patients), ends(&rows));
    (!rows.is_empty())
        .then(|| Block::Forest(Forest { title, axis: Axis::logarithmic("Hazard ratio", low, high), null: 1.0, rows }))
}

pub fn subgroups(columns: &[Subgroups], measure: &str) -> Block {
    let rows = columns.iter().flat_map(|column| {
        column.groups.iter().filter(|group| group.ranking.is_some()).enumerate().map(|(place, group)| {
            let interaction = column.interaction_q.filter(|_| place == 0).map(|q| format!(", q {}", p_value(Some(q))));
            row(
                format!("{}: {} ({})", column.column, group.name, group.patients),
                group.ranking,
                interaction.unwrap_or_default(),
            )
        })
    });
    forest_of_rankings(
        &format!("{measure} by subgroup (patients), with the adjusted test of each column's interaction"),
        measure,
        rows.collect(),
    )
}
