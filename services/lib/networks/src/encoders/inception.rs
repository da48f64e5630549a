//! Inception-v3 (Szegedy et al. 2016), by torchvision's names.

use candle_core::{D, Result, Tensor};

use crate::geometry::Window;
use crate::layer::Layer;
use crate::operations::{Pooling, pool};
use crate::weights::Weights;

pub const WIDTH: usize = 2_048;
const EPSILON: f64 = 1e-3;

/// A part of the network, with a convolution as `C`.
enum Part<C> {
    Convolution(C),
    Pool(Window, Pooling),
    Chain(Vec<Self>),
    /// Side by side, from one input.
    Branches(Vec<Self>),
}

/// A convolution's name, outputs and window.
type Plan = Part<(String, usize, Window)>;

pub struct Inception(Part<Layer>);

fn chain<const N: usize>(parts: [Plan; N]) -> Plan {
    Part::Chain(parts.into())
}

fn branches<const N: usize>(parts: [Plan; N]) -> Plan {
    Part::Branches(parts.into())
}

fn shrink() -> Plan {
    Part::Pool(Window::plane([3, 3], 2), Pooling::Max)
}

/// Names the convolutions of one mixed block.
struct Block(&'static str);

impl Block {
    fn with(&self, branch: &str, outputs: usize, window: Window) -> Plan {
        Part::Convolution((format!("Mixed_{}.branch{branch}", self.0), outputs, window))
    }

    fn same(&self, branch: &str, outputs: usize, kernel: [usize; 2]) -> Plan {
        self.with(branch, outputs, Window::plane(kernel, 1).centred())
    }

    fn point(&self, branch: &str, outputs: usize) -> Plan {
        self.with(branch, outputs, Window::POINT)
    }

    fn halving(&self, branch: &str, outputs: usize) -> Plan {
        self.with(branch, outputs, Window::plane([3, 3], 2))
    }

    fn pooled(&self, outputs: usize) -> Plan {
        chain([Part::Pool(Window::plane([3, 3], 1).centred(), Pooling::Mean), self.point("_pool", outputs)])
    }

    fn at_35(&self, pooled: usize) -> Plan {
        branches([
            self.point("1x1", 64),
            chain([self.point("5x5_1", 48), self.same("5x5_2", 64, [5, 5])]),
            chain([self.point("3x3dbl_1", 64), self.same("3x3dbl_2", 96, [3, 3]), self.same("3x3dbl_3", 96, [3, 3])]),
            self.pooled(pooled),
        ])
    }

    fn down_to_17(&self) -> Plan {
        let double = [self.point("3x3dbl_1", 64), self.same("3x3dbl_2", 96, [3, 3]), self.halving("3x3dbl_3", 96)];
        branches([self.halving("3x3", 384), chain(double), shrink()])
    }

    fn at_17(&self, inner: usize) -> Plan {
        branches([
            self.point("1x1", 192),
            chain([self.point("7x7_1", inner), self.same("7x7_2", inner, [1, 7]), self.same("7x7_3", 192, [7, 1])]),
            chain([
                self.point("7x7dbl_1", inner),
                self.same("7x7dbl_2", inner, [7, 1]),
                self.same("7x7dbl_3", inner, [1, 7]),
                self.same("7x7dbl_4", inner, [7, 1]),
                self.same("7x7dbl_5", 192, [1, 7]),
            ]),
            self.pooled(192),
        ])
    }

    fn down_to_8(&self) -> Plan {
        let (across, down) = (self.same("7x7x3_2", 192, [1, 7]), self.same("7x7x3_3", 192, [7, 1]));
        branches([
            chain([self.point("3x3_1", 192), self.halving("3x3_2", 320)]),
            chain([self.point("7x7x3_1", 192), across, down, self.halving("7x7x3_4", 192)]),
            shrink(),
        ])
    }

    fn at_8(&self) -> Plan {
        let split = |name: &str| {
            branches([self.same(&format!("{name}a"), 384, [1, 3]), self.same(&format!("{name}b"), 384, [3, 1])])
        };
        branches([
            self.point("1x1", 320),
            chain([self.point("3x3_1", 384), split("3x3_2")]),
            chain([self.point("3x3dbl_1", 448), self.same("3x3dbl_2", 384, [3, 3]), split("3x3dbl_3")]),
            self.pooled(192),
        ])
    }
}

fn plan() -> Plan {
    let stem =
        |name: &str, outputs: usize, window: Window| Part::Convolution((format!("Conv2d_{name}"), outputs, window));
    chain([
        stem("1a_3x3", 32, Window::plane([3, 3], 2)),
        stem("2a_3x3", 32, Window::plane([3, 3], 1)),
        stem("2b_3x3", 64, Window::plane([3, 3], 1).centred()),
        shrink(),
        stem("3b_1x1", 80, Window::POINT),
        stem("4a_3x3", 192, Window::plane([3, 3], 1)),
        shrink(),
        Block("5b").at_35(32),
        Block("5c").at_35(64),
        Block("5d").at_35(64),
        Block("6a").down_to_17(),
        Block("6b").at_17(128),
        Block("6c").at_17(160),
        Block("6d").at_17(160),
        Block("6e").at_17(192),
        Block("7a").down_to_8(),
        Block("7b").at_8(),
        Block("7c").at_8(),
    ])
}

/// It turns `width` from the part's inputs to its outputs.
fn build(plan: Plan, width: &mut usize, weights: &mut Weights) -> Result<Part<Layer>> {
    Ok(match plan {
        Part::Convolution((name, outputs, window)) => {
            let (names, inputs) =
                ([&*format!("{name}.conv"), &*format!("{name}.bn")], std::mem::replace(width, outputs));
            Part::Convolution(Layer::normalised(weights, names, [inputs, outputs], window, EPSILON)?)
        }
        Part::Pool(window, pooling) => Part::Pool(window, pooling),
        Part::Chain(parts) => {
            Part::Chain(parts.into_iter().map(|part| build(part, width, weights)).collect::<Result<_>>()?)
        }
        Part::Branches(parts) => {
            let mut widths = vec![*width; parts.len()];
            let built = parts.into_iter().zip(&mut widths).map(|(part, width)| build(part, width, weights));
            let built = built.collect::<Result<_>>()?;
            *width = widths.iter().sum();
            Part::Branches(built)
        }
    })
}

impl Part<Layer> {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        match self {
            Self::Convolution(layer) => layer.rectified(input),
            Self::Pool(window, pooling) => pool(input, *window, *pooling),
            Self::Chain(parts) => parts.iter().try_fold(input.clone(), |input, part| part.forward(&input)),
            Self::Branches(parts) => {
                Tensor::cat(&parts.iter().map(|part| part.forward(input)).collect::<Result<Vec<_>>>()?, D::Minus1)
            }
        }
    }
}

impl Inception {
    pub fn new(weights: &mut Weights) -> Result<Self> {
        build(plan(), &mut 3, weights).map(Self)
    }
}

impl candle_core::Module for Inception {
    fn forward(&self, images: &Tensor) -> Result<Tensor> {
        self.0.forward(images)
    }
}
