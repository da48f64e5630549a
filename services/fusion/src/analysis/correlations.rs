//! How alike two risks are.

use immunofuse_stats::hypothesis::{benjamini_hochberg, spearman};
use serde::Serialize;

use crate::training::Scored;

#[derive(Debug, Serialize)]
pub struct Correlation {
    pub between: [String; 2],
    pub patients: usize,
    pub spearman: f64,
    pub p: f64,
    pub q: Option<f64>,
}

/// Between every two, on the patients who have both, in each one's typical repeat.
pub fn between(scores: &[(String, Scored)]) -> Vec<Correlation> {
    let typical = |scored: &Scored| Scored {
        sample: scored.sample.clone(),
        repeats: vec![scored.repeats[scored.typical_repeat()].clone()],
    };
    let scores: Vec<(&String, Scored)> = scores.iter().map(|(name, scored)| (name, typical(scored))).collect();
    let pairs =
        scores.iter().enumerate().flat_map(|(place, one)| scores[place + 1..].iter().map(move |other| (one, other)));
    let correlate = |((name, one), (other_name, other)): (&(&String, Scored), &(&String, Scored))| {
        let risks = |one: &Scored, other: &Scored| one.against(&other.sample).repeats.swap_remove(0);
        let (first, second) = (risks(one, other), risks(other, one));
        let (spearman, p) = spearman(&first, &second)?;
        Some(Correlation {
            between: [name, other_name].map(|name| name.to_string()),
            patients: first.len(),
            spearman,
            p,
            q: None,
        })
    };
    let mut all: Vec<Correlation> = pairs.filter_map(correlate).collect();
    benjamini_hochberg(all.iter_mut().map(|one| (Some(one.p), &mut one.q)));
    all
}
