//! SimTA: simple temporal attention over visits at uneven intervals (Yang et al., Am J Transl Res 2021).
//!
//! Each series' visits go through a dense layer and are pooled into a summary. An MLP over the summaries, the static
//! features and each series' gap to the assessment gives the logit. Days count from the first dose.

mod attention;
mod batch;
mod graph;
mod layer;
mod network;
mod recurrent;
mod search;
mod training;

use std::sync::Arc;

use batch::Batch;
use candle_core::Tensor;
use immunofuse_domain::Result;
use immunofuse_lanes::ln;
use layer::UNITS;
use multiversion::multiversion;
use network::Network;
pub use search::{Searched, Settings, search};

use crate::graph::predicted_on_gpu;

/// A series is never too old within this many days.
const LEAST_PATIENCE: i32 = 30;
/// Of a layer in a stored model.
const MAX_WIDTH: usize = 1_024;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pooling {
    Attention,
    /// Every visit weighs the same.
    Mean,
    Recurrent,
}

/// One series of one case, which may be empty.
#[derive(Debug, Clone, Default)]
pub struct Visits {
    /// In order.
    pub days: Vec<i32>,
    /// The scaled features of each visit in turn.
    pub values: Vec<f32>,
}

/// Scaled features as the network takes them: their inverse hyperbolic sine, since blood values and radiomics have long
/// tails, and one far value would otherwise drown a case's other visits.
#[multiversion(targets = "simd")]
pub fn squashed(values: &[f64]) -> Vec<f32> {
    let mut squashed = vec![0.0; values.len()];
    for (squashed, &value) in squashed.iter_mut().zip(values) {
        *squashed = ln(value.abs() + (value * value + 1.0).sqrt()).copysign(value) as f32;
    }
    squashed
}

#[derive(Debug, Clone)]
pub struct Course {
    pub series: Vec<Visits>,
    pub statics: Vec<f32>,
}

/// A case, with the days that it is asked about.
pub type Asked<'a> = (&'a Course, &'a [i32]);

/// A training case, with some days, and for each whether the assessment a horizon later showed the event.
#[derive(Clone)]
pub struct Lesson {
    pub course: Arc<Course>,
    pub days: Vec<i32>,
    pub events: Vec<bool>,
}

impl Lesson {
    fn asked(&self) -> Asked<'_> {
        (&self.course, &self.days)
    }
}

/// What a network reads, and how many days ahead it looks.
pub struct Task {
    pub pooling: Pooling,
    /// How many each series has.
    pub features: Vec<usize>,
    pub statics: usize,
    pub horizon: i32,
}

/// The pace of one series in training, in days.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Timing {
    /// The median. It is the unit of time, so that the starting rate of 1 suits weekly and yearly visits alike.
    usual_interval: i32,
    /// Twice the longest that a last visit was behind. A series that ends earlier than this counts as missing.
    pub patience: i32,
}

impl Timing {
    fn of(lessons: &[Lesson], series: usize) -> Self {
        let (mut intervals, mut patience) = (Vec::new(), LEAST_PATIENCE);
        for Lesson { course, days: asked, .. } in lessons {
            let days = &course.series[series].days;
            let seen = |until: i32| &days[..days.partition_point(|day| *day <= until)];
            patience = asked.iter().filter_map(|&day| Some(2 * (day - seen(day).last()?))).fold(patience, i32::max);
            intervals.extend(
                asked.iter().max().into_iter().flat_map(|&last| seen(last).windows(2)).map(|two| two[1] - two[0]),
            );
        }
        intervals.sort_unstable();
        Self {
            usual_interval: intervals.get(intervals.len() / 2).map_or(LEAST_PATIENCE, |&days| days.max(1)),
            patience,
        }
    }

    /// The place among a series' days of the last visit by a day, unless it is too old.
    pub fn last_visit(self, days: &[i32], day: i32) -> Option<usize> {
        days.partition_point(|visit| *visit <= day).checked_sub(1).filter(|&last| day - days[last] <= self.patience)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Simta {
    network: Network,
    pub timings: Vec<Timing>,
    horizon: i32,
    parameters: Vec<f32>,
}

impl Simta {
    /// Higher logits will mean the event, as if it were as common as not.
    pub fn fit(task: &Task, lessons: Vec<Lesson>, settings: Settings, seed: u64) -> Result<Self> {
        training::fit(task, lessons, settings, seed)
    }

    /// For each case as of each of its days. On the CPU one is the same to the last bit in any batch, and whatever came
    /// later.
    pub fn logits<'a>(&self, cases: impl IntoIterator<Item = Asked<'a>, IntoIter: Clone>) -> Vec<f64> {
        let batch = Batch::new(cases.into_iter(), &self.timings, self.horizon, None);
        let by_graph =
            |gpu: &_| graph::logits(&self.network, &Tensor::new(&self.parameters[..], gpu)?, &batch)?.to_vec1();
        let on_gpu = (batch.questions > 0).then(|| predicted_on_gpu(by_graph)).flatten();
        on_gpu
            .unwrap_or_else(|| self.network.forward(&self.parameters, &batch).logits)
            .into_iter()
            .map(f64::from)
            .collect()
    }

    /// For each series, the weight in its summary of each visit up to a day. A recurrent network has none.
    pub fn weights(&self, course: &Course, day: i32) -> Vec<Option<Vec<f64>>> {
        let batch = Batch::new([(course, &[day][..])].into_iter(), &self.timings, self.horizon, None);
        self.network.forward(&self.parameters, &batch).series.iter().map(network::Summarised::weights).collect()
    }

    /// The widths, the horizon, the timings, and then the parameters.
    pub fn to_numbers(&self) -> Vec<f64> {
        let timings = self.timings.iter().flat_map(|timing| [timing.usual_interval, timing.patience]);
        let whole =
            [self.network.width as i32, self.network.fusion.width as i32, self.horizon].into_iter().chain(timings);
        whole.map(f64::from).chain(self.parameters.iter().copied().map(f64::from)).collect()
    }

    /// `None` unless they fit these inputs.
    pub fn from_numbers(pooling: Pooling, features: &[usize], statics: usize, numbers: &[f64]) -> Option<Self> {
        let (&[width, fused, horizon], rest) = numbers.split_first_chunk()?;
        let (timings, parameters) = rest.split_at_checked(2 * features.len())?;
        let widths = [width, fused].map(|width| width as usize);
        if !widths.iter().all(|width| (1..=MAX_WIDTH).contains(width) && width % UNITS == 0) {
            return None;
        }
        let network = Network::new(pooling, features, statics, widths);
        let timing =
            |&[interval, patience]: &[f64; 2]| Timing { usual_interval: interval as i32, patience: patience as i32 };
        (parameters.len() == network.size).then(|| Self {
            network,
            timings: timings.as_chunks().0.iter().map(timing).collect(),
            horizon: (horizon as i16).into(),
            parameters: parameters.iter().map(|&number| number as f32).collect(),
        })
    }
}

#[cfg(test)]
mod tests;
