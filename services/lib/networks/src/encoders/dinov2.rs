//! The vision transformer of DINOv2 (Oquab et al. 2023), by the names of Hugging Face's `Dinov2Model`.

use candle_core::{D, Module, Result, Tensor};
use serde::{Deserialize, Serialize};

use crate::geometry::Window;
use crate::layer::Layer;
use crate::operations::{affine, gelu, layer_norm, softmax};
use crate::weights::{Role, Weights};

/// By the names in its configuration.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub hidden_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub mlp_ratio: f64,
    pub use_swiglu_ffn: bool,
    pub patch_size: usize,
    /// That the position embeddings were learnt for.
    pub image_size: usize,
    pub layer_norm_eps: f32,
}

struct Block {
    norms: [[Tensor; 2]; 2],
    /// The query, key, value and output.
    attention: [Layer; 4],
    mlp: [Layer; 2],
    scales: [Tensor; 2],
}

pub struct Dinov2 {
    shape: Shape,
    patches: Layer,
    class_token: Tensor,
    positions: Tensor,
    /// Takes the stored patches' position embeddings to those of this input.
    resampling: Tensor,
    blocks: Vec<Block>,
    norm: [Tensor; 2],
}

/// PyTorch's bicubic interpolation along one axis, as a matrix of `to` by `from`.
fn bicubic(from: usize, to: usize) -> Vec<f32> {
    const A: f64 = -0.75;
    let mut matrix = vec![0.0; to * from];
    for (place, row) in matrix.chunks_mut(from).enumerate() {
        let centre = (place as f64 + 0.5) * from as f64 / to as f64 - 0.5;
        for source in (-1..=2).map(|step| centre.floor() + f64::from(step)) {
            let gap = (centre - source).abs();
            let weight = if gap <= 1.0 {
                ((A + 2.0) * gap - A - 3.0) * gap * gap + 1.0
            } else {
                A * (((gap - 5.0) * gap + 8.0) * gap - 4.0)
            };
            row[(source as usize).min(from - 1)] += weight as f32;
        }
    }
    matrix
}

fn vector(weights: &mut Weights, name: String, dims: &[usize], start: f32) -> Result<Tensor> {
    let tensor = weights.take(name, dims, Role::Learnt(start))?;
    weights.placed(&tensor)
}

fn norm(weights: &mut Weights, name: &str, width: usize) -> Result<[Tensor; 2]> {
    Ok([
        vector(weights, format!("{name}.weight"), &[width], 1.0)?,
        vector(weights, format!("{name}.bias"), &[width], 0.0)?,
    ])
}

impl Block {
    fn new(shape: &Shape, weights: &mut Weights, name: &str) -> Result<Self> {
        let (width, wide) = (shape.hidden_size, (shape.hidden_size as f64 * shape.mlp_ratio) as usize);
        let mut dense =
            |part: &str, widths: [usize; 2]| Layer::biased(weights, &format!("{name}.{part}"), widths, None);
        let [query, key, value, output] = ["attention.query", "attention.key", "attention.value", "output.dense"]
            .map(|part| dense(&format!("attention.{part}"), [width; 2]));
        let mlp = match (shape.use_swiglu_ffn, (wide * 2 / 3).next_multiple_of(8)) {
            (true, gated) => [dense("mlp.weights_in", [width, 2 * gated])?, dense("mlp.weights_out", [gated, width])?],
            (false, _) => [dense("mlp.fc1", [width, wide])?, dense("mlp.fc2", [wide, width])?],
        };
        let [first, second] = [1, 2].map(|number| {
            weights
                .take(format!("{name}.layer_scale{number}.lambda1"), &[width], Role::Learnt(0.5))?
                .to_device(&weights.device)
        });
        let norms = [norm(weights, &format!("{name}.norm1"), width)?, norm(weights, &format!("{name}.norm2"), width)?];
        Ok(Self { norms, attention: [query?, key?, value?, output?], mlp, scales: [first?, second?] })
    }

    fn attend(&self, tokens: &Tensor, heads: usize) -> Result<Tensor> {
        let ((batch, count, width), [query, key, value, output]) = (tokens.dims3()?, &self.attention);
        let by_head =
            |layer: &Layer| layer.linear(tokens)?.reshape((batch, count, heads, ()))?.transpose(1, 2)?.contiguous();
        let scores = (by_head(query)? / ((width / heads) as f64).sqrt())?.matmul(&by_head(key)?.t()?)?;
        output.linear(&softmax(&scores)?.matmul(&by_head(value)?)?.transpose(1, 2)?.reshape(tokens.shape())?)
    }

    fn forward(&self, tokens: &Tensor, shape: &Shape) -> Result<Tensor> {
        let added = |half: usize, change: Tensor, tokens: &Tensor| {
            let scale = &self.scales[half];
            affine(&change, &Tensor::stack(&[scale, &scale.zeros_like()?], 0)?.unsqueeze(1)?, Some(tokens), false)
        };
        let normed = |half: usize, tokens: &Tensor| layer_norm(tokens, &self.norms[half], shape.layer_norm_eps);
        let tokens = added(0, self.attend(&normed(0, tokens)?, shape.num_attention_heads)?, tokens)?;
        let wide = self.mlp[0].linear(&normed(1, &tokens)?)?;
        let active = match shape.use_swiglu_ffn {
            true => wide.chunk(2, D::Minus1).and_then(|halves| halves[0].silu()? * &halves[1])?,
            false => gelu(&wide)?,
        };
        added(1, self.mlp[1].linear(&active)?, &tokens)
    }
}

impl Dinov2 {
    pub fn new(shape: &Shape, side: usize, weights: &mut Weights) -> Result<Self> {
        let (width, patch) = (shape.hidden_size, shape.patch_size);
        let (from, to) = (shape.image_size / patch, side / patch);
        let window = Some(Window::plane([patch; 2], patch));
        let patches = Layer::biased(weights, "embeddings.patch_embeddings.projection", [3, width], window)?;
        let positions = vector(weights, "embeddings.position_embeddings".into(), &[1, 1 + from * from, width], 0.0)?;
        let resampling =
            Tensor::from_vec(bicubic(from, to), (to, from), &weights.device)?.to_dtype(positions.dtype())?;
        let class_token = vector(weights, "embeddings.cls_token".into(), &[1, 1, width], 0.0)?;
        let blocks =
            (0..shape.num_hidden_layers).map(|place| Block::new(shape, weights, &format!("encoder.layer.{place}")));
        let blocks = blocks.collect::<Result<_>>()?;
        Ok(Self {
            shape: shape.clone(),
            patches,
            class_token,
            positions,
            resampling,
            blocks,
            norm: norm(weights, "layernorm", width)?,
        })
    }

    /// The class token and the patches' position embeddings, which are the same for every image.
    fn constants(&self) -> Result<[Tensor; 2]> {
        let ((to, from), width) = (self.resampling.dims2()?, self.shape.hidden_size);
        let rows = self.resampling.matmul(&self.positions.narrow(1, 1, from * from)?.reshape((from, from * width))?)?;
        let columns = rows.reshape((to, from, width))?.transpose(0, 1)?.reshape((from, to * width))?;
        let places = self.resampling.matmul(&columns)?.reshape((to, to, width))?.transpose(0, 1)?;
        Ok([(&self.class_token + self.positions.narrow(1, 0, 1)?)?, places.contiguous()?])
    }
}

impl Module for Dinov2 {
    /// Each patch's token follows a copy of the class token, so their mean is the usual embedding of both.
    fn forward(&self, images: &Tensor) -> Result<Tensor> {
        let (patches, [class, places]) = (self.patches.linear(images)?, self.constants()?);
        let (batch, down, across, width) = patches.dims4()?;
        let class = class.broadcast_as((batch, 1, width))?.contiguous()?;
        let tokens = Tensor::cat(&[class, patches.broadcast_add(&places)?.flatten(1, 2)?], 1)?;
        let tokens = self.blocks.iter().try_fold(tokens, |tokens, block| block.forward(&tokens, &self.shape))?;
        let tokens = layer_norm(&tokens, &self.norm, self.shape.layer_norm_eps)?;
        let class = tokens.narrow(1, 0, 1)?.broadcast_as((batch, down * across, width))?.contiguous()?;
        Tensor::cat(&[class, tokens.narrow(1, 1, down * across)?.contiguous()?], 2)?.reshape((batch, down, across, ()))
    }
}
