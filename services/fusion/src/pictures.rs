//! Probabilities as colours over an image.

use std::io::Cursor;

use image::{ImageFormat, Rgb, RgbImage};
use immunofuse_domain::{CaseFile, Error, Result};

use crate::ImageAccess;
use crate::bundle::sha256;

/// From a probability of 0 to 1: ColorBrewer's RdYlBu, which reads the same to the colour-blind.
const SCALE: [[f64; 3]; 5] =
    [[44.0, 123.0, 182.0], [171.0, 217.0, 233.0], [255.0, 255.0, 191.0], [253.0, 174.0, 97.0], [215.0, 25.0, 28.0]];
const LEGEND_PIXELS: u32 = 16;

fn colour(probability: f64) -> [f64; 3] {
    let along = probability.clamp(0.0, 1.0) * (SCALE.len() - 1) as f64;
    let below = (along as usize).min(SCALE.len() - 2);
    [0, 1, 2].map(|at| SCALE[below][at] + (along - below as f64) * (SCALE[below + 1][at] - SCALE[below][at]))
}

/// Tissue is drawn in pale grey, so that eosin is never taken for a high probability.
pub fn tinted(Rgb([r, g, b]): Rgb<u8>, probability: Option<f64>) -> Rgb<u8> {
    let shade = 0.45 + 0.55 * (0.299 * f64::from(r) + 0.587 * f64::from(g) + 0.114 * f64::from(b)) / 255.0;
    Rgb(probability.map_or([255.0; 3], colour).map(|full| (full * shade) as u8))
}

/// With the scale beneath it, marked at each quarter.
pub fn png([width, height]: [u32; 2], pixel: impl Fn(u32, u32) -> Rgb<u8>) -> Result<Vec<u8>> {
    let legend = |x: u32| match (1..4).any(|quarter| x == quarter * width / 4) {
        true => Rgb([0; 3]),
        false => Rgb(colour(f64::from(x) / f64::from(width)).map(|full| full as u8)),
    };
    let picture = RgbImage::from_fn(width, height + LEGEND_PIXELS, |x, y| match y.checked_sub(height) {
        None => pixel(x, y),
        Some(..4) => Rgb([255; 3]),
        Some(_) => legend(x),
    });
    let mut bytes = Vec::new();
    picture.write_to(&mut Cursor::new(&mut bytes), ImageFormat::Png).map(|()| bytes).map_err(Error::internal)
}

/// The two nearest of some places along an axis, with each one's share, for a point that is given as a share of the axis.
pub fn between(point: f64, places: usize) -> [(usize, f64); 2] {
    let at = (point * places as f64 - 0.5).max(0.0);
    [(at as usize, 1.0 - at.fract()), ((at as usize + 1).min(places - 1), at.fract())]
}

/// Gives its name.
pub fn keep(access: &dyn ImageAccess, files: &[CaseFile], png: Vec<u8>) -> Result<String> {
    let name = format!("{}.png", &sha256(&png)[..32]);
    access.keep_picture(files, &name, png).map(|()| name)
}
