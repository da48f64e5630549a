//! Deep-CT (Saad et al., Lancet Digital Health 2023): a survival risk from a whole chest, by an ensemble of four
//! subnetworks.

mod descent;
pub mod ensemble;
mod fitting;
mod loss;
mod networks;
mod pass;
mod settings;
mod tasks;
mod trial;
mod volumes;
mod weights;

use candle_core::{D, Tensor};
pub use descent::Journal;
use descent::rows;
use ensemble::Ensemble;
pub use fitting::{Fitted, Fitting, Role};
use immunofuse_domain::{Error, Result, refuse};
use immunofuse_networks::device::{self, failed, in_turn};
use immunofuse_stats::{Clusters, Standard, mean};
pub use loss::Targets;
use pass::{Mode, Pass};
use serde::{Deserialize, Serialize};
pub use settings::Settings;
pub use tasks::Chest;
use tasks::{Supervised, feature_tensor};
pub use trial::Trial;
pub use volumes::Volume;
use volumes::WINDOWS;
use weights::Weights;

pub const SUBNETWORKS: [&str; 4] = ["densenet", "unet", "autoencoder", "clustering"];

#[derive(Debug, Serialize, Deserialize)]
struct Description {
    settings: Settings,
    /// Of each of the U-Nets' features, and the furthest that any training patient's were from their means.
    scales: Vec<Standard>,
    furthest: f64,
    clusters: Clusters,
    leaning: Standard,
    /// Of each member's supervised networks.
    members: Vec<[Standard; 3]>,
    /// Of the DenseNets' risk at each place, in the validation set.
    places: Vec<Standard>,
    ensemble: Ensemble,
    cut_off: f64,
}

#[derive(Debug)]
pub struct DeepCt {
    description: Description,
    /// Each window's U-Net, and then each member's supervised networks.
    weights: Vec<Weights>,
}

pub struct Scored {
    pub risk: f64,
    pub is_high_risk: bool,
    /// In the order of [`SUBNETWORKS`], standardised.
    pub subnetworks: [f64; 4],
    /// A cube of places, each with how much more it adds to the DenseNets' risk than that place usually does, in
    /// standard deviations. The place alone decides most of what it adds.
    pub attention: Vec<f64>,
    /// Whether it is less like the training scans than any of them was.
    pub is_unfamiliar: bool,
}

/// Every window's, side by side.
fn unet_features(unets: &[Weights], settings: &Settings, volumes: &Tensor) -> candle_core::Result<Tensor> {
    let of_window = |(window, weights): (usize, &Weights)| {
        let mut pass = Pass::new(weights, Mode::Predicting, volumes.device());
        networks::unet_features(&mut pass, settings, &volumes.narrow(D::Minus1, window, 1)?)
    };
    Tensor::cat(&unets[..WINDOWS].iter().enumerate().map(of_window).collect::<candle_core::Result<Vec<_>>>()?, 1)
}

fn standardised(features: &[f64], scales: &[Standard]) -> Vec<f64> {
    features.iter().zip(scales).map(|(&feature, scale)| scale.apply(feature)).collect()
}

fn distance(standardised: &[f64]) -> f64 {
    immunofuse_lanes::dot(standardised, standardised)
}

impl DeepCt {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        weights::pack(&self.description, &Vec::from_iter(&self.weights)).map_err(failed)
    }

    pub fn from_bytes(file: &[u8]) -> Result<Self> {
        let (description, weights): (Description, _) = weights::unpack(file, device::for_images()).map_err(failed)?;
        if description.members.is_empty()
            || weights.len() != WINDOWS + Supervised::ALL.len() * description.members.len()
        {
            refuse!("the model is damaged: Deep-CT lacks some of its networks");
        }
        Ok(Self { description, weights })
    }

    pub fn side(&self) -> usize {
        self.description.settings.side
    }

    /// The ensemble's risk above which a patient is at high risk.
    pub fn cut_off(&self) -> f64 {
        self.description.cut_off
    }

    /// The U-Nets' standardised features, and the members' mean of each supervised network's first head at each place.
    fn run(&self, volume: Volume) -> Result<(Vec<f64>, [Vec<f64>; 3])> {
        in_turn(device::for_images(), || self.run_in_turn(volume)).map_err(failed)
    }

    fn run_in_turn(&self, volume: Volume) -> candle_core::Result<(Vec<f64>, [Vec<f64>; 3])> {
        let (Description { settings, scales, members, .. }, device) = (&self.description, device::for_images());
        let volume = volume.into_tensor()?.unsqueeze(0)?.to_device(device)?;
        let features = standardised(&rows(&unet_features(&self.weights, settings, &volume)?)?[0], scales);
        let (row, mut means) =
            (feature_tensor(&features)?.unsqueeze(0)?.to_device(device)?, [(); 3].map(|()| Vec::new()));
        for (place, (weights, standard)) in self.weights[WINDOWS..].iter().zip(members.as_flattened()).enumerate() {
            let (pass, network) = (&mut Pass::new(weights, Mode::Predicting, device), place % Supervised::ALL.len());
            let heads = match Supervised::ALL[network] {
                Supervised::DenseNet => networks::densenet_maps(pass, settings, &volume)?.flatten_to(3)?,
                Supervised::Cox => Supervised::Cox.heads(pass, settings, &row)?,
                Supervised::Autoencoder => Supervised::Autoencoder.heads(pass, settings, &volume)?,
            };
            means[network].resize(heads.dim(0)?, 0.0);
            for (mean, heads) in means[network].iter_mut().zip(rows(&heads)?) {
                *mean += standard.apply(heads[0]) / members.len() as f64;
            }
        }
        Ok((features, means))
    }

    pub fn score(&self, volume: Volume) -> Result<Scored> {
        let Description { clusters, leaning, ensemble, cut_off, furthest, places, .. } = &self.description;
        let (features, [attention, cox, autoencoder]) = self.run(volume)?;
        let subnetworks =
            [mean(&attention), mean(&cox), mean(&autoencoder), leaning.apply(clusters.leaning(&features))];
        let risks = ensemble.risks(&[subnetworks.to_vec()]).filter(|_| subnetworks.iter().all(|risk| risk.is_finite()));
        let risk = risks.ok_or_else(|| Error::internal("Deep-CT gave no finite risk"))?[0];
        let spread = mean(&Vec::from_iter(places.iter().map(|place| place.sd * place.sd))).sqrt();
        let attention = attention.iter().zip(places).map(|(own, usual)| (own - usual.mean) / spread).collect();
        Ok(Scored {
            risk,
            is_high_risk: risk > *cut_off,
            subnetworks,
            attention,
            is_unfamiliar: distance(&features) > *furthest,
        })
    }
}

#[cfg(test)]
mod tests;
