//! What can be asked of a cohort: to cross-validate, study, train, evaluate or recalibrate. Each gives a [`Report`].

mod alpine;
mod assessment;
mod baseline_table;
mod comparisons;
mod components;
mod correlations;
mod cross_validation;
mod deep_ct;
mod document;
mod effects;
mod evaluation;
mod monitoring;
mod nuclei;
mod over_time;
mod probabilities;
mod stability;
mod study;
mod subgroups;
mod survival;
mod train;

use std::collections::BTreeMap;

use immunofuse_domain::analysis::{Breakdown, Design, Method, Task};
use immunofuse_domain::{Error, RESEARCH_NOTICE, Result, Validation, refuse};
pub use monitoring::Monitoring;
use serde::Serialize;

use crate::population::Population;
use crate::training::patients::Patients;
use crate::training::{Candidate, Cohort, Dataset, Learner, Protocol, checks, modalities};
use crate::{Bundle, Model};

#[derive(Debug, Serialize)]
pub struct ModelName {
    pub name: String,
    pub version: String,
}

/// It holds no patient's id.
#[derive(Debug, Serialize)]
pub struct Report {
    task: &'static str,
    method: String,
    /// That was tested, or made.
    pub model: Option<ModelName>,
    #[serde(flatten)]
    pub validation: Validation,
    definition: String,
    synthetic: bool,
    /// Of a serial method that has assessments. The figure above is then as of the first dose.
    over_time: Vec<Validation>,
    /// By the method's own curves, as the mean over folds. Under proportional hazards it is Harrell's within each.
    antolini_c: Option<f64>,
    /// Each one's columns.
    modalities: BTreeMap<String, Vec<String>>,
    #[serde(flatten)]
    stability: stability::Stability,
    /// In how many folds `auto` chose each method.
    chosen: BTreeMap<String, usize>,
    selection: Vec<cross_validation::Selected>,
    /// In held-out H&E tiles.
    nuclei: Vec<nuclei::NucleusComparison>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deep_ct: Option<deep_ct::DeepCt>,
    /// Of a trained linear model.
    coefficients: Vec<train::Coefficient>,
    /// Of a trained model's further survival curves.
    curves: Vec<Validation>,
    #[serde(flatten)]
    assessment: Option<assessment::Assessment>,
    #[serde(flatten)]
    study: Option<study::Study>,
    pub notes: Vec<String>,
    notice: &'static str,
    /// Whether the user asked for results by subgroup, treatment or covariate.
    #[serde(skip)]
    is_broken_down: bool,
    #[serde(skip)]
    is_serial: bool,
    /// Of the checkpoints that were kept on the way to it.
    #[serde(skip)]
    journal: Option<String>,
}

impl Report {
    fn new(task: &'static str, method: String, patients: &Patients, validation: Validation) -> Self {
        Self {
            task,
            method,
            model: None,
            validation,
            definition: patients.target().definition(),
            synthetic: patients.population.synthetic,
            over_time: Vec::new(),
            antolini_c: None,
            modalities: BTreeMap::new(),
            stability: stability::Stability::default(),
            chosen: BTreeMap::new(),
            selection: Vec::new(),
            nuclei: Vec::new(),
            deep_ct: None,
            coefficients: Vec::new(),
            curves: Vec::new(),
            assessment: None,
            study: None,
            notes: patients.notes.clone(),
            notice: RESEARCH_NOTICE,
            is_broken_down: false,
            is_serial: false,
            journal: None,
        }
    }
}

pub struct Finished {
    pub report: Report,
    /// From training or recalibration.
    pub bundle: Option<Bundle>,
}

/// A design applied to a cohort.
struct Experiment {
    data: Dataset,
    protocol: Protocol,
    /// The method on every modality.
    candidate: Candidate,
}

impl Experiment {
    fn new(cohort: &Cohort, design: &Design, breakdown: &Breakdown, is_study: bool) -> Result<Self> {
        let protocol = Protocol::new(design, if is_study { [20, 100] } else { [0, 0] })?;
        let mut learner = Learner::new(design)?;
        if is_study && learner.method == Method::Cox && design.penalty.is_none() {
            learner = Learner::steady_cox();
        }
        let data = Dataset::gather(cohort, design, breakdown)?;
        let candidate = Candidate::new(&data, learner, &data.groups());
        if learner.is_unpenalised() {
            checks::unpenalised(&protocol.whole(&data, data.patients.sample()).fit(&candidate)?)?;
        }
        Ok(Self { data, protocol, candidate })
    }

    fn report(&self, task: &'static str, validation: Validation) -> Report {
        let parts = self.candidate.parts.iter().map(|&part| &self.data.parts[part]);
        let modalities = parts.map(|part| (part.name.clone(), part.columns.iter().map(ToString::to_string).collect()));
        let (method, is_serial) = (self.candidate.learner.to_string(), self.candidate.learner.method.is_serial());
        Report {
            modalities: modalities.collect(),
            is_serial,
            journal: self.data.deep_ct.as_ref().map(|trained| trained.journal.clone()),
            ..Report::new(task, method, &self.data.patients, validation)
        }
    }
}

/// Refuses what is wrong with a task whatever its cohort.
pub fn check(task: &Task) -> Result<()> {
    if let Task::Train { purpose, .. } = task {
        Population::default().with(purpose)?;
        if let Some(other) = purpose.curves.iter().find(|outcome| !outcome.is_timed()) {
            refuse!("{other} has no curve; the curves are pfs and os");
        }
    }
    if let Task::CrossValidate { design, .. } | Task::Study { design, .. } | Task::Train { design, .. } = task {
        Learner::new(design)?;
        Protocol::new(design, [0, 0])?;
        modalities::or_standard(design)?;
    }
    Ok(())
}

/// `model` is the one that the task names, if it names one.
pub fn run(task: &Task, cohort: &Cohort, model: Option<&Model>) -> Result<Finished> {
    check(task)?;
    let model = || model.ok_or_else(|| Error::internal("the task's model was not loaded"));
    let only = |report: Report, breakdown: &Breakdown| Finished {
        report: Report { is_broken_down: *breakdown != Breakdown::default(), ..report },
        bundle: None,
    };
    let made = |(report, bundle): (Report, Bundle), name: &str| Finished {
        report: Report { model: Some(ModelName { name: name.to_owned(), version: bundle.version() }), ..report },
        bundle: Some(bundle),
    };
    let finished = match task {
        Task::CrossValidate { design, breakdown } => {
            only(cross_validation::report(&Experiment::new(cohort, design, breakdown, false)?)?, breakdown)
        }
        Task::Study { design, breakdown } => {
            only(study::report(&Experiment::new(cohort, design, breakdown, true)?)?, breakdown)
        }
        Task::Train { name, design, purpose } => made(train::train(cohort, design, purpose)?, name),
        Task::Evaluate { outcome, breakdown, .. } => {
            only(evaluation::evaluate(cohort, model()?, *outcome, breakdown)?, breakdown)
        }
        Task::Recalibrate { name, .. } => made(evaluation::recalibrate(cohort, model()?)?, name),
    };
    finished.report.journal.iter().try_for_each(|journal| cohort.images.drop_checkpoints(journal))?;
    Ok(finished)
}

#[cfg(test)]
mod tests;
