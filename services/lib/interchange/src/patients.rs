//! Whose each item is. Two patients' results never reach one case.

use std::rc::Rc;

use foldhash::HashMap;
use immunofuse_domain::{Result, refuse};

use crate::Format;

/// Places among the cases being read for.
pub type Owners = Rc<[usize]>;

/// An id that cases ask for, and the patient of the file who turned out to have it.
struct Asked {
    owners: Owners,
    patient: Option<String>,
}

pub enum Whose {
    Ours(Owners),
    /// With the reason for leaving the item out.
    Not(&'static str),
}

pub struct Patients {
    everyone: Owners,
    asked: Vec<Asked>,
    /// Places in `asked`, by any id that leads there.
    ids: HashMap<String, usize>,
    /// A patient's id with another of theirs that was asked for. A bulk export has these in a file of their own.
    aliases: HashMap<String, String>,
    /// Where no patient is asked for, the one found so far. Each format numbers patients in its own way.
    only: [Option<String>; 3],
    format: Format,
}

impl Patients {
    pub fn for_cases(count: usize) -> Self {
        let (ids, aliases, only) = Default::default();
        Self { everyone: (0..count).collect(), asked: Vec::new(), ids, aliases, only, format: Format::Other }
    }

    /// `wanted` is each case's `patient` fact.
    pub fn begin_file<'a>(&mut self, format: Format, wanted: impl Iterator<Item = Option<&'a str>>) {
        let mut owners = HashMap::<&str, Vec<usize>>::default();
        for (case, ids) in wanted.enumerate() {
            for id in ids.iter().flat_map(|ids| ids.split(';')).map(|id| id.trim().trim_start_matches("Patient/")) {
                owners.entry(id).or_default().push(case);
            }
        }
        self.ids = owners.keys().enumerate().map(|(place, id)| ((*id).to_owned(), place)).collect();
        self.asked = owners.into_values().map(|owners| Asked { owners: owners.into(), patient: None }).collect();
        self.format = format;
    }

    pub fn everyone(&self) -> Owners {
        Rc::clone(&self.everyone)
    }

    pub fn also_known_as(&mut self, id: &str, other: &str) {
        if id != other && self.ids.contains_key(other) {
            self.aliases.insert(id.to_owned(), other.to_owned());
        }
    }

    pub fn whose(&mut self, id: Option<&str>) -> Result<Whose> {
        let Some(id) = id else {
            return Ok(if self.asked.is_empty() {
                Whose::Ours(self.everyone())
            } else {
                Whose::Not("names no patient")
            });
        };
        if self.asked.is_empty() {
            if self.only[self.format as usize].get_or_insert_with(|| id.to_owned()) != id {
                refuse!("is another patient's; say which is meant in `patient`, or give each patient their own files");
            }
            return Ok(Whose::Ours(self.everyone()));
        }
        let Some(&place) = self.ids.get(id).or_else(|| self.ids.get(self.aliases.get(id)?)) else {
            return Ok(Whose::Not("another patient's"));
        };
        let asked = &mut self.asked[place];
        if asked.patient.get_or_insert_with(|| id.to_owned()) != id {
            refuse!("is a second patient with the id given in `patient`; give an id that only one of them has");
        }
        Ok(Whose::Ours(Rc::clone(&asked.owners)))
    }
}
