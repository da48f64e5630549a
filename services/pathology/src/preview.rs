//! Pictures of a slide, made from its own levels. Its label and macro image are never read, so they cannot show.

use std::io::Cursor;

use image::{ImageFormat, RgbImage};
use immunofuse_domain::{Attachment, Error, Result};

use crate::glass::Glass;
use crate::picture::{Picture, Rgb, Window};
use crate::slide::Slide;
use crate::view::View;

const SIDE_PIXELS: usize = 1_024;
/// In the level's pixels, for each piece of the thumbnail.
const PIECE_PIXELS: f64 = 1_024.0;
/// A level larger than this has its glass painted white without being decoded.
const DECODED_WHOLE: f64 = 1e8;
const OUTLINE: Rgb = [0, 150, 70];
const NOT_ANALYSED: Rgb = [200, 205, 212];
const FULL_DAB: Rgb = [90, 40, 0];

/// What was analysed under each pixel of the thumbnail.
pub struct Overlay {
    size: [usize; 2],
    scale: f64,
    /// Pixels seen, pixels analysed, and the sum of their values.
    sums: Vec<[u64; 3]>,
}

fn png(name: &str, [width, height]: [usize; 2], pixel: impl Fn(usize) -> Rgb) -> Result<Attachment> {
    let (picture, mut bytes) = (
        RgbImage::from_fn(width as u32, height as u32, |x, y| pixel(y as usize * width + x as usize).into()),
        Vec::new(),
    );
    picture.write_to(&mut Cursor::new(&mut bytes), ImageFormat::Png).map_err(Error::internal)?;
    Ok(Attachment { name: format!("{name}.png"), bytes })
}

fn thumbnail(slide: &Slide) -> Result<Picture> {
    let mut view = View::fitting(slide, SIDE_PIXELS);
    let (size, ratio, mut thumbnail) = (view.size, view.level_pixels_per_pixel(), Picture::glass(view.size));
    let mut glass = Glass::of(&view);
    for band in view.bands((PIECE_PIXELS / ratio).ceil() as usize, size) {
        let is_large = (size[0] * size[1]) as f64 * ratio * ratio > DECODED_WHOLE;
        let pieces: Vec<(Window, ())> = if is_large { glass.drop_from(&view, band, 0)? } else { band }
            .into_iter()
            .map(|window| (window, ()))
            .collect();
        for (piece, (window, ())) in view.map(&pieces, |_, (), piece| piece)?.iter().zip(&pieces) {
            thumbnail.paste(&size.map(|side| 0..side), piece, window);
        }
    }
    Ok(thumbnail)
}

/// Full-resolution pixels to one of the thumbnail's.
pub fn scale(slide: &Slide) -> f64 {
    View::fitting(slide, SIDE_PIXELS).scale
}

pub fn plain(slide: &Slide) -> Result<Attachment> {
    thumbnail(slide).and_then(|thumbnail| png("thumbnail", thumbnail.size(), |place| thumbnail.pixels()[place]))
}

impl Overlay {
    pub fn new(slide: &Slide) -> Self {
        let view = View::fitting(slide, SIDE_PIXELS);
        Self { size: view.size, scale: view.scale, sums: vec![[0; 3]; view.size[0] * view.size[1]] }
    }

    /// `value` is asked for points of a window, counted from its corner, of a view with this scale. `None` was not analysed.
    pub fn add(&mut self, scale: f64, window: &Window, value: impl Fn(usize, usize) -> Option<u8>) {
        let ratio = self.scale / scale;
        // Some points of each of the thumbnail's pixels, whether it is larger or smaller than the view's.
        let points = |axis: usize| {
            let (span, each) = (&window[axis], ratio.clamp(1.0, 8.0) as usize);
            let candidates = (span.start as f64 / ratio) as usize * each
                ..(self.size[axis].min((span.end as f64 / ratio) as usize + 1)) * each;
            let points = candidates.map(|point| (point / each, ((point as f64 + 0.5) / each as f64 * ratio) as usize));
            points.filter(|(_, at)| span.contains(at)).map(|(pixel, at)| (pixel, at - span.start)).collect::<Vec<_>>()
        };
        let (columns, rows) = (points(0), points(1));
        for ((row, y), (column, x)) in rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column))) {
            let [seen, analysed, sum] = &mut self.sums[row * self.size[0] + column];
            let value = value(*x, *y);
            (*seen, *analysed, *sum) =
                (*seen + 1, *analysed + u64::from(value.is_some()), *sum + u64::from(value.unwrap_or(0)));
        }
    }

    /// The thumbnail; the same with the analysed region outlined and the rest faded; and if asked, the map of DAB.
    pub fn pictures(&self, slide: &Slide, with_dab: bool) -> Result<Vec<Attachment>> {
        let (thumbnail, width) = (thumbnail(slide)?, self.size[0]);
        let is_analysed = |place: usize| self.sums.get(place).is_some_and(|[seen, analysed, _]| 2 * analysed > *seen);
        let blend = |from: Rgb, to: Rgb, share: f64| {
            [0, 1, 2].map(|c| (f64::from(from[c]) * (1.0 - share) + f64::from(to[c]) * share) as u8)
        };
        let region = |place: usize| {
            let (left, right) = (place - (place % width).min(1), place + usize::from(place % width + 1 < width));
            match thumbnail.pixels()[place] {
                pixel if is_analysed(place) => pixel,
                _ if [left, right, place.wrapping_sub(width), place + width].into_iter().any(is_analysed) => OUTLINE,
                pixel => blend(pixel, NOT_ANALYSED, 0.6),
            }
        };
        let dab = |place: usize| match self.sums[place] {
            [_, analysed, sum] if is_analysed(place) => {
                blend([255; 3], FULL_DAB, (sum as f64 / analysed as f64 / 255.0).sqrt())
            }
            _ => NOT_ANALYSED,
        };
        let pictures =
            [png("thumbnail", self.size, |place| thumbnail.pixels()[place]), png("region", self.size, region)];
        pictures.into_iter().chain(with_dab.then(|| png("dab", self.size, dab))).collect()
    }
}
