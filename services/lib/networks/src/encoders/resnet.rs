//! ResNet (He et al. 2016) of any depth, by torchvision's names, with a bottleneck's stride in its middle layer.

use candle_core::{Module, Result, Tensor};
use serde::{Deserialize, Serialize};

use crate::geometry::Window;
use crate::layer::Layer;
use crate::operations::{Pooling, pool};
use crate::weights::Weights;

const EPSILON: f64 = 1e-5;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    /// In each stage.
    pub blocks: Vec<usize>,
    pub bottleneck: bool,
    pub stem_width: usize,
}

impl Shape {
    fn stage_outputs(&self, stage: usize) -> usize {
        (self.stem_width << stage) * if self.bottleneck { 4 } else { 1 }
    }

    pub fn width(&self) -> usize {
        self.stage_outputs(self.blocks.len().saturating_sub(1))
    }
}

struct Block {
    inner: Vec<Layer>,
    last: Layer,
    shortcut: Option<Layer>,
}

pub struct ResNet {
    stem: Layer,
    blocks: Vec<Block>,
}

fn square(side: usize, stride: usize) -> Window {
    Window::plane([side; 2], stride).centred()
}

impl ResNet {
    pub fn new(shape: &Shape, weights: &mut Weights) -> Result<Self> {
        let stem = Layer::normalised(weights, ["conv1", "bn1"], [3, shape.stem_width], square(7, 2), EPSILON)?;
        let (mut blocks, mut inputs) = (Vec::new(), shape.stem_width);
        for (stage, block) in
            shape.blocks.iter().enumerate().flat_map(|(stage, &count)| (0..count).map(move |block| (stage, block)))
        {
            let (middle, outputs) = (shape.stem_width << stage, shape.stage_outputs(stage));
            let stride = if stage > 0 && block == 0 { 2 } else { 1 };
            let mut layer = |names: [&str; 2], widths: [usize; 2], window: Window| {
                let [convolution, norm] = names.map(|name| format!("layer{}.{block}.{name}", stage + 1));
                Layer::normalised(weights, [&convolution, &norm], widths, window, EPSILON)
            };
            let (inner, last) = if shape.bottleneck {
                let first = layer(["conv1", "bn1"], [inputs, middle], Window::POINT)?;
                let second = layer(["conv2", "bn2"], [middle; 2], square(3, stride))?;
                (vec![first, second], layer(["conv3", "bn3"], [middle, outputs], Window::POINT)?)
            } else {
                let first = layer(["conv1", "bn1"], [inputs, middle], square(3, stride))?;
                (vec![first], layer(["conv2", "bn2"], [middle; 2], square(3, 1))?)
            };
            let shortcut = (inputs != outputs)
                .then(|| layer(["downsample.0", "downsample.1"], [inputs, outputs], square(1, stride)));
            blocks.push(Block { inner, last, shortcut: shortcut.transpose()? });
            inputs = outputs;
        }
        Ok(Self { stem, blocks })
    }
}

impl Module for ResNet {
    fn forward(&self, images: &Tensor) -> Result<Tensor> {
        let pooled = pool(&self.stem.rectified(images)?, square(3, 2), Pooling::Max)?;
        self.blocks.iter().try_fold(pooled, |input, Block { inner, last, shortcut }| {
            let residual = shortcut.as_ref().map_or(Ok(input.clone()), |layer| layer.linear(&input))?;
            last.forward(&inner.iter().try_fold(input, |input, layer| layer.rectified(&input))?, Some(&residual), true)
        })
    }
}
