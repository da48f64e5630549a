//! The arguments of every command that reads a cohort table.

use std::path::PathBuf;

use clap::Args;
use immunofuse_domain::cohort::{self, Member, Rename};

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
    /// A table of ready features, with a row per case or per lesion and perturbation
    #[arg(long, value_name = "TABLE")]
    features: Vec<PathBuf>,
    /// Local lab codes and the time zone, for files that name no site_map
    #[arg(long, value_name = "FILE")]
    site_map: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

impl Cohort {
    /// With any notes on the reading.
    pub fn read(&self) -> immunofuse_domain::Result<(Vec<Member>, Vec<String>)> {
        let mut members = cohort::read(&self.cohort, &self.renames, self.files.as_deref(), self.site_map.as_deref())?;
        let mut notes = Vec::new();
        for path in &self.features {
            notes.extend(cohort::add_features(&mut members, path, &path.display().to_string(), &self.renames)?);
        }
        Ok((members, notes))
    }
}
