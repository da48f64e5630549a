//! `predict --report`.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Context;
use immunofuse_domain::cohort::Member;
use immunofuse_domain::{Prediction, Result};
use immunofuse_fusion::patient_report::{self, Subject};
use immunofuse_fusion::{ImageAccess, Model};

use crate::progress;

const MAX_NAME_CHARS: usize = 60;

/// A case_id is anyone's text. One that cannot be a name as it is, or that differs from another only in letter case,
/// has its line added.
fn file_name(member: &Member, taken: &mut HashSet<String>) -> String {
    let safe = |c: char| if c.is_alphanumeric() || c == '-' { c } else { '_' };
    let name = String::from_iter(member.case_id.chars().map(safe).take(MAX_NAME_CHARS));
    match name == member.case_id && !name.is_empty() && taken.insert(name.to_lowercase()) {
        true => format!("{name}.html"),
        false => format!("{name}.line-{}.html", member.line),
    }
}

pub fn write(
    folder: &Path,
    model: &Model,
    members: &[Member],
    results: &[Result<Prediction>],
    access: &dyn ImageAccess,
) -> anyhow::Result<()> {
    let (mut taken, computed_on) = (HashSet::new(), chrono::Local::now().date_naive());
    for (done, (member, result)) in members.iter().zip(results).enumerate() {
        progress::show("the reports", done as f64 / members.len() as f64);
        let subject = Subject { case_id: member.case_id.clone(), computed_on, superseded: false };
        let page = match (&member.case, result) {
            (Ok(case), Ok(prediction)) => patient_report::html(&subject, model, case, prediction, access),
            (Err(error), _) | (_, Err(error)) => patient_report::html_of_failure(&member.case_id, &error.message),
        };
        let path = folder.join(file_name(member, &mut taken));
        std::fs::write(&path, page).with_context(|| format!("{} cannot be written", path.display()))?;
    }
    Ok(())
}
