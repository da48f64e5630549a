//! What Saad 2023 sets Deep-CT's risk beside, to interpret it. No model reads these from here.

use std::collections::BTreeMap;

use immunofuse_domain::Service;
use immunofuse_domain::catalogue::service_of;

use crate::formulas::lipi::LIPI;
use crate::inputs::Inputs;

pub const RADIOMICS: &str = "radiomics";

/// By kind and name, each with the cases that have it and their values.
pub type Correlates = BTreeMap<(&'static str, String), (Vec<usize>, Vec<f64>)>;

fn of_case(inputs: &Inputs) -> Vec<(&'static str, String, Option<f64>)> {
    let lungs = inputs.chest.iter().flat_map(|chest| {
        let block = &chest.radiomics;
        block.rows.iter().flat_map(|row| block.columns.iter().zip(&row.values))
    });
    let mut all = Vec::from_iter(lungs.map(|(name, value)| (RADIOMICS, name.clone(), *value)));
    let (stated, computed) = (&inputs.case.clinical, inputs.computed.keys().map(String::as_str));
    for name in stated.iter().map(|(name, _)| name).chain(computed.filter(|name| stated.get(name).is_none())) {
        let kind = match service_of(name) {
            Some(Service::Radiology) => RADIOMICS,
            _ if name.ends_with("_driver") => "gene",
            _ => continue,
        };
        all.push((kind, name.to_owned(), inputs.get(name).ok().flatten()));
    }
    let mut lipi = Default::default();
    all.push(("blood", "LIPI".into(), LIPI.score(inputs, &mut lipi).ok().map(|()| lipi.score)));
    all
}

pub fn of(cases: &[&Inputs]) -> Correlates {
    let mut all = Correlates::new();
    for (case, inputs) in cases.iter().enumerate() {
        for (kind, name, value) in of_case(inputs) {
            value.into_iter().for_each(|value| all.entry((kind, name.clone())).or_default().extend([(case, value)]));
        }
    }
    all
}
