//! TMB's denominator, and cBioPortal's matrix of which panel each sample was sequenced with.

use immunofuse_domain::catalogue::panel_key;
use immunofuse_domain::table::{Table, has_any};
use immunofuse_domain::{Result, refuse};

use crate::{SAMPLE_COLUMNS, Samples};

/// Coding sizes in Mb. The first three are cBioPortal's, worked back from the TMB that it publishes, and so is the
/// exome's. IMPACT505 is MSK's own figure. All of them cover the driver genes.
const PANELS: [(&str, f64); 5] =
    [("IMPACT341", 0.901587), ("IMPACT410", 1.021743), ("IMPACT468", 1.156473), ("IMPACT505", 1.213770), ("WES", 30.0)];

/// The panel as the user gave it.
pub struct Stated {
    pub name: Option<String>,
    pub megabases: Option<f64>,
}

pub fn canonical_name(name: &str) -> String {
    match panel_key(name).as_str() {
        "WXS" | "EXOME" => "WES".to_owned(),
        short if megabases(short).is_some() => short.to_owned(),
        _ => name.to_owned(),
    }
}

pub fn megabases(name: &str) -> Option<f64> {
    PANELS.iter().find(|(known, _)| *known == name).map(|(_, size)| *size)
}

pub fn known_names() -> String {
    PANELS.map(|(name, _)| name).join(", ")
}

pub fn is_header(keys: &[String]) -> bool {
    has_any(keys, &SAMPLE_COLUMNS) && has_any(keys, &["mutations"])
}

pub fn read(table: &Table, samples: &mut Samples) -> Result<()> {
    let (id, mutations) = (table.required(&SAMPLE_COLUMNS)?, table.required(&["mutations"])?);
    let fusions = table.column(&["structural_variants"])?;
    table.each_row(|row| {
        let (sample, panel) =
            (samples.entry(row.raw(id).to_owned()).or_default(), row.text(mutations).map(canonical_name));
        if sample.listed_panel.replace(panel.clone()).is_some_and(|earlier| earlier != panel) {
            refuse!("lists a sample again with another panel");
        }
        sample.fusions_untested = fusions.is_some() && row.text(fusions).is_none();
        Ok(())
    })
}
