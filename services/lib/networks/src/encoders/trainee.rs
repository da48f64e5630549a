//! An encoder whose weights are being changed.

use candle_core::{Device, Tensor, Var};
use immunofuse_domain::Result;

use super::card::{Card, Network};
use super::{Encoder, digest};
use crate::device::failed;
use crate::operations::spatial_mean;
use crate::weights::{Mode, Source, Weights};

pub struct Trainee {
    card: Card,
    weights: Weights,
    network: Network,
}

impl Trainee {
    pub(crate) fn new(card: Card, source: Source, device: &Device) -> Result<Self> {
        let mut weights = Weights::new(source, device, Mode::Learning);
        Ok(Self { network: Network::new(&card, &mut weights).map_err(failed)?, card, weights })
    }

    pub fn device(&self) -> &Device {
        self.network.device()
    }

    /// With their names.
    pub fn variables(&self) -> candle_core::Result<Vec<(&str, Var)>> {
        self.weights.variables()
    }

    pub fn embeddings(&self, images: &[impl AsRef<[u8]>]) -> candle_core::Result<Tensor> {
        spatial_mean(&self.network.maps(images)?)
    }

    pub fn finish(self) -> Result<Encoder> {
        let weights = self.weights.saved().map_err(failed)?;
        Encoder::with_digest(Card { sha256: digest(&weights), ..self.card }, weights)
    }
}
