//! Which of a case's H&E slides are read. Unlike a scan, every one from before the first dose is baseline.

use std::cmp::Reverse;

use immunofuse_domain::tiles::Stain;
use immunofuse_domain::{Case, CaseFile, FileKind, Result, refuse};
use immunofuse_stats::pick;

use super::{Plan, Planner, outside_baseline};

/// As in Johannet 2021.
const MAX_SLIDES: usize = 10;

impl Planner<'_> {
    /// The places of each slide and then its masks.
    fn with_masks(&self, stain: Stain) -> Result<Vec<Vec<usize>>> {
        let mut masks = self.masks(stain.slide(), stain.mask())?;
        Ok(self
            .of_kind(stain.slide())
            .map(|(place, _)| [vec![place], masks.remove(&place).unwrap_or_default()].concat())
            .collect())
    }

    pub(super) fn he_slides(&mut self) -> Result<()> {
        let (files, index_date, mut baseline) = (&self.case.files, self.plan.index_date, Vec::new());
        for places in self.with_masks(Stain::He)? {
            let slide = &files[places[0]];
            match slide.facts.date.zip(index_date).map(|(date, index_date)| outside_baseline(date, index_date, None)) {
                Some(Some(reason)) => self.warn("not_baseline", format!("{slide} is dated {reason} and was not used")),
                _ => baseline.push(places),
            }
        }
        let date = |places: &Vec<usize>| files[places[0]].facts.date;
        baseline.sort_by_key(|places| Reverse(date(places)));
        if index_date.is_none() && baseline.first().and_then(date) != baseline.last().and_then(date) {
            refuse!(
                "the case has {} files of several dates; give its index_date to tell which are baseline",
                FileKind::HeSlide
            );
        }
        if let Some(earliest) = baseline.last() {
            self.note_if_assumed(FileKind::HeSlide, date(earliest));
        }
        if baseline.len() > MAX_SLIDES {
            self.warn("slide_cap", format!("of {} H&E slides, the latest {MAX_SLIDES} were used", baseline.len()));
            baseline.truncate(MAX_SLIDES);
        }
        self.plan.he_slides = baseline.iter().map(|places| pick(files, places)).collect();
        self.plan.used.extend(baseline.concat());
        Ok(())
    }
}

/// Every slide of a stain, whatever its date, each followed by its masks.
pub fn slides_with_masks(case: &Case, stain: Stain) -> Result<Vec<Vec<CaseFile>>> {
    let planner = Planner { case, plan: Plan::default() };
    Ok(planner.with_masks(stain)?.iter().map(|places| pick(&case.files, places)).collect())
}
