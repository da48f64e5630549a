//! The architectures of Saad 2023, as its published code has them. A volume's channels are its windows.

use candle_core::{D, Result, Tensor};
use immunofuse_networks::Window;
use immunofuse_networks::operations::{Pooling, concatenate, pool, spatial_mean};

use super::loss::HEADS;
use super::pass::Pass;
use super::settings::Settings;

/// How many times a dense layer's growth its bottleneck is.
const BOTTLENECK: usize = 4;
const DILATIONS: [usize; 2] = [1, 2];
/// The names of the weights that give a U-Net's features start so.
pub const FIRST_BLOCK: &str = "down0";

fn same(stride: usize) -> Window {
    Window::cube(3, stride).centred()
}

/// Subnetwork 1 (Huang et al. 2017): each head's value at each place of the last layer. A head is linear, so their
/// mean is the volume's, and each is that place's part in it.
pub fn densenet_maps(pass: &mut Pass, settings: &Settings, volumes: &Tensor) -> Result<Tensor> {
    let stem = pass.convolve("stem", volumes, settings.stem, Window::cube(7, 2).centred())?;
    let mut features = pool(&pass.batch_norm("stem.norm", &stem, true)?, same(2), Pooling::Max)?;
    for (block, &layers) in settings.blocks.iter().enumerate() {
        if block > 0 {
            let active = pass.batch_norm(&format!("transition{block}.norm"), &features, true)?;
            // Pooling and this convolution commute, and in this order the second has an eighth of the work.
            let pooled = pool(&active, Window::cube(2, 2), Pooling::Mean)?;
            features = pass.convolve(&format!("transition{block}"), &pooled, pooled.dim(4)? / 2, Window::POINT)?;
        }
        for layer in 0..layers {
            let (name, mut new) = (format!("block{block}.{layer}"), features.clone());
            for (step, (outputs, window)) in [(BOTTLENECK, Window::POINT), (1, same(1))].into_iter().enumerate() {
                let active = pass.batch_norm(&format!("{name}.norm{step}"), &new, true)?;
                new = pass.convolve(&format!("{name}.conv{step}"), &active, outputs * settings.growth, window)?;
            }
            features = concatenate(&features, &pass.dropout(&new, settings.dropout)?)?;
        }
    }
    let active = pass.batch_norm("norm", &features, true)?;
    pass.biased("heads", &active, HEADS, Window::POINT, false)
}

fn unet_block(pass: &mut Pass, name: &str, input: &Tensor, width: usize) -> Result<Tensor> {
    (0..2).try_fold(input.clone(), |input, step| {
        let sums = pass.convolve(&format!("{name}.conv{step}"), &input, width, same(1))?;
        pass.batch_norm(&format!("{name}.norm{step}"), &sums, true)
    })
}

/// Subnetwork 2's first stage (Ronneberger et al. 2015): the mean squared error of each reconstruction of one window.
pub fn unet_errors(pass: &mut Pass, settings: &Settings, window: &Tensor) -> Result<Tensor> {
    let (mut features, mut skipped) = (window.clone(), Vec::new());
    for (level, &width) in settings.levels.iter().enumerate() {
        if level > 0 {
            skipped.push(features.clone());
            features = pool(&features, Window::cube(2, 2), Pooling::Max)?;
        }
        features = unet_block(pass, &format!("down{level}"), &features, width)?;
    }
    for (level, skipped) in skipped.iter().enumerate().rev() {
        let (name, width) = (format!("up{level}"), settings.levels[level]);
        let enlarged = pass.enlarge(&name, &features, width, Window::cube(2, 2))?;
        let joined = concatenate(&pass.batch_norm(&format!("{name}.norm"), &enlarged, true)?, skipped)?;
        features = unet_block(pass, &name, &joined, width)?;
    }
    (pass.biased("last", &features, 1, Window::POINT, false)? - window)?.sqr()?.flatten_from(1)?.mean_keepdim(1)
}

pub fn unet_features(pass: &mut Pass, settings: &Settings, window: &Tensor) -> Result<Tensor> {
    spatial_mean(&unet_block(pass, FIRST_BLOCK, window, settings.levels.first().copied().unwrap_or_default())?)
}

/// Subnetwork 2's second stage: the risks of each outcome, from every window's features.
pub fn cox_network(pass: &mut Pass, settings: &Settings, features: &Tensor) -> Result<Tensor> {
    let last = settings.hidden.iter().enumerate().try_fold(features.clone(), |input, (layer, &width)| {
        let active = pass.biased(&format!("hidden{layer}"), &input, width, Window::POINT, true)?;
        let normalised = pass.batch_norm(&format!("hidden{layer}.norm"), &active, false)?;
        pass.dropout(&normalised, settings.dropout)
    })?;
    pass.biased("heads", &last, 2, Window::POINT, false)
}

fn activated(pass: &mut Pass, name: &str, sums: &Tensor) -> Result<Tensor> {
    pass.prelu(name, &pass.instance_norm(sums)?)
}

/// A convolution through each window, plus the input, which is convolved too if the size changes.
fn residual_unit(pass: &mut Pass, name: &str, input: &Tensor, width: usize, windows: &[Window]) -> Result<Tensor> {
    let change = windows.iter().enumerate().try_fold(input.clone(), |input, (step, &window)| {
        let name = format!("{name}.conv{step}");
        let sums = pass.convolve(&name, &input, width, window)?;
        activated(pass, &name, &sums)
    })?;
    match change.shape() == input.shape() {
        true => change + input,
        false => change + pass.biased(&format!("{name}.shortcut"), input, width, windows[0], false)?,
    }
}

/// Subnetwork 3's encoder.
pub fn bottleneck(pass: &mut Pass, settings: &Settings, volumes: &Tensor) -> Result<Tensor> {
    let encoded = settings.stages.iter().enumerate().try_fold(volumes.clone(), |input, (stage, &width)| {
        residual_unit(pass, &format!("encode{stage}"), &input, width, &[same(2), same(1)])
    })?;
    DILATIONS.into_iter().try_fold(encoded, |input, dilation| {
        let window = Window { dilation: [dilation; 3], ..same(1) }.centred();
        residual_unit(pass, &format!("dilated{dilation}"), &input, input.dim(D::Minus1)?, &[window; 2])
    })
}

pub fn decoded(pass: &mut Pass, settings: &Settings, bottleneck: &Tensor, windows: usize) -> Result<Tensor> {
    (0..settings.stages.len()).rev().try_fold(bottleneck.clone(), |input, stage| {
        let (name, width) = (format!("decode{stage}"), stage.checked_sub(1).map_or(windows, |it| settings.stages[it]));
        let sums = pass.enlarge(&name, &input, width, same(2))?;
        let enlarged = activated(pass, &name, &sums)?;
        match stage {
            0 => pass.biased("last", &enlarged, width, same(1), false)? + enlarged,
            _ => residual_unit(pass, &name, &enlarged, width, &[same(1)]),
        }
    })
}

pub fn bottleneck_heads(pass: &mut Pass, settings: &Settings, bottleneck: &Tensor) -> Result<Tensor> {
    let last = settings.neck.iter().enumerate().try_fold(bottleneck.clone(), |input, (layer, &width)| {
        let name = format!("neck{layer}");
        let sums = pass.convolve(&name, &input, width, Window::cube(input.dim(1)?.min(2), 2))?;
        let normalised = pass.batch_norm(&format!("{name}.norm"), &sums, false)?;
        let active = pass.prelu(&name, &normalised)?;
        pass.dropout(&active, settings.neck_dropout)
    })?;
    pass.biased("heads", &spatial_mean(&last)?, HEADS, Window::POINT, false)
}
