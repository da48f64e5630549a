//! The partial likelihood of Cox (1972), in time linear in the number of subjects once they are sorted.

use immunofuse_lanes::{exp, ln, sum};
use multiversion::multiversion;

use super::{Likelihood, Point};
use crate::{Followed, Matrix};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ties {
    /// Each of several events at one time sees a smaller share of the others still at risk.
    Efron,
    Breslow,
}

struct Event {
    /// How many subjects of the order are at risk: before its time's events, and with them.
    at_risk: [usize; 2],
    /// The share of its time's events that counts as at risk.
    share: f64,
}

pub struct Cox {
    /// From the latest time; at each, the censored come first.
    order: Vec<usize>,
    events: Vec<Event>,
    had_event: Vec<f64>,
}

impl Cox {
    pub fn new(followed: &[Followed], ties: Ties) -> Self {
        let mut order: Vec<usize> = (0..followed.len()).collect();
        order.sort_by(|&a, &b| {
            followed[b].time.total_cmp(&followed[a].time).then(followed[a].event.cmp(&followed[b].event))
        });
        let (mut events, mut start) = (Vec::new(), 0);
        for tied in order.chunk_by(|&a, &b| followed[a] == followed[b]) {
            let share = |place: usize| if ties == Ties::Efron { 1.0 - place as f64 / tied.len() as f64 } else { 1.0 };
            let places = (0..tied.len()).filter(|_| followed[tied[0]].event);
            events.extend(places.map(|place| Event { at_risk: [start, start + tied.len()], share: share(place) }));
            start += tied.len();
        }
        Self { order, events, had_event: followed.iter().map(|one| one.event.into()).collect() }
    }

    /// For each event, the sum of a term over those at risk. `running` is room to work in.
    fn sums_at_risk(&self, term: impl Fn(usize) -> f64, running: &mut [f64], sums: &mut [f64]) {
        let mut total = 0.0;
        for (sum, &subject) in running[1..].iter_mut().zip(&self.order) {
            total += term(subject);
            *sum = total;
        }
        for (sum, Event { at_risk: [without, with], share }) in sums.iter_mut().zip(&self.events) {
            *sum = (1.0 - share) * running[*without] + share * running[*with];
        }
    }
}

#[multiversion(targets = "simd")]
fn ratios_to(highest: f64, predictors: &[f64]) -> Vec<f64> {
    let mut ratios = predictors.to_vec();
    for ratio in &mut ratios {
        *ratio = exp(*ratio - highest);
    }
    ratios
}

#[multiversion(targets = "simd")]
fn sum_of_logs(values: &[f64]) -> f64 {
    let mut logs = values.to_vec();
    for log in &mut logs {
        *log = ln(*log);
    }
    sum(&logs, |log| log)
}

impl Likelihood for Cox {
    fn at(&self, predictors: &[f64]) -> Point {
        let highest = predictors.iter().copied().fold(f64::MIN, f64::max);
        let (ratios, count) = (ratios_to(highest, predictors), predictors.len());
        let (mut running, mut sums) = (vec![0.0; count + 1], vec![0.0; self.events.len()]);
        self.sums_at_risk(|subject| ratios[subject], &mut running, &mut sums);
        let own: f64 = predictors.iter().zip(&self.had_event).map(|(log, event)| (log - highest) * event).sum();
        let (loss, inverse_sums) = (sum_of_logs(&sums) - own, Vec::from_iter(sums.iter().map(|sum| 1.0 / sum)));

        // Each event adds to the cumulative hazard of everyone at risk, who are a prefix of the order.
        running.fill(0.0);
        for (Event { at_risk: [without, with], share }, jump) in self.events.iter().zip(&inverse_sums) {
            running[*without] += (1.0 - share) * jump;
            running[*with] += share * jump;
        }
        let (mut weights, mut hazard) = (vec![0.0; count], 0.0);
        for (&subject, jump) in self.order.iter().zip(&running[1..]).rev() {
            hazard += jump;
            weights[subject] = ratios[subject] * hazard;
        }
        let gradient = weights.iter().zip(&self.had_event).map(|(expected, seen)| expected - seen).collect();
        Point { loss, gradient, weights, ratios, inverse_sums }
    }

    /// Each feature's mean over those at risk at each event.
    fn shared_part(&self, features: &Matrix, point: &Point) -> Option<Matrix> {
        let (mut means, mut running) =
            (Matrix::zeros(self.events.len(), features.width()), vec![0.0; features.rows() + 1]);
        for (place, column) in features.columns().enumerate() {
            let means = means.column_mut(place);
            self.sums_at_risk(|subject| point.ratios[subject] * column[subject], &mut running, means);
            means.iter_mut().zip(&point.inverse_sums).for_each(|(mean, inverse)| *mean *= inverse);
        }
        Some(means)
    }
}
