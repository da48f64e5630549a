//! Nuclei in the tiles of each predicted class, as Johannet 2021 compares them.

use immunofuse_domain::catalogue::{NUCLEUS_COLUMNS, TILE_COLUMNS};
use immunofuse_stats::hypothesis::student_t;
use immunofuse_stats::mean;
use serde::Serialize;

use crate::training::Fold;

/// A held-out case's mean of one measure over its tiles of one predicted class.
pub struct Measured {
    measure: usize,
    no_benefit: bool,
    value: f64,
}

#[derive(Debug, Serialize)]
pub struct NucleusComparison {
    pub measure: &'static str,
    /// In tiles predicted to benefit, and not to: the cases that have any, and the mean of those cases' means.
    pub cases: [usize; 2],
    pub means: [Option<f64>; 2],
    /// Student's t over cases. The paper's, over tiles, counts one patient thousands of times.
    pub p: Option<f64>,
}

pub fn measure(fold: &Fold) -> Vec<Measured> {
    let Some((slides, scores)) = fold.data.slides.as_ref().zip(fold.slide_scores()) else { return Vec::new() };
    let mut measured = Vec::new();
    for (case, risks) in &scores.held_out {
        let tiles = || slides.cases[*case].iter().flat_map(|tiles| &tiles.rows).zip(risks.iter().flatten());
        for (measure, no_benefit) in (0..NUCLEUS_COLUMNS.len()).flat_map(|measure| [(measure, false), (measure, true)])
        {
            let of_class = tiles().filter(|(_, risk)| (**risk > 0.5) == no_benefit);
            let values = Vec::from_iter(of_class.filter_map(|(row, _)| *row.values.get(TILE_COLUMNS.len() + measure)?));
            measured.extend((!values.is_empty()).then(|| Measured { measure, no_benefit, value: mean(&values) }));
        }
    }
    measured
}

/// Nothing if no nucleus was measured.
pub fn compare<'a>(measured: impl Iterator<Item = &'a Measured> + Clone) -> Vec<NucleusComparison> {
    let comparison = |(place, measure): (usize, &'static str)| {
        let own = measured.clone().filter(|it| it.measure == place);
        let [benefit, none] = [false, true]
            .map(|class| Vec::from_iter(own.clone().filter(|it| it.no_benefit == class).map(|it| it.value)));
        let (cases, means) =
            ([benefit.len(), none.len()], [&benefit, &none].map(|values| (!values.is_empty()).then(|| mean(values))));
        (cases != [0; 2]).then(|| NucleusComparison { measure, cases, means, p: student_t(&benefit, &none) })
    };
    NUCLEUS_COLUMNS.into_iter().enumerate().filter_map(comparison).collect()
}
