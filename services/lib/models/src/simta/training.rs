//! Adam on shuffled, augmented batches of cases.

use immunofuse_domain::Result;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::batch::{Augmentation, Batch};
use super::network::Network;
use super::search::Settings;
use super::{Lesson, Simta, Task, Timing, graph};
use crate::adam::{self, Loss, cross_entropy};
use crate::graph::on_gpu;

/// The cross-entropy of a batch. Its gradient has that of half of `penalty` times the squares of the layers' weights too.
pub fn loss(
    network: &Network,
    parameters: &[f32],
    batch: &Batch,
    weights: &[f64],
    penalty: f32,
    gradient: &mut [f32],
) -> f32 {
    let (pass, mut total) = (network.forward(parameters, batch), 0.0);
    let pull = |(&logit, &weight): (&f32, &f64)| {
        let (misfit, pull) = cross_entropy(logit.into(), weight);
        total += misfit as f32;
        pull as f32
    };
    let pulls: Vec<f32> = pass.logits.iter().zip(weights).map(pull).collect();
    network.backward(parameters, batch, pass, &pulls, gradient);
    for layer in network.layers() {
        for (slope, weight) in gradient[layer.weights()].iter_mut().zip(&parameters[layer.weights()]) {
            *slope += penalty * weight;
        }
    }
    total
}

/// What one question weighs, without the event and with it, so that the classes weigh the same and all come to 1.
fn class_weights(lessons: &[Lesson]) -> [f64; 2] {
    let count = |class: bool| lessons.iter().flat_map(|lesson| &lesson.events).filter(|event| **event == class).count();
    [-0.5 / count(false).max(1) as f64, 0.5 / count(true).max(1) as f64]
}

struct Training {
    model: Simta,
    lessons: Vec<Lesson>,
    settings: Settings,
    class_weights: [f64; 2],
    /// Of the epoch's batches, and how many are done.
    batches: usize,
    done: usize,
    augmentation: Augmentation,
}

impl Training {
    /// With each question's signed weight.
    fn next_batch(&mut self) -> (Batch, Vec<f64>) {
        let Self { model, lessons, augmentation, batches, .. } = self;
        if self.done == 0 {
            lessons.shuffle(&mut augmentation.random);
        }
        // Batches of like size, since a small last one would weigh its few cases too much.
        let some = &lessons[lessons.len() * self.done / *batches..lessons.len() * (self.done + 1) / *batches];
        self.done = (self.done + 1) % *batches;
        let batch = Batch::new(some.iter().map(Lesson::asked), &model.timings, model.horizon, Some(augmentation));
        let weight = |event: &bool| self.class_weights[usize::from(*event)] * *batches as f64;
        (batch, some.iter().flat_map(|lesson| &lesson.events).map(weight).collect())
    }
}

impl Loss<f32> for Training {
    fn evaluate(&mut self, parameters: &[f32], gradient: &mut [f32]) -> f32 {
        let (batch, weights) = self.next_batch();
        loss(&self.model.network, parameters, &batch, &weights, self.settings.penalty, gradient)
    }
}

pub fn fit(task: &Task, lessons: Vec<Lesson>, settings: Settings, seed: u64) -> Result<Simta> {
    let network = Network::new(task.pooling, &task.features, task.statics, settings.widths);
    let mut inputs = vec![0; network.size];
    network.layers().for_each(|layer| inputs[layer.weights()].fill(layer.inputs));
    let mut start: Vec<f32> = adam::initial(inputs.into_iter(), seed).into_iter().map(|weight| weight as f32).collect();
    network.rates().for_each(|at| start[at] = 1.0);

    let timings = (0..task.features.len()).map(|series| Timing::of(&lessons, series)).collect();
    let model = Simta { network, timings, horizon: task.horizon, parameters: Vec::new() };
    let (batches, class_weights) = (lessons.len().div_ceil(settings.batch), class_weights(&lessons));
    let steps = settings.epochs * batches;
    // A rate that falls to nothing leaves less to the luck of the last batches.
    let rates = || (0..steps).map(|step| settings.rate * (1.0 - step as f64 / steps as f64));
    let augmentation = Augmentation { dropout: settings.dropout, random: ChaCha8Rng::seed_from_u64(!seed) };
    let mut training =
        Training { model: model.clone(), lessons, settings, class_weights, batches, done: 0, augmentation };
    let trained = on_gpu(|gpu| {
        adam::descend(&start, rates(), gpu, |parameters| {
            let (batch, weights) = training.next_batch();
            graph::loss(&model.network, parameters, &batch, &weights, settings.penalty)
        })
    });
    Ok(Simta { parameters: trained.unwrap_or_else(|| adam::minimise(training, &start, rates()))?, ..model })
}
