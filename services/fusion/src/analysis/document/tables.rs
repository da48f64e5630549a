use immunofuse_report::Block;

use super::format::{UNDEFINED, estimate, optional, p_value, rounded};
use crate::analysis::baseline_table::{BaselineTable, Summary};
use crate::analysis::comparisons::Comparison;
use crate::analysis::cross_validation::Selected;
use crate::analysis::nuclei::NucleusComparison;
use crate::analysis::subgroups::Subgroups;
use crate::analysis::survival::{Split, Survival};
use crate::analysis::train::Coefficient;

const FEATURES_SHOWN: usize = 3;

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Block {
    Block::Table([header.map(str::to_owned)].into_iter().chain(rows).map(Vec::from).collect())
}

pub fn comparisons(comparisons: &[Comparison], measure: &str) -> Block {
    let row = |it: &Comparison| {
        let [model, theirs] = [it.model, it.theirs].map(|ranking| optional(Some(ranking.value)));
        let (name, patients, reclassified) =
            (it.comparator.to_owned(), it.patients.to_string(), estimate(it.net_reclassification));
        [name, patients, theirs, model, estimate(it.lead), p_value(it.p), p_value(it.q), reclassified]
    };
    let header = ["", "Patients", &format!("Its {measure}"), "The model's", "Lead", "p", "q", "Net reclassification"];
    table(header, comparisons.iter().map(row))
}

pub fn survival(survival: &Survival) -> Block {
    let facts = [
        ("Patients", format!("{}, {} events", survival.patients, survival.events)),
        ("Harrell's C", estimate(survival.c_index)),
        ("Hazard ratio", format!("{} per SD of risk", estimate(survival.hazard_ratio_per_sd))),
        ("Log-rank", format!("p {} between quartiles", p_value(survival.log_rank.map(|test| test.p)))),
    ];
    Block::Facts(facts.map(|(name, value)| (name.to_owned(), value)).into())
}

pub fn risk_groups(splits: &[(String, &Split)]) -> Block {
    let row = |(outcome, split): &(String, &Split)| {
        let [low, high] = split
            .groups
            .each_ref()
            .map(|group| format!("{} ({})", group.median[0].map_or("not reached".to_owned(), rounded), group.patients));
        let p = p_value(split.log_rank.map(|test| test.p));
        [format!("{outcome}, {}", split.among), low, high, estimate(split.hazard_ratio), p]
    };
    table(["Median months (patients)", "Low risk", "High risk", "Hazard ratio", "Log-rank p"], splits.iter().map(row))
}

pub fn treatment(treatment: &Subgroups, measure: &str) -> Block {
    let rows = treatment.groups.iter().enumerate().map(|(place, group)| {
        let interaction = if place == 0 { p_value(treatment.interaction_p) } else { String::new() };
        [group.name.clone(), group.patients.to_string(), estimate(group.ranking), estimate(group.ratio), interaction]
    });
    let ratio = if measure == "AUC" { "Odds ratio of no benefit, per SD" } else { "Hazard ratio per SD" };
    table([&treatment.column, "Patients", measure, ratio, "Interaction p"], rows)
}

pub fn baseline(baseline: &BaselineTable) -> Block {
    let mut rows = Vec::new();
    for it in &baseline.rows {
        let mut lines: Vec<(String, [String; 2])> = match &it.summary {
            Summary::Quartiles(groups) => {
                let shown = |quartiles: [f64; 3]| {
                    format!("{1} ({0} to {2})", rounded(quartiles[0]), rounded(quartiles[1]), rounded(quartiles[2]))
                };
                vec![(
                    format!("{}, median (IQR)", it.name),
                    groups.map(|group| group.map_or(UNDEFINED.to_owned(), shown)),
                )]
            }
            Summary::Counts(levels) => {
                let known = |group: usize| levels.iter().map(|(_, counts)| counts[group]).sum::<u64>().max(1) as f64;
                let shown = |counts: &[u64; 2]| {
                    [0, 1].map(|at| format!("{} ({:.0}%)", counts[at], 100.0 * counts[at] as f64 / known(at)))
                };
                levels.iter().map(|(level, counts)| (format!("{}: {level}", it.name), shown(counts))).collect()
            }
        };
        let mut tested = [it.missing.to_string(), it.test.to_owned(), p_value(it.p), p_value(it.q)];
        for (name, [first, second]) in lines.drain(..) {
            let [missing, test, p, q] = std::mem::take(&mut tested);
            rows.push([name, first, second, missing, test, p, q]);
        }
    }
    let [first, second] = baseline.groups.map(|(name, size)| format!("{name} ({size})"));
    table(["", &first, &second, "Missing", "Test", "p", "q"], rows)
}

pub fn nuclei(comparisons: &[NucleusComparison]) -> Block {
    let row = |it: &NucleusComparison| {
        let [benefit, none] = [0, 1].map(|class| format!("{} ({} cases)", optional(it.means[class]), it.cases[class]));
        [it.measure.to_owned(), benefit, none, p_value(it.p)]
    };
    table(["Mean in held-out tiles", "Benefit", "No benefit", "p"], comparisons.iter().map(row))
}

pub fn selection(selection: &[Selected]) -> Block {
    let rows = selection.iter().flat_map(|it| {
        let count = |count: Option<usize>| count.map_or(UNDEFINED.to_owned(), |count| count.to_string());
        let mut counts = [
            it.modality.clone(),
            it.features.to_string(),
            count(it.without_outliers),
            count(it.robust),
            format!("{:.1}", it.kept),
        ];
        (0..it.shares.len().clamp(1, FEATURES_SHOWN)).map(move |place| {
            let [modality, features, tame, robust, kept] = std::mem::take(&mut counts);
            let feature = it.shares.get(place).map(|(name, share)| format!("{name} ({:.0}%)", 100.0 * share));
            [modality, features, tame, robust, kept, feature.unwrap_or_default()]
        })
    });
    table(["Modality", "Features", "Without outliers", "Robust", "Kept in a fold", "Most often kept"], rows)
}

pub fn coefficients(coefficients: &[Coefficient]) -> Block {
    let kept = coefficients.iter().filter(|it| it.value != 0.0);
    table(
        ["Feature", "Log risk per unit", "Ratio", "p"],
        kept.map(|it| [it.feature.clone(), rounded(it.value), estimate(it.ratio), p_value(it.p)]),
    )
}
