//! From the modalities that were asked for to the parts that a cohort has of them.

use std::collections::{BTreeSet, HashSet};

use immunofuse_domain::catalogue::service_of;
use immunofuse_domain::{Result, Service, refuse};

use super::modalities::{Available, ModalitySpec, Timing, UNDATED};
use super::part::{Part, with_levels};
use crate::column::Column;
use crate::inputs::{DERIVED, Inputs};
use crate::messages::listed;

/// Each modality's name and columns, and whether it is a series.
fn resolve<'a>(
    specs: &'a [ModalitySpec],
    available: &Available,
    is_radiomics: impl Fn(&str) -> bool + Copy,
) -> Result<Vec<(&'a str, Vec<Column>, bool)>> {
    let (mut resolved, mut undated) = (Vec::new(), Vec::new());
    for spec in specs {
        let is_dated = |column: &Column| spec.may_be_series() && available.dated.contains(column.name.as_str());
        match spec.resolve(available, is_radiomics)?.into_iter().partition::<Vec<_>, _>(is_dated) {
            (dated, _) if dated.is_empty() && spec.timing == Timing::Series => {
                refuse!(
                    "series {}: none of its columns has dates; they come from ct, labs or visits files",
                    spec.name()
                )
            }
            (dated, rest) if dated.is_empty() => resolved.push((spec.name(), rest, false)),
            (dated, rest) => {
                resolved.push((spec.name(), dated, true));
                undated.extend(rest);
            }
        }
    }
    resolved.push((UNDATED, undated, false));
    Ok(resolved)
}

pub fn read_parts(
    specs: &[ModalitySpec],
    cases: &[Inputs],
    lines: &[u32],
    notes: &mut Vec<String>,
) -> Result<Vec<Part>> {
    let (mut available, mut dated, mut of_lesions) = (HashSet::new(), HashSet::new(), HashSet::new());
    for inputs in cases {
        available.extend(
            inputs.case.clinical.iter().map(|(name, _)| name).chain(inputs.computed.keys().map(String::as_str)),
        );
        dated.extend(inputs.visits.columns());
        of_lesions.extend(inputs.lesions.columns());
    }
    let derived: Vec<&str> =
        DERIVED.iter().filter(|way| available.contains(way.source)).map(|way| way.column).collect();
    let available =
        Available { all: available.into_iter().chain(derived).collect(), dated: BTreeSet::from_iter(dated) };
    let has_their_name = |column: &str| service_of(column) == Some(Service::Radiology);
    // Beside features with pyradiomics' names, a table's other columns are ids and settings.
    let is_named = of_lesions.iter().any(|column| has_their_name(column));
    let is_radiomics = |column: &str| has_their_name(column) || !is_named && of_lesions.contains(column);
    let (mut parts, mut constant) = (Vec::new(), Vec::new());
    for (name, mut columns, is_series) in resolve(specs, &available, is_radiomics)? {
        if !is_series {
            columns = columns
                .into_iter()
                .map(|column| with_levels(column, cases, notes))
                .collect::<Result<Vec<_>>>()?
                .concat();
        }
        let mut part = Part::read(name, columns, is_series, cases, lines, &mut constant)?;
        part.is_radiomics =
            part.columns.iter().filter(|column| is_radiomics(&column.name)).count() * 2 > part.columns.len();
        parts.extend((!part.columns.is_empty()).then_some(part));
    }
    let constant = (!constant.is_empty())
        .then(|| format!("left out as constant, the same for every patient: {}", listed(constant)));
    if parts.is_empty() {
        let cause = constant.unwrap_or_else(|| "name some with --modality NAME=COLUMN,COLUMN".to_owned());
        refuse!("the cohort has no feature that varies; {cause}");
    }
    notes.extend(constant);
    Ok(parts)
}
