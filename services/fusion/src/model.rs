//! A model that can be named: a trained bundle or a published formula.

use std::collections::BTreeSet;
use std::path::Path;

use immunofuse_domain::catalogue::{DEEP_CT_SCORE, HE_SCORE, service_of};
use immunofuse_domain::{
    AsOf, Block, Case, CaseFile, DEFAULT_MODEL, Error, FileKind, ModelCard, Outcome, Prediction, Result, Service,
    Target, refuse,
};

use crate::ImageAccess;
use crate::bundle::{Bundle, MANIFEST_FILE, Manifest, version_of};
use crate::column::Source;
use crate::formulas::{self, Formula};
use crate::inputs::Inputs;
use crate::plan::{self, Needs, Plan};
use crate::population::Population;
use crate::scaling::Modality;
use crate::{model_files, trained};

/// Facts that choose files or raise warnings, and so are not unused although no model reads them as numbers.
const CONTEXT_FACTS: [&str; 4] = ["sample_id", "gene_panel", "stage", "regimen"];

enum Scorer {
    Trained(Box<Bundle>),
    Formula(&'static Formula),
}

pub struct Model {
    pub card: ModelCard,
    population: Population,
    needs: Needs,
    scorer: Scorer,
}

fn card(name: &str, version: String, manifest: &Manifest) -> ModelCard {
    let (heads, own, mut seen) = (manifest.heads.iter(), &manifest.heads[0], BTreeSet::new());
    let features = heads.clone().flat_map(|head| &head.modalities).flat_map(|modality| &modality.features);
    let later = own.on_treatment.iter().map(|later| &later.validation);
    let curves = heads.clone().map(|head| head.target.outcome).filter(|outcome| outcome.is_timed());
    ModelCard {
        name: name.to_owned(),
        version,
        method: own.method.to_string(),
        description: manifest.population.description.clone(),
        outcome: own.target.definition(),
        cancer_types: manifest.population.cancer_types.clone(),
        synthetic: manifest.population.synthetic,
        inputs: features.map(|feature| &feature.column.name).filter(|name| seen.insert(*name)).cloned().collect(),
        modalities: own.modalities.iter().map(|modality| modality.name.clone()).collect(),
        curves: curves.map(|outcome| outcome.to_string()).collect(),
        validation: heads.map(|head| &head.validation).chain(later).cloned().collect(),
        recalibrated_from: manifest.recalibrated_from.clone(),
    }
}

impl Model {
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        [DEFAULT_MODEL].into_iter().chain(formulas::ALL.iter().map(|formula| formula.name))
    }

    pub fn built_in(name: &str) -> Option<Result<Self>> {
        if name == DEFAULT_MODEL {
            let manifest = include_bytes!("../builtin/nsclc/manifest.json");
            let weights = include_bytes!("../builtin/nsclc/weights.safetensors");
            return Some(
                Bundle::from_files(manifest.into(), &|_| Ok(weights.into())).map(|bundle| Self::trained(name, bundle)),
            );
        }
        formulas::ALL.iter().find(|formula| formula.name == name).map(|formula| Ok(Self::formula(formula)))
    }

    /// A built-in model's name, or a bundle's folder.
    pub fn open(name_or_folder: &str) -> Result<Self> {
        let folder = Path::new(name_or_folder);
        match Self::built_in(name_or_folder) {
            // `train --out nsclc` followed by `--model nsclc` must not quietly score with another model.
            Some(_) if folder.join(MANIFEST_FILE).exists() => {
                refuse!(
                    "'{name_or_folder}' is both a built-in model and a folder here; write ./{name_or_folder} for the folder"
                )
            }
            Some(model) => model,
            None if folder.is_dir() => {
                let name = folder.file_name().unwrap_or_default().to_string_lossy();
                Ok(Self::trained(&name, Bundle::read(folder)?))
            }
            None => {
                let names = Self::built_in_names().collect::<Vec<_>>().join(", ");
                refuse!("'{name_or_folder}' is neither a model's folder nor one of {names}")
            }
        }
    }

    /// From a manifest alone, whose networks may take long to load.
    pub(crate) fn card_from(name: &str, manifest_json: &[u8]) -> Result<ModelCard> {
        match model_files::parse::<Manifest>(MANIFEST_FILE, manifest_json)? {
            manifest if manifest.heads.is_empty() => refuse!("{MANIFEST_FILE} is damaged"),
            manifest => Ok(card(name, version_of(manifest_json), &manifest)),
        }
    }

    pub fn trained(name: &str, bundle: Bundle) -> Self {
        let (manifest, card) = (&bundle.manifest, card(name, bundle.version(), &bundle.manifest));
        let (population, needs) = (manifest.population.clone(), manifest.needs.clone());
        Self { card, population, needs, scorer: Scorer::Trained(Box::new(bundle)) }
    }

    fn formula(formula: &'static Formula) -> Self {
        let population = (formula.population)();
        let card = ModelCard {
            name: formula.name.to_owned(),
            version: formula.version.to_owned(),
            method: "formula".to_owned(),
            description: population.description.clone(),
            outcome: formula.outcome.to_owned(),
            cancer_types: population.cancer_types.clone(),
            synthetic: false,
            inputs: formula.inputs.iter().map(|&input| input.to_owned()).collect(),
            modalities: Vec::new(),
            curves: Vec::new(),
            validation: Vec::new(),
            recalibrated_from: None,
        };
        let needs = Needs::of(formula.inputs.iter().filter_map(|input| service_of(input)));
        Self { card, population, needs, scorer: Scorer::Formula(formula) }
    }

    /// `None` for a formula.
    pub(crate) fn bundle(&self) -> Option<&Bundle> {
        if let Scorer::Trained(bundle) = &self.scorer { Some(bundle) } else { None }
    }

    /// Its own, and then those of any further survival curves. A formula has none.
    pub fn outcomes(&self) -> Vec<Outcome> {
        self.targets().into_iter().map(|target| target.outcome).collect()
    }

    pub(crate) fn targets(&self) -> Vec<Target> {
        self.bundle().iter().flat_map(|bundle| &bundle.manifest.heads).map(|head| head.target).collect()
    }

    pub(crate) fn modalities(&self) -> impl Iterator<Item = &Modality> {
        self.bundle().into_iter().flat_map(|bundle| &bundle.manifest.heads[0].modalities)
    }

    pub fn series_names(&self) -> Vec<&str> {
        self.modalities()
            .filter(|modality| modality.source == Source::Visits)
            .map(|series| series.name.as_str())
            .collect()
    }

    /// A score, turned so that higher is worse.
    pub(crate) fn as_risk(&self, score: f64) -> f64 {
        if matches!(self.scorer, Scorer::Formula(formula) if formula.higher_is_better) { -score } else { score }
    }

    pub(crate) fn windows(&self) -> plan::Windows {
        self.needs.windows
    }

    pub(crate) fn admit(&self, case: &Case) -> Result<()> {
        self.population.admit(case)
    }

    /// Whether it gives a case's risk over time.
    pub fn has_timeline(&self) -> bool {
        self.bundle().is_some_and(|bundle| bundle.manifest.heads[0].method.is_serial())
    }

    /// The days from the first dose to the case's as-of date.
    fn day(&self, case: &Case) -> Result<i32> {
        let follows = self.bundle().is_some_and(|bundle| bundle.manifest.heads[0].on_treatment.is_some());
        match (case.as_of, case.index_date) {
            (Some(AsOf::Latest), _) if follows => Ok(trained::LATEST),
            (None | Some(AsOf::Latest), _) => Ok(0),
            (Some(AsOf::Date(_)), None) => refuse!("as_of is counted from the first dose; give the case's index_date"),
            (Some(AsOf::Date(date)), Some(first_dose)) if date > first_dose && !follows => refuse!(
                "this model predicts only up to the first dose, and as_of is later; to follow treatment, train simta on \
                 a cohort with assessments"
            ),
            (Some(AsOf::Date(date)), Some(first_dose)) => Ok((date - first_dose).num_days() as i32),
        }
    }

    pub(crate) fn plan_until(&self, case: &Case, day: i32) -> Result<Plan> {
        self.admit(case)?;
        plan::plan(case, &self.needs, day)
    }

    pub fn plan(&self, case: &Case) -> Result<Plan> {
        self.plan_until(case, self.day(case)?)
    }

    pub(crate) fn has_networks_to_run(&self, plan: &Plan) -> bool {
        plan.chest.is_some() || self.bundle().is_some_and(|bundle| bundle.manifest.imaging.has_work(plan))
    }

    pub(crate) fn run_networks(&self, plan: &mut Plan, access: &dyn ImageAccess) -> Result<()> {
        let Some(Bundle { manifest, .. }) = self.bundle() else { return Ok(()) };
        manifest.deep_ct.iter().try_for_each(|networks| networks.score(plan, access))?;
        manifest.imaging.read(plan, access, None)
    }

    /// `blocks` answer the plan's extractions, in order.
    pub fn predict(&self, case: &Case, plan: &Plan, blocks: &[&Block]) -> Result<Prediction> {
        self.score(&Inputs::assemble(case, plan, blocks)?, plan, plan.last_day)
    }

    pub(crate) fn score(&self, inputs: &Inputs, plan: &Plan, day: i32) -> Result<Prediction> {
        let uses_tmb = self.card.inputs.iter().any(|input| input == "tmb") && inputs.get("tmb")?.is_some();
        let mut prediction = Prediction {
            model: self.card.name.clone(),
            model_version: self.card.version.clone(),
            outcome: self.card.outcome.clone(),
            as_of: plan.index_date,
            slides: plan.scored.clone(),
            chest: plan.chest_scored.clone(),
            warnings: self.population.warnings(inputs, uses_tmb),
            ..Prediction::default()
        };
        let scored = match &self.scorer {
            Scorer::Trained(bundle) => trained::score(bundle, inputs, day, &mut prediction),
            Scorer::Formula(formula) => formula.score(inputs, &mut prediction),
        };
        // An input is often missing because a file was set aside, and a refusal has no warnings to say so.
        scored.map_err(|error| {
            let causes = inputs.warnings.iter().filter(|warning| warning.code != "assumed_baseline");
            Error::new(error.kind, causes.fold(error.message, |message, cause| format!("{message}; {}", cause.message)))
        })?;
        prediction.warnings.extend(prediction.inputs.keys().filter_map(|column| inputs.conflict(column)));
        (prediction.evidence, prediction.unused) = (inputs.evidence(), unused(inputs, plan, &prediction));
        prediction.warnings.extend_from_slice(&inputs.warnings);
        Ok(prediction)
    }
}

fn unused(inputs: &Inputs, plan: &Plan, prediction: &Prediction) -> Vec<String> {
    let case = inputs.case;
    // Without a category's level or a lesion's site.
    let read: BTreeSet<&str> = prediction.inputs.keys().filter_map(|input| input.split(['=', '@']).next()).collect();
    let is_read = |name: &&str| read.contains(name) || CONTEXT_FACTS.contains(name);
    let facts = case.clinical.iter().map(|(name, _)| name).filter(|name| !is_read(name)).map(str::to_owned);
    let computed =
        read.iter().filter(|column| case.clinical.get(column).is_none() && inputs.computed.contains_key(**column));
    let source = |column: &&str| match *column {
        "tmb" if inputs.is_tmb_from_labs => Some(Service::LabSeries),
        column => service_of(column),
    };
    let dated = read.iter().filter(|column| !inputs.visits.results(column).is_empty());
    let of_series =
        dated.map(|column| service_of(column).filter(|it| *it == Service::Radiology).or(Some(Service::LabSeries)));
    let (contributors, used): (BTreeSet<_>, BTreeSet<_>) =
        (computed.map(source).chain(of_series).collect(), plan.used.iter().collect());
    let files = case.files.iter().enumerate();
    let contributes = |file: &CaseFile| match file.kind {
        FileKind::HeSlide => plan.scored.iter().any(|slide| slide.file == file.name) && read.contains(HE_SCORE),
        FileKind::Ct if plan.chest_scored.as_ref().is_some_and(|chest| chest.file == file.name) => {
            read.contains(DEEP_CT_SCORE)
        }
        FileKind::HeMask => read.contains(HE_SCORE),
        kind => contributors.contains(&kind.service()),
    };
    let files = files.filter(|(place, file)| !used.contains(place) || !contributes(file));
    let is_own = |column: &&str| service_of(column).is_none();
    let variables = inputs.visits.columns().filter(|column| is_own(column) && !is_read(column)).map(str::to_owned);
    facts.chain(variables).chain(files.map(|(_, file)| file.to_string())).collect()
}

#[cfg(test)]
mod tests;
