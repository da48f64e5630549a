//! What each network reads, and is trained and judged by.

use candle_core::{D, Device, Tensor};
use immunofuse_domain::Result;
use immunofuse_networks::device::failed;
use immunofuse_networks::operations::{spatial_mean, summed_sizes};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::descent::Task;
use super::loss::{self, Targets};
use super::networks;
use super::pass::Pass;
use super::settings::Settings;
use super::volumes::{Volume, WINDOWS};
use crate::Spilled;

/// A patient to learn from.
pub struct Chest<'a> {
    pub volume: Spilled<'a>,
    pub targets: Targets,
}

impl Chest<'_> {
    pub(super) fn read(&self, side: usize) -> Result<Volume> {
        Ok(Volume::from_bytes(&self.volume.read()?, side))
    }
}

/// The first three subnetworks.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Supervised {
    DenseNet,
    Cox,
    Autoencoder,
}

impl Supervised {
    pub const ALL: [Self; 3] = [Self::DenseNet, Self::Cox, Self::Autoencoder];

    /// The first head is the risk that is wanted.
    pub fn heads(self, pass: &mut Pass, settings: &Settings, inputs: &Tensor) -> candle_core::Result<Tensor> {
        match self {
            Self::DenseNet => spatial_mean(&networks::densenet_maps(pass, settings, inputs)?),
            Self::Cox => networks::cox_network(pass, settings, inputs),
            Self::Autoencoder => {
                let bottleneck = networks::bottleneck(pass, settings, inputs)?;
                networks::bottleneck_heads(pass, settings, &bottleneck)
            }
        }
    }

    pub fn loss(
        self,
        pass: &mut Pass,
        settings: &Settings,
        inputs: &Tensor,
        targets: &[&Targets],
    ) -> candle_core::Result<Tensor> {
        let loss = match self {
            Self::DenseNet => loss::multitask(&self.heads(pass, settings, inputs)?, targets)?,
            Self::Cox => return loss::survival(&self.heads(pass, settings, inputs)?, targets),
            Self::Autoencoder => {
                let bottleneck = networks::bottleneck(pass, settings, inputs)?;
                let errors = summed_sizes(&(networks::decoded(pass, settings, &bottleneck, WINDOWS)? - inputs)?)?;
                let heads = networks::bottleneck_heads(pass, settings, &bottleneck)?;
                (loss::multitask(&heads, targets)? + errors / inputs.elem_count() as f64)?
            }
        };
        loss::regularised(loss, &pass.weights)
    }
}

pub struct Survival<'a> {
    pub network: Supervised,
    pub settings: &'a Settings,
    pub chests: &'a [Chest<'a>],
    /// Each one's, from the U-Nets and standardised.
    pub features: &'a [Vec<f64>],
}

pub fn feature_tensor(features: &[f64]) -> candle_core::Result<Tensor> {
    Tensor::from_iter(features.iter().map(|&feature| feature as f32), &Device::Cpu)
}

impl Task for Survival<'_> {
    fn input(&self, case: usize, random: Option<&mut ChaCha8Rng>) -> Result<Tensor> {
        let volume = || self.chests[case].read(self.settings.side);
        let tensor = match (self.network, random) {
            (Supervised::Cox, _) => feature_tensor(&self.features[case]),
            (_, Some(random)) => volume()?.distorted(random).into_tensor(),
            (_, None) => volume()?.into_tensor(),
        };
        tensor.map_err(failed)
    }

    fn loss(&self, pass: &mut Pass, inputs: &Tensor, cases: &[usize]) -> candle_core::Result<Tensor> {
        self.network.loss(
            pass,
            self.settings,
            inputs,
            &Vec::from_iter(cases.iter().map(|&it| &self.chests[it].targets)),
        )
    }

    fn outputs(&self, pass: &mut Pass, inputs: &Tensor) -> candle_core::Result<Tensor> {
        self.network.heads(pass, self.settings, inputs)
    }

    fn judge(&self, outputs: &[Vec<f64>], cases: &[usize]) -> f64 {
        let of_outcome = |outcome: usize| {
            let followed = Vec::from_iter(cases.iter().map(|&case| self.chests[case].targets.followed[outcome]));
            loss::cox_point(&Vec::from_iter(outputs.iter().map(|heads| heads[outcome])), &followed).0
        };
        of_outcome(0) + of_outcome(1)
    }
}

/// One window's U-Net.
pub struct Reconstruction<'a> {
    pub window: usize,
    pub settings: &'a Settings,
    pub chests: &'a [Chest<'a>],
}

impl Task for Reconstruction<'_> {
    fn input(&self, case: usize, random: Option<&mut ChaCha8Rng>) -> Result<Tensor> {
        let (volume, side) = (self.chests[case].read(self.settings.side)?, self.settings.crop);
        let crop = match random {
            Some(random) => volume.cropped(side, random).distorted(random),
            None => volume.cropped(side, &mut ChaCha8Rng::seed_from_u64(case as u64)),
        };
        crop.into_tensor().and_then(|crop| crop.narrow(D::Minus1, self.window, 1)?.contiguous()).map_err(failed)
    }

    fn loss(&self, pass: &mut Pass, inputs: &Tensor, _: &[usize]) -> candle_core::Result<Tensor> {
        self.outputs(pass, inputs)?.mean_all()
    }

    fn outputs(&self, pass: &mut Pass, inputs: &Tensor) -> candle_core::Result<Tensor> {
        networks::unet_errors(pass, self.settings, inputs)
    }

    fn judge(&self, outputs: &[Vec<f64>], _: &[usize]) -> f64 {
        outputs.iter().flatten().sum()
    }
}
