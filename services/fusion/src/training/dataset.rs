//! A cohort as numbers, gathered by the same plan and assembly that prediction uses.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Mutex;

use immunofuse_domain::analysis::{Breakdown, Design, Method, Selection};
use immunofuse_domain::catalogue::service_of;
use immunofuse_domain::cohort::Member;
use immunofuse_domain::{Block, Error, Recipe, Result, Service, Site, refuse};
use tokio_util::sync::CancellationToken;

use super::modalities::{self, ModalitySpec};
use super::part::{Part, with_levels};
use super::patients::{MIN_EVIDENCE, Patients, with_outcome};
use super::{Cohort, checks};
use crate::bundle::sha256;
use crate::column::Source;
use crate::inputs::{DERIVED, Inputs};
use crate::local::with_blocks;
use crate::messages::{all_good, listed};
use crate::plan::{Needs, Plan, plan};

/// As in Vanguri 2022.
const PERTURBATIONS: u32 = 10;

pub struct Dataset {
    pub patients: Patients,
    /// Each modality, followed by its lesions at each site if those are told apart.
    pub parts: Vec<Part>,
    /// What a model of it must ask of the services.
    pub needs: Needs,
    pub cancel: CancellationToken,
}

type Recipes = BTreeMap<Service, Recipe>;

fn stated_recipes(cohort: &Cohort, design: &Design, specs: &[ModalitySpec]) -> Result<Recipes> {
    let ct = modalities::ct_recipe(specs, design.ct_recipe.as_deref().map(cohort.ct_recipe).transpose()?)?;
    let ihc = design.stains.as_ref().map(|stains| Service::Pathology.default_recipe().with("stains", stains));
    let stated = [(Service::Radiology, ct), (Service::Pathology, ihc)];
    Ok(stated.into_iter().filter_map(|(service, recipe)| Some((service, recipe?))).collect())
}

/// Contours are perturbed only where selection can use them.
fn needs_of_training(design: &Design, specs: &[ModalitySpec], stated: &Recipes) -> Needs {
    let mut needs = Needs::of(specs.iter().flat_map(ModalitySpec::services)).with(stated);
    let is_selected = design.select != Some(Selection::None) && specs.iter().any(ModalitySpec::may_be_selected);
    if let (true, count @ 1..) = (is_selected, design.perturbations.unwrap_or(PERTURBATIONS)) {
        needs.recipes.entry(Service::Radiology).and_modify(|ct| *ct = ct.clone().with("perturbations", count));
    }
    needs
}

/// `known` are the recipes that were stated or used.
fn needs_of_model(parts: &[Part], known: &Recipes) -> Needs {
    let services = parts.iter().flat_map(|part| &part.columns).filter_map(|column| service_of(&column.name));
    // Ready radiomics may have been made by any recipe, and another gives different values under the same names.
    let mut needs =
        Needs::of(services.filter(|service| *service != Service::Radiology || known.contains_key(service))).with(known);
    needs.recipes.entry(Service::Radiology).and_modify(|ct| ct.settings.retain(|name, _| name != "perturbations"));
    needs
}

/// Each member's inputs, and the recipes that the services used.
fn extract<'a>(cohort: &Cohort, members: &[&'a Member], needs: &Needs) -> Result<(Vec<Inputs<'a>>, Recipes)> {
    let used = Mutex::new(BTreeMap::new());
    let assemble = |case, plan: &Plan, blocks: &[&Block]| {
        let recipes = plan.extractions.iter().zip(blocks).map(|(asked, block)| (asked.service, block.recipe.clone()));
        used.lock().map_err(Error::internal)?.extend(recipes);
        Inputs::assemble(case, plan, blocks)
    };
    let cases = with_blocks(members, cohort.extract, |case| plan(case, needs), assemble);
    Ok((all_good(members.iter().map(|member| member.line).zip(cases))?, used.into_inner().map_err(Error::internal)?))
}

fn read_parts(specs: &[ModalitySpec], cases: &[Inputs], lines: &[u32], notes: &mut Vec<String>) -> Result<Vec<Part>> {
    let (mut available, mut of_lesions) = (HashSet::new(), HashSet::new());
    for inputs in cases {
        available.extend(
            inputs.case.clinical.iter().map(|(name, _)| name).chain(inputs.computed.keys().map(String::as_str)),
        );
        of_lesions.extend(inputs.lesions.columns());
    }
    let derived: Vec<&str> =
        DERIVED.iter().filter(|way| available.contains(way.source)).map(|way| way.column).collect();
    let available: BTreeSet<&str> = available.into_iter().chain(derived).collect();
    let has_their_name = |column: &str| service_of(column) == Some(Service::Radiology);
    // Beside features with pyradiomics' names, a table's other columns are ids and settings.
    let is_named = of_lesions.iter().any(|column| has_their_name(column));
    let is_radiomics = |column: &str| has_their_name(column) || !is_named && of_lesions.contains(column);
    let (mut parts, mut constant) = (Vec::new(), Vec::new());
    for spec in specs {
        let columns =
            spec.resolve(&available, is_radiomics)?.into_iter().map(|column| with_levels(column, cases, notes));
        let mut part =
            Part::read(spec.name(), columns.collect::<Result<Vec<_>>>()?.concat(), cases, lines, &mut constant)?;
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

/// A modality of lesions for each site that has enough of them. Sites are never guessed, so all must be known.
fn by_site(part: &Part, patients: &mut Patients) -> Vec<Part> {
    let unknown = part.sites.iter().filter(|site| site.is_none()).count();
    if unknown == part.sites.len() {
        return Vec::new();
    }
    if unknown > 0 {
        patients.notes.push(format!("{}: sites are not told apart, because {unknown} lesion(s) have none", part.name));
        return Vec::new();
    }
    let sample = patients.sample();
    let (enough, rare): (Vec<Part>, Vec<Part>) =
        (Site::ALL.into_iter().filter(|site| part.sites.contains(&Some(*site))))
            .map(|site| part.at_site(site))
            .partition(|there| sample.has_enough(|case| there.has(case)));
    if !enough.is_empty() && !rare.is_empty() {
        patients
            .notes
            .push(format!("left out for having too few patients: {}", listed(rare.iter().map(|part| &part.name))));
    }
    enough
}

impl Dataset {
    pub fn gather(cohort: &Cohort, design: &Design, breakdown: &Breakdown) -> Result<Self> {
        let outcome = design.outcome.unwrap_or_default();
        let (specs, mut notes) = (modalities::or_standard(&design.modalities)?, cohort.notes.clone());
        let members = with_outcome(cohort.members, outcome, &mut notes)?;
        let lines: Vec<u32> = members.iter().map(|member| member.line).collect();

        let mut recipes = stated_recipes(cohort, design, &specs)?;
        let (cases, used) = extract(cohort, &members, &needs_of_training(design, &specs, &recipes))?;
        let mut parts = read_parts(&specs, &cases, &lines, &mut notes)?;
        recipes.extend(used);
        let needs = needs_of_model(&parts, &recipes);

        let kept: Vec<usize> = (0..cases.len()).filter(|&case| parts.iter().any(|part| part.has(case))).collect();
        if let lacking @ 1.. = cases.len() - kept.len() {
            notes.push(format!("{lacking} patient(s) left out for lack of any input"));
            parts
                .iter_mut()
                .for_each(|part| part.raw.spans = kept.iter().map(|&case| part.raw.spans[case].clone()).collect());
        }
        let (members, cases): (Vec<&Member>, Vec<&Inputs>) =
            kept.iter().map(|&case| (members[case], &cases[case])).unzip();
        let mut patients = Patients::new(&members, &cases, outcome, breakdown, notes)?;
        patients.sample().require(&patients, MIN_EVIDENCE, "training")?;
        checks::examine(&parts, &mut patients)?;
        let with_sites = |part: Part| {
            let sites = by_site(&part, &mut patients);
            [part].into_iter().chain(sites)
        };
        let parts = parts.into_iter().flat_map(with_sites).collect();
        Ok(Self { patients, parts, needs, cancel: cohort.cancel.clone() })
    }

    /// The modalities as they were asked for.
    pub fn whole_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| !matches!(part.source, Source::Site(_)))
    }

    /// The places of the parts that a method reads for some modalities: `mil` takes all lesions together, and the others
    /// site by site.
    pub fn parts_for(&self, method: Method, groups: &[&str]) -> Vec<usize> {
        let of_group = |group: &&str| {
            let places: Vec<usize> = (0..self.parts.len()).filter(|&place| self.parts[place].group == *group).collect();
            if method == Method::Mil || places.len() == 1 { places[..1].to_vec() } else { places[1..].to_vec() }
        };
        groups.iter().flat_map(of_group).collect()
    }

    pub fn groups(&self) -> Vec<&str> {
        self.whole_parts().map(|part| part.group.as_str()).collect()
    }

    pub fn digest(&self) -> String {
        let values =
            self.whole_parts().flat_map(|part| part.raw.values.columns()).flatten().flat_map(|x| x.to_le_bytes());
        sha256(&values.chain(self.patients.outcomes_sha256().into_bytes()).collect::<Vec<_>>())
    }
}
