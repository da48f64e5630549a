//! Numbers, and many names, errors or warnings, as a message gives them.

use std::collections::BTreeMap;

use immunofuse_domain::cohort::Member;
use immunofuse_domain::{Error, Result, Warning};

const ERRORS_SHOWN: usize = 3;
const NAMES_SHOWN: usize = 12;

pub fn significant(value: f64, figures: usize) -> f64 {
    format!("{value:.*e}", figures - 1).parse().unwrap_or(value)
}

/// A radiomics model can have hundreds of inputs.
pub fn listed(names: impl IntoIterator<Item = impl ToString>) -> String {
    let names: Vec<String> = names.into_iter().map(|name| name.to_string()).collect();
    match names.len().saturating_sub(NAMES_SHOWN) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..NAMES_SHOWN].join(", ")),
    }
}

/// Unlike scoring, an analysis refuses a cohort with a bad row: leaving patients out unseen would bias it.
pub fn all_good<T>(by_line: impl Iterator<Item = (u32, Result<T>)>) -> Result<Vec<T>> {
    let (mut good, mut errors) = (Vec::new(), Vec::new());
    for (line, result) in by_line {
        result.map_or_else(|error| errors.push((line, error)), |value| good.push(value));
    }
    errors.sort_by_key(|(line, _)| *line);
    let first: Vec<_> = errors.iter().take(ERRORS_SHOWN).map(|(line, error)| format!("line {line}: {error}")).collect();
    match errors.first() {
        None => Ok(good),
        Some((_, Error { kind, .. })) => Err(Error::new(
            *kind,
            format!("{} row(s) of the cohort cannot be used. {}", errors.len(), first.join(". ")),
        )),
    }
}

/// A message about a case without what names it, since a report is passed around.
pub fn anonymous(message: &str, member: &Member) -> String {
    let case = member.case.iter();
    let files = case.clone().flat_map(|case| &case.files);
    let of_files =
        files.flat_map(|file| [Some(&file.name), file.facts.tumour_sample.as_ref(), file.facts.patient.as_ref()]);
    let ids = case.filter_map(|case| case.clinical.text("sample_id")).chain([&*member.case_id, &member.patient_id]);
    // A shorter id could be any number in the message.
    let names = of_files.flatten().map(String::as_str).chain(ids).filter(|name| name.len() > 3);
    names.fold(message.to_owned(), |message, name| message.replace(name, "..."))
}

/// A note for each kind of warning, with its first as the example.
pub fn summarise<'a>(warnings: impl Iterator<Item = (&'a Member, &'a Warning)>) -> impl Iterator<Item = String> {
    let mut by_code = BTreeMap::new();
    for (member, warning) in warnings {
        by_code.entry(&warning.code).or_insert_with(|| (0, anonymous(&warning.message, member))).0 += 1;
    }
    by_code.into_values().map(|(count, example)| format!("{count} warning(s) such as: {example}"))
}
