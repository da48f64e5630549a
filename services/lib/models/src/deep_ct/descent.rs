//! Trains one network, with a rate that halves on a plateau, early stopping, and checkpoints.

use std::time::{Duration, Instant};

use candle_core::{DType, Device, Tensor};
use immunofuse_domain::{Result, all_or_first_error, refuse};
use immunofuse_networks::device::{self, failed, in_batches, in_turn};
use immunofuse_networks::operations::Adam;
use immunofuse_stats::shuffled;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::pass::{Mode, Pass};
use super::weights::{Weights, pack, unpack};

const PLATEAUS: usize = 3;

/// Where a training keeps its checkpoints and tells its progress.
pub trait Journal: Sync {
    fn read(&self, name: &str) -> Result<Option<Vec<u8>>>;

    fn write(&self, name: &str, checkpoint: Vec<u8>) -> Result<()>;

    /// An error stops the work.
    fn progress(&self, name: &str, share: f64) -> Result<()>;

    /// An epoch that ends sooner after the last checkpoint makes none.
    fn interval(&self) -> Duration {
        Duration::from_secs(2)
    }
}

/// What one network is to learn.
pub trait Task: Sync {
    /// On the CPU. With `random` it is for a training step, and is distorted.
    fn input(&self, case: usize, random: Option<&mut ChaCha8Rng>) -> Result<Tensor>;

    fn loss(&self, pass: &mut Pass, inputs: &Tensor, cases: &[usize]) -> candle_core::Result<Tensor>;

    /// A row for each input.
    fn outputs(&self, pass: &mut Pass, inputs: &Tensor) -> candle_core::Result<Tensor>;

    /// Lower is better.
    fn judge(&self, outputs: &[Vec<f64>], cases: &[usize]) -> f64;
}

pub struct Descent<'a> {
    pub name: String,
    pub task: &'a dyn Task,
    pub training: &'a [usize],
    pub validation: &'a [usize],
    pub batch: usize,
    pub epochs: usize,
    pub rate: f64,
    pub patience: usize,
    pub seed: u64,
    pub journal: &'a dyn Journal,
}

/// A checkpoint's description. Its sets of weights are the best, and until the end the latest and Adam's moments.
#[derive(Default, Serialize, Deserialize)]
struct State {
    epoch: usize,
    steps: i32,
    halvings: i32,
    best_loss: Option<f64>,
    epochs_since_best: usize,
}

pub fn rows(outputs: &Tensor) -> candle_core::Result<Vec<Vec<f64>>> {
    outputs.to_dtype(DType::F64)?.to_vec2()
}

/// What `run` gives for each case, from as many at a time as `batch` and the GPU's memory allow.
pub fn for_each_case(
    cases: &[usize],
    mut batch: usize,
    input: impl Fn(usize) -> Result<Tensor> + Sync,
    run: impl Fn(&Tensor) -> candle_core::Result<Tensor>,
) -> Result<Vec<Vec<f64>>> {
    let (device, mut all) = (device::for_images(), Vec::new());
    for some in cases.chunks(batch) {
        in_batches(&all_or_first_error(some.par_iter().map(|&case| input(case)))?, &mut batch, |inputs| {
            in_turn(device, || rows(&run(&Tensor::stack(inputs, 0)?.to_device(device)?)?)).map(|rows| all.extend(rows))
        })?;
    }
    Ok(all)
}

impl Descent<'_> {
    pub fn outputs(&self, weights: &Weights, cases: &[usize]) -> Result<Vec<Vec<f64>>> {
        let run =
            |inputs: &Tensor| self.task.outputs(&mut Pass::new(weights, Mode::Predicting, inputs.device()), inputs);
        for_each_case(cases, self.batch, |case| self.task.input(case, None), run)
    }

    /// Each use of chance has its own, so that a resumed training is the same as an unbroken one.
    fn random(&self, epoch: usize, stream: usize) -> ChaCha8Rng {
        let mut random = ChaCha8Rng::seed_from_u64(self.seed ^ (epoch as u64) << 32);
        random.set_stream(stream as u64);
        random
    }

    fn start(&self, device: &Device) -> Result<Weights> {
        let input = self.task.input(self.training[0], Some(&mut self.random(0, 0)))?;
        let mut pass = Pass::new(&Weights::default(), Mode::Creating(self.random(0, 0)), device);
        let create = || self.task.loss(&mut pass, &input.unsqueeze(0)?.to_device(device)?, &self.training[..1]);
        in_turn(device, create).map(|_| pass.weights).map_err(failed)
    }

    fn epoch(&self, state: &mut State, weights: &mut Weights, adam: &mut Adam, most: &mut usize) -> Result<()> {
        let (device, epoch, count) = (device::for_images(), state.epoch + 1, self.training.len());
        let order = immunofuse_stats::pick(self.training, &shuffled(count, self.seed ^ epoch as u64));
        let (batches, rate) = (count.div_ceil(self.batch), self.rate / 2_f64.powi(state.halvings));
        for batch in 0..batches {
            self.journal
                .progress(&self.name, (state.epoch as f64 + batch as f64 / batches as f64) / self.epochs as f64)?;
            let input = |&case: &usize| Ok((case, self.task.input(case, Some(&mut self.random(epoch, 2 * case + 1)))?));
            let cases = &order[count * batch / batches..count * (batch + 1) / batches];
            in_batches(&all_or_first_error(cases.par_iter().map(input))?, most, |some| {
                let (cases, inputs): (Vec<usize>, Vec<Tensor>) = some.iter().cloned().unzip();
                let earlier_steps = state.steps as usize;
                let mode = Mode::Training { random: self.random(epoch, 2 * earlier_steps + 2), earlier_steps };
                let mut pass = Pass::new(weights, mode, device);
                in_turn(device, || {
                    let loss = self.task.loss(&mut pass, &Tensor::stack(&inputs, 0)?.to_device(device)?, &cases)?;
                    adam.step(&loss.backward()?, rate)
                })?;
                (*weights, state.steps) = (pass.weights, state.steps + 1);
                Ok(())
            })?;
        }
        state.epoch = epoch;
        Ok(())
    }

    fn is_over(&self, state: &State) -> bool {
        state.epoch >= self.epochs || state.epochs_since_best >= PLATEAUS * self.patience
    }

    fn keep(&self, state: &State, [best, latest]: [&Weights; 2], adam: &Adam) -> Result<()> {
        let checkpoint = || {
            if self.is_over(state) {
                return pack(state, &[best]);
            }
            let moments = adam.moments()?.into_iter().enumerate().map(|(place, it)| (format!("{place:05}"), it));
            pack(state, &[best, latest, &Weights(moments.collect())])
        };
        self.journal.write(&self.name, checkpoint().map_err(failed)?)
    }

    /// Gives the weights that did best on the validation set. A checkpoint that cannot be read is passed over.
    pub fn run(&self) -> Result<Weights> {
        let device = device::for_images();
        let saved = self.journal.read(&self.name)?.and_then(|file| unpack::<State>(&file, device).ok());
        let (mut state, mut sets) = saved.map_or_else(|| Ok((State::default(), vec![self.start(device)?])), Ok)?;
        let moments = sets.get_mut(2).map(std::mem::take).unwrap_or_default();
        let (mut weights, mut best) =
            (sets[sets.len().min(2) - 1].learning(device).map_err(failed)?, sets.swap_remove(0));
        let mut adam = weights.variables().and_then(|variables| Adam::new(variables, 0.0)).map_err(failed)?;
        adam.resume(state.steps, moments.0.into_values()).map_err(failed)?;
        let (mut most, mut kept) = (self.batch, Instant::now());
        while !self.is_over(&state) {
            self.epoch(&mut state, &mut weights, &mut adam, &mut most)?;
            let latest = weights.frozen(device).map_err(failed)?;
            let loss = self.task.judge(&self.outputs(&latest, self.validation)?, self.validation);
            state.epochs_since_best += 1;
            if loss < state.best_loss.unwrap_or(f64::MAX) {
                (best, state.best_loss, state.epochs_since_best) = (latest.clone(), Some(loss), 0);
            } else if state.epochs_since_best.is_multiple_of(self.patience) {
                state.halvings += 1;
            }
            if self.is_over(&state) || kept.elapsed() >= self.journal.interval() {
                self.keep(&state, [&best, &latest], &adam)?;
                kept = Instant::now();
            }
        }
        if state.best_loss.is_none() {
            refuse!("{} gave numbers that are not finite in every epoch", self.name);
        }
        Ok(best)
    }
}
