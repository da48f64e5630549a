//! The arguments of every command that reads a cohort table.

use std::path::PathBuf;

use clap::Args;
use immunofuse_domain::cohort::{self, Member, Rename};

use crate::output::Format;

#[derive(Args)]
pub struct Cohort {
    /// CSV, TSV or xlsx, with one row per patient
    cohort: PathBuf,
    /// Read their column under our name
    #[arg(long = "map", value_name = "OURS=THEIRS")]
    renames: Vec<Rename>,
    /// A table of further files, with case_id, kind and path
    #[arg(long, value_name = "TABLE")]
    files: Option<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

impl Cohort {
    pub fn read(&self) -> immunofuse_domain::Result<Vec<Member>> {
        cohort::read(&self.cohort, &self.renames, self.files.as_deref())
    }
}
