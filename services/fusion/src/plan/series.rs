//! Which of a case's files make its series. Each scan is an extraction of its own, so a new one costs no other's.

use chrono::NaiveDate;
use immunofuse_domain::dated::assessments::{Assessment, by_day};
use immunofuse_domain::{Extraction, FileKind, Recipe, Recist, Result, Service, refuse};

use super::{Plan, Planner};

impl Plan {
    /// Such a prediction needs the case's assessments: its probabilities are of patients who have not progressed.
    pub fn is_on_treatment(&self) -> bool {
        self.last_day > 0
    }

    /// `tables` are each of the case's tables of assessments.
    pub fn with_progression(self, tables: &[Result<Vec<Assessment>>]) -> Result<Self> {
        if !self.is_on_treatment() {
            return Ok(self);
        }
        let first = by_day(tables, self.index_date)?.into_iter().find(|(_, recist)| *recist == Recist::Progression);
        Ok(Self { progressed: first.map(|(day, _)| day), ..self })
    }
}

impl Planner<'_> {
    /// `date` is for rows that have none of their own.
    fn ask(&mut self, service: Service, recipe: &Recipe, places: Vec<usize>, date: Option<NaiveDate>) {
        if !places.is_empty() {
            let files = immunofuse_stats::pick(&self.case.files, &places);
            self.plan.extractions.push(Extraction { service, recipe: recipe.clone(), files });
            self.plan.series.push(date);
            self.plan.used.extend(places);
        }
    }

    fn scans(&mut self, recipe: &Recipe, first_dose: NaiveDate) -> Result<()> {
        let scans = Vec::from_iter(self.of_kind(FileKind::Ct));
        if scans.is_empty() {
            return Ok(());
        }
        let masks = self.masks(FileKind::Ct, FileKind::CtMask)?;
        for &(place, scan) in &scans {
            let date = match scan.facts.date {
                Some(date) => date,
                None if scans.len() > 1 => refuse!("{scan} has no date; each scan of a series needs its own"),
                None => {
                    self.warn("assumed_baseline", "the ct file is assumed to be baseline: it has no date".into());
                    first_dose
                }
            };
            match masks.get(&place) {
                _ if (date - first_dose).num_days() > self.plan.last_day.into() => self.plan.later_scans += 1,
                None => self.warn("no_lesion_mask", format!("{scan} has no ct_mask, so it has no lesion features")),
                Some(masks) => self.ask(Service::Radiology, recipe, [&[place], &masks[..]].concat(), Some(date)),
            }
        }
        Ok(())
    }

    pub(super) fn series(&mut self, kind: FileKind, recipe: &Recipe) -> Result<()> {
        let Some(first_dose) = self.plan.index_date else {
            refuse!("a series is counted from the first dose, and the case has no index_date; give that date");
        };
        let places = self.of_kind(kind).map(|(place, _)| place);
        match kind {
            FileKind::Ct => self.scans(recipe, first_dose)?,
            // One file may correct or retract another's result.
            FileKind::Labs => self.ask(Service::LabSeries, recipe, places.collect(), None),
            _ => places.for_each(|place| self.ask(Service::LabSeries, recipe, vec![place], None)),
        }
        Ok(())
    }
}
