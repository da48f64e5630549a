//! Fitting a series network within a fold: as the model itself, or to summarise one series for another method.

use immunofuse_domain::Result;
use immunofuse_domain::analysis::Method;
use immunofuse_models::simta::{Course, Lesson, Searched, Settings, Simta, Task, search};
use immunofuse_stats::pick;

use super::checkpoints::Occasion;
use super::dataset::Dataset;
use super::fit::Prepared;
use super::patients::Sample;
use crate::scaling::{Modality, Scaled};
use crate::serial::History;

const SEARCH_FOLDS: usize = 3;

/// Some training cases, and what each has to teach.
pub struct Lessons {
    task: Task,
    lessons: Vec<Lesson>,
    /// Of the cases that have a lesson, among those given.
    places: Vec<usize>,
    fold_of: Vec<usize>,
    trials: usize,
    seed: u64,
}

impl Lessons {
    /// A case teaches its outcome as of the first dose, and each assessment that it has a visit early enough for.
    pub fn new(
        data: &Dataset,
        training: &Sample,
        modalities: &[&Scaled],
        (method, history): (Method, History),
        seed: u64,
    ) -> Self {
        let training = &data.as_own_outcome(training);
        let lesson = |(place, (course, failed)): (usize, (Course, bool))| {
            let first = modalities.iter().any(|modality| modality.present[place]).then_some((0, failed));
            let assessed =
                data.checkpoints.on(training.cases[place], Occasion::Assessment).map(|one| (one.day, one.failed));
            let is_seen = |(day, _): &(i32, bool)| {
                course.series.iter().any(|own| own.days.first().is_some_and(|first| first <= day))
            };
            let (days, events): (Vec<i32>, _) = first.into_iter().chain(assessed.filter(is_seen)).unzip();
            (!days.is_empty()).then(|| (place, Lesson { course: course.into(), days, events }))
        };
        let courses = history.courses(modalities, training.cases.len()).into_iter().zip(training.outcomes.events());
        let (places, lessons): (Vec<usize>, _) = courses.enumerate().filter_map(lesson).unzip();

        let widths = |is_series: bool| {
            modalities.iter().filter(move |one| one.is_series == is_series).map(|one| one.instances.values.width())
        };
        let (pooling, horizon) = (history.pooling(method), data.horizon.into());
        let task = Task { pooling, features: widths(true).collect(), statics: widths(false).sum(), horizon };
        let fold_of = pick(&data.patients.folds(training, SEARCH_FOLDS, seed), &places);
        Self { task, lessons, places, fold_of, trials: data.trials, seed }
    }

    fn search(&self) -> Result<Searched> {
        search(&self.task, &self.lessons, &self.fold_of, self.trials, self.seed)
    }

    pub fn fit(self) -> Result<(Simta, Settings)> {
        let settings = if self.trials > 1 { self.search()?.settings } else { Settings::USUAL };
        Ok((Simta::fit(&self.task, self.lessons, settings, self.seed)?, settings))
    }
}

/// A series as one feature: the logit of a SimTA of its own. A training case's is from a network that had not seen it,
/// or else the method that fuses them would trust the series for what it had only memorised.
pub fn summarised(data: &Dataset, training: &Sample, series: &Prepared, seed: u64) -> Result<Prepared> {
    let lessons = Lessons::new(data, training, &[&series.sides[0]], (Method::Simta, History::Weighed), seed);
    let (Searched { settings, held_out }, mut logits) = (lessons.search()?, vec![None; training.cases.len()]);
    for (&place, own) in lessons.places.iter().zip(held_out) {
        logits[place] = series.sides[0].present[place].then_some(own[0]);
    }
    let network = Simta::fit(&lessons.task, lessons.lessons, settings, seed)?;
    let sides = [Scaled::single(&logits), series.sides[1].summarised(&network)];
    let modality = Modality { summariser: Some(network), ..series.modality.clone() };
    Ok(Prepared { part: series.part, columns: series.columns.clone(), modality, sides, masked: Default::default() })
}
