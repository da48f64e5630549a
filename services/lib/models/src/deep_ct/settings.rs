//! The networks' sizes, and how long they are trained.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// Of the cube that the lungs' box is resized to.
    pub side: usize,
    /// The DenseNet's first width, what each of its layers adds, and the layers in each block.
    pub stem: usize,
    pub growth: usize,
    pub blocks: Vec<usize>,
    /// The U-Nets' widths, from the top level.
    pub levels: Vec<usize>,
    /// They learn from random cubes of this side, so many at once and for so many epochs.
    pub crop: usize,
    pub crops_at_once: usize,
    pub crop_epochs: usize,
    /// The widths of the Cox network on their features.
    pub hidden: Vec<usize>,
    /// The residual autoencoder's widths, each at half the resolution, and those from its bottleneck to its heads.
    pub stages: Vec<usize>,
    pub neck: Vec<usize>,
    pub dropout: f32,
    /// A narrow neck learns nothing if it loses whole channels.
    pub neck_dropout: f32,
    /// How often each supervised network is trained, each time without another share of the patients.
    pub members: usize,
    pub batch: usize,
    pub epochs: usize,
    pub rate: f64,
    /// The rate halves after so many epochs with no gain on the validation set. The third time, training stops.
    pub patience: usize,
}

impl Settings {
    pub fn paper() -> Self {
        Self {
            side: 128,
            stem: 64,
            growth: 32,
            blocks: vec![6, 12, 24, 16],
            levels: vec![32, 64, 128, 256],
            crop: 128,
            crops_at_once: 2,
            crop_epochs: 200,
            hidden: vec![256, 128, 64, 32, 16],
            stages: vec![32, 64, 128, 256],
            neck: vec![256, 512, 1_024, 1_024],
            dropout: 0.5,
            neck_dropout: 0.5,
            members: 3,
            batch: 40,
            epochs: 300,
            rate: 0.001,
            patience: 10,
        }
    }

    /// For two cores.
    pub fn small() -> Self {
        Self {
            side: 32,
            stem: 16,
            growth: 16,
            blocks: vec![2, 2],
            levels: vec![16, 16],
            crop: 8,
            crops_at_once: 16,
            crop_epochs: 4,
            hidden: vec![32, 16],
            stages: vec![16, 16, 16],
            neck: vec![16],
            dropout: 0.2,
            neck_dropout: 0.0,
            members: 3,
            batch: 16,
            epochs: 24,
            rate: 0.003,
            patience: 4,
        }
    }
}
