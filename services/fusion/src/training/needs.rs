//! What a design asks of the feature services in training, and what its model will ask.

use std::collections::BTreeMap;

use immunofuse_domain::analysis::{Design, Selection};
use immunofuse_domain::catalogue::{DEEP_CT_SCORE, HE_SCORE, is_blood, service_of};
use immunofuse_domain::dated::visits;
use immunofuse_domain::{FileKind, Recipe, Result, Service};

use super::Cohort;
use super::modalities::{self, ModalitySpec};
use super::part::Part;
use crate::column::Source;
use crate::plan::Needs;

/// As in Vanguri 2022.
const PERTURBATIONS: u32 = 10;

pub type Recipes = BTreeMap<Service, Recipe>;

pub fn stated_recipes(cohort: &Cohort, design: &Design, specs: &[ModalitySpec]) -> Result<Recipes> {
    let ct = modalities::ct_recipe(specs, design.ct_recipe.as_deref().map(cohort.ct_recipe).transpose()?)?;
    let ihc = design.stains.as_ref().map(|stains| Service::Pathology.default_recipe().with("stains", stains));
    let stated = [(Service::Radiology, ct), (Service::Pathology, ihc)];
    Ok(stated.into_iter().filter_map(|(service, recipe)| Some((service, recipe?))).collect())
}

/// For some columns, each with whether it is of a series. A user's own variables may have any name.
fn of<'a>(
    columns: impl Iterator<Item = (&'a str, bool)>,
    service: impl Fn(&str) -> Option<Service>,
    recipes: &Recipes,
) -> Needs {
    let (mut baseline, mut series, mut he, mut chest) = (Vec::new(), BTreeMap::new(), false, false);
    let ct = recipes.get(&Service::Radiology).cloned().unwrap_or(Service::Radiology.default_recipe());
    for (column, is_series) in columns {
        let service = service(column);
        he |= column == HE_SCORE;
        chest |= column == DEEP_CT_SCORE;
        if !is_series {
            baseline.extend(service);
            continue;
        }
        series.insert(FileKind::Visits, Recipe::named(visits::RECIPE));
        if service == Some(Service::Radiology) {
            series.insert(FileKind::Ct, ct.clone());
        } else {
            series.insert(FileKind::Labs, Service::LabSeries.default_recipe().with(visits::OTHER_TESTS, true));
            // It may turn out to have no dates, as a driver flag or ECOG would.
            baseline.extend(service.filter(|_| !is_blood(column)));
        }
    }
    Needs { series, he, chest, ..Needs::of(baseline).with(recipes) }
}

/// Contours are perturbed only where selection can use them.
pub fn of_training(design: &Design, specs: &[ModalitySpec], stated: &Recipes) -> Needs {
    let patterns = specs.iter().flat_map(|spec| spec.patterns().map(|pattern| (pattern, spec.may_be_series())));
    let mut needs = of(patterns, modalities::service_for, stated);
    // Deep-CT's report sets its score beside LIPI.
    needs.recipes.extend(needs.chest.then(|| (Service::LabSeries, Service::LabSeries.default_recipe())));
    let is_selected = design.select != Some(Selection::None) && specs.iter().any(ModalitySpec::may_be_selected);
    if let (true, count @ 1..) = (is_selected, design.perturbations.unwrap_or(PERTURBATIONS)) {
        needs.recipes.entry(Service::Radiology).and_modify(|ct| *ct = ct.clone().with("perturbations", count));
    }
    needs
}

/// `known` are the recipes that were stated or used.
pub fn of_model(parts: &[Part], mut known: Recipes) -> Needs {
    known.entry(Service::Radiology).and_modify(|ct| ct.settings.retain(|name, _| name != "perturbations"));
    let columns =
        parts.iter().flat_map(|part| part.columns.iter().map(|one| (one.name.as_str(), part.source == Source::Visits)));
    // Ready radiomics may have been made by any recipe, and another gives different values under the same names.
    of(columns, |column| service_of(column).filter(|it| *it != Service::Radiology || known.contains_key(it)), &known)
}
