//! The paper's random search of settings, by a cross-validation within the training cases.

use std::fmt;

use immunofuse_domain::{Result, all_or_first_error};
use immunofuse_stats::{auc, pick};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::layer::UNITS;
use super::training::fit;
use super::{Lesson, Task};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Settings {
    /// Of each series' encoder, and of the final MLP.
    pub(super) widths: [usize; 2],
    pub(super) rate: f64,
    pub(super) batch: usize,
    pub(super) epochs: usize,
    pub(super) penalty: f32,
    pub(super) dropout: f32,
}

impl fmt::Display for Settings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { widths: [encoder, fused], rate, batch, epochs, penalty, dropout } = self;
        write!(
            formatter,
            "widths {encoder} and {fused}, {epochs} epochs of batches of {batch} at rate {rate:.4}, weight decay \
             {penalty:.4}, time-step dropout {dropout:.2}"
        )
    }
}

impl Settings {
    pub const USUAL: Self = Self { widths: [UNITS; 2], rate: 0.02, batch: 32, epochs: 30, penalty: 0.02, dropout: 0.1 };

    fn draw(random: &mut ChaCha8Rng) -> Self {
        let mut between = |low: f64, high: f64| random.random_range(low.ln()..high.ln()).exp();
        let (rate, penalty) = (between(0.005, 0.05), between(0.002, 0.1) as f32);
        let [encoder, fused, batch] = [UNITS, UNITS, 32].map(|least| least << random.random_range(0..2));
        Self { widths: [encoder, fused], rate, batch, penalty, dropout: random.random_range(0.0..0.3), ..Self::USUAL }
    }
}

pub struct Searched {
    pub settings: Settings,
    /// With those settings: each lesson's logits, from a network that had not seen it.
    pub held_out: Vec<Vec<f64>>,
}

/// The first trial is of the usual settings, and the highest held-out AUC wins. Cross-entropy would prefer a timid
/// network to one that ranks better, although calibration comes later.
pub fn search(task: &Task, lessons: &[Lesson], fold_of: &[usize], trials: usize, seed: u64) -> Result<Searched> {
    let mut random = ChaCha8Rng::seed_from_u64(seed.rotate_left(32));
    let drawn = std::iter::repeat_with(|| Settings::draw(&mut random));
    let trials: Vec<Settings> = [Settings::USUAL].into_iter().chain(drawn).take(trials.max(1)).collect();
    let folds = fold_of.iter().max().map_or(0, |last| last + 1);
    let events: Vec<bool> = lessons.iter().flat_map(|lesson| &lesson.events).copied().collect();
    let trial = |&settings: &Settings| {
        let without = |fold: usize| Vec::from_iter((0..lessons.len()).filter(|&place| fold_of[place] != fold));
        let models = (0..folds).into_par_iter().map(|fold| fit(task, pick(lessons, &without(fold)), settings, seed));
        let models = all_or_first_error(models)?;
        let logits = |(lesson, &fold): (&Lesson, &usize)| models[fold].logits([lesson.asked()]);
        let held_out: Vec<Vec<f64>> = lessons.iter().zip(fold_of).map(logits).collect();
        let ranking = auc(&held_out.concat(), &events).map_or(0.0, |ranking| ranking.value);
        Ok((ranking, Searched { settings, held_out }))
    };
    let mut tried = all_or_first_error(trials.par_iter().map(trial))?;
    let best = (0..tried.len()).fold(0, |best, place| if tried[place].0 > tried[best].0 { place } else { best });
    Ok(tried.swap_remove(best).1)
}
