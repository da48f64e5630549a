//! Cases laid end to end, with no padding, and the paper's augmentation.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::{Asked, Timing, Visits};

/// The days that make a gap, or the time on treatment, count as ln 2.
const SEASON: f32 = 90.0;
/// The most that a case's intervals are stretched or shrunk by, as a share, and that each is shifted by, in days.
const STRETCH: f32 = 0.2;
const SHIFT: f32 = 3.0;
/// How often a case loses one of several series, so that the network learns to do without it.
const WHOLE_DROPOUT: f32 = 0.1;

/// Time-step dropout at this rate, with scaling and shifting of time.
pub struct Augmentation {
    pub dropout: f32,
    pub random: ChaCha8Rng,
}

/// One series of a batch.
#[derive(Default)]
pub struct Track {
    /// For each visit: its features, and whether it is after the first dose.
    pub rows: Vec<f32>,
    /// Since the case's previous visit, in the series' usual intervals.
    pub intervals: Vec<Option<f32>>,
    /// For each question, the last visit that it may see.
    pub lasts: Vec<Option<usize>>,
}

/// A question is a case as of a day.
pub struct Batch {
    pub tracks: Vec<Track>,
    /// For each question: the time on treatment, the static features, and for each series whether it is there and its
    /// gap to the assessment.
    pub context: Vec<f32>,
    pub questions: usize,
}

pub fn context_width(series: usize, statics: usize) -> usize {
    1 + statics + 2 * series
}

fn seasons(days: f32) -> f32 {
    (days.max(0.0) / SEASON).ln_1p()
}

/// The true days decide what a question may see, so no distortion of time can show it a later visit.
struct Distortion<'a> {
    augmentation: Option<&'a mut Augmentation>,
    stretch: f32,
}

impl Distortion<'_> {
    /// From -1 to 1.
    fn draw(&mut self) -> f32 {
        self.augmentation.as_mut().map_or(0.0, |it| 2.0 * it.random.random::<f32>() - 1.0)
    }

    fn drops(&mut self, rate: Option<f32>) -> bool {
        self.augmentation.as_mut().is_some_and(|it| it.random.random::<f32>() < rate.unwrap_or(it.dropout))
    }

    fn days(&mut self, days: i32) -> f32 {
        (days as f32 * self.stretch + SHIFT * self.draw()).max(0.0)
    }
}

impl Track {
    /// Adds the visits up to a day, and gives the days of those that were kept.
    fn push(&mut self, visits: &Visits, until: i32, timing: Timing, distortion: &mut Distortion) -> Vec<i32> {
        let (width, mut kept) = (visits.values.len() / visits.days.len().max(1), Vec::with_capacity(visits.days.len()));
        for (visit, &day) in visits.days.iter().enumerate().take_while(|(_, day)| **day <= until) {
            if !distortion.drops(None) {
                self.rows.extend_from_slice(&visits.values[visit * width..][..width]);
                self.rows.push(f32::from(day > 0));
                self.intervals.push(kept.last().map(|last| distortion.days(day - last) / timing.usual_interval as f32));
                kept.push(day);
            }
        }
        kept
    }
}

impl Batch {
    pub fn new<'a>(
        cases: impl Iterator<Item = Asked<'a>> + Clone,
        timings: &[Timing],
        horizon: i32,
        augmentation: Option<&mut Augmentation>,
    ) -> Self {
        let track = |series: usize| {
            let own = cases.clone().map(|(course, _)| &course.series[series]);
            let numbers = own.map(|visits| visits.values.len() + visits.days.len()).sum();
            Track { rows: Vec::with_capacity(numbers), ..Track::default() }
        };
        let mut batch = Self { tracks: (0..timings.len()).map(track).collect(), context: Vec::new(), questions: 0 };
        let mut distortion = Distortion { augmentation, stretch: 1.0 };
        for (course, days) in cases {
            let Some(&until) = days.iter().max() else { continue };
            distortion.stretch = 1.0 + STRETCH * distortion.draw();
            let push = |((track, visits), &timing): ((&mut Track, _), _)| match timings.len() > 1
                && distortion.drops(Some(WHOLE_DROPOUT))
            {
                true => Vec::new(),
                false => track.push(visits, until, timing, &mut distortion),
            };
            let kept: Vec<Vec<i32>> = batch.tracks.iter_mut().zip(&course.series).zip(timings).map(push).collect();
            for &day in days {
                batch.context.push(seasons(day as f32));
                batch.context.extend_from_slice(&course.statics);
                for ((track, kept), timing) in batch.tracks.iter_mut().zip(&kept).zip(timings) {
                    let last = timing.last_visit(kept, day);
                    batch.context.extend(
                        last.map_or([0.0; 2], |last| [1.0, seasons(distortion.days(day + horizon - kept[last]))]),
                    );
                    track.lasts.push(last.map(|last| track.intervals.len() - kept.len() + last));
                }
            }
            batch.questions += days.len();
        }
        batch
    }
}
