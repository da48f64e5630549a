//! Pretrained networks that turn an image into an embedding: the mean of their last layer's features.

mod card;
mod dinov2;
mod hub;
mod inception;
mod resnet;
mod trainee;

use std::sync::atomic::{AtomicUsize, Ordering};

use candle_core::{DType, Device, Tensor};
use card::Network;
pub use card::{Architecture, Card};
pub use dinov2::Shape as Dinov2Shape;
pub use hub::{Asker, DEFAULT_ENCODER, open, user_cache};
use immunofuse_domain::{Error, Result, all_or_first_error, refuse};
use rayon::prelude::*;
pub use resnet::Shape as ResnetShape;
use sha2::{Digest, Sha256};
pub use trainee::Trainee;

use crate::device::{self, failed, in_batches, in_turn};
use crate::operations::spatial_mean;
use crate::weights::{Mode, Source, Weights};

/// For one thread: enough that the last layers' weights are not read from memory for too few.
const CPU_BATCH: usize = 8;
const GPU_BATCH: usize = 128;
/// The most that half precision may move a test image's embedding, as a share of its length.
const HALF_TOLERANCE: f32 = 0.01;

pub struct Encoder {
    pub card: Card,
    /// A safetensors file.
    pub weights: Vec<u8>,
    network: Network,
    /// On a GPU, where it gives the same results.
    half: Option<Network>,
    gpu_batch: AtomicUsize,
}

impl std::fmt::Debug for Encoder {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.card.fmt(formatter)
    }
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn stored(weights: &[u8]) -> candle_core::Result<Source> {
    candle_core::safetensors::load_buffer(weights, &Device::Cpu).map(Source::Stored)
}

fn values(tensor: &Tensor) -> candle_core::Result<Vec<f32>> {
    tensor.to_dtype(DType::F32)?.flatten_all()?.to_vec1()
}

fn embeddings(network: &Network, images: &[impl AsRef<[u8]>]) -> candle_core::Result<Vec<f32>> {
    values(&spatial_mean(&network.maps(images)?)?)
}

/// Purple blots on pink, at a scale like that of nuclei.
fn test_image(side: usize) -> Vec<u8> {
    let pixel = |place: usize| {
        let (x, y) = ((place % side) as f32, (place / side) as f32);
        let stain = (0.31 * x + (0.05 * y).sin() * 4.0).sin() * (0.27 * y + (0.07 * x).cos() * 3.0).sin();
        [200.0 - 55.0 * stain, 130.0 - 80.0 * stain, 185.0 - 35.0 * stain].map(|colour| colour as u8)
    };
    (0..side * side).flat_map(pixel).collect()
}

impl Encoder {
    pub fn new(card: Card, weights: Vec<u8>) -> Result<Self> {
        if digest(&weights) != card.sha256 {
            refuse!("the weights of encoder {} are damaged, or are another model's", card.name);
        }
        Self::with_digest(card, weights)
    }

    /// The card's is known to be that of these weights.
    fn with_digest(card: Card, weights: Vec<u8>) -> Result<Self> {
        Self::on(device::for_images(), !device::settings().full_precision, card, weights)
    }

    pub(crate) fn on(device: &Device, may_halve: bool, card: Card, weights: Vec<u8>) -> Result<Self> {
        card.check()?;
        let build = |precision: DType| {
            let network = Network::new(&card, &mut Weights::new(stored(&weights)?, device, Mode::Fixed(precision)));
            network.and_then(|network| device.synchronize().map(|()| network))
        };
        let unfit = |error: candle_core::Error| match failed(error) {
            error if error.kind == immunofuse_domain::ErrorKind::Unavailable => error,
            error => {
                Error::invalid(error.message.replace("a network failed", "its weights do not fit its architecture"))
            }
        };
        let (network, probe) = (build(DType::F32).map_err(unfit)?, [test_image(card.side)]);
        let holds = |half: &Network| {
            let both = in_turn(device, || Some((embeddings(&network, &probe).ok()?, embeddings(half, &probe).ok()?)));
            both.is_some_and(|(full, half)| {
                let moved: f32 = full.iter().zip(half).map(|(full, half)| (full - half).powi(2)).sum();
                moved <= HALF_TOLERANCE.powi(2) * full.iter().map(|value| value * value).sum::<f32>()
            })
        };
        let half = (device.is_cuda() && may_halve).then(|| build(DType::F16).ok().filter(holds)).flatten();
        Ok(Self { card, weights, network, half, gpu_batch: GPU_BATCH.into() })
    }

    /// With random weights, which stand in for pretrained ones in tests.
    pub fn untrained(architecture: Architecture, side: usize, seed: u64) -> Result<Self> {
        let card = Card {
            name: "untrained".into(),
            architecture,
            side,
            mean: [0.5; 3],
            std: [0.25; 3],
            sha256: String::new(),
        };
        Trainee::new(card, Source::random(seed), &Device::Cpu)?.finish()
    }

    pub fn trainee(&self) -> Result<Trainee> {
        Trainee::new(self.card.clone(), stored(&self.weights).map_err(failed)?, self.network.device())
    }

    pub fn is_on_gpu(&self) -> bool {
        self.network.device().is_cuda()
    }

    /// What else an embedding's last bits depend on.
    pub fn arithmetic(&self) -> &'static str {
        match (self.is_on_gpu(), &self.half) {
            (false, _) => "cpu",
            (true, None) => "cuda",
            (true, Some(_)) => "cuda-half",
        }
    }

    /// How many images keep the device busy.
    pub fn batch(&self) -> usize {
        if self.is_on_gpu() { GPU_BATCH } else { CPU_BATCH * rayon::current_num_threads() }
    }

    /// Of RGB images of the card's size, one after another.
    pub fn embed(&self, images: &[impl AsRef<[u8]> + Sync]) -> Result<Vec<f32>> {
        let mut all = Vec::new();
        if self.is_on_gpu() {
            let mut batch = self.gpu_batch.load(Ordering::Relaxed);
            in_batches(images, &mut batch, |some| {
                in_turn(self.network.device(), || {
                    // Half precision may overflow on an image that is unlike the test's.
                    let quick = self.half.as_ref().map(|half| embeddings(half, some)).transpose()?;
                    let quick = quick.filter(|values| values.iter().all(|value| value.is_finite()));
                    quick.map_or_else(|| embeddings(&self.network, some), Ok).map(|values| all.extend(values))
                })
            })?;
            self.gpu_batch.store(batch, Ordering::Relaxed);
        } else {
            let batches = images.par_chunks(CPU_BATCH).map(|some| embeddings(&self.network, some).map_err(failed));
            all = all_or_first_error(batches)?.concat();
        }
        if !all.iter().all(|value| value.is_finite()) {
            refuse!("encoder {} gives numbers that are not finite; its weights are unsound", self.card.name);
        }
        Ok(all)
    }

    /// One image's features at each place of a square, row by row.
    pub fn features(&self, image: &[u8]) -> Result<Vec<f32>> {
        in_turn(self.network.device(), || values(&self.network.maps(&[image])?)).map_err(failed)
    }
}
