//! A cohort as numbers, gathered by the same plan and assembly that prediction uses.

use std::collections::{BTreeMap, BTreeSet};

use immunofuse_domain::catalogue::service_of;
use immunofuse_domain::cohort::Member;
use immunofuse_domain::{Block, Case, Error, Outcome, Recipe, Result, Service, refuse};

use super::selection::{self, ModalitySpec};
use crate::bundle::sha256;
use crate::inputs::Inputs;
use crate::local::{Extractors, with_blocks};
use crate::plan::{Needs, Plan, plan};
use crate::population::{Population, includes_chemotherapy, major_stage};
use crate::scaling::{Feature, Modality};
use crate::trained::listed;

const ERRORS_SHOWN: usize = 3;

pub struct Dataset {
    /// Each modality's name and columns.
    pub modalities: Vec<(String, Vec<String>)>,
    /// What the cohort's own columns say about its patients.
    pub population: Population,
    /// What was left out, and why.
    pub notes: Vec<String>,
    pub(super) rows: Vec<Vec<Option<f64>>>,
    pub(super) responded: Vec<bool>,
    /// Each row's patient, numbered in order from 0.
    pub(super) patients: Vec<usize>,
    pub(super) outcome: Outcome,
    pub(super) needs: Needs,
}

/// Unlike scoring, training refuses a cohort with a bad row: leaving patients out unseen would bias it.
fn all_good<T>(members: &[&Member], results: Vec<Result<T>>) -> Result<Vec<T>> {
    let mut errors: Vec<_> = members
        .iter()
        .zip(&results)
        .filter_map(|(member, result)| Some((member.line, result.as_ref().err()?)))
        .collect();
    if errors.is_empty() {
        return results.into_iter().collect();
    }
    errors.sort_by_key(|(line, _)| *line);
    let first: Vec<_> = errors.iter().take(ERRORS_SHOWN).map(|(line, error)| format!("line {line}: {error}")).collect();
    Err(Error::invalid(format!("{} row(s) of the cohort cannot be used. {}", errors.len(), first.join(". "))))
}

fn observe_population(cases: &[Inputs]) -> Population {
    let distinct = |fact: &dyn for<'a> Fn(&'a Inputs<'a>) -> Option<&'a str>| -> Vec<String> {
        cases.iter().filter_map(fact).collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
    };
    let regimens = distinct(&|inputs| inputs.case.clinical.text("regimen"));
    Population {
        description: String::new(),
        cancer_types: distinct(&|inputs| inputs.case.cancer_type.as_deref()),
        stages: distinct(&|inputs| major_stage(inputs.case.clinical.text("stage")?)),
        without_chemotherapy: !regimens.is_empty() && !regimens.iter().any(|regimen| includes_chemotherapy(regimen)),
        gene_panels: distinct(&|inputs| inputs.tmb_panel()),
        synthetic: cases.iter().any(|inputs| inputs.case.test_case),
    }
}

/// Each modality's columns, less any that are the same for everyone: nothing can be learnt from those.
fn choose_columns(
    specs: &[ModalitySpec],
    cases: &[Inputs],
    notes: &mut Vec<String>,
) -> Result<Vec<(String, Vec<String>)>> {
    let mut available = BTreeSet::new();
    for inputs in cases {
        available.extend(
            inputs.case.clinical.iter().map(|(name, _)| name).chain(inputs.computed.keys().map(String::as_str)),
        );
    }
    let varies = |column: &String| {
        let mut values = cases.iter().map(|inputs| inputs.get(column)).filter(|value| *value != Ok(None));
        // A value that is not a number counts as varying, so that it is reported with its line.
        values.next().is_some_and(|first| first.is_err() || values.any(|value| value != first))
    };
    let mut modalities = Vec::new();
    for spec in specs {
        let (columns, constant): (Vec<_>, Vec<_>) = spec.resolve(&available)?.into_iter().partition(varies);
        if !constant.is_empty() {
            notes.push(format!(
                "left out, being the same for every patient: {}",
                listed(constant.iter().map(String::as_str))
            ));
        }
        modalities.extend((!columns.is_empty()).then(|| (spec.name().to_owned(), columns)));
    }
    if modalities.is_empty() {
        refuse!("the cohort has no feature that varies; name some with --modality NAME=COLUMN,COLUMN");
    }
    Ok(modalities)
}

impl Dataset {
    /// `recipes` are those that the user chose over the defaults.
    pub fn gather(
        members: &[Member],
        outcome: Outcome,
        specs: &[ModalitySpec],
        mut recipes: BTreeMap<Service, Recipe>,
        extractors: Extractors,
    ) -> Result<Self> {
        let specs = selection::or_standard(specs)?;
        let mut everyone: Vec<&Member> = members.iter().collect();
        // So that the order of the table's rows changes nothing.
        everyone.sort_by_key(|member| (&member.patient_id, &member.case_id));
        let label = |member: &&Member| member.case.as_ref().map_err(Clone::clone).and(outcome.label(&member.recorded));
        let labels = all_good(&everyone, everyone.iter().map(label).collect())?;
        let (members, labels): (Vec<&Member>, Vec<bool>) =
            everyone.iter().zip(labels).filter_map(|(member, label)| Some((member, label?))).unzip();
        if members.is_empty() {
            refuse!("no patient has an outcome; the cohort needs a bor or responder column");
        }

        let mut needs = Needs::of(specs.iter().flat_map(ModalitySpec::services));
        let ct_recipe = selection::ct_recipe(&specs, recipes.remove(&Service::Radiology))?;
        recipes.insert(Service::Radiology, ct_recipe);
        needs.recipes.iter_mut().for_each(|(service, recipe)| *recipe = recipes.get(service).unwrap_or(recipe).clone());
        let resolved = std::sync::Mutex::new(BTreeMap::new());
        let assemble = |case, plan: &Plan, blocks: &[&Block]| {
            let recipes = plan
                .extractions
                .iter()
                .zip(blocks)
                .map(|(extraction, block)| (extraction.service, block.recipe.clone()));
            resolved.lock().map_err(Error::internal)?.extend(recipes);
            Inputs::assemble(case, plan, blocks)
        };
        let cases = all_good(&members, with_blocks(&members, extractors, |case: &Case| plan(case, &needs), assemble))?;

        let mut notes = Vec::new();
        let modalities = choose_columns(&specs, &cases, &mut notes)?;
        let columns = || modalities.iter().flat_map(|(_, columns)| columns);
        needs = Needs::of(columns().filter_map(|column| service_of(column)));
        let resolved = resolved.into_inner().map_err(Error::internal)?;
        for (service, recipe) in recipes.into_iter().chain(resolved) {
            needs.recipes.entry(service).and_modify(|asked| *asked = recipe);
        }
        let row = |inputs: &Inputs| columns().map(|column| inputs.get(column)).collect::<Result<Vec<_>>>();
        let rows = all_good(&members, cases.iter().map(row).collect())?;

        let population = observe_population(&cases);
        let mut data = Self {
            modalities,
            population,
            notes,
            rows: Vec::new(),
            responded: Vec::new(),
            patients: Vec::new(),
            outcome,
            needs,
        };
        let mut numbers = BTreeMap::new();
        for ((member, responded), row) in
            members.iter().zip(labels).zip(rows).filter(|(_, row)| row.iter().any(Option::is_some))
        {
            let next = numbers.len();
            data.patients.push(*numbers.entry(&member.patient_id).or_insert(next));
            data.responded.push(responded);
            data.rows.push(row);
        }
        data.note_gaps(everyone.len() - members.len(), members.len() - data.rows.len(), &cases);
        Ok(data)
    }

    fn note_gaps(&mut self, without_outcome: usize, without_input: usize, cases: &[Inputs]) {
        for (count, lacking) in [(without_outcome, "an outcome"), (without_input, "any input")] {
            self.notes.extend((count > 0).then(|| format!("{count} patient(s) left out for lack of {lacking}")));
        }
        let mut by_code = BTreeMap::<&str, (usize, &str)>::new();
        for warning in cases.iter().flat_map(|inputs| &inputs.warnings) {
            by_code.entry(&warning.code).or_insert((0, &warning.message)).0 += 1;
        }
        self.notes
            .extend(by_code.into_values().map(|(count, example)| format!("{count} warning(s) such as: {example}")));
    }

    pub(super) fn patient_count(&self) -> usize {
        self.patients.last().map_or(0, |last| last + 1)
    }

    pub(super) fn fit_scaling(&self, rows: &[usize]) -> Vec<Modality> {
        let mut places = 0..;
        let mut fit = |columns: &[String]| -> Vec<Feature> {
            let values = |place: usize| rows.iter().filter_map(|&row| self.rows[row][place]).collect();
            columns.iter().zip(&mut places).map(|(name, place)| Feature::fit(name, values(place))).collect()
        };
        self.modalities.iter().map(|(name, columns)| Modality { name: name.clone(), features: fit(columns) }).collect()
    }

    pub(super) fn digest(&self) -> String {
        let cells = self.rows.iter().zip(&self.responded).flat_map(|(row, &responded)| {
            row.iter().map(|value| value.unwrap_or(f64::NAN)).chain([f64::from(responded)])
        });
        sha256(&cells.flat_map(f64::to_le_bytes).collect::<Vec<_>>())
    }
}
