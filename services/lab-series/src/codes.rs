//! Which test a code or label stands for at a site.

use std::collections::{BTreeMap, BTreeSet};

use chrono_tz::Tz;
use immunofuse_domain::analyte::Test;
use immunofuse_domain::{Result, SiteMap, table};
use immunofuse_interchange::{Coding, Concept, VARIANT};

pub const UNKNOWN: &str = "not a test that we use, or a local code that needs a site_map";

pub struct Codes {
    local: BTreeMap<String, Test>,
    keys: BTreeSet<String>,
    pub zone: Option<Tz>,
}

impl Codes {
    pub fn of(site: Option<&SiteMap>) -> Result<Self> {
        let local = site.map_or(Ok(BTreeMap::new()), SiteMap::tests)?;
        Ok(Self {
            keys: local.keys().map(|code| table::key(code)).collect(),
            local,
            zone: site.map_or(Ok(None), SiteMap::zone)?,
        })
    }

    fn local(&self, code: &str) -> Option<Test> {
        self.local.get(&code.trim().to_lowercase()).cloned()
    }

    /// Whether a column may be a test, by its [`table::key`].
    pub fn is_known_key(&self, key: &str) -> bool {
        self.keys.contains(key) || Test::labelled(key).is_some()
    }

    /// A table's name for a test.
    pub fn labelled(&self, label: &str) -> Option<Test> {
        self.local(label).or_else(|| Test::labelled(label))
    }

    /// A message's words are not trusted without a site map: its "Albumin" may be of urine.
    pub fn coded(&self, concept: &Concept) -> Result<Test, &'static str> {
        let in_system = |coding: &Coding| self.local(&format!("{}|{}", coding.system.as_ref()?, coding.code.as_ref()?));
        let local = || {
            let mut plain = concept.codes().chain(concept.text.as_deref());
            concept.codings.iter().find_map(in_system).or_else(|| plain.find_map(|code| self.local(code)))
        };
        if let Some(test) = (!self.local.is_empty()).then(local).flatten() {
            return Ok(test);
        }
        let mut tests = concept.codes().filter_map(Test::coded);
        match tests.next() {
            Some(test) if tests.all(|other| other == test) => Ok(test),
            Some(_) => Err("has the codes of two different tests"),
            None if concept.has_any(&[VARIANT]) => Err("a gene variant, which is read only from a mutations file"),
            None => Err(UNKNOWN),
        }
    }
}
