//! The patients' characteristics, in two groups.

use immunofuse_stats::hypothesis::{Contingency, benjamini_hochberg, mann_whitney};
use immunofuse_stats::{Outcomes, quartiles};
use serde::Serialize;

use crate::training::facts::Fact;
use crate::training::patients::Sample;

#[derive(Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Summary {
    /// For each group.
    Quartiles([Option<[f64; 3]>; 2]),
    /// Each level, with its count in each group.
    Counts(Vec<(String, [u64; 2])>),
}

#[derive(Debug, Serialize)]
pub struct Characteristic {
    pub name: String,
    pub missing: usize,
    #[serde(flatten)]
    pub summary: Summary,
    pub test: &'static str,
    pub p: Option<f64>,
    pub q: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct BaselineTable {
    /// Each one's name and size.
    pub groups: [(&'static str, usize); 2],
    pub rows: Vec<Characteristic>,
}

fn describe(fact: &Fact, cases: &[usize], is_second: &[bool]) -> Characteristic {
    let known =
        || cases.iter().zip(is_second).filter_map(|(&case, &second)| Some((case, fact.level_of[case]?, second)));
    let (summary, test, p) = match &fact.numbers {
        Some(numbers) if !fact.is_category => {
            let (values, groups): (Vec<f64>, Vec<bool>) =
                known().filter_map(|(case, _, second)| Some((numbers[case]?, second))).unzip();
            let of_group = |group: bool| {
                let own: Vec<f64> =
                    values.iter().zip(&groups).filter(|(_, is)| **is == group).map(|(value, _)| *value).collect();
                (!own.is_empty()).then(|| quartiles(&own))
            };
            (Summary::Quartiles([false, true].map(of_group)), "Wilcoxon", mann_whitney(&values, &groups))
        }
        _ => {
            let mut counts = vec![[0; 2]; fact.levels.len()];
            known().for_each(|(_, level, second)| counts[level][usize::from(second)] += 1);
            let table = Contingency::new(counts.iter().copied());
            let exact = table.as_ref().filter(|table| table.is_sparse()).and_then(Contingency::fisher);
            let test = if exact.is_some() { "Fisher" } else { "chi-square" };
            (
                Summary::Counts(fact.levels.iter().cloned().zip(counts).collect()),
                test,
                exact.or(table.map(|table| table.chi_square())),
            )
        }
    };
    Characteristic { name: fact.name.clone(), missing: cases.len() - known().count(), summary, test, p, q: None }
}

impl BaselineTable {
    /// By outcome; or for a time to an event, by whether the risk is above its median.
    pub fn of(facts: &[Fact], sample: &Sample, risks: &[f64]) -> Self {
        let median = quartiles(risks)[1];
        let (names, is_second) = match &sample.outcomes {
            Outcomes::Binary(failed) => (["With the outcome", "Without"], failed.clone()),
            Outcomes::Timed(_) => (["Lower risk", "Higher risk"], risks.iter().map(|risk| *risk > median).collect()),
        };
        let mut rows: Vec<Characteristic> =
            facts.iter().map(|fact| describe(fact, &sample.cases, &is_second)).collect();
        benjamini_hochberg(rows.iter_mut().map(|row| (row.p, &mut row.q)));
        let size = |group: usize| is_second.iter().filter(|second| usize::from(**second) == group).count();
        Self { groups: [0, 1].map(|group| (names[group], size(group))), rows }
    }
}
