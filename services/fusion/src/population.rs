//! Whom a model was made for, and what to say about anyone else.

use std::collections::BTreeSet;

use immunofuse_domain::analysis::Purpose;
use immunofuse_domain::catalogue::{driver_column, panel_key};
use immunofuse_domain::{Case, Result, Warning, canonical_cancer_type, refuse, table};
use serde::{Deserialize, Serialize};

use crate::inputs::Inputs;

/// These tumours have a targeted therapy, and respond poorly to checkpoint inhibitors whatever their PD-L1.
const TARGETABLE: [&str; 4] = ["EGFR", "ALK", "ROS1", "RET"];
const CHEMOTHERAPY: [&str; 10] =
    ["chemo", "platin", "carbo", "pemetrexed", "alimta", "taxel", "taxol", "gemcitabine", "etoposide", "vinorelbine"];

/// An empty list says that the training data did not record the fact.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Population {
    /// In words, with credit for the data.
    pub description: String,
    pub cancer_types: Vec<String>,
    /// `I` to `IV`.
    pub stages: Vec<String>,
    pub without_chemotherapy: bool,
    pub gene_panels: Vec<String>,
    pub synthetic: bool,
}

/// `IV` from `Stage IVb`, `4` or `iv`.
fn major_stage(stage: &str) -> Option<&'static str> {
    let key = table::key(stage);
    let bare = key.trim_start_matches("stage").trim_start_matches('_');
    let spellings = [("IV", "iv", '4'), ("III", "iii", '3'), ("II", "ii", '2'), ("I", "i", '1')];
    spellings
        .into_iter()
        .find(|(_, roman, digit)| bare.starts_with(roman) || bare.starts_with(*digit))
        .map(|(name, ..)| name)
}

fn includes_chemotherapy(regimen: &str) -> bool {
    let regimen = regimen.to_lowercase();
    CHEMOTHERAPY.iter().any(|drug| regimen.contains(drug))
}

impl Population {
    /// What a cohort's own columns say about its patients.
    pub(crate) fn observed(cases: &[&Inputs]) -> Self {
        let distinct = |fact: &dyn for<'a> Fn(&'a Inputs<'a>) -> Option<&'a str>| -> Vec<String> {
            cases
                .iter()
                .filter_map(|inputs| fact(inputs))
                .collect::<BTreeSet<_>>()
                .into_iter()
                .map(str::to_owned)
                .collect()
        };
        let regimens = distinct(&|inputs| inputs.case.clinical.text("regimen"));
        Self {
            description: String::new(),
            cancer_types: distinct(&|inputs| inputs.case.cancer_type.as_deref()),
            stages: distinct(&|inputs| major_stage(inputs.case.clinical.text("stage")?)),
            without_chemotherapy: !regimens.is_empty()
                && !regimens.iter().any(|regimen| includes_chemotherapy(regimen)),
            gene_panels: distinct(&|inputs| inputs.tmb_panel()),
            synthetic: cases.iter().any(|inputs| inputs.case.test_case),
        }
    }

    /// Adds what the user states.
    pub(crate) fn with(mut self, purpose: &Purpose) -> Result<Self> {
        for stage in &purpose.stages {
            let Some(major) = major_stage(stage) else { refuse!("'{stage}' is not a stage from I to IV") };
            self.stages.push(major.to_owned());
        }
        self.cancer_types.extend(purpose.cancer_type.as_deref().map(canonical_cancer_type).transpose()?);
        for list in [&mut self.stages, &mut self.cancer_types] {
            list.sort();
            list.dedup();
        }
        let without_chemotherapy = self.without_chemotherapy || purpose.without_chemotherapy;
        Ok(Self { description: purpose.description.clone(), without_chemotherapy, ..self })
    }

    /// Refuses a case that the model must not score. It needs no features, so it runs before any are computed.
    pub fn admit(&self, case: &Case) -> Result<()> {
        if self.synthetic && !case.test_case {
            refuse!("this model was trained on synthetic data, and scores only cases marked test_case");
        }
        let types = self.cancer_types.join(", ");
        match &case.cancer_type {
            Some(given)
                if !types.is_empty() && !self.cancer_types.iter().any(|known| known.eq_ignore_ascii_case(given)) =>
            {
                refuse!("this model is for {types}, and the case's cancer_type is '{given}'")
            }
            None if self.cancer_types.len() > 1 => refuse!("this model needs the case's cancer_type, one of {types}"),
            _ => Ok(()),
        }
    }

    pub fn warnings(&self, inputs: &Inputs, uses_tmb: bool) -> Vec<Warning> {
        let (case, mut warnings) = (inputs.case, Vec::new());
        let mut warn = |code: &str, message: String| warnings.push(Warning::new(code, message));
        for gene in TARGETABLE {
            let column = driver_column(gene);
            if case.clinical.number(&column) == Ok(Some(1.0)) || inputs.computed.get(&column) == Some(&1.0) {
                warn(
                    "driver",
                    format!("{gene} driver: such tumours seldom respond to checkpoint inhibitors, whatever the score"),
                );
            }
        }
        if self.synthetic {
            warn(
                "synthetic_model",
                "the model was trained on synthetic data; its output says nothing about a patient".into(),
            );
        }
        match (&case.cancer_type, &self.cancer_types[..]) {
            (_, []) => warn("population", "the model does not record which cancer it was trained on".into()),
            (None, [only]) => warn("assumed_cancer_type", format!("no cancer_type is given, so {only} is assumed")),
            _ => {}
        }
        let is_known_stage =
            |stage: &&str| major_stage(stage).is_some_and(|major| self.stages.iter().any(|known| known == major));
        if let Some(stage) =
            case.clinical.text("stage").filter(|stage| !self.stages.is_empty() && !is_known_stage(stage))
        {
            warn(
                "population",
                format!("stage '{stage}' is outside the model's population: stage {}", self.stages.join(", ")),
            );
        }
        if self.without_chemotherapy && case.clinical.text("regimen").is_some_and(includes_chemotherapy) {
            warn("population", "the regimen includes chemotherapy, which the model was not made for".into());
        }
        let is_other = |panel: &&str| {
            !self.gene_panels.is_empty() && !self.gene_panels.iter().any(|known| panel_key(known) == panel_key(panel))
        };
        if let Some(panel) = inputs.tmb_panel().filter(|panel| uses_tmb && is_other(panel)) {
            warn("tmb_assay", format!("TMB is from {panel}; the model was fitted on {}", self.gene_panels.join(", ")));
        }
        warnings
    }
}
