use std::io::{self, Cursor, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use image::codecs::jpeg::JpegEncoder;
use image::{GrayImage, ImageFormat, Luma, Rgb, RgbImage};
use rand::RngExt;

use crate::{Random, normal};

const CT_SIZE: [usize; 3] = [44, 44, 16];
const CT_SPACING_MM: [f32; 3] = [0.9, 0.9, 2.5];
const SLIDE_PIXELS: u32 = 288;
const CELL_PIXELS: u32 = 24;

/// A gzipped NIfTI-1 file of 16-bit voxels, placed by a qform with no rotation.
pub fn nifti(size: [usize; 3], [x, y, z]: [f32; 3], voxels: &[i16]) -> io::Result<Vec<u8>> {
    let mut header = [0; 352];
    let mut put = |offset: usize, field: &[u8]| header[offset..offset + field.len()].copy_from_slice(field);
    let [width, height, depth] = size.map(|size| size as i16);
    put(0, &348_i32.to_le_bytes());
    put(40, [3, width, height, depth, 1, 1, 1, 1].map(i16::to_le_bytes).as_flattened());
    put(70, [4, 16].map(i16::to_le_bytes).as_flattened());
    put(76, [1.0, x, y, z, 0.0, 0.0, 0.0, 0.0, 352.0].map(f32::to_le_bytes).as_flattened());
    put(252, &1_i16.to_le_bytes());
    put(344, b"n+1\0");
    let mut file = GzEncoder::new(Vec::new(), Compression::default());
    file.write_all(&header)?;
    file.write_all(&voxels.iter().flat_map(|voxel| voxel.to_le_bytes()).collect::<Vec<_>>())?;
    file.finish()
}

/// A nodule in lung, and its mask. A stronger signal makes it smaller and more even.
pub fn ct(signal: f64, random: &mut Random) -> io::Result<[Vec<u8>; 2]> {
    let radius_mm = (11.0 - 1.8 * signal).clamp(5.0, 17.0);
    let (roughness, stretch) = (40.0 * (-0.3 * signal).exp(), [(); 3].map(|()| random.random_range(0.9..1.1)));
    let voxel = |index: usize| {
        let at = [index % CT_SIZE[0], index / CT_SIZE[0] % CT_SIZE[1], index / CT_SIZE[0] / CT_SIZE[1]];
        let from_centre = |axis: usize| (at[axis] as f64 - CT_SIZE[axis] as f64 / 2.0) * f64::from(CT_SPACING_MM[axis]);
        let distance = (0..3).map(|axis| (from_centre(axis) * stretch[axis]).powi(2)).sum::<f64>().sqrt();
        let density =
            if distance < radius_mm + 1.5 { 35.0 + roughness * normal(random) } else { -820.0 + 15.0 * normal(random) };
        (density as i16, i16::from(distance < radius_mm))
    };
    let (scan, mask): (Vec<_>, Vec<_>) = (0..CT_SIZE.iter().product()).map(voxel).unzip();
    Ok([nifti(CT_SIZE, CT_SPACING_MM, &scan)?, nifti(CT_SIZE, CT_SPACING_MM, &mask)?])
}

/// A sheet of cells, and a round tumour mask. A stronger signal stains more of their membranes brown.
pub fn slide(signal: f64, random: &mut Random) -> io::Result<[Vec<u8>; 2]> {
    let (across, stained_share) = (SLIDE_PIXELS / CELL_PIXELS, 1.0 / (1.0 + (0.5 - signal).exp()));
    let cell = |_| {
        (
            random.random_range(4.0..7.0),
            if random.random_bool(stained_share) { random.random_range(0.5..1.2) } else { 0.0 },
        )
    };
    let cells: Vec<(f64, f64)> = (0..across * across).map(cell).collect();
    let from_centre = |x: u32, y: u32, side: u32| {
        (f64::from(x % side) - f64::from(side) / 2.0).hypot(f64::from(y % side) - f64::from(side) / 2.0)
    };
    let slide = RgbImage::from_fn(SLIDE_PIXELS, SLIDE_PIXELS, |x, y| {
        let (nucleus, stain) = cells[(y / CELL_PIXELS * across + x / CELL_PIXELS) as usize];
        let distance = from_centre(x, y, CELL_PIXELS);
        let haematoxylin = if distance < nucleus { 0.9 } else { 0.25 } + 0.03 * normal(random);
        let dab = stain * (-(distance - 10.5).powi(2) / 4.0).exp();
        Rgb([(0.65, 0.268), (0.704, 0.57), (0.286, 0.776)]
            .map(|(h, d)| (255.0 * (-h * haematoxylin - d * dab).exp()) as u8))
    });
    let mask = GrayImage::from_fn(SLIDE_PIXELS, SLIDE_PIXELS, |x, y| {
        Luma([255 * u8::from(from_centre(x, y, SLIDE_PIXELS) < 135.0)])
    });
    let (mut jpeg, mut png) = (Vec::new(), Cursor::new(Vec::new()));
    slide.write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, 90)).map_err(io::Error::other)?;
    mask.write_to(&mut png, ImageFormat::Png).map_err(io::Error::other)?;
    Ok([jpeg, png.into_inner()])
}
