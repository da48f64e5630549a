//! What an encoder is, apart from its weights, and how that is read from a published model's files.

use candle_core::{Device, Module, Tensor};
use immunofuse_domain::{Error, Result, refuse};
use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::dinov2::{self, Dinov2};
use super::inception::{self, Inception};
use super::resnet::{self, ResNet};
use crate::operations::affine;
use crate::weights::{Mode, Weights};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "family", rename_all = "kebab-case")]
pub enum Architecture {
    InceptionV3,
    Resnet(resnet::Shape),
    Dinov2(dinov2::Shape),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Card {
    /// A name on the hub, or a folder's own name.
    pub name: String,
    pub architecture: Architecture,
    /// Of the square that images are resized to.
    pub side: usize,
    /// Of each colour, from 0 to 1.
    pub mean: [f32; 3],
    pub std: [f32; 3],
    /// Of the weights' file.
    pub sha256: String,
}

/// An encoder's layers on one device, in one mode.
pub struct Network {
    layers: Box<dyn Module + Send + Sync>,
    side: usize,
    /// The scale and shift from a pixel's bytes to what the layers take.
    colours: Tensor,
    mode: Mode,
}

impl Network {
    pub fn new(card: &Card, weights: &mut Weights) -> candle_core::Result<Self> {
        let layers: Box<dyn Module + Send + Sync> = match &card.architecture {
            Architecture::InceptionV3 => Box::new(Inception::new(weights)?),
            Architecture::Resnet(shape) => Box::new(ResNet::new(shape, weights)?),
            Architecture::Dinov2(shape) => Box::new(Dinov2::new(shape, card.side, weights)?),
        };
        let (scale, shift) =
            (card.std.map(|std| 1.0 / (255.0 * std)), [0, 1, 2].map(|at| -card.mean[at] / card.std[at]));
        Ok(Self {
            layers,
            side: card.side,
            colours: Tensor::new(&[[scale], [shift]], &weights.device)?,
            mode: weights.mode,
        })
    }

    pub fn device(&self) -> &Device {
        self.colours.device()
    }

    /// The last layer's features at each of its places, for images of the encoder's size.
    pub fn maps(&self, images: &[impl AsRef<[u8]>]) -> candle_core::Result<Tensor> {
        let bytes = Vec::from_iter(images.iter().map(AsRef::as_ref)).concat();
        let precision = if let Mode::Fixed(precision) = self.mode { precision } else { candle_core::DType::F32 };
        let pixels =
            Tensor::from_vec(bytes, (images.len(), self.side, self.side, 3), self.device())?.to_dtype(precision)?;
        self.layers.forward(&affine(&pixels, &self.colours, None, false)?)
    }
}

fn field<T: serde::de::DeserializeOwned>(file: &str, json: &Value, pointer: &str) -> Result<T> {
    let value = json.pointer(pointer).unwrap_or(&Value::Null);
    T::deserialize(value).map_err(|error| Error::invalid(format!("{file} has no usable {pointer}: {error}")))
}

/// timm's files do not give a ResNet's shape, but its tensors' names do.
fn resnet_shape(weights: &[u8]) -> Result<resnet::Shape> {
    let tensors = SafeTensors::deserialize(weights).map_err(Error::unreadable)?;
    let has = |name: String| tensors.tensor(&name).is_ok();
    let blocks = |stage: usize| (0..).take_while(|block| has(format!("layer{stage}.{block}.conv1.weight"))).count();
    Ok(resnet::Shape {
        blocks: (1..=4).map(blocks).take_while(|count| *count > 0).collect(),
        bottleneck: has("layer1.0.conv3.weight".into()),
        stem_width: tensors.tensor("conv1.weight").ok().and_then(|stem| stem.shape().first().copied()).unwrap_or(0),
    })
}

impl Card {
    /// `read` gives one of a published model's JSON files.
    pub(super) fn read(
        name: &str,
        read: impl Fn(&str) -> Result<Value>,
        weights: &[u8],
        sha256: String,
    ) -> Result<Self> {
        const CONFIG: &str = "config.json";
        const PREPROCESSOR: &str = "preprocessor_config.json";
        let (config, name) = (read(CONFIG)?, name.to_owned());
        let family = ["architecture", "model_type"].iter().find_map(|key| config[key].as_str()).unwrap_or_default();
        // Other kinds of ResNet have the same tensors and another wiring.
        let is_resnet = family.strip_prefix("resnet").is_some_and(|depth| depth.parse::<u16>().is_ok());
        let architecture = match family {
            "inception_v3" => Architecture::InceptionV3,
            _ if is_resnet => Architecture::Resnet(resnet_shape(weights)?),
            "dinov2" if config["hidden_act"].as_str().is_none_or(|function| function == "gelu") => {
                let (architecture, preprocessor) =
                    (Architecture::Dinov2(field(CONFIG, &config, "")?), read(PREPROCESSOR)?);
                let sides = ["/crop_size/height", "/size/height", "/size/shortest_edge"];
                let side = sides.into_iter().find(|side| preprocessor.pointer(side).is_some()).unwrap_or(sides[0]);
                let [mean, std] = ["/image_mean", "/image_std"].map(|part| field(PREPROCESSOR, &preprocessor, part));
                return Ok(Self {
                    name,
                    architecture,
                    side: field(PREPROCESSOR, &preprocessor, side)?,
                    mean: mean?,
                    std: std?,
                    sha256,
                });
            }
            other => {
                refuse!("is a '{other:.40}'; an encoder is timm's inception_v3 or resnetN, or Transformers' dinov2")
            }
        };
        let [mean, std] = ["/pretrained_cfg/mean", "/pretrained_cfg/std"].map(|part| field(CONFIG, &config, part));
        Ok(Self {
            name,
            architecture,
            side: field(CONFIG, &config, "/pretrained_cfg/input_size/1")?,
            mean: mean?,
            std: std?,
            sha256,
        })
    }

    /// Refuses what would divide by zero, or take memory that no tensor's size accounts for.
    pub(super) fn check(&self) -> Result<()> {
        let is_sound = match &self.architecture {
            Architecture::InceptionV3 => self.side >= 75,
            Architecture::Resnet(shape) => {
                (1..=4).contains(&shape.blocks.len())
                    && !shape.blocks.contains(&0)
                    && (1..=1_024).contains(&shape.stem_width)
            }
            Architecture::Dinov2(shape) => {
                let fits = |side: usize| (1..=64).contains(&side.checked_div(shape.patch_size).unwrap_or(0));
                let is_sized = (1..=8_192).contains(&shape.hidden_size) && (1.0..=16.0).contains(&shape.mlp_ratio);
                is_sized
                    && fits(self.side)
                    && fits(shape.image_size)
                    && shape.hidden_size.is_multiple_of(shape.num_attention_heads)
            }
        };
        if !is_sound || !(16..=1_024).contains(&self.side) || !self.std.iter().all(|std| *std > 0.0) {
            refuse!("has impossible sizes or colour statistics");
        }
        Ok(())
    }

    /// Of an embedding.
    pub fn width(&self) -> usize {
        match &self.architecture {
            Architecture::InceptionV3 => inception::WIDTH,
            Architecture::Resnet(shape) => shape.width(),
            Architecture::Dinov2(shape) => 2 * shape.hidden_size,
        }
    }
}
