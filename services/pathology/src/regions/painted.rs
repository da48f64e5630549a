use std::path::Path;

use image::DynamicImage;
use immunofuse_domain::{Result, refuse};

use crate::picture;
use crate::slide::Slide;

pub const FORMATS: &str = "a mask image, HALO or ImageScope XML, or GeoJSON";

/// The share of in-between pixels that smoothed edges or JPEG noise can explain.
const MAX_GREY_SHARE: f64 = 0.05;

/// A tumour mask at the slide's size or any smaller one with the same proportions.
pub struct Painted {
    pub size: [usize; 2],
    /// 0 outside.
    pixels: Vec<u8>,
}

/// Each pixel's brightest channel, so that a region painted red or blue counts as much as a white one.
fn brightness(image: DynamicImage) -> Vec<u8> {
    match image {
        DynamicImage::ImageLuma8(grey) => grey.into_raw(),
        // Scaling to 8 bits would turn a label of 1 into 0.
        DynamicImage::ImageLuma16(grey) => grey.iter().map(|&value| value.min(255) as u8).collect(),
        colour => {
            let visible = |[r, g, b, alpha]: [u8; 4]| r.max(g).max(b).min(alpha);
            colour.into_rgba8().pixels().map(|pixel| visible(pixel.0)).collect()
        }
    }
}

impl Painted {
    pub fn of_pixels(size: [usize; 2], inside: impl Iterator<Item = [usize; 2]>) -> Self {
        let mut pixels = vec![0; size[0] * size[1]];
        inside.filter(|[x, y]| *x < size[0] && *y < size[1]).for_each(|[x, y]| pixels[y * size[0] + x] = 1);
        Self { size, pixels }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let image = picture::read(path, FORMATS)?;
        let size = [image.width() as usize, image.height() as usize];
        let mut pixels = brightness(image);
        let mut counts = [0_usize; 256];
        pixels.chunk_by(|a, b| a == b).for_each(|run| counts[run[0] as usize] += run.len());
        let (grey, white): (usize, usize) = (counts[32..224].iter().sum(), counts[224..].iter().sum());
        match counts[1..].iter().filter(|count| **count > 0).count() {
            0 => refuse!("marks no tumour: every pixel is 0"),
            1 => {}
            9.. if counts[0] > 0 && white > 0 && (grey as f64) < MAX_GREY_SHARE * pixels.len() as f64 => {
                pixels.iter_mut().for_each(|pixel| *pixel &= 0x80);
            }
            values => refuse!(
                "has {values} values besides 0, so it is not a mask: use 0 outside the tumour and one value inside"
            ),
        }
        Ok(Self { size, pixels })
    }

    /// The slide's pixels to one of the mask's, and where the scanned area starts among the former. A mask may show the
    /// scanned area or the whole glass, and its proportions say which.
    pub fn over(&self, slide: &Slide) -> Result<([f64; 2], [f64; 2])> {
        let [width, height] = self.size;
        // Each side of a scaled-down mask may have been rounded by a pixel.
        let fits = |[across, down]: [usize; 2]| {
            width <= across && height <= down && (width * down).abs_diff(height * across) <= across + down
        };
        let Some((size, offset)) =
            [(slide.size, [0; 2]), (slide.frame.size, slide.frame.scan_at)].into_iter().find(|(size, _)| fits(*size))
        else {
            refuse!(
                "is {width} x {height} pixels, which is not the slide's {} x {} or a scaled-down copy",
                slide.size[0],
                slide.size[1]
            );
        };
        Ok(([0, 1].map(|axis| size[axis] as f64 / self.size[axis] as f64), offset.map(|pixels| pixels as f64)))
    }

    /// Which points of a grid on the slide are inside; `None` if none is. Both axes ascend.
    pub fn cover(&self, scale: [f64; 2], xs: &[f64], ys: &[f64]) -> Option<Vec<bool>> {
        let nearest = |axis: usize, at: &[f64]| {
            at.iter().map(|at| ((at / scale[axis]) as usize).min(self.size[axis] - 1)).collect::<Vec<_>>()
        };
        let (columns, rows) = (nearest(0, xs), nearest(1, ys));
        let row = |y: &usize| &self.pixels[y * self.size[0]..][..self.size[0]];
        let is_touched =
            |y: usize| row(&y)[columns[0]..=columns[columns.len() - 1]].iter().fold(0, |any, pixel| any | pixel) != 0;
        (rows[0]..=rows[rows.len() - 1]).any(is_touched).then(|| {
            let mut inside = Vec::with_capacity(columns.len() * rows.len());
            rows.iter().map(row).for_each(|row| inside.extend(columns.iter().map(|&x| row[x] > 0)));
            inside
        })
    }
}
