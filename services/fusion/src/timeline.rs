//! One case's risk over time, by a series model.

use immunofuse_models::simta::{Course, Simta};

use crate::bundle::Head;
use crate::calibrator::Calibrated;
use crate::scaling::Scaled;
use crate::serial::History;

pub struct Timeline<'a> {
    head: &'a Head,
    network: &'a Simta,
    scaled: &'a [&'a Scaled],
    pub course: Course,
}

pub struct Moment<'a> {
    pub day: i32,
    pub score: f64,
    pub calibrated: Option<Calibrated<'a>>,
}

impl<'a> Timeline<'a> {
    /// `scaled` are the head's modalities, for one case.
    pub fn new(head: &'a Head, network: &'a Simta, scaled: &'a [&'a Scaled]) -> Self {
        Self { head, network, scaled, course: History::Weighed.courses(scaled, 1).swap_remove(0) }
    }

    /// Whether each modality has something to say on a day.
    fn present(&self, day: i32) -> Vec<bool> {
        let mut series = self.network.timings.iter().zip(&self.course.series);
        let is_there = |scaled: &&Scaled| match scaled.is_series.then(|| series.next()).flatten() {
            Some((timing, visits)) => timing.last_visit(&visits.days, day).is_some(),
            None => scaled.present[0],
        };
        self.scaled.iter().map(is_there).collect()
    }

    /// `None` for a day on which the case has no input.
    pub fn at(&self, days: &[i32]) -> Vec<Option<Moment<'a>>> {
        let moment = |(&day, score): (&i32, f64)| {
            let groups = self.head.groups(self.present(day));
            (!groups.is_empty()).then(|| Moment { day, score, calibrated: self.head.calibrated(day, &groups, score) })
        };
        days.iter().zip(self.network.logits([(&self.course, days)])).map(moment).collect()
    }

    /// At each visit and the first dose, up to a day and on it.
    pub fn until(&self, day: i32) -> impl Iterator<Item = Moment<'a>> {
        let visits = self.course.series.iter().flat_map(|visits| visits.days.iter().copied());
        let mut days: Vec<i32> = visits.chain([0, day]).filter(|other| *other <= day).collect();
        days.sort();
        days.dedup();
        self.at(&days).into_iter().flatten()
    }
}
