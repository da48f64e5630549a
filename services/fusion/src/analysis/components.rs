//! The first two principal components of a modality's radiomics.

use immunofuse_stats::hypothesis::mann_whitney;
use immunofuse_stats::{Outcomes, pick, principal_components, yeo_johnson};
use serde::Serialize;

use crate::column::Source;
use crate::training::{Dataset, Part};

#[derive(Debug, Serialize)]
pub struct Components {
    pub modality: String,
    /// Each one's share of the variance.
    pub explained: [f64; 2],
    /// The lesions of each site, or all of them.
    pub groups: Vec<(String, Vec<[f64; 2]>)>,
    /// That the first is alike in patients who benefited and who did not, by each one's mean.
    pub mann_whitney_p: Option<f64>,
}

/// Radiomics are so skewed that without the transform the first component would be a few large lesions.
pub fn of(data: &Dataset, part: &Part) -> Option<Components> {
    let mut values = part.raw.values.clone();
    (0..values.width()).for_each(|column| yeo_johnson(values.column_mut(column)));
    let [first, second] = principal_components(values, 2).try_into().ok()?;
    let at = |rows: Vec<usize>| rows.into_iter().map(|row| [first.scores[row], second.scores[row]]).collect();
    let mut sites = Vec::from_iter(immunofuse_domain::Site::ALL.map(Some));
    sites.push(None);
    let rows_at = |site| {
        (0..first.scores.len()).filter(|&row| part.sites.get(row).copied().flatten() == site).collect::<Vec<_>>()
    };
    let unknown = if part.source == Source::Case { "patients" } else { "no site given" };
    let groups =
        sites.into_iter().map(|site| (site.map_or(unknown.to_owned(), |site| site.to_string()), rows_at(site)));

    let sample = data.patients.sample();
    let places = sample.places(|case| part.has(case));
    let means: Vec<f64> = places
        .iter()
        .map(|&at| immunofuse_stats::mean(&first.scores[part.raw.spans[sample.cases[at]].clone()]))
        .collect();
    Some(Components {
        modality: part.name.clone(),
        explained: [first.explained, second.explained],
        groups: groups.filter(|(_, rows)| !rows.is_empty()).map(|(name, rows)| (name, at(rows))).collect(),
        mann_whitney_p: if let Outcomes::Binary(failed) = &sample.outcomes {
            mann_whitney(&means, &pick(failed, &places))
        } else {
            None
        },
    })
}
