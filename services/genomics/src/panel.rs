//! TMB's denominator, and cBioPortal's matrix of which panel each sample was sequenced with.

use immunofuse_domain::catalogue::panel_key;
use immunofuse_domain::table::{Opened, has_any};
use immunofuse_domain::{CaseFile, Fate, FileFacts, Result, refuse};

use crate::formats::{Reading, SAMPLE_COLUMNS};
use crate::sample::Listed;

/// Name, version and coding size in Mb; a panel's first version is its default. The IMPACT sizes of `cbioportal` are
/// worked back from the TMB that it publishes, and `msk` are those of MSK's own pipeline. All cover the driver genes.
const PANELS: [(&str, &str, f64); 8] = [
    ("IMPACT341", "cbioportal", 0.901587),
    ("IMPACT341", "msk", 0.896637),
    ("IMPACT410", "cbioportal", 1.021743),
    ("IMPACT410", "msk", 1.016335),
    ("IMPACT468", "cbioportal", 1.156473),
    ("IMPACT468", "msk", 1.139294),
    ("IMPACT505", "msk", 1.213770),
    ("WES", "cbioportal", 30.0),
];

/// The panel as the user gave it.
pub struct Stated {
    pub name: Option<String>,
    pub version: Option<String>,
    pub megabases: Option<f64>,
}

/// A fact that may be stated on any of the files, so long as they agree.
pub fn agreed<'a, T: PartialEq>(
    files: &'a [CaseFile],
    name: &str,
    fact: impl Fn(&'a FileFacts) -> Option<T>,
) -> Result<Option<T>> {
    let mut stated = files.iter().filter_map(|file| fact(&file.facts));
    match stated.next() {
        Some(first) if stated.any(|other| other != first) => refuse!("the genomics files disagree on {name}"),
        first => Ok(first),
    }
}

impl Stated {
    pub fn on(files: &[CaseFile]) -> Result<Self> {
        let name = agreed(files, "panel", |facts| facts.panel.as_deref().map(canonical_name))?;
        let version =
            agreed(files, "panel", |facts| Some(facts.panel.as_ref()?.split_once('@')?.1.trim().to_lowercase()))?;
        if let (Some(name), Some(version)) = (&name, &version)
            && size(name, None).is_some()
            && size(name, Some(version)).is_none()
        {
            let known: Vec<&str> =
                PANELS.iter().filter(|(known, ..)| known == name).map(|(_, known, _)| *known).collect();
            refuse!("panel: {name} has no version '{version}'; it has {}", known.join(" and "));
        }
        Ok(Self { name, version, megabases: agreed(files, "panel_mb", |facts| facts.panel_mb)? })
    }
}

fn canonical_name(name: &str) -> String {
    match panel_key(name).as_str() {
        "WXS" | "EXOME" => "WES".to_owned(),
        short if size(short, None).is_some() => short.to_owned(),
        _ => name.to_owned(),
    }
}

/// In Mb, with the full name of the version that it is from.
pub fn size(name: &str, version: Option<&str>) -> Option<(f64, String)> {
    let found = PANELS.iter().find(|panel| panel.0 == name && version.is_none_or(|version| version == panel.1));
    found.map(|(name, version, megabases)| (*megabases, format!("{name}@{version}")))
}

pub fn known_names() -> String {
    let mut names = PANELS.map(|(name, ..)| name).to_vec();
    names.dedup();
    names.join(", ")
}

pub fn is_header(keys: &[String]) -> bool {
    has_any(keys, &SAMPLE_COLUMNS) && has_any(keys, &["mutations"])
}

pub fn read(opened: Opened, reading: &mut Reading) -> Result<()> {
    let table = opened.header();
    let (id, mutations) = (table.required(&SAMPLE_COLUMNS)?, table.required(&["mutations"])?);
    let fusions = table.column(&["structural_variants"])?;
    opened.stream(|row| {
        let (sample, panel) = (reading.samples.entry(row.raw(id)), row.text(mutations).map(canonical_name));
        let listed = if panel.is_some() { Listed::Sequenced { panel } } else { Listed::NotSequenced };
        if sample.listed.replace(listed.clone()).is_some_and(|earlier| earlier != listed) {
            refuse!("lists a sample again with another panel");
        }
        sample.fusions_untested = fusions.is_some() && row.text(fusions).is_none();
        let describe = || format!("{} {}", row.raw(id), row.raw(mutations));
        reading.record(row, (Fate::Used, "a sample's panel"), describe);
        Ok(())
    })
}
