//! A slide's heat map, and class activation maps of tiles.

use std::collections::BTreeMap;

use image::Rgb;
use immunofuse_domain::{BlockRow, Error, Result};
use immunofuse_stats::order;

use super::Classifier;
use super::embedding::{CutSlide, corner, image_for};
use crate::pictures::{self, png, tinted};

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
    let between = |pixel: u32| pictures::between((f64::from(pixel) + 0.5) / f64::from(side), across);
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
    let keep = |(kind, png): (&str, Vec<u8>)| Ok((kind.to_owned(), pictures::keep(slide.access, slide.files, png)?));
    pictures.into_iter().map(keep).collect()
}
