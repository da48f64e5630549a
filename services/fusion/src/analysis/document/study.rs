//! The sections that only a study has.

use immunofuse_domain::Validation;
use immunofuse_report::{Axis, Block, Chart, Mark, Point, Section, Series};

use super::figures::{forest_of_rankings, range, row, with_interval};
use super::format::{UNDEFINED, fixed, optional, p_value, ranking, spread};
use super::tables::table;
use super::{paragraph, section};
use crate::analysis::alpine::{Alpine, EARLY_MONTHS, Reweighted};
use crate::analysis::components::Components;
use crate::analysis::study::{Studied, Study};

fn name(model: &Studied) -> String {
    format!("{} ({})", model.modalities.join(" + "), model.method)
}

pub fn models(study: &Study, measure: &str) -> Section {
    let unfitted = study.comparators.iter().map(|it| (format!("{}, not fitted", it.name), it.ranking, it.patients));
    let all = unfitted.chain(study.models.iter().map(|model| (name(model), model.ranking, model.patients)));
    let rows = all.map(|(name, ranking, patients)| row(name, Some(ranking), format!(", n = {patients}")));
    let caution = "Each model is tested on the patients who have any of its modalities, so rows may be of different patients. \
        The best of many rows is likely to be flattered: the summary's model was named before any was tried.";
    section(
        "Every modality and combination",
        true,
        [forest_of_rankings(&format!("Held-out {measure}"), measure, rows.collect()), paragraph(caution)],
    )
}

/// `own` are the figures of the study's own method, which say what can be judged.
pub fn over_time(study: &Study, own: &[Validation]) -> Option<Section> {
    let forest = |judged: &Validation| {
        let rows = study.models.iter().filter_map(|model| {
            let it = model.over_time.iter().find(|it| it.outcome == judged.outcome)?;
            Some(row(name(model), Some(ranking(it)), format!(", n = {}", it.patients)))
        });
        forest_of_rankings(&format!("Held-out AUC of {}", judged.outcome), "AUC", rows.collect())
    };
    let method = "Each assessment is predicted from data at least the horizon before it. On treatment, each patient is \
        predicted every 30 days until progression. In the intervals a patient counts once.";
    (!own.is_empty()).then(|| section("Over time", true, own.iter().map(forest).chain([paragraph(method)])))
}

fn leads(study: &Study) -> Block {
    let header =
        ["Model".to_owned()].into_iter().chain(study.comparators.iter().map(|it| format!("Lead over {}", it.name)));
    let row = |model: &Studied| {
        let lead = |name: &str| model.comparisons.iter().find(|comparison| comparison.comparator == name);
        let cells = study.comparators.iter().map(|it| {
            lead(it.name).map_or(UNDEFINED.to_owned(), |it| format!("{:+.3}, q {}", it.lead.value, p_value(it.q)))
        });
        [name(model)].into_iter().chain(cells).collect()
    };
    Block::Table([header.collect()].into_iter().chain(study.models.iter().map(row)).collect())
}

fn details(study: &Study) -> Block {
    let row = |model: &Studied| {
        let decided = model.decisions.as_ref().map(|it| (it.classification, it.brier_score));
        let [f1, precision, recall, brier] =
            decided.map_or([None; 4], |(it, brier)| [it.f1, it.precision, it.recall, Some(brier)]).map(optional);
        let null =
            model.stability.permutations.map(|null| format!("{}, p {}", spread(null.spread), p_value(Some(null.p))));
        let [null, splits] =
            [null, model.stability.subsamples.map(spread)].map(|cell| cell.unwrap_or(UNDEFINED.to_owned()));
        [name(model), null, splits, f1, precision, recall, brier, optional(model.pfs_hazard_ratio.map(|it| it.value))]
    };
    table(
        ["Model", "Shuffled outcomes", "90/10 splits", "F1", "Precision", "Recall", "Brier", "PFS hazard ratio per SD"],
        study.models.iter().map(row),
    )
}

fn alpine_chart(modalities: &[Alpine], label: &str, point: impl Fn(&Reweighted) -> Option<Point>) -> Option<Chart> {
    let series: Vec<Series> = modalities
        .iter()
        .map(|it| Series::new(&it.modality, Mark::Line, it.points.iter().filter_map(&point)))
        .collect();
    let (low, high) =
        range(series.iter().flat_map(|series| &series.points).flat_map(|point| point.interval.unwrap_or([point.y; 2])));
    let x = Axis::logarithmic("Multiplier of the modality's attention", 0.01, 100.0);
    (low <= high).then(|| Chart {
        title: format!("Alpine plot: {label}"),
        x,
        y: Axis::linear(label, low, high),
        series,
    })
}

fn alpine(modalities: &[Alpine]) -> Section {
    let early = format!("ratio of progression by {EARLY_MONTHS} months");
    // The paper's bands are one standard error.
    let narrowed =
        |x: f64, it: immunofuse_stats::Estimate| with_interval(x, it.map(|end| it.value + (end - it.value) / 1.96));
    let charts = [
        alpine_chart(modalities, "AUC", |at| Some(narrowed(at.multiplier, at.auc))),
        alpine_chart(modalities, "PFS hazard ratio per SD", |at| Some(narrowed(at.multiplier, at.hazard_ratio?))),
        alpine_chart(modalities, &early, |at| Some(Point::at(at.multiplier, at.progression_ratio?))),
    ];
    let method = "DyAM on every modality, with one modality's attention multiplied, in the patients who have it. To the left \
        it is all but removed, and to the right it is all but alone. Bands are about one standard error. The ratio of \
        progression is the highest quartile's over the lowest's.";
    section("Attention", false, [paragraph(method), Block::Charts(charts.into_iter().flatten().collect())])
}

fn components(it: &Components) -> Chart {
    let [x, y] = [0, 1].map(|axis| {
        let (low, high) = range(it.groups.iter().flat_map(|(_, points)| points).map(|point| point[axis]));
        Axis::linear(&format!("Component {} ({:.0}% of the variance)", axis + 1, 100.0 * it.explained[axis]), low, high)
    });
    let series = it
        .groups
        .iter()
        .map(|(name, points)| Series::new(name, Mark::Dots, points.iter().map(|&[x, y]| Point::at(x, y))));
    let by_outcome =
        it.mann_whitney_p.map_or(String::new(), |p| format!(" (the first by outcome: p {})", p_value(Some(p))));
    Chart { title: format!("{}{by_outcome}", it.modality), x, y, series: series.collect() }
}

pub fn explanations(study: &Study) -> Vec<Section> {
    let method = "Leads are paired, on the patients who have both, and q is adjusted over the whole table.";
    let compared = (!study.comparators.is_empty()).then(|| [leads(study), paragraph(method)]);
    let mut sections =
        vec![section("Every model in detail", false, compared.into_iter().flatten().chain([details(study)]))];
    sections.extend((!study.alpine.is_empty()).then(|| alpine(&study.alpine)));
    if !study.correlations.is_empty() {
        let rows = study.correlations.iter().map(|it| {
            [it.between.join(" and "), it.patients.to_string(), fixed(it.spearman), p_value(Some(it.p)), p_value(it.q)]
        });
        sections.push(section("Correlation of risks", false, [table(["", "Patients", "Spearman", "p", "q"], rows)]));
    }
    if !study.components.is_empty() {
        sections.push(section(
            "Principal components of radiomics",
            false,
            [Block::Charts(study.components.iter().map(components).collect())],
        ));
    }
    sections
}
