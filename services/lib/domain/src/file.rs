use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Error, LesionSites, Result, Service, SiteMap, checked_text, refuse, table};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    Ct,
    CtMask,
    IhcSlide,
    IhcMask,
    HeSlide,
    HeMask,
    Mutations,
    CopyNumber,
    Fusions,
    PanelMatrix,
    Labs,
    Visits,
    Assessments,
}

impl FileKind {
    const NAMES: [(Self, &str); 13] = [
        (Self::Ct, "ct"),
        (Self::CtMask, "ct_mask"),
        (Self::IhcSlide, "ihc_slide"),
        (Self::IhcMask, "ihc_mask"),
        (Self::HeSlide, "he_slide"),
        (Self::HeMask, "he_mask"),
        (Self::Mutations, "mutations"),
        (Self::CopyNumber, "copy_number"),
        (Self::Fusions, "fusions"),
        (Self::PanelMatrix, "panel_matrix"),
        (Self::Labs, "labs"),
        (Self::Visits, "visits"),
        (Self::Assessments, "assessments"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(_, known)| *known == name).map(|(kind, _)| *kind)
    }

    /// The service that reads this kind. Assessments are outcomes, which no feature service sees.
    pub fn service(self) -> Option<Service> {
        match self {
            Self::Ct | Self::CtMask => Some(Service::Radiology),
            Self::IhcSlide | Self::IhcMask | Self::HeSlide | Self::HeMask => Some(Service::Pathology),
            Self::Mutations | Self::CopyNumber | Self::Fusions | Self::PanelMatrix => Some(Service::Genomics),
            Self::Labs | Self::Visits => Some(Service::LabSeries),
            Self::Assessments => None,
        }
    }
}

impl fmt::Display for FileKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for FileKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::named(&table::key(text)).ok_or_else(|| {
            let known = Self::NAMES.map(|(_, name)| name).join(", ");
            Error::invalid(format!("'{text}' is not a kind of file; use one of {known}"))
        })
    }
}

impl TryFrom<String> for FileKind {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

/// The corner that an annotation counts from, on a slide whose scanned area is placed on its glass.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Glass,
    Scan,
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(["glass", "scan"][*self as usize])
    }
}

impl FromStr for Origin {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = [Self::Glass, Self::Scan].into_iter().find(|origin| origin.to_string() == table::key(text));
        named.ok_or_else(|| Error::invalid(format!("'{text}' is neither glass nor scan")))
    }
}

/// What a file does not say about itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FileFacts {
    /// When the scan or sample was taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date: Option<NaiveDate>,
    /// A slide's pixel size in micrometres.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mpp: Option<f64>,
    /// The sequencing panel's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub panel: Option<String>,
    /// The panel's coding size in megabases.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub panel_mb: Option<f64>,
    /// Which sample of a many-sample file is this patient's tumour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tumour_sample: Option<String>,
    /// Which series of a DICOM study is meant: its number or its UID.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub series: Option<String>,
    /// Which structures of a CT mask are lesions, and their sites, as in `1=parenchymal;2=nodal`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lesion_sites: Option<String>,
    /// Which layers or classes of a slide's annotations to use, by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layers: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// The scan or slide that a mask was drawn on: its `path` in a files table, its `id` over HTTP.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub belongs_to: Option<String>,
    /// Which patient of a file that holds many is meant. A patient's several ids are separated by `;`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patient: Option<String>,
    /// The site's local codes and time zone: a path in a table, a name over HTTP.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site_map: Option<String>,
}

impl FileFacts {
    pub const NAMES: [&str; 12] = [
        "date",
        "mpp",
        "panel",
        "panel_mb",
        "tumour_sample",
        "series",
        "lesion_sites",
        "layers",
        "origin",
        "belongs_to",
        "patient",
        "site_map",
    ];
    /// From 100x to an image of 0.5x.
    pub const POSSIBLE_MPP: RangeInclusive<f64> = 0.1..=20.0;

    /// Sets one fact from a table's cell, a query parameter or a flag.
    pub fn set(&mut self, name: &str, text: &str) -> Result<()> {
        let within = |low: f64, high: f64, unit: &str| match table::parse_number(text)? {
            number if (low..=high).contains(&number) => Ok(Some(number)),
            number => refuse!("{number} is impossible; expected {low} to {high} {unit}"),
        };
        let word = || checked_text(text).map(Some);
        match name {
            "date" => table::parse_time(text).map(|time| self.date = Some(time.date())),
            "mpp" => within(*Self::POSSIBLE_MPP.start(), *Self::POSSIBLE_MPP.end(), "micrometres per pixel")
                .map(|mpp| self.mpp = mpp),
            // cBioPortal gives no TMB below 0.2 Mb; the largest exome kits are under 100.
            "panel_mb" => within(0.2, 100.0, "megabases").map(|size| self.panel_mb = size),
            "panel" => word().map(|panel| self.panel = panel),
            "tumour_sample" => word().map(|sample| self.tumour_sample = sample),
            "series" => word().map(|series| self.series = series),
            "lesion_sites" => text.parse::<LesionSites>().and(word()).map(|sites| self.lesion_sites = sites),
            "layers" => word().map(|layers| self.layers = layers),
            "origin" => text.parse().map(|origin| self.origin = Some(origin)),
            "belongs_to" => word().map(|owner| self.belongs_to = owner),
            "patient" => word().map(|patient| self.patient = patient),
            "site_map" => word().map(|map| self.site_map = map),
            _ => Err(Error::invalid(format!("not a fact about a file; use {}", Self::NAMES.join(", ")))),
        }
        .map_err(|error| error.at(name))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CaseFile {
    pub kind: FileKind,
    /// What its owner calls it: the path as written, or an upload's id.
    pub name: String,
    /// A local path for an extractor; a key in the object store while it crosses gRPC.
    pub path: PathBuf,
    /// The SHA-256 of a stored file.
    pub digest: Option<String>,
    pub facts: FileFacts,
    /// What `facts.site_map` names.
    pub site: Option<Arc<SiteMap>>,
}

impl CaseFile {
    pub fn local(kind: FileKind, path: &Path) -> Self {
        let name = path.display().to_string();
        Self { kind, name, path: path.into(), digest: None, facts: FileFacts::default(), site: None }
    }

    /// Runs a reader on the file and names the file in its error.
    pub fn read<T>(&self, reader: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        reader(&self.path).map_err(|error| error.at(self))
    }
}

impl fmt::Display for CaseFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} file {}", self.kind, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_has_the_same_name_in_json_and_in_tables() {
        for (kind, name) in FileKind::NAMES {
            assert_eq!(kind.name(), name);
            assert_eq!(serde_json::to_value(kind).unwrap(), name);
        }
        assert_eq!("CT Mask".parse(), Ok(FileKind::CtMask));
    }

    #[test]
    fn impossible_facts_are_refused_by_name() {
        let mut facts = FileFacts::default();
        assert!(facts.set("mpp", "500").unwrap_err().message.starts_with("mpp: 500 is impossible"));
        assert!(facts.set("date", "03/04/2024").unwrap_err().message.contains("day or month"));
        assert_eq!(facts, FileFacts::default());
    }
}
