//! Resizing a tile for an encoder, and the distortions of TensorFlow's Inception that the paper trains with.

use fast_image_resize::images::{Image, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer};
use immunofuse_domain::{Error, Result};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

/// From RGB to NTSC's luma and two chroma axes, and back. A turn of the chroma changes the hue.
const TO_YIQ: [[f32; 3]; 3] = [[0.299, 0.587, 0.114], [0.5959, -0.2746, -0.3213], [0.2115, -0.5227, 0.3112]];
const FROM_YIQ: [[f32; 3]; 3] = [[1.0, 0.956, 0.619], [1.0, -0.272, -0.647], [1.0, -1.106, 1.703]];

fn resample(pixels: &[u8], [width, height]: [usize; 2], options: ResizeOptions, side: usize) -> Result<Vec<u8>> {
    let source = ImageRef::new(width as u32, height as u32, pixels, PixelType::U8x3).map_err(Error::internal)?;
    let mut target = Image::new(side as u32, side as u32, PixelType::U8x3);
    let bicubic = options.resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom));
    Resizer::new().resize(&source, &mut target, &bicubic).map_err(Error::internal)?;
    Ok(target.into_vec())
}

/// An RGB image of some width and height as a square.
pub fn resized(pixels: Vec<u8>, size: [usize; 2], side: usize) -> Result<Vec<u8>> {
    if size == [side; 2] { Ok(pixels) } else { resample(&pixels, size, ResizeOptions::new(), side) }
}

fn times(matrix: &[[f32; 3]; 3], colour: [f32; 3]) -> [f32; 3] {
    matrix.map(|row| row[0] * colour[0] + row[1] * colour[1] + row[2] * colour[2])
}

/// Brightness, saturation, hue and contrast, by that code's ranges.
fn recolour(pixels: &mut [[u8; 3]], random: &mut ChaCha8Rng) {
    let [brightness, saturation, turn, contrast] =
        [-32.0..32.0, 0.5..1.5, -0.2..0.2, 0.5..1.5_f32].map(|range| random.random_range(range));
    let (sine, cosine) = (turn * std::f32::consts::TAU).sin_cos();
    let tinted = |colour: [f32; 3]| {
        let [y, i, q] = times(&TO_YIQ, colour);
        times(&FROM_YIQ, [y + brightness, saturation * (cosine * i - sine * q), saturation * (sine * i + cosine * q)])
    };
    let total = |channel: usize| pixels.iter().map(|pixel| u64::from(pixel[channel])).sum::<u64>() as f32;
    let mean = tinted([0, 1, 2].map(|channel| total(channel) / pixels.len() as f32));
    for pixel in pixels {
        let colour = tinted(pixel.map(f32::from));
        *pixel = [0, 1, 2].map(|channel| (mean[channel] + contrast * (colour[channel] - mean[channel]) + 0.5) as u8);
    }
}

/// A crop of a tenth of the square or more, stretched to fill it, perhaps mirrored, and recoloured.
pub fn distorted(pixels: &[u8], side: usize, random: &mut ChaCha8Rng) -> Result<Vec<u8>> {
    let (area, aspect): (f64, f64) = (random.random_range(0.1..1.0), random.random_range(0.75..1.33));
    let [width, height] = [area * aspect, area / aspect].map(|share| (side as f64 * share.sqrt().min(1.0)).floor());
    let [left, top] = [width, height].map(|length| ((side as f64 - length) * random.random::<f64>()).floor());
    let mut cropped = resample(pixels, [side; 2], ResizeOptions::new().crop(left, top, width, height), side)?;
    let colours = cropped.as_chunks_mut().0;
    if random.random() {
        colours.chunks_mut(side).for_each(<[_]>::reverse);
    }
    recolour(colours, random);
    Ok(cropped)
}
