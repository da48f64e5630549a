//! What only a hospital knows about its laboratory's results.

use std::collections::BTreeMap;
use std::path::Path;

use chrono_tz::Tz;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::analyte::Test;
use crate::text::Text;
use crate::{Error, Result, checked_text, refuse};

const MAX_CODES: usize = 10_000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SiteMap {
    /// An IANA name. Days are counted on this clock, and a time without an offset is read on it.
    #[schema(example = "Europe/Berlin")]
    pub time_zone: Option<String>,
    /// From a local `code`, `system|code` or column name to one of our tests. A unit in brackets serves for results
    /// that have none that we can read.
    #[serde(default)]
    #[schema(example = json!({"ALB2": "albumin (g/L)", "11156-7": "wbc"}))]
    pub codes: BTreeMap<String, String>,
}

impl SiteMap {
    /// From YAML or JSON.
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let options = serde_saphyr::options! { with_snippet: false };
            let map: Self = serde_saphyr::from_slice_with_options(&Text::open(path)?.into_bytes()?, options)
                .map_err(|error| Error::invalid(format!("is not YAML or JSON with time_zone and codes: {error}")))?;
            map.check().map(|()| map)
        };
        read().map_err(|error: Error| error.at(format_args!("site map {}", path.display())))
    }

    pub fn check(&self) -> Result<()> {
        self.zone().and(self.tests()).map(drop)
    }

    pub fn zone(&self) -> Result<Option<Tz>> {
        let zone = |name: &str| match Tz::from_str_insensitive(name.trim()) {
            // These never change to summer time, which is not what most who write them mean.
            Ok(Tz::EST | Tz::MST) | Err(_) => refuse!("time_zone: '{name}' is not a place such as America/New_York"),
            Ok(zone) => Ok(zone),
        };
        self.time_zone.as_deref().map(zone).transpose()
    }

    /// By code, in lower case.
    pub fn tests(&self) -> Result<BTreeMap<String, Test>> {
        if self.codes.len() > MAX_CODES {
            refuse!("codes: has more than the limit of {MAX_CODES}");
        }
        let mut tests = BTreeMap::new();
        for (code, label) in &self.codes {
            let code = checked_text(code).map_err(|error| error.at("codes: a code"))?.to_lowercase();
            let test = match Test::labelled(&checked_text(label).map_err(|error| error.at(&code))?) {
                Some(test) if test.unit.is_none() || test.in_unit(None).is_some() => test,
                Some(test) => refuse!("codes: the unit in '{label}' cannot be converted to {}", test.usual().unit),
                None => refuse!("codes: '{label}' is not a test that we use, such as 'albumin' or 'albumin (g/L)'"),
            };
            if tests.insert(code.clone(), test.vouched_for()).is_some() {
                refuse!("codes: '{code}' is given twice");
            }
        }
        Ok(tests)
    }
}
