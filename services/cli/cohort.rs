//! The arguments of every command that reads a cohort table.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use immunofuse_domain::cohort::{self, Member, Rename};
use immunofuse_domain::{Block, CaseFile, Extraction, Recipe, Result, Service};

use crate::image_access::{LocalImages, extract_cached};
use crate::output::Format;

#[derive(Args)]
pub struct Cohort {
    /// CSV, TSV or xlsx with one row per patient, or a cBioPortal study folder
    cohort: PathBuf,
    /// Read their column under our name
    #[arg(long = "map", value_name = "OURS=THEIRS")]
    renames: Vec<Rename>,
    /// A table of further files, with case_id, kind and path
    #[arg(long, value_name = "TABLE")]
    files: Option<PathBuf>,
    /// A table of ready features, with a row per case, per visit, or per lesion and perturbation
    #[arg(long, value_name = "TABLE")]
    features: Vec<PathBuf>,
    /// Local lab codes and the time zone, for files that name no site_map
    #[arg(long, value_name = "FILE")]
    site_map: Option<PathBuf>,
    /// Keep the features and embeddings of scans and slides here, so that a later run computes only those of new ones
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

impl Cohort {
    /// Runs the feature services in this process.
    pub fn extract(&self, service: Service, recipe: &Recipe, cases: &[&[CaseFile]]) -> Vec<Result<Arc<Block>>> {
        match (&self.cache, service) {
            (Some(folder), Service::Radiology | Service::Pathology) => {
                let cached = |files: &&[CaseFile]| {
                    extract_cached(folder, &Extraction { service, recipe: recipe.clone(), files: files.to_vec() })
                };
                cases.iter().map(cached).map(|block| block.map(Arc::new)).collect()
            }
            _ => crate::extractor(service).extract_shared(recipe, cases),
        }
    }

    pub fn images(&self, pictures: Option<PathBuf>) -> LocalImages {
        LocalImages { cache: self.cache.clone(), pictures }
    }

    /// With any notes on the reading.
    pub fn read(&self) -> Result<(Vec<Member>, Vec<String>)> {
        let mut members = cohort::read(&self.cohort, &self.renames, self.files.as_deref(), self.site_map.as_deref())?;
        let mut notes = Vec::new();
        for path in &self.features {
            notes.extend(cohort::add_features(&mut members, path, &path.display().to_string(), &self.renames)?);
        }
        Ok((members, notes))
    }
}
