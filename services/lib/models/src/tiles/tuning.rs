//! Training a whole encoder. It starts from a head that is already fitted, since a random one would pull the pretrained
//! features apart (Kumar et al. 2022).

use candle_core::backprop::GradStore;
use immunofuse_domain::{Error, Result, all_or_first_error};
use immunofuse_networks::device::{failed, in_batches, in_turn};
use immunofuse_networks::encoders::Encoder;
use immunofuse_networks::operations::Adam;
use immunofuse_stats::shuffled;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::images::distorted;
use super::{Example, Head, balanced};

const BATCH: usize = 32;
/// A batch's gradient is summed from passes of this many, which bounds the memory that activations take.
const CPU_PASS: usize = 8;
/// The share of the steps over which the rate rises.
const WARM_UP: f64 = 0.1;
/// PyTorch's default.
const DECAY: f64 = 0.01;

pub struct Tuning<'a> {
    pub epochs: usize,
    pub rate: f64,
    pub seed: u64,
    /// Told the share that is done before each step. An error stops the work.
    pub progress: &'a (dyn Fn(f64) -> Result<()> + Sync),
}

pub fn fine_tune(
    encoder: &Encoder,
    head: &Head,
    examples: &[Example],
    classes: usize,
    tuning: &Tuning,
) -> Result<Encoder> {
    let (trainee, weights) = (encoder.trainee()?, balanced(examples, classes));
    let (learning, device) = (head.learning(trainee.device()).map_err(failed)?, trainee.device());
    let variables = trainee.variables().map_err(failed)?.into_iter().map(|(_, variable)| variable);
    let variables = Vec::from_iter(variables.chain([learning.weights.clone(), learning.biases.clone()]));
    let mut adam = Adam::new(variables.clone(), DECAY).map_err(failed)?;
    let (batches, mut pass) = (examples.len().div_ceil(BATCH), if device.is_cuda() { BATCH } else { CPU_PASS });
    for epoch in 0..tuning.epochs {
        let seed = tuning.seed.wrapping_add(epoch as u64 + 1);
        let order = shuffled(examples.len(), seed);
        for batch in 0..batches {
            let done = ((epoch * batches + batch) as f64 + 0.5) / (tuning.epochs * batches) as f64;
            (tuning.progress)(done)?;
            let places = &order[order.len() * batch / batches..order.len() * (batch + 1) / batches];
            let prepare = |&place: &usize| {
                let (Example { pixels, class, .. }, mut random) = (examples[place], ChaCha8Rng::seed_from_u64(seed));
                random.set_stream(place as u64 + 1);
                let pixels = pixels.ok_or_else(|| Error::internal("a tile's pixels were not kept"))?.read()?;
                Ok((distorted(&pixels, encoder.card.side, &mut random)?, (class, weights[place] / places.len() as f32)))
            };
            let (tiles, mut gradients) = (all_or_first_error(places.par_iter().map(prepare))?, GradStore::default());
            in_batches(&tiles, &mut pass, |some| {
                let (images, labels): (Vec<&Vec<u8>>, Vec<_>) =
                    some.iter().map(|(image, label)| (image, *label)).unzip();
                in_turn(device, || {
                    let mut own = learning.loss(&trainee.embeddings(&images)?, &labels)?.backward()?;
                    // Nothing is kept until all of it is made, so that running out of memory counts no tile twice.
                    for variable in &variables {
                        if let Some((sum, earlier)) = own.get(variable).zip(gradients.get(variable)) {
                            own.insert(variable, (sum + earlier)?.detach());
                        }
                    }
                    gradients = own;
                    Ok(())
                })
            })?;
            let rate = tuning.rate * (done / WARM_UP).min((1.0 - done) / (1.0 - WARM_UP));
            in_turn(device, || adam.step(&gradients, rate)).map_err(failed)?;
        }
    }
    trainee.finish()
}
