//! From a cohort to fitted models, and to their risks for patients whom they have not seen.

pub(crate) mod checkpoints;
pub(crate) mod checks;
pub(crate) mod chests;
mod composite;
pub(crate) mod correlates;
mod dataset;
mod duplicates;
pub(crate) mod facts;
mod fit;
mod fold;
mod learner;
pub(crate) mod modalities;
mod needs;
mod part;
mod parts;
pub(crate) mod patients;
mod resampling;
mod scored;
pub(crate) mod selection;
mod series;
mod slides;
pub(crate) mod split;

pub(crate) use dataset::Dataset;
pub(crate) use fit::{Fit, Risks};
pub(crate) use fold::{Candidate, Fold};
use immunofuse_domain::cohort::Member;
use immunofuse_domain::{FileKind, Recipe, Result, refuse};
pub(crate) use learner::Learner;
pub(crate) use part::Part;
pub(crate) use resampling::{Protocol, Repeat};
pub(crate) use scored::Scored;
use tokio_util::sync::CancellationToken;

use crate::ImageAccess;
use crate::local::Extract;

/// The cases of an analysis, and the means to read their files.
pub struct Cohort<'a> {
    pub members: &'a [Member],
    /// What reading the tables had to say.
    pub notes: Vec<String>,
    pub extract: Extract<'a>,
    pub images: &'a dyn ImageAccess,
    /// From a user's name for a CT recipe.
    pub ct_recipe: fn(&str) -> Result<Recipe>,
    pub cancel: CancellationToken,
}

impl Cohort<'_> {
    /// For a column that training computes from files of a kind. `source` says so in the user's words.
    fn check_computable(&self, column: &str, kind: FileKind, source: &str) -> Result<()> {
        let cases = || self.members.iter().flat_map(|member| &member.case);
        if cases().any(|case| case.clinical.get(column).is_some()) {
            refuse!("{column} is computed from {source}; give the cohort's own column another name");
        }
        if !cases().flat_map(|case| &case.files).any(|file| file.kind == kind) {
            refuse!("the cohort has no {kind} to train on");
        }
        Ok(())
    }
}
