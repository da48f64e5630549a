use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::envelope::Envelope;
use crate::{Block, CaseFile, Error, Inspection, Result, Tensor, refuse};

/// The four feature services.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Service {
    Radiology,
    Pathology,
    Genomics,
    LabSeries,
}

impl Service {
    pub const ALL: [Self; 4] = [Self::Radiology, Self::Pathology, Self::Genomics, Self::LabSeries];

    pub fn name(self) -> &'static str {
        match self {
            Self::Radiology => "radiology",
            Self::Pathology => "pathology",
            Self::Genomics => "genomics",
            Self::LabSeries => "lab-series",
        }
    }

    pub fn default_recipe(self) -> Recipe {
        Recipe::named(match self {
            Self::Radiology => "original-107",
            Self::Pathology => "ihc-texture",
            Self::Genomics => "tmb-drivers",
            Self::LabSeries => "lab-series",
        })
    }
}

impl fmt::Display for Service {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// How features are computed. A model records the recipes that it was trained with and asks for the same.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Recipe {
    pub name: String,
    pub settings: BTreeMap<String, String>,
}

impl Recipe {
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), settings: BTreeMap::new() }
    }

    pub fn with(mut self, setting: &str, value: impl ToString) -> Self {
        self.settings.insert(setting.to_owned(), value.to_string());
        self
    }

    pub fn setting<T: FromStr<Err: fmt::Display>>(&self, name: &str, default: T) -> Result<T> {
        self.settings.get(name).map_or(Ok(default), |text| text.parse().map_err(|cause| Error::invalid(cause).at(name)))
    }

    /// Refuses another service's recipe, and any setting that would be ignored.
    pub fn check(&self, service: Service, honoured: &[&str]) -> Result<()> {
        let known = service.default_recipe().name;
        if self.name != known {
            refuse!("{service} has no recipe '{}'; it has '{known}'", self.name);
        }
        self.check_settings(honoured)
    }

    pub fn check_settings(&self, honoured: &[&str]) -> Result<()> {
        match self.settings.keys().find(|setting| !honoured.contains(&setting.as_str())) {
            Some(setting) => refuse!("recipe '{}' has no setting '{setting}'", self.name),
            None => Ok(()),
        }
    }
}

/// One call to a feature service.
#[derive(Debug, Clone, PartialEq)]
pub struct Extraction {
    pub service: Service,
    pub recipe: Recipe,
    pub files: Vec<CaseFile>,
}

/// A feature service: synchronous, over local files, and blind to outcomes.
pub trait Extractor: Send + Sync {
    /// Raised whenever the same input would give another block, which retires cached blocks.
    fn revision(&self) -> u32;

    /// Checks that one file is readable and of the kind claimed, and says what it holds.
    fn inspect(&self, file: &CaseFile) -> Result<Inspection>;

    /// Empty for a format that names no patient.
    fn envelope(&self, file: &CaseFile) -> Result<Envelope>;

    fn extract(&self, recipe: &Recipe, files: &[CaseFile]) -> Result<Block>;

    /// A block for each case of a cohort whose files are the same but for `patient` or `tumour_sample`.
    fn extract_shared(&self, recipe: &Recipe, cases: &[&[CaseFile]]) -> Vec<Result<Arc<Block>>> {
        cases.iter().map(|files| self.extract(recipe, files).map(Arc::new)).collect()
    }

    /// Gives a recipe's rows to `sink` one at a time, with their pixels. It stops at the sink's first error.
    fn stream(&self, recipe: &Recipe, _files: &[CaseFile], _sink: &mut dyn FnMut(Tensor) -> Result<()>) -> Result<()> {
        refuse!("recipe '{}' gives no stream", recipe.name)
    }
}

impl Extraction {
    /// Of a scan or a slide, which is the first file.
    pub fn of_image(recipe: &Recipe, files: &[CaseFile]) -> Self {
        let service = files.first().and_then(|file| file.kind.service()).unwrap_or(Service::Pathology);
        Self { service, recipe: recipe.clone(), files: files.to_vec() }
    }
}
