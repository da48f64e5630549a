//! Reads files once for any number of cases, and keeps only what is theirs.

use chrono_tz::Tz;
use foldhash::{HashMap, HashSet};
use immunofuse_domain::text::Text;
use immunofuse_domain::{CaseFile, Fate, Ledger, Moment, Place, Result, Warning};

use crate::envelope::Heard;
use crate::patients::{Owners, Patients, Whose};
use crate::{Concept, Format, Observation, Status, fhir, hl7};

/// What a code stands for, or why its result is left out.
pub type Recognise<'a, T> = &'a dyn Fn(&Concept) -> Result<T, &'static str>;

/// One case's observations.
pub struct Pile<T> {
    pub observations: Vec<Observation<T>>,
    pub ledger: Ledger,
    pub warnings: Vec<Warning>,
    /// Whether the files hold anything of this patient's, and whether they withdraw results that may be elsewhere.
    pub found: bool,
    pub withdraws: bool,
}

/// What a report or order says about its results.
#[derive(Clone, Default)]
pub struct Report {
    pub withdrawn: bool,
    pub collected: Option<Moment>,
    pub issued: Option<Moment>,
    pub specimen: Option<String>,
}

pub struct Intake<T> {
    pub(crate) patients: Patients,
    piles: Vec<Pile<T>>,
    zones: Vec<Option<Tz>>,
    /// By scope and the id of a result, or of a specimen. Either may come before its result, or in another file.
    pub(crate) reports: HashMap<(u32, String), Report>,
    pub(crate) specimens: HashMap<(u32, String), Moment>,
    pub(crate) scopes: u32,
    /// Digests of the resources kept.
    pub(crate) seen: HashSet<u64>,
    /// Only when an envelope is wanted.
    pub(crate) heard: Option<Heard>,
}

impl<T: Clone> Intake<T> {
    pub fn new(cases: usize, listed_per_reason: u64) -> Self {
        let pile = |_| Pile {
            observations: Vec::new(),
            ledger: Ledger::listing(listed_per_reason),
            warnings: Vec::new(),
            found: false,
            withdraws: false,
        };
        let (zones, reports, specimens, scopes, seen) = Default::default();
        let (patients, piles) = (Patients::for_cases(cases), (0..cases).map(pile).collect());
        Self { patients, piles, zones, reports, specimens, scopes, seen, heard: None }
    }

    /// Reads the `file`th file of each case, which is the same but for its `patient`. Text in neither FHIR nor HL7 is
    /// handed back, for the caller to [`take`](Self::take) from.
    pub fn read(
        &mut self,
        cases: &[&[CaseFile]],
        file: usize,
        text: Text,
        recognise: Recognise<T>,
    ) -> Result<Option<Text>> {
        let format = Format::of(text.start())?;
        self.patients.begin_file(format, cases.iter().map(|files| files[file].facts.patient.as_deref()));
        self.zones.resize(file + 1, None);
        self.zones[file] = cases[0][file].site.as_ref().map_or(Ok(None), |site| site.zone())?;
        match format {
            Format::Fhir => fhir::read(self, file, text, recognise).map(|()| None),
            Format::Hl7 => hl7::read(self, file, text, recognise).map(|()| None),
            Format::Other => Ok(Some(text)),
        }
    }

    /// For a file that has no place to name a patient.
    pub fn everyone(&mut self) -> Owners {
        self.piles.iter_mut().for_each(|pile| pile.found = true);
        self.patients.everyone()
    }

    /// The cases that an item of this patient goes to. If none, it is counted as left out.
    pub fn owners(&mut self, patient: Option<&str>) -> Result<Option<Owners>> {
        match (self.patients.whose(patient)?, &mut self.piles[..]) {
            (Whose::Ours(owners), piles) => {
                owners.iter().for_each(|&case| piles[case].found = true);
                return Ok(Some(owners));
            }
            (Whose::Not(reason), [only]) => only.ledger.drop_unseen(reason),
            (Whose::Not(_), _) => {}
        }
        Ok(None)
    }

    pub fn take(&mut self, owners: &Owners, observation: Observation<T>) {
        for (&case, observation) in owners.iter().zip(std::iter::repeat_n(observation, owners.len())) {
            self.piles[case].observations.push(observation);
        }
    }

    pub fn leave(&mut self, owners: &Owners, reason: &'static str, place: Place, describe: impl Fn() -> String) {
        owners.iter().for_each(|&case| self.piles[case].ledger.record(Fate::Dropped, reason, place, &describe));
    }

    pub fn ledger(&mut self, case: usize) -> &mut Ledger {
        &mut self.piles[case].ledger
    }

    pub(crate) fn withdraw(&mut self, owners: &Owners, scope: u32, id: String) {
        self.reports.entry((scope, id)).or_default().withdrawn = true;
        owners.iter().for_each(|&case| self.piles[case].withdraws = true);
    }

    pub(crate) fn warn(&mut self, warning: Warning) {
        for pile in self.piles.iter_mut().filter(|pile| !pile.warnings.contains(&warning)) {
            pile.warnings.push(warning.clone());
        }
    }

    /// Gives each observation what its report and specimen say, on its site's clock.
    pub fn finish(mut self) -> Vec<Pile<T>> {
        let has_links = !(self.reports.is_empty() && self.specimens.is_empty());
        for observation in self.piles.iter_mut().flat_map(|pile| &mut pile.observations) {
            let keys = |id: &Option<String>| -> Vec<(u32, String)> {
                id.iter()
                    .filter(|_| has_links)
                    .flat_map(|id| [(observation.scope, id.clone()), (0, id.clone())])
                    .collect()
            };
            let drawn = |specimen| keys(specimen).iter().find_map(|key| self.specimens.get(key).copied());
            let reports: Vec<&Report> = keys(&observation.id).iter().filter_map(|key| self.reports.get(key)).collect();
            let collected = observation
                .collected
                .or_else(|| drawn(&observation.specimen))
                .or_else(|| reports.iter().find_map(|report| report.collected.or_else(|| drawn(&report.specimen))));
            let issued = observation.issued.or_else(|| reports.iter().find_map(|report| report.issued));
            if reports.iter().any(|report| report.withdrawn) {
                observation.status = observation.status.max(Status::Cancelled);
            }
            let on_site = |moment: Option<Moment>| Some(moment?.in_zone(self.zones[observation.place.file]));
            (observation.collected, observation.issued) = (on_site(collected), on_site(issued));
        }
        self.piles
    }
}
