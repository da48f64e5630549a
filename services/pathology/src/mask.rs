use std::path::Path;

use image::DynamicImage;
use immunofuse_domain::{Result, refuse};

use crate::picture;
use crate::slide::Window;

/// The share of in-between pixels that smoothed edges or JPEG noise can explain.
const MAX_GREY_SHARE: f64 = 0.05;

/// A tumour mask at the slide's size or any smaller one with the same proportions.
pub struct Mask {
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

impl Mask {
    pub fn read(path: &Path) -> Result<Self> {
        let image = picture::read(path)?;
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

    /// Checks that the mask covers a whole slide of this size.
    pub fn over(self, slide: [usize; 2]) -> Result<Self> {
        let [[width, height], [slide_width, slide_height]] = [self.size, slide];
        // Each side of a scaled-down mask may have been rounded by a pixel.
        let skew = (width * slide_height).abs_diff(height * slide_width);
        if width > slide_width || height > slide_height || skew > slide_width + slide_height {
            refuse!(
                "is {width} x {height} pixels, which is not the slide's {slide_width} x {slide_height} or a scaled-down copy"
            );
        }
        Ok(self)
    }

    /// The mask's pixel under pixel `at` of an axis, when the whole slide is `extent` pixels.
    fn nearest(&self, extent: [usize; 2], axis: usize, at: usize) -> usize {
        (2 * at + 1) * self.size[axis] / (2 * extent[axis])
    }

    fn row(&self, y: usize) -> &[u8] {
        &self.pixels[y * self.size[0]..][..self.size[0]]
    }

    pub fn touches(&self, extent: [usize; 2], window: &Window) -> bool {
        let [xs, mut ys] = [0, 1].map(|axis| {
            self.nearest(extent, axis, window[axis].start)..=self.nearest(extent, axis, window[axis].end - 1)
        });
        ys.any(|y| self.row(y)[xs.clone()].iter().fold(0, |any, pixel| any | pixel) != 0)
    }

    /// Which pixels of a window are tumour.
    pub fn window(&self, extent: [usize; 2], window: &Window) -> Vec<bool> {
        let columns: Vec<usize> = window[0].clone().map(|x| self.nearest(extent, 0, x)).collect();
        let mut tumour = Vec::with_capacity(columns.len() * window[1].len());
        for row in window[1].clone().map(|y| self.row(self.nearest(extent, 1, y))) {
            tumour.extend(columns.iter().map(|&x| row[x] > 0));
        }
        tumour
    }
}
