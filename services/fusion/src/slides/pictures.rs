//! A slide's heat map, and class activation maps of tiles.

use std::collections::BTreeMap;
use std::io::Cursor;

use image::{ImageFormat, Rgb, RgbImage};
use immunofuse_domain::{BlockRow, Error, Result};
use immunofuse_stats::order;

use super::Classifier;
use super::embedding::{CutSlide, corner, image_for};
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
fn tinted(Rgb([r, g, b]): Rgb<u8>, probability: Option<f64>) -> Rgb<u8> {
    let shade = 0.45 + 0.55 * (0.299 * f64::from(r) + 0.587 * f64::from(g) + 0.114 * f64::from(b)) / 255.0;
    Rgb(probability.map_or([255.0; 3], colour).map(|full| (full * shade) as u8))
}

/// With the scale beneath it, marked at each quarter.
fn png([width, height]: [u32; 2], pixel: impl Fn(u32, u32) -> Rgb<u8>) -> Result<Vec<u8>> {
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

/// The slide's thumbnail, with each tile in the colour of its probability.
pub fn heat_map(slide: &CutSlide, rows: &[BlockRow], probabilities: &[f64]) -> Result<Vec<u8>> {
    let ([side, _, left, top, scale], bytes) =
        (slide.measures(), slide.grid.attachments.first().map(|it| &it.bytes[..]));
    let thumbnail = image::load_from_memory(bytes.unwrap_or_default()).map_err(Error::internal)?.into_rgb8();
    let cell = |[x, y]: [u32; 2]| [f64::from(x) - left, f64::from(y) - top].map(|at| (at / side).round() as u32);
    let cells = BTreeMap::from_iter(rows.iter().map(corner).map(cell).zip(probabilities.iter().copied()));
    png(thumbnail.dimensions().into(), |x, y| {
        let under = [x, y].map(|at| ((f64::from(at) + 0.5) * scale / side) as u32);
        tinted(*thumbnail.get_pixel(x, y), cells.get(&under).copied())
    })
}

/// A tile as the encoder saw it, and beside it the probability of a class that each place alone would give.
pub fn activation_map(classifier: &Classifier, image: &[u8], class: usize) -> Result<Vec<u8>> {
    let (encoder, side) = (classifier.encoder.get()?, classifier.encoder.card.side as u32);
    let places = Vec::from_iter(
        encoder.features(image)?.chunks(encoder.card.width()).map(|it| classifier.head.probabilities(it)[class]),
    );
    let across = places.len().isqrt();
    // The two nearest places along an axis, and each one's share.
    let between = |pixel: u32| {
        let at = ((f64::from(pixel) + 0.5) / f64::from(side) * across as f64 - 0.5).max(0.0);
        [(at as usize, 1.0 - at.fract()), ((at as usize + 1).min(across - 1), at.fract())]
    };
    png([2 * side, side], |x, y| {
        let pixel = Rgb(image.as_chunks().0[(y * side + x % side) as usize]);
        let corners = between(y).into_iter().flat_map(|row| between(x % side).map(|column| (row, column)));
        let probability =
            || corners.map(|((row, down), (column, along))| down * along * places[row * across + column]).sum();
        if x < side { pixel } else { tinted(pixel, Some(probability())) }
    })
}

/// The names under which a slide's heat map is kept, and the maps of its tiles with the lowest and highest risk.
pub fn of_slide(
    slide: &CutSlide,
    response: &Classifier,
    rows: &[BlockRow],
    risks: &[f64],
) -> Result<BTreeMap<String, String>> {
    let (mut pictures, order) = (vec![("heat_map", heat_map(slide, rows, risks)?)], order(risks));
    for (kind, place) in [("lowest_tile", order[0]), ("highest_tile", order[order.len() - 1])] {
        let recipe = slide.recipe().with("region", slide.squares([&rows[place]].into_iter()));
        slide.access.stream(&recipe, &slide.files[..1], &mut |tile| {
            activation_map(response, &image_for(response.encoder.get()?, tile)?, 1)
                .map(|png| pictures.push((kind, png)))
        })?;
    }
    let keep = |(kind, png): (&str, Vec<u8>)| {
        let name = format!("{}.png", &sha256(&png)[..32]);
        slide.access.keep_picture(slide.files, &name, png).map(|()| (kind.to_owned(), name))
    };
    pictures.into_iter().map(keep).collect()
}
