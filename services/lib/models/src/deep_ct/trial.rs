//! One network on one batch, outside any cohort, for comparisons with PyTorch.

use candle_core::{D, DType, Result, Tensor, bail};
use immunofuse_networks::device;
use immunofuse_networks::operations::Adam;
use immunofuse_stats::Followed;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::loss::Targets;
use super::networks;
use super::pass::{Mode, Pass};
use super::settings::Settings;
use super::tasks::Supervised;
use super::weights::{Weights, unpack};

pub struct Trial {
    settings: Settings,
    /// `None` is a U-Net.
    network: Option<Supervised>,
    inputs: Tensor,
    targets: Vec<Targets>,
    fixed: Weights,
    learning: Weights,
    adam: Adam,
}

/// As in `benches/deep_ct_torch.py`: with tied times, and with something of each kind missing.
fn targets(case: usize) -> Targets {
    let followed =
        |outcome: usize| Followed { time: ((case + outcome) / 2 % 3) as f64, event: (case + outcome) % 4 != 3 };
    Targets {
        followed: [Some(followed(0)), (case != 2).then(|| followed(1))],
        age: (case != 1).then_some(50.0 + 5.0 * case as f64),
        labels: std::array::from_fn(|label| ((case + label) % 5 != 4).then_some((case * label) % 3 == 1)),
    }
}

impl Trial {
    /// The file's description is the network's name and its settings. Its sets are the weights, and the inputs as bytes.
    pub fn read(file: &[u8]) -> Result<Self> {
        let ((name, settings), sets): ((String, Settings), _) = unpack(file, device::for_images())?;
        let network = match name.as_str() {
            "densenet" => Some(Supervised::DenseNet),
            "cox" => Some(Supervised::Cox),
            "autoencoder" => Some(Supervised::Autoencoder),
            _ => None,
        };
        let (Some(fixed), Some(inputs)) = (sets.first().cloned(), sets.get(1).and_then(|set| set.0.get("inputs")))
        else {
            bail!("a trial has weights and inputs")
        };
        let (learning, targets) = (fixed.learning(inputs.device())?, (0..inputs.dim(0)?).map(targets).collect());
        Ok(Self {
            settings,
            network,
            inputs: (inputs.to_dtype(DType::F32)? / 255.0)?,
            targets,
            adam: Adam::new(learning.variables()?, 0.0)?,
            fixed,
            learning,
        })
    }

    /// What a prediction takes from it.
    pub fn predict(&self) -> Result<Vec<f32>> {
        let pass = &mut Pass::new(&self.fixed, Mode::Predicting, self.inputs.device());
        let outputs = match self.network {
            Some(network) => network.heads(pass, &self.settings, &self.inputs)?,
            None => networks::unet_features(pass, &self.settings, &self.inputs)?,
        };
        outputs.flatten_all()?.to_vec1()
    }

    /// Takes a training step, and gives the loss before it and the length of each weight's gradient, in order of name.
    pub fn step(&mut self, with_lengths: bool) -> Result<Vec<f32>> {
        let mode = Mode::Training { random: ChaCha8Rng::seed_from_u64(0), earlier_steps: 0 };
        let (pass, inputs) = (&mut Pass::new(&self.learning, mode, self.inputs.device()), &self.inputs);
        let loss = match self.network {
            Some(network) => network.loss(pass, &self.settings, inputs, &Vec::from_iter(&self.targets))?,
            None => networks::unet_errors(pass, &self.settings, inputs)?.mean_all()?,
        };
        let (gradients, mut figures) = (loss.backward()?, vec![loss.to_scalar()?]);
        for variable in self.learning.variables()?.iter().filter(|_| with_lengths) {
            let Some(gradient) = gradients.get(variable) else { bail!("a weight has no gradient") };
            figures.push(gradient.sqr()?.flatten_all()?.sum(D::Minus1)?.sqrt()?.to_scalar()?);
        }
        self.adam.step(&gradients, self.settings.rate).map(|()| figures)
    }
}
