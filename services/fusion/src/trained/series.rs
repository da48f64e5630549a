//! What a series adds to a prediction: each visit's weight, and the risk over time.

use chrono::{NaiveDate, TimeDelta};
use immunofuse_domain::{TimelinePoint, VisitWeight};
use immunofuse_models::simta::{Course, Simta};

use super::Scoring;
use crate::calibrator::Calibrated;
use crate::scaling::Scaled;
use crate::timeline::{Moment, Timeline};

impl Scoring<'_> {
    fn date(&self, day: i32) -> NaiveDate {
        self.inputs.index_date.unwrap_or_default() + TimeDelta::days(day.into())
    }

    /// Lists the weight of each visit in a network's series, which are the modalities at these places. A series that
    /// ended too long ago is missing.
    pub(super) fn weigh_visits(&mut self, network: &Simta, course: &Course, places: impl Iterator<Item = usize>) {
        let each = network.timings.iter().zip(&course.series).zip(network.weights(course, self.day));
        for (place, ((timing, visits), weights)) in places.zip(each) {
            let series = &self.head.modalities[place].name;
            if timing.last_visit(&visits.days, self.day).is_some() {
                let weighed = visits.days.iter().enumerate().map(|(at, &day)| VisitWeight {
                    series: series.clone(),
                    date: self.date(day),
                    weight: weights.as_ref().map(|weights| weights[at]),
                });
                self.visits.extend(Vec::from_iter(weighed));
            } else if std::mem::take(&mut self.reports[place].present) {
                let message = format!(
                    "{series} has no visit within {} days of the as-of date, and was not used",
                    timing.patience
                );
                self.warn("stale_series", message);
            }
        }
    }

    /// The score of a serial method, which also gives the risk over time.
    pub(super) fn follow(&mut self, network: &Simta, scaled: &[&Scaled]) -> Option<f64> {
        let timeline = Timeline::new(self.head, network, scaled);
        self.weigh_visits(network, &timeline.course, (0..scaled.len()).filter(|&place| scaled[place].is_series));
        let point = |Moment { day, score, calibrated }: Moment| {
            let calibrated = calibrated.filter(|_| !self.inputs.has_progressed_by(day));
            let (response_probability, probability_interval) = calibrated.and_then(Calibrated::response).unzip();
            TimelinePoint { date: self.date(day), score, response_probability, probability_interval }
        };
        self.prediction.timeline = timeline.until(self.day).map(point).collect();
        self.prediction.as_of = Some(self.date(self.day));
        self.prediction.timeline.last().map(|last| last.score)
    }
}
